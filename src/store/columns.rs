//! Reading a table a page of each column at a time, and in other ways that only queries need.

use std::ops::ControlFlow;

use worldkeep_schema::Type;

use super::chunk::{Chunk, Mask};
use super::table::Index;
use super::{CellRect, Row, RowId, Table};
use crate::limits::PAGE_ROWS;

/// One bit for each slot of a page.
pub(crate) type Slots = [u64; PAGE_ROWS / 64];

/// The pages of all columns for one run of slots.
#[derive(Clone, Copy)]
pub(crate) struct Pages<'a> {
    at: usize,
    chunk: &'a Chunk,
}

impl<'a> Pages<'a> {
    /// The slots that hold a row.
    pub fn live(self) -> Slots {
        self.chunk.live.0
    }

    /// A leaf of fixed width, as one value for each slot. A free slot holds any value.
    pub fn values<T: bytemuck::Pod>(self, leaf: usize) -> &'a [T] {
        let column = &self.chunk.columns[leaf];
        assert_eq!(column.storage.width(), size_of::<T>(), "a leaf is read at its own width");
        bytemuck::cast_slice(column.page.bytes())
    }

    /// The rows in `slots`, which must be live.
    pub fn rows(self, slots: Slots) -> impl Iterator<Item = Row<'a>> {
        let Self { at, chunk } = self;
        Mask(slots).slots().map(move |slot| Row { id: RowId::new(at, slot), chunk })
    }
}

impl Table {
    /// The pages that hold a row, in storage order.
    pub(crate) fn pages(&self) -> impl Iterator<Item = Pages<'_>> {
        self.chunks.iter().map(|(at, chunk)| Pages { at, chunk })
    }

    /// The primary key's leaf, if storage order is at present the order of that key.
    pub(crate) fn leaf_in_storage_order(&self) -> Option<usize> {
        let leaf = self.shape.home_leaf?;
        // A negative key this narrow has a home too, above those of the positive keys.
        let wraps = matches!(self.shape.layout.leaves[leaf].ty, Type::I8 | Type::I16);
        let all_home = matches!(&self.indexes[self.shape.primary?], Index::Hash(h) if h.is_empty());
        (all_home && !wraps).then_some(leaf)
    }

    /// Visits the rows in a rectangle of the grid's cells, until `visit` breaks.
    pub(crate) fn visit_cells_until<'a>(
        &'a self,
        rect: CellRect,
        mut visit: impl FnMut(Row<'a>) -> ControlFlow<()>,
    ) {
        let Some(Index::Tree(keys)) = self.shape.grid().map(|(index, _)| &self.indexes[index])
        else {
            unreachable!("the table has a grid")
        };
        let _ = rect.visit(keys, |key| {
            let slot = key.last_chunk().expect("an index entry ends with its row");
            visit(self.row(RowId(u32::from_be_bytes(*slot))).expect("an indexed row is live"))
        });
    }
}
