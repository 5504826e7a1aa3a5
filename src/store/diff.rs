//! What differs between two states of a table. The cost follows the pages that differ.

use super::chunk::Mask;
use super::{Row, RowId, Table};

/// A difference in one slot. A slot that a different key has taken over is a removal and then an
/// insertion, never an update.
pub(crate) enum RowChange<'a, 'b> {
    Inserted(Row<'a>),
    Removed(Row<'a>),
    Updated { new: Row<'a>, leaves: &'b [usize] },
}

impl Table {
    /// Visits each change that leads from this table to `new`, in slot order.
    pub(crate) fn diff<'a>(&'a self, new: &'a Self, mut visit: impl FnMut(RowChange<'a, '_>)) {
        let mut changed_columns: Vec<(usize, Mask)> = Vec::new();
        let mut leaves = Vec::new();
        self.chunks.diff(&new.chunks, &mut |at, old_chunk, new_chunk| {
            let [was, is] = [old_chunk, new_chunk].map(|c| c.map_or(Mask::default(), |c| c.live));
            let mut touched = was.combine(is, |a, b| a ^ b);
            changed_columns.clear();
            if let (Some(old), Some(new)) = (old_chunk, new_chunk) {
                let in_both = was.combine(is, |a, b| a & b);
                for (leaf, (old, new)) in old.columns.iter().zip(&new.columns).enumerate() {
                    let changed = old.changed(new, in_both);
                    if changed != Mask::default() {
                        touched = touched.combine(changed, |a, b| a | b);
                        changed_columns.push((leaf, changed));
                    }
                }
            }
            for slot in touched.slots() {
                let id = RowId::new(at, slot);
                let old = old_chunk.filter(|_| was.has(slot)).map(|chunk| Row { id, chunk });
                let new = new_chunk.filter(|_| is.has(slot)).map(|chunk| Row { id, chunk });
                leaves.clear();
                leaves.extend(changed_columns.iter().filter(|c| c.1.has(slot)).map(|c| c.0));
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
