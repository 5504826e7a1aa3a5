//! An ordered index that a reader keeps for itself, on a column that the module did not index.
//!
//! It is built a few rows at a time, and follows its table from version to version.

use std::ops::Range;

use triomphe::Arc;
use worldkeep_schema::Reader;

use super::shape::IndexShape;
use super::table::Index;
use super::{ChunkChange, IndexRole, KeySet, Row, RowId, Shape, Table};

/// What an entry takes beyond its key, with the slack in its node.
const ENTRY_OVERHEAD_BYTES: usize = 16;

pub(crate) struct SideIndex {
    leaves: Range<usize>,
    keys: KeySet,
    /// The rows from this one on are not in it yet.
    missing_from: Option<RowId>,
    pub bytes: usize,
}

impl SideIndex {
    pub fn new(leaves: Range<usize>) -> Self {
        Self { leaves, keys: KeySet::default(), missing_from: Some(RowId(0)), bytes: 0 }
    }

    pub fn is_complete(&self) -> bool {
        self.missing_from.is_none()
    }

    /// Adds or removes a row's entry, and returns the entry's size.
    fn edit(&mut self, table: &Table, row: Row<'_>, add: bool, key: &mut Vec<u8>) -> usize {
        key.clear();
        for leaf in self.leaves.clone() {
            let ty = &table.shape.layout.leaves[leaf].ty;
            worldkeep_schema::key::append(ty, &mut Reader::new(row.leaf(leaf)), key)
                .expect("a stored value is valid");
        }
        key.extend_from_slice(&row.id.0.to_be_bytes());
        let bytes = key.len() + ENTRY_OVERHEAD_BYTES;
        if add {
            self.keys.insert(key);
            self.bytes += bytes;
        } else {
            self.keys.remove(key);
            self.bytes -= bytes;
        }
        bytes
    }

    /// Takes in more rows, until their entries pass `bytes_max`. Returns what they took.
    pub fn extend(&mut self, table: &Table, bytes_max: usize) -> usize {
        let (mut bytes, mut key) = (0, Vec::new());
        for row in self.missing_from.take().into_iter().flat_map(|first| table.rows_from(first)) {
            if bytes >= bytes_max {
                self.missing_from = Some(row.id);
                break;
            }
            bytes += self.edit(table, row, true, &mut key);
        }
        bytes
    }

    /// Moves on to `table`, and returns the size of the entries that it edited. If that would pass
    /// `bytes_max` it returns `None`, and is empty again.
    pub fn follow(
        &mut self,
        table: &Table,
        changes: &[ChunkChange<'_>],
        bytes_max: usize,
    ) -> Option<usize> {
        let (mut bytes, mut key) = (0, Vec::new());
        for chunk in changes {
            for slot in chunk.touched(|leaf| self.leaves.contains(&leaf)).slots() {
                if self.missing_from.is_some_and(|first| RowId::new(chunk.at, slot) >= first) {
                    return Some(bytes);
                }
                for (row, add) in [(chunk.before(slot), false), (chunk.after(slot), true)] {
                    bytes += row.map_or(0, |row| self.edit(table, row, add, &mut key));
                }
                if bytes > bytes_max {
                    *self = Self::new(self.leaves.clone());
                    return None;
                }
            }
        }
        Some(bytes)
    }
}

impl Table {
    /// The same rows with complete side indexes as well, for reading only. `last` is an earlier
    /// result for this table, whose shape is used again if it fits.
    pub(crate) fn with_side_indexes(&self, sides: &[&SideIndex], last: Option<&Self>) -> Self {
        // The grid stays the last index.
        let at = self.def().indexes.len();
        let added = sides.iter().map(|side| IndexShape {
            role: IndexRole::Ordered,
            leaves: side.leaves.clone().collect(),
        });
        let fits = |shape: &&Arc<Shape>| {
            shape.indexes.len() == self.indexes.len() + sides.len()
                && added.clone().zip(&shape.indexes[at..]).all(|(a, b)| a.leaves == b.leaves)
        };
        let shape = last.map(|last| &last.shape).filter(fits).cloned().unwrap_or_else(|| {
            let mut shape = Shape::new(self.def());
            shape.indexes.splice(at..at, added.clone());
            Arc::new(shape)
        });
        let mut table = Self { shape, ..self.clone() };
        table.indexes.insert_many(at, sides.iter().map(|side| Index::Tree(side.keys.clone())));
        table
    }
}
