//! Auto-increment counters, which follow their column so that no number is drawn twice.
//!
//! A column that stops counting keeps its counter, dormant, in case it starts again.

use rayon::prelude::*;
use triomphe::Arc;
use worldkeep_schema::ColumnId;

use super::names::Pairs;
use crate::store::shape::as_count;
use crate::store::{Row, Table};

impl Table {
    /// Every counter, dormant or not, and the greatest number it has seen.
    pub(crate) fn counters_by_column(&self) -> impl Iterator<Item = (ColumnId, u64)> {
        let columns = self.shape.counted.iter().map(|&leaf| self.shape.layout.leaves[leaf].column);
        let dormant = self.dormant_counters.iter().flat_map(|counters| counters.iter().copied());
        columns.zip(self.counters.iter().copied()).chain(dormant)
    }

    /// Sets the counter of one of the table's columns.
    pub(crate) fn set_counter(&mut self, column: ColumnId, last: u64) {
        let leaf = self.shape.layout.columns[column.index()].start;
        if let Some(at) = self.shape.counted.iter().position(|&counted| counted == leaf) {
            self.counters[at] = last;
            return;
        }
        let dormant = Arc::make_mut(self.dormant_counters.get_or_insert_default());
        dormant.retain(|counter| counter.0 != column);
        dormant.push((column, last));
    }
}

/// Sets the counters of `new`, which already has its rows.
pub(super) fn carry(old: &Table, new: &mut Table, columns: &Pairs) {
    for (column, last) in old.counters_by_column() {
        if let Some(target) = columns.targets[column.index()] {
            new.set_counter(ColumnId(target as u16), last);
        }
    }
    for at in 0..new.counters.len() {
        let leaf = new.shape.counted[at];
        let stored = &new.shape.layout.leaves[leaf];
        let source = columns.sources[stored.column.index()];
        if !source.is_some_and(|source| old.def().columns[source].auto_increment) {
            let number = |row: Row<'_>| as_count(&stored.ty, row.leaf(leaf));
            let greatest = new.rows_in_parallel().filter_map(number).max();
            new.counters[at] = new.counters[at].max(greatest.unwrap_or(0));
        }
    }
}
