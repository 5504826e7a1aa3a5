//! What differs between two states of a table. The cost follows the pages that differ.

use smallvec::SmallVec;

use super::chunk::{Chunk, Mask};
use super::{Row, RowId, Table};

/// A difference in one slot. A slot that a different key has taken over is a removal and then an
/// insertion, never an update.
pub(crate) enum RowChange<'a, 'b> {
    Inserted(Row<'a>),
    Removed(Row<'a>),
    Updated { new: Row<'a>, leaves: &'b [usize] },
}

/// The differences in one chunk, as masks, so that a reader can pass over rows without a look.
pub(crate) struct ChunkChange<'a> {
    pub at: usize,
    old: Option<&'a Chunk>,
    new: Option<&'a Chunk>,
    /// Each leaf that differs, and in which of the slots that are live in both.
    columns: SmallVec<[(usize, Mask); 2]>,
}

impl<'a> ChunkChange<'a> {
    /// The slots that were filled or emptied.
    pub fn came_or_went(&self) -> Mask {
        let [was, is] = [self.old, self.new].map(|c| c.map_or(Mask::default(), |c| c.live));
        was.combine(is, |a, b| a ^ b)
    }

    /// Those, and the slots in which a leaf that `is_read` differs.
    pub fn touched(&self, is_read: impl Fn(usize) -> bool) -> Mask {
        let read = self.columns.iter().filter(|column| is_read(column.0));
        read.fold(self.came_or_went(), |all, column| all.combine(column.1, |a, b| a | b))
    }

    /// The row in a slot before the change.
    #[inline]
    pub fn before(&self, slot: usize) -> Option<Row<'a>> {
        self.row(self.old, slot)
    }

    /// The row in a slot after the change.
    #[inline]
    pub fn after(&self, slot: usize) -> Option<Row<'a>> {
        self.row(self.new, slot)
    }

    #[inline]
    fn row(&self, chunk: Option<&'a Chunk>, slot: usize) -> Option<Row<'a>> {
        let id = RowId::new(self.at, slot);
        chunk.filter(|chunk| chunk.live.has(slot)).map(|chunk| Row { id, chunk })
    }
}

