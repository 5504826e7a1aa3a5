//! The hash index behind primary and unique keys.
//!
//! It holds 32 bits of each key's hash and the row's slot, never the key: the table compares keys
//! in its columns. Linear hashing splits one bucket at a time, so no insert pays for a rehash.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use rayon::prelude::*;

use super::bucket::Bucket;
use super::trie::Trie;
use super::{Key, RowId};
use crate::limits::{HASH_BUCKET_ROOM, HASH_BUCKET_ROWS};

/// Players choose some keys, so they must not be able to predict where they land.
static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);

static EMPTY: LazyLock<Bucket> = LazyLock::new(Bucket::default);

#[derive(Clone, Default)]
pub(super) struct HashIndex {
    /// Entries are `hash << 32 | slot`. The hash's low bits choose the bucket.
    buckets: Trie<Bucket>,
    /// One less than the number of buckets.
    splits: u32,
    len: u32,
}

#[inline]
fn hash(key: &[u8]) -> u32 {
    let mut hasher = HASHER.build_hasher();
    hasher.write(key);
    hasher.finish() as u32
}

fn entry(hash: u32, row: RowId) -> u64 {
    u64::from(hash) << 32 | u64::from(row.0)
}

impl HashIndex {
    /// The index that inserting each key would give.
    pub fn from_keys(keys: impl ParallelIterator<Item = (Key, RowId)>) -> Self {
        let mut entries: Vec<u64> = keys.map(|(key, row)| entry(hash(&key), row)).collect();
        let splits = (entries.len().saturating_sub(1) / HASH_BUCKET_ROWS) as u32;
        let empty = Self { buckets: Trie::default(), splits, len: entries.len() as u32 };
        let bucket_of = |entry: u64| empty.bucket_of((entry >> 32) as u32);
        entries.par_sort_unstable_by_key(|&entry| (bucket_of(entry), entry));
        let mut buckets = Trie::default();
        for bucket in entries.chunk_by(|&a, &b| bucket_of(a) == bucket_of(b)) {
            buckets.get_or_insert(bucket_of(bucket[0]), || Bucket::new(bucket, 0));
        }
        Self { buckets, ..empty }
    }

    pub fn memory_bytes(&self) -> usize {
        self.buckets.iter().map(|(_, bucket)| bucket.memory_bytes()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn bucket_of(&self, hash: u32) -> usize {
        let mask = (self.splits + 1).next_power_of_two() - 1;
        (if hash & mask <= self.splits { hash & mask } else { hash & (mask >> 1) }) as usize
    }

    /// The rows whose key may be `key`.
    #[inline]
    pub fn candidates(&self, key: &[u8]) -> impl Iterator<Item = RowId> {
        let hash = hash(key);
        let bucket = self.buckets.get(self.bucket_of(hash)).unwrap_or_else(|| &EMPTY);
        bucket.matching(hash).map(|(_, entry)| RowId(entry as u32))
    }

    pub fn insert(&mut self, key: &[u8], row: RowId) {
        let hash = hash(key);
        self.buckets.get_or_insert(self.bucket_of(hash), Bucket::default).insert(entry(hash, row));
        self.len += 1;
        if self.len as usize > (self.splits as usize + 1) * HASH_BUCKET_ROWS {
            self.split();
        }
    }

    fn split(&mut self) {
        self.splits += 1;
        let bit = 1 << self.splits.ilog2();
        let source = self.buckets.get_or_insert((self.splits - bit) as usize, Bucket::default);
        let mut kept = source.to_sorted();
        let moved: Vec<u64> = kept.extract_if(.., |e| (*e >> 32) as u32 & bit != 0).collect();
        *source = Bucket::new(&kept, HASH_BUCKET_ROOM);
        self.buckets.get_or_insert(self.splits as usize, || Bucket::new(&moved, HASH_BUCKET_ROOM));
    }

    pub fn remove(&mut self, key: &[u8], row: RowId) {
        let hash = hash(key);
        self.buckets.get_mut(self.bucket_of(hash)).remove(entry(hash, row));
        self.len -= 1;
        if self.len == 0 {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn an_index_and_its_clones_offer_exactly_the_rows_with_a_keys_hash() {
        const KEYS: u32 = 12_000;
        for seed in 0..3 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut index, mut twin) = (HashIndex::default(), BTreeMap::new());
            let mut kept = Vec::new();
            for step in 0..30_000 {
                // Rows may share a key, as they do half way through an undo.
                let (row, key) = (RowId(rng.u32(..KEYS)), rng.u32(..KEYS).to_le_bytes());
                if let Some(old) = twin.insert(row, key) {
                    index.remove(&old, row);
                }
                index.insert(&key, row);
                kept.extend((step % 7000 == 200).then(|| (index.clone(), twin.clone())));
            }
            let fullest = index.buckets.iter().map(|(_, bucket)| bucket.to_sorted().len()).max();
            assert!(fullest < Some(4 * HASH_BUCKET_ROWS), "seed {seed}: {fullest:?}");
            twin.iter().for_each(|(&row, key)| index.remove(key, row));
            assert!(index.is_empty());
            kept.push((index, BTreeMap::new()));
            for (index, twin) in kept {
                let mut by_hash: BTreeMap<u32, Vec<RowId>> = BTreeMap::new();
                twin.iter().for_each(|(&row, key)| by_hash.entry(hash(key)).or_default().push(row));
                for key in (0..KEYS).map(u32::to_le_bytes) {
                    let expected = by_hash.get(&hash(&key)).into_iter().flatten().copied();
                    let mut found: Vec<_> = index.candidates(&key).collect();
                    found.sort();
                    assert!(expected.eq(found), "seed {seed}, key {key:?}");
                }
            }
        }
    }
}
