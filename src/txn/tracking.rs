//! What a call notes of its reads and writes, so that speculative runs can be validated.

use std::sync::Mutex;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use worldkeep_schema::{TableId, TableKind};

use super::conflicts::{Read, Target, WriteSet, leaf_bits};
use super::rerun::Script;
use crate::store::{Key, RowId, Table};

/// The auto-increment numbers drawn in a parallel window, shared so that no two runs draw one.
pub(super) type Drawn = Mutex<HashMap<(TableId, usize), u64>>;

/// What a speculative run notes.
#[derive(Default)]
pub(super) struct ReadLog {
    pub reads: Vec<Read>,
    /// Rows the run inserted. The committer may give them other slots.
    pub own_rows: HashSet<(TableId, RowId)>,
    /// Set when the run did something that only the committer can do.
    pub needs_committer: bool,
}

pub(super) enum Tracking<'a> {
    /// The serial path.
    None,
    /// A worker, on its own clone.
    Reads(&'a mut ReadLog, &'a Drawn),
    /// The committer, with speculative runs still to validate.
    Writes(&'a mut WriteSet, &'a Drawn),
    /// A logged call that is running again.
    Rerun(&'a mut Script),
}

impl Tracking<'_> {
    /// The log takes only durable tables; the committer needs a worker's changes to any table.
    #[inline]
    pub fn records_effects_of(&self, table: &Table) -> bool {
        table.def().kind == TableKind::Durable || self.is_speculative()
    }

    #[inline]
    pub fn is_speculative(&self) -> bool {
        matches!(self, Self::Reads(..))
    }

    /// Notes a read, if this is a speculative run. `target` is not called otherwise.
    #[inline]
    pub fn read(&mut self, table: TableId, guards_write: bool, target: impl FnOnce() -> Target) {
        if let Self::Reads(log, _) = self {
            let target = target();
            if !matches!(target, Target::Row(id, _) if log.own_rows.contains(&(table, id))) {
                log.reads.push(Read { table, target, guards_write });
            }
        } else if let Self::Rerun(script) = self {
            script.note_read(table);
        }
    }

    pub fn note_whole_row(&mut self, id: TableId, table: &Table, row: RowId) {
        let Self::Writes(writes, _) = self else { return };
        writes.note_insert_or_removal(id, row);
        for (index, shape) in table.shape.indexes.iter().enumerate() {
            writes.note_key(id, index, shape.role, &table.key_at(index, row));
        }
    }

    /// An auto-increment number after `counter` and up to `most`, if one is left.
    pub fn draw(&mut self, table: TableId, at: usize, counter: u64, most: u64) -> Option<u64> {
        let after = |last: u64| (last < most).then(|| last + 1);
        let drawn = match self {
            Self::None => return after(counter),
            Self::Rerun(script) => {
                return script
                    .number(table, at)
                    .filter(|n| (1..=most).contains(n))
                    .or(after(counter));
            }
            Self::Reads(_, drawn) | Self::Writes(_, drawn) => *drawn,
        };
        let mut drawn = drawn.lock().expect("nothing panics while drawing");
        let last = drawn.entry((table, at)).or_default();
        if let Some(number) = after(counter.max(*last)) {
            *last = number;
            return Some(number);
        }
        // The last numbers may have gone to runs that will not commit, which only the committer
        // knows. If it takes the number of a run still to come, that run fails validation.
        if let Self::Reads(log, _) = self {
            log.needs_committer = true;
        }
        after(counter)
    }
}

pub(super) fn set_and_note(
    writes: &mut WriteSet,
    id: TableId,
    table: &mut Table,
    row: RowId,
    changes: &[(usize, &[u8])],
) {
    let leaves = changes.iter().map(|change| change.0);
    let old_keys: SmallVec<[(usize, Key); 2]> = (table
        .each_index(table.indexes_reading(leaves.clone())))
    .map(|index| (index, table.key_at(index, row)))
    .collect();
    table.set(row, changes);
    writes.note_leaves(id, row, leaf_bits(leaves));
    for &(leaf, value) in changes.iter().filter(|c| table.shape.counted.contains(&c.0)) {
        writes.note_number(id, leaf, value);
    }
    for (index, old) in old_keys {
        let (role, new) = (table.shape.indexes[index].role, table.key_at(index, row));
        if new != old {
            writes.note_key(id, index, role, &old);
            writes.note_key(id, index, role, &new);
        }
    }
}
