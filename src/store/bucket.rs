//! One bucket of a hash index, which versions go on sharing while entries are added.
//!
//! Its array has a sorted run, then the newest entries in any order, then vacant places. A clone
//! reads only as far as its own length, so whichever clone claims the next place may fill it. One
//! line of versions therefore copies the array once in [`HASH_BUCKET_ROOM`] inserts.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
// A clone reaches another thread through a channel or a lock, which orders the entries before it.
use std::sync::atomic::Ordering::Relaxed;

use crate::limits::HASH_BUCKET_ROOM;

/// No entry is this, since no table has so many slots.
const VACANT: u64 = u64::MAX;

/// Numbers whose high 32 bits are a hash.
#[derive(Clone, Default)]
pub(super) struct Bucket {
    places: Arc<[AtomicU64]>,
    sorted: u32,
    len: u32,
}

impl Bucket {
    /// A bucket of sorted entries, which can take `room` more without being copied.
    pub fn new(entries: &[u64], room: usize) -> Self {
        let places = entries.iter().copied().chain(std::iter::repeat_n(VACANT, room));
        let len = entries.len() as u32;
        Self { places: places.map(AtomicU64::new).collect(), sorted: len, len }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.places)
    }

    /// The entries with this hash, each after its place.
    #[inline]
    pub fn matching(&self, hash: u32) -> impl Iterator<Item = (usize, u64)> {
        let (sorted, len) = (self.sorted as usize, self.len as usize);
        let read = move |at: usize| (at, self.places[at].load(Relaxed));
        let is_match = move |&(_, entry): &(usize, u64)| (entry >> 32) as u32 == hash;
        let first = position(sorted, |at| read(at).1, u64::from(hash) << 32);
        let newest = (sorted..len).map(read).filter(is_match);
        (first..sorted).map(read).take_while(is_match).chain(newest)
    }

    /// Every entry, in order.
    pub fn to_sorted(&self) -> Vec<u64> {
        let (sorted, newest) = self.places[..self.len as usize].split_at(self.sorted as usize);
        let mut all = Vec::with_capacity(self.len as usize);
        all.extend(sorted.iter().map(|place| place.load(Relaxed)));
        for entry in newest.iter().map(|place| place.load(Relaxed)) {
            all.insert(position(all.len(), |at| all[at], entry), entry);
        }
        all
    }

    pub fn insert(&mut self, entry: u64) {
        // A speculative run, or the executor ahead of a reader, may have put this very entry there.
        let claim = |place: &AtomicU64| {
            let taken_by = place.compare_exchange(VACANT, entry, Relaxed, Relaxed).err();
            taken_by.is_none_or(|other| other == entry)
        };
        while !self.next_place().is_some_and(claim) {
            *self = Self::new(&self.to_sorted(), HASH_BUCKET_ROOM);
        }
        self.len += 1;
    }

    /// Removals leave places behind, which must not all go to entries out of order.
    fn next_place(&self) -> Option<&AtomicU64> {
        let is_short = ((self.len - self.sorted) as usize) < HASH_BUCKET_ROOM;
        self.places.get(self.len as usize).filter(|_| is_short)
    }

    /// Removes an entry, which must be there.
    pub fn remove(&mut self, entry: u64) {
        let found = self.matching((entry >> 32) as u32).find(|found| found.1 == entry);
        let (at, len) = (found.expect("a row is in its index").0, self.len as usize);
        if Arc::get_mut(&mut self.places).is_none() {
            let copy = |(at, place): (usize, &AtomicU64)| match at < len {
                true => AtomicU64::new(place.load(Relaxed)),
                false => AtomicU64::new(VACANT),
            };
            let kept = self.places.iter().enumerate().take(len + HASH_BUCKET_ROOM);
            self.places = kept.map(copy).collect();
        }
        let places = Arc::get_mut(&mut self.places).expect("the array is private");
        *places[at].get_mut() = VACANT;
        places[at..len].rotate_left(1);
        self.sorted -= u32::from(at < self.sorted as usize);
        self.len -= 1;
    }
}

/// The first of `len` sorted entries that is not below `entry`. Hashes are uniform, so the guess is
/// a cache line or so away.
#[inline]
fn position(len: usize, entry_at: impl Fn(usize) -> u64, entry: u64) -> usize {
    let mut at = (((entry >> 32) * len as u64) >> 32) as usize;
    while at > 0 && entry_at(at - 1) >= entry {
        at -= 1;
    }
    while at < len && entry_at(at) < entry {
        at += 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn clones_that_all_go_on_changing_each_keep_their_own_entries() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut pairs = vec![(Bucket::default(), BTreeSet::new()); 4];
        for _ in 0..20_000 {
            let at = rng.usize(..pairs.len());
            if rng.u8(..12) == 0 {
                pairs[at] = pairs[rng.usize(..pairs.len())].clone();
            }
            let (hash, (bucket, twin)) = (rng.u32(..64) << 26, &mut pairs[at]);
            let entry = u64::from(hash) << 32 | rng.u64(..3);
            if twin.insert(entry) {
                bucket.insert(entry);
            } else {
                twin.remove(&entry);
                bucket.remove(entry);
            }
            for (bucket, twin) in &pairs {
                assert!(bucket.to_sorted().iter().eq(twin));
                assert!((bucket.len - bucket.sorted) as usize <= HASH_BUCKET_ROOM);
                let found: BTreeSet<_> = bucket.matching(hash).map(|found| found.1).collect();
                assert!(
                    found.iter().eq(twin.iter().filter(|&entry| entry >> 32 == u64::from(hash)))
                );
            }
        }
    }

    #[test]
    fn an_insert_shares_the_array_with_an_older_clone() {
        let old = Bucket::new(&[1 << 40], 1);
        let mut new = old.clone();
        new.insert(2 << 40);
        let mut twin = old.clone();
        twin.insert(2 << 40);
        assert!(Arc::ptr_eq(&old.places, &new.places) && Arc::ptr_eq(&old.places, &twin.places));
        assert_eq!((old.to_sorted(), new.to_sorted()), (vec![1 << 40], vec![1 << 40, 2 << 40]));
    }
}
