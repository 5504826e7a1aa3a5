//! A sparse array that shares its unchanged parts with its clones.

use triomphe::Arc;

const BITS: u32 = 5;
const FANOUT: usize = 1 << BITS;

#[derive(Clone)]
enum Node<T> {
    Branch([Option<Arc<Node<T>>>; FANOUT]),
    Leaf([Option<Arc<T>>; FANOUT]),
}

#[derive(Clone)]
pub(super) struct Trie<T> {
    root: Option<Arc<Node<T>>>,
    /// How far an index is shifted to give its digit at the root; 0 when the root is a leaf.
    shift: u32,
}

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Self { root: None, shift: 0 }
    }
}

fn digit(index: usize, shift: u32) -> usize {
    (index >> shift) % FANOUT
}

impl<T: Clone> Trie<T> {
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        if index >> self.shift >= FANOUT {
            return None;
        }
        let (mut node, mut shift) = (self.root.as_deref()?, self.shift);
        loop {
            match node {
                Node::Leaf(items) => return items[digit(index, 0)].as_deref(),
                Node::Branch(children) => node = children[digit(index, shift)].as_deref()?,
            }
            shift -= BITS;
        }
    }

    /// The place for `index`, with the path to it made private.
    #[inline]
    fn place(&mut self, index: usize) -> &mut Option<Arc<T>> {
        while index >> self.shift >= FANOUT {
            self.grow();
        }
        let (mut link, mut shift) = (&mut self.root, self.shift);
        loop {
            match Arc::make_mut(link.get_or_insert_with(|| Node::empty(shift))) {
                Node::Leaf(items) => return &mut items[digit(index, 0)],
                Node::Branch(children) => link = &mut children[digit(index, shift)],
            }
            shift -= BITS;
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut children = [const { None }; FANOUT];
        children[0] = self.root.take();
        self.root = Some(Arc::new(Node::Branch(children)));
        self.shift += BITS;
    }

    /// The item, private to this trie, made by `create` if absent.
    #[inline]
    pub fn get_or_insert(&mut self, index: usize, create: impl FnOnce() -> T) -> &mut T {
        Arc::make_mut(self.place(index).get_or_insert_with(|| Arc::new(create())))
    }

    /// The item, which must be there, private to this trie.
    #[inline]
    pub fn get_mut(&mut self, index: usize) -> &mut T {
        Arc::make_mut(self.place(index).as_mut().expect("the item is in the trie"))
    }

    pub fn remove(&mut self, index: usize) {
        *self.place(index) = None;
    }

    /// Every item, still shared, for the caller to make private on whichever thread it likes.
    pub fn items_mut(&mut self) -> Vec<&mut Arc<T>> {
        fn collect<'a, T: Clone>(node: &'a mut Arc<Node<T>>, out: &mut Vec<&'a mut Arc<T>>) {
            match Arc::make_mut(node) {
                Node::Leaf(items) => out.extend(items.iter_mut().flatten()),
                Node::Branch(children) => {
                    children.iter_mut().flatten().for_each(|child| collect(child, out));
                }
            }
        }
        let mut out = Vec::new();
        self.root.iter_mut().for_each(|root| collect(root, &mut out));
        out
    }

    /// The items in index order.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.iter_from(0)
    }

    pub fn iter_from(&self, first: usize) -> impl Iterator<Item = (usize, &T)> {
        std::iter::successors(self.first_from(first), |(index, _)| self.first_from(index + 1))
    }

    fn first_from(&self, from: usize) -> Option<(usize, &T)> {
        fn search<T>(node: &Node<T>, shift: u32, base: usize, from: usize) -> Option<(usize, &T)> {
            (from.saturating_sub(base) >> shift..FANOUT).find_map(|at| {
                let base = base + (at << shift);
                match node {
                    Node::Leaf(items) => Some((base, items[at].as_deref()?)),
                    Node::Branch(nodes) => search(nodes[at].as_deref()?, shift - BITS, base, from),
                }
            })
        }
        search(self.root.as_deref()?, self.shift, 0, from)
    }

    /// Visits, in index order, each index whose item is not the very same one in both.
    pub fn diff<'a>(
        &'a self,
        new: &'a Self,
        visit: &mut impl FnMut(usize, Option<&'a T>, Option<&'a T>),
    ) {
        let old = Subtree { node: self.root.as_deref(), shift: self.shift };
        let new = Subtree { node: new.root.as_deref(), shift: new.shift };
        diff_subtrees(old, new, old.shift.max(new.shift), 0, visit);
    }
}

