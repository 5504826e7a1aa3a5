//! Changing a table's rows while keeping its indexes true.
//!
//! Callers check values and unique keys first; nothing here can fail. Where a new row goes depends
//! only on which slots are live, so undoing a change restores the table's future as well.

use smallvec::SmallVec;
use triomphe::Arc;

use super::chunk::Chunk;
use super::shape::as_count;
use super::table::{Index, append_value, home_of};
use super::{Key, RowId, Table};
use crate::limits::PAGE_ROWS;

impl Table {
    /// The slot for a new row: its home if that is free and keeps the table at least half full,
    /// else the lowest free slot.
    pub(crate) fn slot_for(&self, parts: &[&[u8]]) -> RowId {
        let home = self.shape.home_leaf.and_then(|leaf| home_of(parts[leaf]));
        let near = |id: &RowId| (id.0 as usize) < 2 * (self.len() + PAGE_ROWS);
        if let Some(id) = home.filter(|id| near(id) && self.row(*id).is_none()) {
            return id;
        }
        let word = self.full.iter().take_while(|&&word| word == u64::MAX).count();
        let chunk = word * 64 + self.full.get(word).map_or(0, |word| word.trailing_ones() as usize);
        let slot = self.chunks.get(chunk).map_or(Some(0), |chunk| chunk.live.first_clear());
        RowId::new(chunk, slot.expect("a chunk that is not full has a free slot"))
    }

    pub(crate) fn insert(&mut self, id: RowId, parts: &[&[u8]]) {
        let chunk = self.chunks.get_or_insert(id.chunk(), || Chunk::new(&self.shape));
        assert!(!chunk.live.has(id.slot()), "a new row's slot is free");
        chunk.live.flip(id.slot());
        for (column, value) in chunk.columns.iter_mut().zip(parts) {
            column.set(id.slot(), value);
        }
        if chunk.live.first_clear().is_none() {
            self.flip_full(id.chunk());
        }
        self.len += 1;
        for index in 0..self.indexes.len() {
            self.edit_index(index, self.shape.key(index, |leaf| parts[leaf]), id, true);
        }
        for at in 0..self.counters.len() {
            self.count(at, parts[self.shape.counted[at]]);
        }
    }

    pub(crate) fn remove(&mut self, id: RowId) {
        for index in 0..self.indexes.len() {
            self.edit_index(index, self.key_at(index, id), id, false);
        }
        let live = self.chunks.get(id.chunk()).expect("a removed row is live").live;
        assert!(live.has(id.slot()), "a removed row is live");
        match live.count() {
            1 => self.chunks.remove(id.chunk()),
            _ => self.chunks.get_mut(id.chunk()).clear(id.slot()),
        }
        if live.first_clear().is_none() {
            self.flip_full(id.chunk());
        }
        self.len -= 1;
    }

    /// Replaces some leaves of a live row, none of them in the primary key.
    #[inline]
    pub(crate) fn set(&mut self, id: RowId, changes: &[(usize, &[u8])]) {
        let indexes = self.indexes_reading(changes.iter().map(|change| change.0));
        if indexes == 0 {
            return self.set_values(id, changes);
        }
        let old_keys: SmallVec<[(usize, Key); 2]> =
            self.each_index(indexes).map(|index| (index, self.key_at(index, id))).collect();
        self.set_values(id, changes);
        for (index, old) in old_keys {
            self.move_in_index(index, old, id);
        }
    }

    /// Replaces a [free leaf](super::Shape::free_leaf) of a live row, and appends its old value.
    #[inline]
    pub(crate) fn replace_free(&mut self, id: RowId, leaf: usize, value: &[u8], old: &mut Vec<u8>) {
        let column = &mut self.chunks.get_mut(id.chunk()).columns[leaf];
        append_value(old, column.get(id.slot()));
        column.set(id.slot(), value);
    }

    #[inline]
    fn set_values(&mut self, id: RowId, changes: &[(usize, &[u8])]) {
        let chunk = self.chunks.get_mut(id.chunk());
        for &(leaf, value) in changes {
            chunk.columns[leaf].set(id.slot(), value);
        }
        for at in 0..self.counters.len() {
            let counted = self.shape.counted[at];
            for (_, value) in changes.iter().filter(|change| change.0 == counted) {
                self.count(at, value);
            }
        }
    }

    /// A bit for each index that reads one of `leaves`.
    #[inline]
    pub(crate) fn indexes_reading(&self, leaves: impl Iterator<Item = usize>) -> u64 {
        leaves.fold(0, |bits, leaf| bits | self.shape.indexes_of_leaf[leaf])
    }

    pub(crate) fn each_index(&self, bits: u64) -> impl Iterator<Item = usize> + use<> {
        (0..self.indexes.len()).filter(move |index| bits >> index & 1 == 1)
    }

    pub(crate) fn key_at(&self, index: usize, id: RowId) -> Key {
        self.key_of(index, self.row(id).expect("an edited row is live"))
    }

    /// Moves a row's entry from `old` to its present key. A move inside a grid cell does nothing.
    pub(super) fn move_in_index(&mut self, index: usize, old: Key, id: RowId) {
        let new = self.key_at(index, id);
        if new != old {
            self.edit_index(index, old, id, false);
            self.edit_index(index, new, id, true);
        }
    }

    fn edit_index(&mut self, index: usize, mut key: Key, id: RowId, add: bool) {
        let may_be_home = self.shape.home_leaf_of(index).is_some();
        match &mut self.indexes[index] {
            Index::Hash(_) if may_be_home && home_of(&key) == Some(id) => {}
            Index::Hash(hashed) if add => hashed.insert(&key, id),
            Index::Hash(hashed) => hashed.remove(&key, id),
            Index::Tree(keys) => {
                key.extend_from_slice(&id.0.to_be_bytes());
                if add { keys.insert(&key) } else { keys.remove(&key) }
            }
        }
    }

    /// Raises an auto-increment counter to a value that its leaf now holds.
    fn count(&mut self, counter: usize, value: &[u8]) {
        let ty = &self.shape.layout.leaves[self.shape.counted[counter]].ty;
        if let Some(number) = as_count(ty, value) {
            self.counters[counter] = self.counters[counter].max(number);
        }
    }

    pub(super) fn flip_full(&mut self, chunk: usize) {
        let full = Arc::make_mut(&mut self.full);
        full.resize(full.len().max(chunk / 64 + 1), 0);
        full[chunk / 64] ^= 1 << (chunk % 64);
    }
}
