//! A sorted set of byte strings, as a B+ tree that shares unchanged nodes with its clones.
//!
//! Ordered indexes and grids keep each row's key followed by its slot in one. A node's keys are
//! packed in one buffer, so copying a node is two `memcpy` calls.

use std::ops::{Bound, ControlFlow};

use triomphe::Arc;

use crate::limits::TREE_NODE_KEYS_MAX;

/// The keys from `from` up to, but not including, `until`.
#[derive(Debug, Clone, Default)]
pub(crate) struct KeyRange {
    pub from: Vec<u8>,
    pub until: Option<Vec<u8>>,
}

impl KeyRange {
    /// The keys whose beginnings lie between two prefixes.
    pub fn of_prefixes(lower: Bound<Vec<u8>>, upper: Bound<Vec<u8>>) -> Self {
        let from = match lower {
            Bound::Unbounded => Vec::new(),
            Bound::Included(prefix) => prefix,
            Bound::Excluded(prefix) => match after_prefix(prefix) {
                Some(next) => next,
                None => return Self { from: Vec::new(), until: Some(Vec::new()) },
            },
        };
        let until = match upper {
            Bound::Unbounded => None,
            Bound::Included(prefix) => after_prefix(prefix),
            Bound::Excluded(prefix) => Some(prefix),
        };
        Self { from, until }
    }
}

/// The least key above every key that starts with `prefix`.
fn after_prefix(mut prefix: Vec<u8>) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte < 0xff)?;
    prefix.truncate(last + 1);
    prefix[last] += 1;
    Some(prefix)
}

#[derive(Clone, Default)]
struct Keys {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl Keys {
    fn len(&self) -> usize {
        self.ends.len()
    }

