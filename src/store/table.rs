//! A table and the ways to read it.
//!
//! A row keeps its slot for as long as it lives. Every live row is in every index, except that a
//! row whose integer primary key equals its slot has no entry in the primary index.

use std::ops::ControlFlow;

use smallvec::SmallVec;
use triomphe::Arc;
use worldkeep_schema::{ColumnId, Data, DecodeError, TableDef};

use super::chunk::Chunk;
use super::shape::as_u64;
use super::trie::Trie;
use super::unique::HashIndex;
use super::{CellRect, IndexRole, Key, KeyRange, KeySet, Point, Shape};
use crate::limits::PAGE_ROWS;

/// A row's slot in its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId(pub u32);

impl RowId {
    #[inline]
    pub fn new(chunk: usize, slot: usize) -> Self {
        Self((chunk * PAGE_ROWS + slot) as u32)
    }

    #[inline]
    pub fn chunk(self) -> usize {
        self.0 as usize / PAGE_ROWS
    }

    #[inline]
    pub fn slot(self) -> usize {
        self.0 as usize % PAGE_ROWS
    }

    fn ending(key: &[u8]) -> Self {
        Self(u32::from_be_bytes(*key.last_chunk().expect("an index entry ends with its row")))
    }
}

/// A row, in place.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(crate) id: RowId,
    pub(super) chunk: &'a Chunk,
}

impl<'a> Row<'a> {
    /// The encoded value of one leaf.
    #[inline]
    pub fn leaf(self, leaf: usize) -> &'a [u8] {
        self.chunk.columns[leaf].get(self.id.slot())
    }

    /// Appends the row's encoding.
    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        self.encode_leaves(0..self.chunk.columns.len(), out);
    }

    #[inline]
    pub(crate) fn encode_leaves(self, leaves: std::ops::Range<usize>, out: &mut Vec<u8>) {
        for column in &self.chunk.columns[leaves] {
            append_value(out, column.get(self.id.slot()));
        }
    }

    /// The row as a Rust value with the same fields.
    pub fn decode<T: Data>(self) -> Result<T, DecodeError> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        T::from_bytes(&bytes)
    }
}

/// `extend_from_slice`, with the common widths compiled to one store instead of a call.
#[inline]
pub(crate) fn append_value(out: &mut Vec<u8>, value: &[u8]) {
    match value.len() {
        4 => out.extend_from_slice(&value[..4]),
        8 => out.extend_from_slice(&value[..8]),
        _ => out.extend_from_slice(value),
    }
}

#[derive(Clone)]
pub(super) enum Index {
    Hash(HashIndex),
    Tree(KeySet),
}

/// A table's rows and indexes at one moment. Clones share everything until one is written.
#[derive(Clone)]
pub struct Table {
    pub(crate) shape: Arc<Shape>,
    pub(super) chunks: Trie<Chunk>,
    /// A bit for each chunk with no free slot.
    pub(super) full: Arc<Vec<u64>>,
    pub(super) len: u32,
    pub(super) indexes: SmallVec<[Index; 2]>,
    /// For each auto-increment leaf, the greatest number it has ever held.
    pub(crate) counters: SmallVec<[u64; 2]>,
    /// The counters of columns that a migration has made stop counting.
    pub(super) dormant_counters: Option<Arc<Vec<(ColumnId, u64)>>>,
}

impl Table {
    pub(crate) fn new(shape: Arc<Shape>) -> Self {
        let index = |role| match role {
            IndexRole::Unique => Index::Hash(HashIndex::default()),
            IndexRole::Ordered | IndexRole::Grid(_) => Index::Tree(KeySet::default()),
        };
        Self {
            chunks: Trie::default(),
            full: Arc::default(),
            len: 0,
            indexes: shape.indexes.iter().map(|shape| index(shape.role)).collect(),
            counters: shape.counted.iter().map(|_| 0).collect(),
            dormant_counters: None,
            shape,
        }
    }

    /// The definition.
    pub fn def(&self) -> &TableDef {
        &self.shape.def
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Every row, in storage order.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows_from(RowId(0))
    }

