//! What a speculative run read, what the calls before it wrote, and whether the two meet.
//!
//! Every answer errs towards a conflict: leaves fold onto 64 bits and unique keys onto a hash. A
//! false conflict costs a second run and nothing else.

use std::hash::BuildHasher;
use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use worldkeep_schema::TableId;

use crate::store::{CellRect, IndexRole, KeyRange, KeySet, RowId};

/// Every leaf of a row, and so also the row's existence.
pub(super) const ALL_LEAVES: u64 = u64::MAX;

pub(super) fn leaf_bits(leaves: impl IntoIterator<Item = usize>) -> u64 {
    leaves.into_iter().fold(0, |bits, leaf| bits | 1 << (leaf % 64))
}

pub(super) fn key_hash(table: TableId, index: usize, key: &[u8]) -> u64 {
    foldhash::fast::FixedState::default().hash_one((table, index, key))
}

/// Stands for a number in an auto-increment leaf, as if the leaf had a unique index of its own.
pub(super) fn number_hash(table: TableId, leaf: usize, value: &[u8]) -> u64 {
    key_hash(table, !leaf, value)
}

pub(super) enum Target {
    /// Some leaves of a row.
    Row(RowId, u64),
    /// That no row has a unique key, or a number that the run drew.
    AbsentKey(u64),
    /// Which rows are in a range of an ordered index.
    Range(usize, Box<KeyRange>),
    /// Which rows are in some cells of the grid at this index.
    Cells(usize, Box<CellRect>),
    /// Which slots are live.
    Membership,
    /// Everything in the table.
    Table,
}

pub(super) struct Read {
    pub table: TableId,
    pub target: Target,
    /// Whether one of the run's own writes rests on it. Snapshot isolation checks only these.
    pub guards_write: bool,
}

#[derive(Default)]
struct TableWrites {
    membership: bool,
    swept: bool,
}

/// What has been written since the workers' version.
#[derive(Default)]
pub(super) struct WriteSet {
    tables: HashMap<TableId, TableWrites>,
    rows: HashMap<(TableId, RowId), u64>,
    unique_keys: HashSet<u64>,
    ordered_keys: HashMap<(TableId, usize), KeySet>,
}

impl WriteSet {
    pub fn clear(&mut self) {
        self.tables.clear();
        self.rows.clear();
        self.unique_keys.clear();
        self.ordered_keys.clear();
    }

    pub fn note_leaves(&mut self, table: TableId, id: RowId, leaves: u64) {
        self.tables.entry(table).or_default();
        *self.rows.entry((table, id)).or_default() |= leaves;
    }

    pub fn note_insert_or_removal(&mut self, table: TableId, id: RowId) {
        self.tables.entry(table).or_default().membership = true;
        self.rows.insert((table, id), ALL_LEAVES);
    }

    /// Notes a key that a row has gained or lost.
    pub fn note_key(&mut self, table: TableId, index: usize, role: IndexRole, key: &[u8]) {
        if role == IndexRole::Unique {
            self.unique_keys.insert(key_hash(table, index, key));
        } else {
            self.ordered_keys.entry((table, index)).or_default().insert(key);
        }
    }

    /// Notes a value of an auto-increment leaf, which a later run may have drawn as well.
    pub fn note_number(&mut self, table: TableId, leaf: usize, value: &[u8]) {
        self.unique_keys.insert(number_hash(table, leaf, value));
    }

    pub fn note_sweep(&mut self, table: TableId) {
        self.tables.entry(table).or_default().swept = true;
    }

    pub fn invalidates(&self, read: &Read) -> bool {
        let Some(table) = self.tables.get(&read.table) else { return false };
        let keys = |index: &usize| self.ordered_keys.get(&(read.table, *index));
        let stop = |_: &[u8]| ControlFlow::Break(());
        table.swept
            || match &read.target {
                Target::Row(id, leaves) => {
                    self.rows.get(&(read.table, *id)).is_some_and(|written| written & leaves != 0)
                }
                Target::AbsentKey(hash) => self.unique_keys.contains(hash),
                Target::Range(index, range) => keys(index).is_some_and(|keys| {
                    keys.visit(&range.from, range.until.as_deref(), false, stop).is_break()
                }),
                Target::Cells(index, rect) => {
                    keys(index).is_some_and(|keys| rect.visit(keys, stop).is_break())
                }
                Target::Membership => table.membership,
                Target::Table => true,
            }
    }
}
