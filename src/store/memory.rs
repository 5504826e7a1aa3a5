//! How much memory a table holds. It visits each page and index node, but no row.

use super::Table;
use super::table::Index;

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
