//! Building a table's indexes in bulk, from keys gathered in parallel.

use rayon::prelude::*;

use super::chunk::Chunk;
use super::table::{Index, home_of};
use super::unique::HashIndex;
use super::{IndexRole, KeySet, Row, RowId, Shape, Table};
use crate::limits::SWEEP_CHUNKS_PER_JOB_MIN;

impl Shape {
    /// The key's leaf, if this index leaves out the rows whose slot is their key.
    #[inline]
    pub(super) fn home_leaf_of(&self, index: usize) -> Option<usize> {
        self.home_leaf.filter(|_| self.primary == Some(index))
    }
}

fn rows_of((at, chunk): (usize, &Chunk)) -> impl Iterator<Item = Row<'_>> {
    chunk.live.slots().map(move |slot| Row { id: RowId::new(at, slot), chunk })
}

/// A quick test for the common chunk, whose keys count up from its first slot's number.
fn is_plainly_at_home((at, chunk): (usize, &Chunk), leaf: usize) -> bool {
    fn counts_up<const N: usize>(keys: &[u8], first: u64) -> bool {
        let differs = |(key, id): (&[u8; N], u64)| key[..] != id.to_le_bytes()[..N];
        !keys.as_chunks().0.iter().zip(first..).fold(false, |any, pair| any | differs(pair))
    }
    let (column, first) = (&chunk.columns[leaf], RowId::new(at, 0).0.into());
    let keys = &column.page.bytes()[..chunk.live.end() * column.storage.width()];
    match column.storage.width() {
        4 => counts_up::<4>(keys, first),
        8 => counts_up::<8>(keys, first),
        _ => false,
    }
}

impl Table {
    fn chunks_in_parallel(&self) -> impl ParallelIterator<Item = (usize, &Chunk)> {
        self.chunks
            .iter()
            .collect::<Vec<_>>()
            .into_par_iter()
            .with_min_len(SWEEP_CHUNKS_PER_JOB_MIN)
    }

    /// Every row, in slot order.
    pub(super) fn rows_in_parallel(&self) -> impl ParallelIterator<Item = Row<'_>> {
        self.chunks_in_parallel().flat_map_iter(rows_of)
    }

    /// Makes an index anew from the rows. It does not look for duplicates in a unique one.
    pub(super) fn reindex(&mut self, index: usize) {
        self.indexes[index] = match self.shape.indexes[index].role {
            IndexRole::Unique => Index::Hash(self.hashed(index)),
            IndexRole::Ordered | IndexRole::Grid(_) => Index::Tree(self.sorted(index)),
        };
    }

    fn hashed(&self, index: usize) -> HashIndex {
        let home = self.shape.home_leaf_of(index);
        let rows = (self.chunks_in_parallel())
            .filter(|&chunk| !home.is_some_and(|leaf| is_plainly_at_home(chunk, leaf)))
            .flat_map_iter(rows_of);
        HashIndex::from_keys(rows.filter_map(|row| {
            let key = self.key_of(index, row);
            (home.is_none() || home_of(&key) != Some(row.id)).then_some((key, row.id))
        }))
    }

    fn sorted(&self, index: usize) -> KeySet {
        let entry = |row: Row<'_>| {
            let mut key = self.key_of(index, row);
            key.extend_from_slice(&row.id.0.to_be_bytes());
            key
        };
        let mut entries: Vec<_> = self.rows_in_parallel().map(entry).collect();
        entries.par_sort_unstable();
        KeySet::from_sorted(&entries)
    }
}