    fn start(&self, at: usize) -> usize {
        at.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    fn get(&self, at: usize) -> &[u8] {
        &self.bytes[self.start(at)..self.ends[at] as usize]
    }

    /// How many keys, from the first, satisfy `before`.
    fn count_while(&self, before: impl Fn(&[u8]) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if before(self.get(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    fn insert(&mut self, at: usize, key: &[u8]) {
        let (start, old_len) = (self.start(at), self.bytes.len());
        self.bytes.extend_from_slice(key);
        self.bytes.copy_within(start..old_len, start + key.len());
        self.bytes[start..][..key.len()].copy_from_slice(key);
        self.ends.insert(at, start as u32);
        self.ends[at..].iter_mut().for_each(|end| *end += key.len() as u32);
    }

    fn remove(&mut self, at: usize) {
        let removed = self.bytes.drain(self.start(at)..self.ends[at] as usize).len();
        self.ends.remove(at);
        self.ends[at..].iter_mut().for_each(|end| *end -= removed as u32);
    }

    fn split_off(&mut self, at: usize) -> Self {
        let start = self.start(at);
        let ends = self.ends.drain(at..).map(|end| end - start as u32).collect();
        let bytes = self.bytes.split_off(start);
        self.bytes.shrink_to_fit();
        Self { bytes, ends }
    }

    fn append(&mut self, other: &Self) {
        self.ends.extend(other.ends.iter().map(|end| end + self.bytes.len() as u32));
        self.bytes.extend_from_slice(&other.bytes);
    }
}

/// A leaf has no children. In a branch, child `i` holds the keys from separator `i - 1` up to
/// separator `i`.
#[derive(Clone, Default)]
struct Node {
    keys: Keys,
    children: Vec<Arc<Node>>,
}

impl Node {
    fn memory_bytes(&self) -> usize {
        let own = self.keys.bytes.capacity() + self.keys.ends.capacity() * size_of::<u32>();
        own + self.children.iter().map(|child| child.memory_bytes()).sum::<usize>()
    }

    fn child_for(&self, key: &[u8]) -> usize {
        self.keys.count_while(|separator| separator <= key)
    }

    fn insert(&mut self, key: &[u8]) {
        let at = self.child_for(key);
        if !self.children.is_empty() {
            Arc::make_mut(&mut self.children[at]).insert(key);
            self.split_child_if_full(at);
        } else if at == 0 || self.keys.get(at - 1) != key {
            self.keys.insert(at, key);
        }
    }

    fn split_child_if_full(&mut self, at: usize) {
        if self.children[at].keys.len() <= TREE_NODE_KEYS_MAX {
            return;
        }
        let left = Arc::make_mut(&mut self.children[at]);
        let half = left.keys.len() / 2;
        let mut right = Self { keys: left.keys.split_off(half), children: Vec::new() };
        self.keys.insert(at, right.keys.get(0));
        if !left.children.is_empty() {
            right.keys.remove(0);
            right.children = left.children.split_off(half + 1);
        }
        self.children.insert(at + 1, Arc::new(right));
    }

    fn remove(&mut self, key: &[u8]) {
        let at = self.child_for(key);
        if self.children.is_empty() {
            assert!(at > 0 && self.keys.get(at - 1) == key, "a row is in its index");
            return self.keys.remove(at - 1);
        }
        Arc::make_mut(&mut self.children[at]).remove(key);
        if self.children[at].keys.len() < TREE_NODE_KEYS_MAX / 4 {
            self.merge_children(at.saturating_sub(1));
        }
    }

    /// Joins child `at` and the next, and splits them again evenly if that is too many.
    fn merge_children(&mut self, at: usize) {
        let right = self.children.remove(at + 1);
        let left = Arc::make_mut(&mut self.children[at]);
        if !left.children.is_empty() {
            left.keys.insert(left.keys.len(), self.keys.get(at));
            left.children.extend_from_slice(&right.children);
        }
        left.keys.append(&right.keys);
        self.keys.remove(at);
        self.split_child_if_full(at);
    }

    fn visit<B>(
        &self,
        from: &[u8],
        until: Option<&[u8]>,
        descending: bool,
        visit: &mut impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let end = until.map_or(self.keys.len(), |until| self.keys.count_while(|key| key < until));
        let mut positions = match self.children.is_empty() {
            true => self.keys.count_while(|key| key < from)..end,
            false => self.child_for(from)..end + 1,
        };
        while let Some(at) = if descending { positions.next_back() } else { positions.next() } {
            match self.children.get(at) {
                Some(child) => child.visit(from, until, descending, visit)?,
                None => visit(self.keys.get(at))?,
            }
        }
        ControlFlow::Continue(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct KeySet {
    root: Arc<Node>,
}

/// Splits `items` evenly into runs that leave a node room both to grow and to shrink.
fn node_runs<T>(items: &[T]) -> impl Iterator<Item = &[T]> {
    let (len, runs) = (items.len(), items.len().div_ceil(TREE_NODE_KEYS_MAX * 3 / 4));
    (0..runs).map(move |at| &items[at * len / runs..(at + 1) * len / runs])
}

impl KeySet {
    pub fn memory_bytes(&self) -> usize {
        self.root.memory_bytes()
    }

    /// The set of `keys`, which are sorted and distinct.
    pub fn from_sorted(keys: &[impl AsRef<[u8]>]) -> Self {
        fn packed<'a>(each: impl Iterator<Item = &'a [u8]>) -> Keys {
            let mut keys = Keys::default();
            each.for_each(|key| keys.insert(keys.len(), key));
            keys
        }
        // Each node of a level, with the least key below it.
        let mut level: Vec<(&[u8], Arc<Node>)> = node_runs(keys)
            .map(|run| {
                let keys = packed(run.iter().map(AsRef::as_ref));
                (run[0].as_ref(), Arc::new(Node { keys, children: Vec::new() }))
            })
            .collect();
        while level.len() > 1 {
            let parents = node_runs(&level).map(|run| {
                let keys = packed(run[1..].iter().map(|child| child.0));
                let children = run.iter().map(|child| child.1.clone()).collect();
                (run[0].0, Arc::new(Node { keys, children }))
            });
            level = parents.collect();
        }
        Self { root: level.pop().map(|root| root.1).unwrap_or_default() }
    }

    pub fn insert(&mut self, key: &[u8]) {
        Arc::make_mut(&mut self.root).insert(key);
        if self.root.keys.len() > TREE_NODE_KEYS_MAX {
            let children = vec![std::mem::take(&mut self.root)];
            let root = Arc::make_mut(&mut self.root);
            root.children = children;
            root.split_child_if_full(0);
        }
    }

    /// Removes a key that is there.
    pub fn remove(&mut self, key: &[u8]) {
        Arc::make_mut(&mut self.root).remove(key);
        if let [only] = self.root.children.as_slice() {
            self.root = only.clone();
        }
    }

    /// Visits the keys from `from` up to, but not including, `until`.
    pub fn visit<B>(
        &self,
        from: &[u8],
        until: Option<&[u8]>,
        descending: bool,
        mut visit: impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.root.visit(from, until, descending, &mut visit)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fastrand::Rng;

    use super::*;

    fn random_key(rng: &mut Rng, bytes_max: usize) -> Vec<u8> {
        (0..rng.usize(..=bytes_max)).map(|_| [0, 1, 7, 254, 255][rng.usize(..5)]).collect()
    }

    fn listed(set: &KeySet, range: &KeyRange, descending: bool) -> Vec<Vec<u8>> {
        let mut keys = Vec::new();
        let _ = set.visit(&range.from, range.until.as_deref(), descending, |key| {
            keys.push(key.to_vec());
            ControlFlow::<()>::Continue(())
        });
        keys
    }

    /// Checks that nodes are neither too full nor too empty, and that all leaves are level.
    fn height(node: &Node, keys_min: usize) -> usize {
        assert!((keys_min..=TREE_NODE_KEYS_MAX).contains(&node.keys.len()));
        let below: BTreeSet<_> =
            node.children.iter().map(|child| height(child, TREE_NODE_KEYS_MAX / 4)).collect();
        assert!(below.len() <= 1);
        1 + below.first().unwrap_or(&0)
    }

    #[test]
    fn a_key_set_and_its_clones_act_like_sorted_sets_as_they_grow_and_shrink() {
        for seed in 0..3 {
            println!("seed {seed}");
            let mut rng = Rng::with_seed(seed);
            let (mut set, mut twin, mut kept) = (KeySet::default(), BTreeSet::new(), Vec::new());
            for step in 0..20_000 {
                let key = random_key(&mut rng, 12);
                set.insert(&key);
                twin.insert(key);
                kept.extend((step % 4000 == 50).then(|| (set.clone(), twin.clone())));
            }
            assert_eq!(height(&set.root, 0), 3);
            let mut keys: Vec<_> = twin.iter().cloned().collect();
            match seed {
                0 => {}
                1 => keys.reverse(),
                _ => rng.shuffle(&mut keys),
            }
            for key in keys {
                set.remove(&key);
                twin.remove(&key);
                kept.extend(twin.len().is_multiple_of(2000).then(|| (set.clone(), twin.clone())));
            }
            for (set, twin) in &kept {
                height(&set.root, 0);
                assert!(listed(set, &KeyRange::default(), false).iter().eq(twin));
                for _ in 0..12 {
                    check_range(set, twin, &mut rng);
                }
            }
        }
    }

    fn check_range(set: &KeySet, twin: &BTreeSet<Vec<u8>>, rng: &mut Rng) {
        let [lower, upper] = [(); 2].map(|()| match rng.u8(..5) {
            0 => Bound::Unbounded,
            1 | 2 => Bound::Included(random_key(rng, 3)),
            _ => Bound::Excluded(random_key(rng, 3)),
        });
        let passes = |key: &Vec<u8>, bound: &Bound<Vec<u8>>, side| match bound {
            Bound::Unbounded => true,
            Bound::Included(prefix) => key.starts_with(prefix) || key.cmp(prefix) == side,
            Bound::Excluded(prefix) => !key.starts_with(prefix) && key.cmp(prefix) == side,
        };
        let expected = twin.iter().filter(|key| {
            passes(key, &lower, std::cmp::Ordering::Greater)
                && passes(key, &upper, std::cmp::Ordering::Less)
        });
        let range = KeyRange::of_prefixes(lower.clone(), upper.clone());
        assert!(listed(set, &range, false).iter().eq(expected.clone()), "{lower:?} to {upper:?}");
        assert!(listed(set, &range, true).iter().eq(expected.rev()), "{upper:?} to {lower:?}");
    }
}