impl<T> Node<T> {
    #[cold]
    fn empty(shift: u32) -> Arc<Self> {
        Arc::new(match shift {
            0 => Self::Leaf([const { None }; FANOUT]),
            _ => Self::Branch([const { None }; FANOUT]),
        })
    }
}

/// A node and its height, so that tries of different heights can be walked together.
struct Subtree<'a, T> {
    node: Option<&'a Node<T>>,
    shift: u32,
}

impl<T> Clone for Subtree<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Subtree<'_, T> {}

impl<'a, T> Subtree<'a, T> {
    fn child(self, shift: u32, at: usize) -> Self {
        match self.node {
            Some(_) if self.shift < shift && at == 0 => self,
            Some(Node::Branch(children)) if self.shift == shift => {
                Self { node: children[at].as_deref(), shift: shift - BITS }
            }
            _ => Self { node: None, shift: 0 },
        }
    }

    fn item(self, at: usize) -> Option<&'a T> {
        match self.node? {
            Node::Leaf(items) => items[at].as_deref(),
            Node::Branch(_) => unreachable!("a node of height 0 is a leaf"),
        }
    }
}

fn is_same<T>(a: Option<&T>, b: Option<&T>) -> bool {
    a.map(std::ptr::from_ref) == b.map(std::ptr::from_ref)
}

fn diff_subtrees<'a, T>(
    old: Subtree<'a, T>,
    new: Subtree<'a, T>,
    shift: u32,
    base: usize,
    visit: &mut impl FnMut(usize, Option<&'a T>, Option<&'a T>),
) {
    if is_same(old.node, new.node) {
        return;
    }
    for at in 0..FANOUT {
        if shift > 0 {
            let base = base + (at << shift);
            diff_subtrees(old.child(shift, at), new.child(shift, at), shift - BITS, base, visit);
        } else if !is_same(old.item(at), new.item(at)) {
            visit(base + at, old.item(at), new.item(at));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn a_trie_and_its_clones_act_like_maps_and_diff_across_heights() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut trie, mut map) = (Trie::default(), BTreeMap::new());
            let mut kept = vec![(trie.clone(), map.clone())];
            // No value is written twice, so items are equal only where they are shared.
            for value in 0..600u32 {
                let bits = rng.u32(..=value / 25);
                let index = rng.usize(..1 << bits);
                if rng.u8(..4) == 0 {
                    trie.remove(index);
                    map.remove(&index);
                } else {
                    *trie.get_or_insert(index, || 0) = value;
                    map.insert(index, value);
                }
                if rng.u8(..40) == 0 {
                    kept.push((trie.clone(), map.clone()));
                }
            }
            trie.items_mut().into_iter().for_each(|item| *Arc::make_mut(item) += 1000);
            map.values_mut().for_each(|value| *value += 1000);
            kept.push((trie, map));
            for (old, old_map) in &kept {
                assert!(old.iter().eq(old_map.iter().map(|(&at, item)| (at, item))), "seed {seed}");
                for (new, new_map) in &kept {
                    let mut expected = Vec::new();
                    for at in old_map.keys().chain(new_map.keys()).collect::<BTreeSet<_>>() {
                        let (was, is) = (old_map.get(at), new_map.get(at));
                        assert_eq!(old.get(*at), was, "seed {seed}");
                        expected.extend((was != is).then_some((*at, was, is)));
                    }
                    let mut got = Vec::new();
                    old.diff(new, &mut |at, was, is| got.push((at, was, is)));
                    assert_eq!(got, expected, "seed {seed}");
                }
            }
        }
    }
}
