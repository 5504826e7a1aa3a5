//! The [`Host`] operations: check what the module passed, note what is read, then write.
//!
//! Nothing from a module is trusted. An operation that returns an error has changed nothing.

use std::fmt::Display;
use std::ops::Range;
use std::time::Instant;

use smallvec::SmallVec;
use worldkeep_module::host::{Host, HostError, Level, RowKey, Selection, SweepColumn, SweepKernel};
use worldkeep_schema::{
    ColumnId, Duration, IndexId, Leaf, Reader, ReducerId, TableId, TableKind, TimerId, Timestamp,
    json,
};

use super::conflicts::{ALL_LEAVES, Target, key_hash, leaf_bits, number_hash};
use super::effects::Changes;
use super::previous;
use super::select::select;
use super::transaction::{Tracking, Transaction, too_large};
use crate::limits::{LOG_LINES_PER_CALL_MAX, ROW_BYTES_MAX, ROWS_MAX};
use crate::store::{IndexRole, Parts, Row, RowId, Table, Version};

/// Where in a row auto-increment numbers have been written.
type Filled = SmallVec<[Range<usize>; 2]>;

#[cold]
pub(super) fn refuse(table: &Table, why: impl Display) -> HostError {
    HostError(format!("table `{}`: {why}", table.def().name).into())
}

#[inline]
fn table_of(version: &Version, visible: usize, id: TableId) -> Result<&Table, HostError> {
    let table = version.table(id).filter(|_| id.index() < visible);
    table.ok_or_else(|| HostError(format!("there is no table number {}", id.0).into()))
}

#[inline]
fn unique_index(table: &Table, index: IndexId) -> Result<usize, HostError> {
    match table.shape.indexes.get(index.index()) {
        Some(shape) if matches!(shape.role, IndexRole::Unique) => Ok(index.index()),
        _ => Err(refuse(table, format_args!("index {} is not a primary or unique key", index.0))),
    }
}

#[inline]
fn leaves_of(table: &Table, column: ColumnId) -> Result<Range<usize>, HostError> {
    let leaves = table.shape.layout.columns.get(column.index()).cloned();
    leaves.ok_or_else(|| refuse(table, format_args!("there is no column number {}", column.0)))
}

/// Checks `bytes` as values of some leaves, and splits it into them.
#[inline]
fn split<'a>(
    table: &Table,
    leaves: Range<usize>,
    bytes: &'a [u8],
    parts: &mut Parts<'a>,
) -> Result<(), HostError> {
    if bytes.len() > ROW_BYTES_MAX {
        let (size, most) = (bytes.len(), ROW_BYTES_MAX);
        return Err(refuse(table, format_args!("{size} bytes in a row; the limit is {most}")));
    }
    let mut reader = Reader::new(bytes);
    for leaf in &table.shape.layout.leaves[leaves] {
        let value = leaf.ty.take(&mut reader);
        parts.push(value.map_err(|why| refuse(table, format_args!("`{}`: {why}", leaf.path)))?);
    }
    reader.finish().map_err(|why| refuse(table, why))
}

#[inline]
fn split_row<'a>(table: &Table, row: &'a [u8], parts: &mut Parts<'a>) -> Result<(), HostError> {
    split(table, 0..table.shape.layout.leaves.len(), row, parts)
}

