//! Which pages the newest snapshot holds, so that the next can leave out those that are unchanged.
//!
//! It holds the pages' stamps and not the pages, so it keeps no old data in memory.

use smallvec::SmallVec;

use super::Listed;
use crate::store::{Chunk, Mask};

#[derive(PartialEq)]
pub(super) struct SavedChunk {
    pub number: usize,
    pub live: Mask,
    pub stamps: SmallVec<[u64; 6]>,
}

impl SavedChunk {
    pub fn of(number: usize, chunk: &Chunk) -> Self {
        Self { number, live: chunk.live(), stamps: chunk.stamps().collect() }
    }

    /// Whether the page saved for a leaf will do for `now`. It has only the rows that were live.
    pub fn has_page_of(&self, now: &Self, leaf: usize) -> bool {
        self.stamps.get(leaf) == Some(&now.stamps[leaf])
            && now.live.combine(self.live, |now, then| now & !then) == Mask::default()
    }
}

pub(crate) struct Ledger {
    /// The snapshot's files, its full one first.
    pub chain: Vec<Listed>,
    pub(super) root_checksum: u64,
    /// For each table, its chunks in order.
    pub(super) tables: Vec<Vec<SavedChunk>>,
}
