//! Checking what a module passes before anything is written, and noting the reads that this takes.

use std::fmt::Display;
use std::ops::Range;

use smallvec::SmallVec;
use worldkeep_module::host::{HostError, SweepColumn};
use worldkeep_schema::{ColumnId, IndexId, Leaf, Reader, TableId, json};

use super::conflicts::{Target, key_hash, leaf_bits, number_hash};
use super::effects::Changes;
use super::tracking::Tracking;
use crate::limits::ROW_BYTES_MAX;
use crate::store::{IndexRole, Parts, Row, Table, Version};

/// Where in a row auto-increment numbers have been written.
pub(super) type Filled = SmallVec<[Range<usize>; 2]>;

#[cold]
pub(super) fn refuse(table: &Table, why: impl Display) -> HostError {
    HostError(format!("table `{}`: {why}", table.def().name).into())
}

#[inline]
pub(super) fn table_of(
    version: &Version,
    visible: usize,
    id: TableId,
) -> Result<&Table, HostError> {
    let table = version.table(id).filter(|_| id.index() < visible);
    table.ok_or_else(|| HostError(format!("there is no table number {}", id.0).into()))
}

#[inline]
pub(super) fn unique_index(table: &Table, index: IndexId) -> Result<usize, HostError> {
    match table.shape.indexes.get(index.index()) {
        Some(shape) if matches!(shape.role, IndexRole::Unique) => Ok(index.index()),
        _ => Err(refuse(table, format_args!("index {} is not a primary or unique key", index.0))),
    }
}

#[inline]
pub(super) fn leaves_of(table: &Table, column: ColumnId) -> Result<Range<usize>, HostError> {
    let leaves = table.shape.layout.columns.get(column.index()).cloned();
    leaves.ok_or_else(|| refuse(table, format_args!("there is no column number {}", column.0)))
}

/// Checks `bytes` as values of some leaves, and splits it into them.
#[inline]
pub(super) fn split<'a>(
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
pub(super) fn split_row<'a>(
    table: &Table,
    row: &'a [u8],
    parts: &mut Parts<'a>,
) -> Result<(), HostError> {
    split(table, 0..table.shape.layout.leaves.len(), row, parts)
}

impl Tracking<'_> {
    /// Looks up a unique key, noting the row that has it or that none does.
    #[inline]
    pub(super) fn find<'t>(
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
    pub(super) fn find_given<'t>(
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
    pub(super) fn check_unique<'v>(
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
    pub(super) fn fill_counted(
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
    pub(super) fn prepare_changes<'v>(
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
pub(super) fn same_value(a: &[u8], b: &[u8]) -> bool {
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

pub(super) fn check_sweep_column(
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