impl Tracking<'_> {
    /// Looks up a unique key, noting the row that has it or that none does.
    #[inline]
    fn find<'t>(
        &mut self,
        id: TableId,
        table: &'t Table,
        index: usize,
        key: &[u8],
        guards_write: bool,
    ) -> Option<Row<'t>> {
        let found = table.find(index, key);
        self.read(id, guards_write, || match found {
            Some(row) => {
                Target::Row(row.id, leaf_bits(table.shape.indexes[index].leaves.iter().copied()))
            }
            None => Target::AbsentKey(key_hash(id, index, key)),
        });
        found
    }

    /// Looks up a key as a module gave it. Only a miss needs checking: a hit equals stored values.
    #[inline]
    fn find_given<'t>(
        &mut self,
        id: TableId,
        table: &'t Table,
        index: IndexId,
        key: &[u8],
        guards_write: bool,
    ) -> Result<Option<Row<'t>>, HostError> {
        let index = unique_index(table, index)?;
        let found = self.find(id, table, index, key, guards_write);
        if found.is_none() {
            let checked = table.shape.check_key(index, key);
            checked.map_err(|why| refuse(table, format_args!("a key: {why}")))?;
        }
        Ok(found)
    }

    /// Fails if some row already has one of the unique keys in `indexes` that `value` gives.
    fn check_unique<'v>(
        &mut self,
        id: TableId,
        table: &Table,
        indexes: u64,
        value: impl Fn(usize) -> &'v [u8],
    ) -> Result<(), HostError> {
        for index in table.each_index(indexes) {
            if table.shape.indexes[index].role == IndexRole::Unique
                && self.find(id, table, index, &table.shape.key(index, &value), true).is_some()
            {
                return Err(duplicate(table, index, value));
            }
        }
        Ok(())
    }

    /// Gives a number to each auto-increment column of `row` that holds 0.
    fn fill_counted(
        &mut self,
        id: TableId,
        table: &Table,
        row: &mut [u8],
        filled: &mut Filled,
    ) -> Result<(), HostError> {
        for (at, &leaf) in table.shape.counted.iter().enumerate() {
            let mut parts = Parts::new();
            split_row(table, row, &mut parts)?;
            let start = parts[..leaf].iter().map(|part| part.len()).sum();
            let width = parts[leaf].len();
            drop(parts);
            let value = &mut row[start..][..width];
            if value.iter().any(|&byte| byte != 0) {
                continue;
            }
            let Leaf { path, ty, .. } = &table.shape.layout.leaves[leaf];
            let bits = 8 * width as u32 - u32::from(ty.is_signed_integer());
            let most = u64::MAX >> 64u32.saturating_sub(bits);
            let number = self.draw(id, at, table.counters[at], most).ok_or_else(|| {
                refuse(table, format_args!("`{path}` has used every {ty}; widen it"))
            })?;
            value.copy_from_slice(&u128::from(number).to_le_bytes()[..width]);
            self.read(id, true, || Target::AbsentKey(number_hash(id, leaf, value)));
            filled.push(start..start + width);
        }
        Ok(())
    }

    /// Picks out the values that differ from the row's, and checks that they may be written.
    #[inline]
    fn prepare_changes<'v>(
        &mut self,
        id: TableId,
        table: &Table,
        row: Row<'_>,
        (first_leaf, parts): (usize, &[&'v [u8]]),
        changes: &mut Changes<'v>,
    ) -> Result<(), HostError> {
        for (leaf, &value) in (first_leaf..).zip(parts) {
            if !same_value(row.leaf(leaf), value) {
                changes.push((leaf, value));
            }
        }
        let indexes = table.indexes_reading(changes.iter().map(|change| change.0));
        // Values left out because they are equal count as read, and so does the rest of any key
        // that changes, since the new key depends on it.
        self.read(id, true, || {
            let keys = table.each_index(indexes).flat_map(|at| &table.shape.indexes[at].leaves);
            Target::Row(
                row.id,
                leaf_bits((first_leaf..first_leaf + parts.len()).chain(keys.copied())),
            )
        });
        if indexes == 0 {
            return Ok(());
        }
        if changes.iter().any(|change| table.shape.is_primary_leaf(change.0)) {
            return Err(refuse(table, "a primary key cannot change; delete the row and insert it"));
        }
        self.check_unique(id, table, indexes, |leaf| {
            changes.iter().find(|change| change.0 == leaf).map_or(row.leaf(leaf), |c| c.1)
        })
    }
}

/// `==`, with the common widths compiled to one compare instead of a call.
#[inline]
fn same_value(a: &[u8], b: &[u8]) -> bool {
    match (a.len(), b.len()) {
        (4, 4) => a[..4] == b[..4],
        (8, 8) => a[..8] == b[..8],
        _ => a == b,
    }
}

#[cold]
fn duplicate<'v>(table: &Table, index: usize, value: impl Fn(usize) -> &'v [u8]) -> HostError {
    let described: Vec<_> = (table.shape.indexes[index].leaves.iter())
        .map(|&at| {
            let leaf = &table.shape.layout.leaves[at];
            let shown = json::decode(&leaf.ty, &mut Reader::new(value(at))).unwrap_or_default();
            format!("{} = {shown}", leaf.path)
        })
        .collect();
    refuse(table, format_args!("a row with {} already exists", described.join(", ")))
}

