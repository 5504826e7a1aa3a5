//! The matches that one view holds, each found by its rows or by any one of them.

use std::collections::{BTreeMap, BTreeSet};

use slab::Slab;
use smallvec::{SmallVec, smallvec};

use crate::store::{Row, RowId};

/// A [`name`] for each table of FROM.
pub(super) type Tuple = SmallVec<[u64; 2]>;

/// Where a left join found no row.
pub(super) const ABSENT: u64 = u64::MAX;

/// A row's slot, and below it a hash of its key, so that a new row in an old slot is told apart.
pub(super) fn name(row: Row<'_>, primary: &[usize]) -> u64 {
    let hash = |seed, leaf: &usize| xxhash_rust::xxh3::xxh3_64_with_seed(row.leaf(*leaf), seed);
    u64::from(row.id.0) << 32 | primary.iter().fold(0, hash) >> 32
}

fn slot(name: u64) -> u32 {
    (name >> 32) as u32
}

#[derive(Default)]
pub(super) struct Matches {
    /// Each match, and the round in which it was last seen to hold.
    entries: Slab<(Tuple, u64)>,
    ids: BTreeMap<Tuple, u32>,
    /// For each table but the first: its position, a slot, and a match that has that row.
    by_row: BTreeSet<(u8, u32, u32)>,
    pub round: u64,
}

impl Matches {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// One past the greatest id there may be.
    pub fn end(&self) -> usize {
        self.entries.capacity()
    }

    pub fn bytes(&self) -> usize {
        self.end() * 40 + self.len() * 48 + self.by_row.len() * 40
    }

    /// Notes that a match holds in this round, and returns its id.
    pub fn confirm(&mut self, tuple: Tuple) -> u32 {
        if let Some(&id) = self.ids.get(&tuple) {
            self.entries[id as usize].1 = self.round;
            return id;
        }
        let id = self.entries.insert((tuple.clone(), self.round)) as u32;
        self.by_row.extend(others(&tuple, id));
        self.ids.insert(tuple, id);
        id
    }

    pub fn remove(&mut self, id: u32) {
        let (tuple, _) = self.entries.remove(id as usize);
        others(&tuple, id).for_each(|entry| _ = self.by_row.remove(&entry));
        self.ids.remove(&tuple);
    }

    /// Whether there is such a match, and it was last seen before `round`.
    pub fn is_older(&self, id: u32, round: u64) -> bool {
        self.entries.get(id as usize).is_some_and(|entry| entry.1 < round)
    }

    /// Adds the matches that have this row for the table at `position`.
    pub fn with_row(&self, position: usize, row: RowId, ids: &mut Vec<u32>) {
        if position > 0 {
            let range = (position as u8, row.0, 0)..=(position as u8, row.0, u32::MAX);
            return ids.extend(self.by_row.range(range).map(|entry| entry.2));
        }
        let first: Tuple = smallvec![u64::from(row.0) << 32];
        let same = self.ids.range(first..).take_while(|entry| slot(entry.0[0]) == row.0);
        ids.extend(same.map(|entry| *entry.1));
    }
}

fn others(tuple: &Tuple, id: u32) -> impl Iterator<Item = (u8, u32, u32)> {
    let present = tuple.iter().enumerate().skip(1).filter(|(_, name)| **name != ABSENT);
    present.map(move |(position, &name)| (position as u8, slot(name), id))
}
