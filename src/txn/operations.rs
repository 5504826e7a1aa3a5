//! The [`Host`] operations: check what the module passed, note what is read, then write.
//!
//! Nothing from a module is trusted. An operation that returns an error has changed nothing,
//! or else has doomed its call.

use std::time::Instant;

use worldkeep_module::host::{Host, HostError, Level, RowKey, Selection, SweepColumn, SweepKernel};
use worldkeep_schema::{
    ColumnId, Duration, IndexId, ReducerId, TableId, TableKind, TimerId, Timestamp,
};

use super::checks::{
    Filled, check_sweep_column, leaves_of, refuse, same_value, split, split_row, table_of,
    unique_index,
};
use super::conflicts::{ALL_LEAVES, Target, leaf_bits};
use super::effects::Changes;
use super::previous;
use super::select::select;
use super::tracking::Tracking;
use super::transaction::{Transaction, too_large};
use crate::limits::{JOURNAL_COST_FACTOR, LOG_LINES_PER_CALL_MAX, ROWS_MAX};
use crate::store::{Parts, RowId};

impl Transaction<'_> {
    #[inline]
    pub(super) fn check_size(&self) -> Result<(), HostError> {
        match self.is_too_large() {
            true => Err(HostError(self.lack_of_room(false).unwrap_or_else(too_large).into())),
            false => Ok(()),
        }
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
        if let Tracking::None = self.tracking
            && let Some(leaf) = table.shape.free_leaf(column, value.len())
            && let Some(row) = table.find(unique_index(table, index)?, key)
        {
            if !same_value(row.leaf(leaf), value) {
                self.set_free_leaf(id, row.id, leaf, value);
            }
            return Ok(true);
        }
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
            // This error leaves rows removed, but the call can no longer commit.
            self.check_size()?;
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
        // It copies each page that it writes, and logs those of a durable table.
        if self.room.call_bytes < usize::MAX {
            let written = columns.iter().filter(|column| column.write);
            let bytes: usize = written.map(|column| table.leaf_bytes(column.leaf.into())).sum();
            let logged = usize::from(table.def().kind == TableKind::Durable) * JOURNAL_COST_FACTOR;
            self.sweep_bytes = self.sweep_bytes.max(bytes * (1 + logged));
            self.check_size()?;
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
