//! How much memory a table holds. It visits each page and index node, but no row.

use super::Table;
use super::shape::Storage;
use super::table::Index;
use crate::limits::{PAGE_ROWS, ROW_OVERHEAD_BYTES};

/// Pages that are shared with other versions count in full, and the pointers to them not at all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Memory {
    pub row_bytes: usize,
    pub index_bytes: usize,
}

impl Memory {
    pub fn total(self) -> usize {
        self.row_bytes + self.index_bytes
    }
}

impl Table {
    /// About what a row of this encoded size takes, wherever it is put.
    #[inline]
    pub(crate) fn row_cost(&self, encoded_bytes: usize) -> isize {
        (encoded_bytes + ROW_OVERHEAD_BYTES * (1 + self.indexes.len())) as isize
    }

    /// What a leaf gains when a value is replaced.
    #[inline]
    pub(crate) fn value_gain(&self, leaf: usize, old: &[u8], new: &[u8]) -> isize {
        let gain = new.len() as isize - old.len() as isize;
        if gain != 0 && self.shape.storage[leaf] == Storage::Heap { gain } else { 0 }
    }

    /// The size of all the pages of one leaf.
    pub(crate) fn leaf_bytes(&self, leaf: usize) -> usize {
        self.chunks.iter().count() * PAGE_ROWS * self.shape.storage[leaf].width()
    }

    pub(crate) fn memory(&self) -> Memory {
        let columns = self.chunks.iter().flat_map(|(_, chunk)| &chunk.columns);
        let of_index = |index: &Index| match index {
            Index::Hash(hash) => hash.memory_bytes(),
            Index::Tree(tree) => tree.memory_bytes(),
        };
        Memory {
            row_bytes: columns.map(|column| column.memory_bytes()).sum(),
            index_bytes: self.indexes.iter().map(of_index).sum(),
        }
    }
}