impl Table {
    /// Visits each chunk that is not shared between this table and `new`, in order.
    pub(crate) fn diff_chunks<'a>(&'a self, new: &'a Self, mut visit: impl FnMut(ChunkChange<'a>)) {
        self.chunks.diff(&new.chunks, &mut |at, old, new| {
            let mut columns = SmallVec::new();
            if let (Some(old), Some(new)) = (old, new) {
                let in_both = old.live.combine(new.live, |a, b| a & b);
                let pairs = old.columns.iter().zip(&new.columns);
                let changed = pairs.map(|(old, new)| old.changed(new, in_both)).enumerate();
                columns.extend(changed.filter(|column| column.1 != Mask::default()));
            }
            visit(ChunkChange { at, old, new, columns });
        });
    }

    /// Visits each change that leads from this table to `new`, in slot order.
    pub(crate) fn diff<'a>(&'a self, new: &'a Self, mut visit: impl FnMut(RowChange<'a, '_>)) {
        let mut leaves = Vec::new();
        self.diff_chunks(new, |chunk| {
            for slot in chunk.touched(|_| true).slots() {
                let (old, new) = (chunk.before(slot), chunk.after(slot));
                leaves.clear();
                leaves.extend(chunk.columns.iter().filter(|c| c.1.has(slot)).map(|c| c.0));
                let same_key = !leaves.iter().any(|&leaf| self.shape.is_primary_leaf(leaf));
                if let (Some(_), Some(new), true) = (old, new, same_key) {
                    visit(RowChange::Updated { new, leaves: &leaves });
                } else {
                    old.into_iter().for_each(|row| visit(RowChange::Removed(row)));
                    new.into_iter().for_each(|row| visit(RowChange::Inserted(row)));
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use fastrand::Rng;
    use worldkeep_schema::{ColumnDef, ColumnId, Data, IndexDef, IndexKind, TableDef};

    use super::*;
    use crate::store::Shape;

    type Leaves = [Vec<u8>; 4];

    #[derive(Debug, PartialEq)]
    enum Change {
        Inserted(Leaves),
        Removed(Leaves),
        Updated(Leaves, Vec<usize>),
    }

    /// A key, and a column for each kind of storage.
    fn empty_table() -> Table {
        let types =
            [u32::data_type(), u16::data_type(), Option::<u8>::data_type(), String::data_type()];
        let key =
            IndexDef { name: "a".into(), kind: IndexKind::Primary, columns: vec![ColumnId(0)] };
        let columns = ["a", "b", "c", "d"].iter().zip(types).map(|(n, ty)| ColumnDef::new(n, ty));
        let def =
            TableDef { columns: columns.collect(), indexes: vec![key], ..TableDef::default() };
        Table::new(Shape::new(&def).into())
    }

    fn edit(table: &mut Table, twin: &mut BTreeMap<RowId, Leaves>, rng: &mut Rng) {
        // A crowded page, and sparse ones that come and go and make the trie grow.
        let id = RowId(if rng.bool() { rng.u32(..600) } else { rng.u32(..70) * 512 });
        let row = [
            (2 * id.0 + rng.u32(..2)).to_bytes(),
            rng.u16(..2).to_bytes(),
            rng.bool().then(|| rng.u8(..2)).to_bytes(),
            "x".repeat(rng.usize(..3) * 90).to_bytes(),
        ];
        match twin.get_mut(&id) {
            None => {
                table.insert(id, &row.each_ref().map(Vec::as_slice));
                twin.insert(id, row);
            }
            Some(old) if rng.bool() => {
                let leaf = rng.usize(1..4);
                table.set(id, &[(leaf, &row[leaf])]);
                old[leaf].clone_from(&row[leaf]);
            }
            Some(_) => {
                table.remove(id);
                twin.remove(&id);
            }
        }
    }

    fn compare(old: &BTreeMap<RowId, Leaves>, new: &BTreeMap<RowId, Leaves>) -> Vec<Change> {
        let mut changes = Vec::new();
        for id in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            match (old.get(id), new.get(id)) {
                (old, new) if old == new => {}
                (Some(old), Some(new)) if old[0] == new[0] => {
                    let leaves = (1..4).filter(|&leaf| old[leaf] != new[leaf]).collect();
                    changes.push(Change::Updated(new.clone(), leaves));
                }
                (old, new) => {
                    changes.extend(old.cloned().map(Change::Removed));
                    changes.extend(new.cloned().map(Change::Inserted));
                }
            }
        }
        changes
    }

    #[test]
    fn a_diff_equals_comparing_every_slot() {
        let values = |row: Row<'_>| std::array::from_fn(|leaf| row.leaf(leaf).to_vec());
        for seed in 0..10 {
            let mut rng = Rng::with_seed(seed);
            let (mut table, mut twin) = (empty_table(), BTreeMap::new());
            let kept = [0, 1, 5, 2000, 1, 30, 2000].map(|edits| {
                (0..edits).for_each(|_| edit(&mut table, &mut twin, &mut rng));
                (table.clone(), twin.clone())
            });
            for (old, new) in kept.iter().flat_map(|old| kept.iter().map(move |new| (old, new))) {
                let mut got = Vec::new();
                old.0.diff(&new.0, |change| {
                    got.push(match change {
                        RowChange::Inserted(row) => Change::Inserted(values(row)),
                        RowChange::Removed(row) => Change::Removed(values(row)),
                        RowChange::Updated { new, leaves } => {
                            Change::Updated(values(new), leaves.to_vec())
                        }
                    });
                });
                assert_eq!(got, compare(&old.1, &new.1), "seed {seed}");
            }
        }
    }
}
