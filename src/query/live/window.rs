//! ORDER BY with LIMIT or OFFSET: the rows in order, of which a run is shown.
//!
//! A view with no groups keeps only its first rows. It holds every match up to the cutoff and none
//! after, so a change below the top costs one comparison.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Sink;

/// What a candidate takes beyond its bytes.
const CANDIDATE_BYTES: usize = 96;

struct Candidate {
    rank: Box<[u8]>,
    rows: Box<[u8]>,
    is_shown: bool,
}

impl Candidate {
    fn bytes(&self) -> usize {
        CANDIDATE_BYTES + 2 * self.rank.len() + self.rows.len()
    }
}

/// Ranks are unique: ties are broken by the caller.
#[derive(Default)]
pub(super) struct Window {
    ranks: BTreeMap<Box<[u8]>, u32>,
    candidates: HashMap<u32, Candidate>,
    shown: Vec<u32>,
    /// The last rank up to which every match is here; `None` if all are.
    pub cutoff: Option<Box<[u8]>>,
    pub is_dirty: bool,
    pub bytes: usize,
}

impl Window {
    pub fn len(&self) -> usize {
        self.ranks.len()
    }

    pub fn is_past_cutoff(&self, rank: &[u8]) -> bool {
        self.cutoff.as_deref().is_some_and(|cutoff| rank > cutoff)
    }

    /// The last candidate's rank and id.
    pub fn last(&self) -> Option<(&[u8], u32)> {
        self.ranks.last_key_value().map(|(rank, id)| (&**rank, *id))
    }

    pub fn set(&mut self, id: u32, rank: &[u8], rows: &[u8]) {
        if self.candidates.get(&id).is_some_and(|old| *old.rank == *rank && *old.rows == *rows) {
            return;
        }
        self.remove(id);
        let candidate = Candidate { rank: rank.into(), rows: rows.into(), is_shown: false };
        (self.bytes, self.is_dirty) = (self.bytes + candidate.bytes(), true);
        self.ranks.insert(rank.into(), id);
        self.candidates.insert(id, candidate);
    }

    pub fn remove(&mut self, id: u32) {
        if let Some(old) = self.candidates.remove(&id) {
            self.ranks.remove(&old.rank);
            (self.bytes, self.is_dirty) = (self.bytes - old.bytes(), true);
        }
    }

    /// Makes the sink hold `limit` rows after the first `offset`.
    pub fn show(&mut self, (offset, limit): (usize, usize), sink: &mut dyn Sink) {
        let ids = self.ranks.values().skip(offset).take(limit).copied().collect();
        let before = std::mem::replace(&mut self.shown, ids);
        for (ids, is_shown) in [(&before, false), (&self.shown, true)] {
            for id in ids {
                self.candidates.entry(*id).and_modify(|candidate| candidate.is_shown = is_shown);
            }
        }
        let is_gone =
            |id: &u32| self.candidates.get(id).is_none_or(|candidate| !candidate.is_shown);
        before.into_iter().filter(is_gone).for_each(|id| sink.remove(id));
        self.shown.iter().for_each(|id| sink.set(*id, &self.candidates[id].rows));
        self.is_dirty = false;
    }
}