impl Transaction<'_> {
    #[inline]
    fn check_size(&self) -> Result<(), HostError> {
        if self.is_too_large() { Err(HostError(too_large().into())) } else { Ok(()) }
    }

    #[inline]
    fn insert_filling(
        &mut self,
        id: TableId,
        row: &mut [u8],
        filled: &mut Filled,
    ) -> Result<(), HostError> {
        self.check_size()?;
        let table = table_of(self.version, self.visible_tables, id)?;
        self.tracking.fill_counted(id, table, row, filled)?;
        let mut parts = Parts::new();
        split_row(table, row, &mut parts)?;
        if table.def().kind == TableKind::Event {
            self.journal.events.push(id, row);
            return Ok(());
        }
        if table.len() >= ROWS_MAX {
            return Err(refuse(table, format_args!("it holds the limit of {ROWS_MAX} rows")));
        }
        self.tracking.check_unique(id, table, u64::MAX, |leaf| parts[leaf])?;
        self.put_row(id, &parts);
        Ok(())
    }
}

impl Host for Transaction<'_> {
    fn get(
        &mut self,
        RowKey { table: id, index, key }: RowKey<'_>,
        column: Option<ColumnId>,
        out: &mut Vec<u8>,
    ) -> Result<bool, HostError> {
        let table = table_of(self.version, self.visible_tables, id)?;
        let leaves = match column {
            Some(column) => leaves_of(table, column)?,
            None => 0..table.shape.layout.leaves.len(),
        };
        let Some(row) = self.tracking.find_given(id, table, index, key, false)? else {
            return Ok(false);
        };
        self.tracking.read(id, false, || Target::Row(row.id, leaf_bits(leaves.clone())));
        row.encode_leaves(leaves, out);
        Ok(true)
    }

    fn insert(&mut self, id: TableId, row: &mut [u8]) -> Result<(), HostError> {
        let mut filled = Filled::new();
        self.insert_filling(id, row, &mut filled)
            .inspect_err(|_| filled.into_iter().for_each(|bytes| row[bytes].fill(0)))
    }

    fn update(&mut self, id: TableId, index: IndexId, new: &[u8]) -> Result<bool, HostError> {
        self.check_size()?;
        let table = table_of(self.version, self.visible_tables, id)?;
        let index = unique_index(table, index)?;
        let mut parts = Parts::new();
        split_row(table, new, &mut parts)?;
        let joined;
        let key = match table.shape.indexes[index].leaves[..] {
            [leaf] => parts[leaf],
            _ => {
                joined = table.shape.key(index, |leaf| parts[leaf]);
                &joined
            }
        };
        let Some(row) = self.tracking.find(id, table, index, key, true) else { return Ok(false) };
        let mut changes = Changes::new();
        self.tracking.prepare_changes(id, table, row, (0, &parts), &mut changes)?;
        if !changes.is_empty() {
            self.set_leaves(id, row.id, &changes);
        }
        Ok(true)
    }

    fn set(
        &mut self,
        RowKey { table: id, index, key }: RowKey<'_>,
        column: ColumnId,
        value: &[u8],
    ) -> Result<bool, HostError> {
        self.check_size()?;
        let table = table_of(self.version, self.visible_tables, id)?;
        let leaves = leaves_of(table, column)?;
        let mut parts = Parts::new();
        split(table, leaves.clone(), value, &mut parts)?;
        let Some(row) = self.tracking.find_given(id, table, index, key, true)? else {
            return Ok(false);
        };
        let mut changes = Changes::new();
        self.tracking.prepare_changes(id, table, row, (leaves.start, &parts), &mut changes)?;
        if !changes.is_empty() {
            self.set_leaves(id, row.id, &changes);
        }
        Ok(true)
    }

    fn delete(&mut self, RowKey { table: id, index, key }: RowKey<'_>) -> Result<bool, HostError> {
        self.check_size()?;
        let table = table_of(self.version, self.visible_tables, id)?;
        let Some(row) = self.tracking.find_given(id, table, index, key, true)? else {
            return Ok(false);
        };
        self.tracking.read(id, true, || Target::Row(row.id, ALL_LEAVES));
        self.remove_row(id, row.id);
        Ok(true)
    }

    fn select(
        &mut self,
        id: TableId,
        selection: Selection<'_>,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        let table = table_of(self.version, self.visible_tables, id)?;
        let rows = select(&mut self.tracking, id, table, selection, limit as usize)?;
        rows.iter().for_each(|row| row.encode(out));
        Ok(rows.len() as u32)
    }

    fn delete_where(
        &mut self,
        id: TableId,
        selection: Selection<'_>,
        limit: u32,
    ) -> Result<u32, HostError> {
        self.check_size()?;
        let table = table_of(self.version, self.visible_tables, id)?;
        let rows = select(&mut self.tracking, id, table, selection, limit as usize)?;
        let rows: Vec<RowId> = rows.iter().map(|row| row.id).collect();
        for &row in &rows {
            self.tracking.read(id, true, || Target::Row(row, ALL_LEAVES));
            self.remove_row(id, row);
        }
        Ok(rows.len() as u32)
    }

    fn count(&mut self, id: TableId) -> Result<u32, HostError> {
        let table = table_of(self.version, self.visible_tables, id)?;
        self.tracking.read(id, false, || Target::Membership);
        Ok(table.len() as u32)
    }

    fn sweep(
        &mut self,
        id: TableId,
        columns: &[SweepColumn],
        kernel: &SweepKernel<'_>,
    ) -> Result<(), HostError> {
        self.check_size()?;
        let table = table_of(self.version, self.visible_tables, id)?;
        for (at, column) in columns.iter().enumerate() {
            check_sweep_column(table, column, &columns[..at])?;
        }
        if let Tracking::Reads(log, _) = &mut self.tracking {
            log.needs_committer = true;
            return Err(refuse(table, "a sweep does not run speculatively"));
        }
        self.sweep_table(id, columns, kernel);
        Ok(())
    }

    fn schedule(
        &mut self,
        reducer: ReducerId,
        args: &[u8],
        due: Timestamp,
        period: Option<Duration>,
    ) -> Result<TimerId, HostError> {
        self.set_timer(reducer, args, due, period)
    }

    fn cancel(&mut self, timer: TimerId) -> Result<bool, HostError> {
        self.remove_timer(timer)
    }

    fn read_previous(
        &mut self,
        table: &str,
        row_type: &str,
        cursor: &mut u32,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        let previous =
            self.journal.previous.as_ref().ok_or_else(|| "only a migration can read it".into());
        (previous
            .and_then(|version| previous::read(version, (table, row_type), cursor, limit, out)))
        .map_err(|why| HostError(format!("the earlier table `{table:.128}`: {why}").into()))
    }

    fn log(&mut self, level: Level, text: &str) {
        self.add_log(level, text);
    }

    fn begin_span(&mut self) -> u32 {
        let spans = &mut self.journal.spans;
        if spans.len() == LOG_LINES_PER_CALL_MAX {
            return u32::MAX;
        }
        spans.push(Instant::now());
        spans.len() as u32 - 1
    }

    fn end_span(&mut self, span: u32, name: &str) {
        if let Some(elapsed) = self.journal.spans.get(span as usize).map(Instant::elapsed) {
            self.add_log(Level::Info, &format!("{name:.256} took {elapsed:.1?}"));
        }
    }
}

fn check_sweep_column(
    table: &Table,
    column: &SweepColumn,
    earlier: &[SweepColumn],
) -> Result<(), HostError> {
    let (shape, at) = (&table.shape, usize::from(column.leaf));
    let Some(leaf) = shape.layout.leaves.get(at) else {
        return Err(refuse(table, format_args!("there is no stored column number {at}")));
    };
    let mut indexes = table.each_index(shape.indexes_of_leaf[at]);
    let is_key = indexes.any(|index| shape.indexes[index].role == IndexRole::Unique);
    let why = if leaf.ty.plain_width().is_none() {
        "is not a number"
    } else if earlier.iter().any(|other| other.leaf == column.leaf) {
        "is named twice"
    } else if column.write && (is_key || shape.counted.contains(&at)) {
        "is a unique or auto-increment column, which a sweep may only read"
    } else {
        return Ok(());
    };
    Err(refuse(table, format_args!("cannot sweep `{}`: it {why}", leaf.path)))
}