    pub(crate) fn rows_from(&self, first: RowId) -> impl Iterator<Item = Row<'_>> {
        let rows = self.chunks.iter_from(first.chunk()).flat_map(|(at, chunk)| {
            chunk.live.slots().map(move |slot| Row { id: RowId::new(at, slot), chunk })
        });
        rows.skip_while(move |row| row.id < first)
    }

    #[inline]
    pub(crate) fn row(&self, id: RowId) -> Option<Row<'_>> {
        let chunk = self.chunks.get(id.chunk())?;
        chunk.live.has(id.slot()).then_some(Row { id, chunk })
    }

    /// The row with this key in a primary or unique index.
    #[inline(always)]
    pub(crate) fn find(&self, index: usize, key: &[u8]) -> Option<Row<'_>> {
        let Index::Hash(hashed) = &self.indexes[index] else { unreachable!("a unique index") };
        if let Some(leaf) = self.shape.home_leaf_of(index) {
            let fits = key.len() == self.shape.storage[leaf].width();
            let home = home_of(key).filter(|_| fits).and_then(|id| self.row(id));
            // With nothing hashed every row is at home, so the key's column need not be read.
            if hashed.is_empty() || home.is_some_and(|row| row.leaf(leaf) == key) {
                return home;
            }
        }
        self.find_hashed(hashed, index, key)
    }

    /// The key of a live row, if that is the number of its slot.
    pub(crate) fn home_key(&self, id: RowId) -> Option<&[u8]> {
        Some(self.row(id)?.leaf(self.shape.home_leaf?)).filter(|key| home_of(key) == Some(id))
    }

    /// Starts loading one leaf of the slot that a key numbers into the cache.
    #[inline]
    pub(crate) fn prefetch_home(&self, key: &[u8], leaf: usize) {
        if let Some(id) = home_of(key)
            && let Some(chunk) = self.chunks.get(id.chunk())
        {
            let column = &chunk.columns[leaf];
            worldkeep_simd::prefetch(&column.page.bytes()[id.slot() * column.storage.width()]);
        }
    }

    fn find_hashed(&self, hashed: &HashIndex, index: usize, key: &[u8]) -> Option<Row<'_>> {
        let leaves = &self.shape.indexes[index].leaves;
        hashed.candidates(key).filter_map(|id| self.row(id)).find(|row| {
            let rest = leaves.iter().try_fold(key, |rest, &leaf| rest.strip_prefix(row.leaf(leaf)));
            rest.is_some_and(<[u8]>::is_empty)
        })
    }

    #[inline]
    pub(crate) fn key_of(&self, index: usize, row: Row<'_>) -> Key {
        self.shape.key(index, |leaf| row.leaf(leaf))
    }

    /// Where a row of a table with a grid is.
    #[inline]
    pub(crate) fn point_of(&self, row: Row<'_>) -> Point {
        let (_, grid) = self.shape.grid().expect("the table has a grid");
        Point::read(&grid, |leaf| row.leaf(leaf))
    }

    fn tree(&self, index: usize) -> &KeySet {
        let Index::Tree(keys) = &self.indexes[index] else { unreachable!("an ordered index") };
        keys
    }

    fn row_of_entry(&self, entry: &[u8]) -> Row<'_> {
        self.row(RowId::ending(entry)).expect("an indexed row is live")
    }

    /// Visits a range of an ordered index, until `visit` breaks.
    pub(crate) fn visit_range<'a>(
        &'a self,
        index: usize,
        range: &KeyRange,
        descending: bool,
        mut visit: impl FnMut(Row<'a>) -> ControlFlow<()>,
    ) {
        let (from, until) = (&range.from, range.until.as_deref());
        let _ =
            self.tree(index).visit(from, until, descending, |key| visit(self.row_of_entry(key)));
    }

    /// Visits the rows in a rectangle of the grid's cells.
    pub(crate) fn visit_cells<'a>(&'a self, rect: CellRect, mut visit: impl FnMut(Row<'a>)) {
        let (index, _) = self.shape.grid().expect("the table has a grid");
        let _ = rect.visit(self.tree(index), |key| {
            visit(self.row_of_entry(key));
            ControlFlow::<()>::Continue(())
        });
    }
}

/// The slot numbered by an integer key.
#[inline]
pub(super) fn home_of(key: &[u8]) -> Option<RowId> {
    as_u64(key)?.try_into().ok().map(RowId)
}
