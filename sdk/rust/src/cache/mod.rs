//! The merged cache: who holds each row, which version of it shows, and what has changed.
//!
//! What shows is the predicted row if there is one, and otherwise the best holder's. Changes are
//! journalled, so a row that ends as it began is never reported, whatever happened between.

mod motion;
mod read;
mod shape;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

pub(crate) use self::motion::{Moving, Timeline, Track};
pub use self::read::{Ordered, RowChange, Table, Unique};
pub use self::shape::Shape;
pub(crate) use self::shape::{RowId, Stored};
use crate::{Handle, Row, Subscription, TableRow};

/// How far a holder's version of a row is trusted, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// With an area's latest-class values.
    Rounded,
    /// As it was when a prediction first changed it, until the pin's own row comes.
    Frozen,
    /// Exact, for a prediction's sake. Neither this nor the last keeps a row in the cache.
    Pinned,
    Exact,
}

/// One reason for a row to be in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Holder {
    pub rank: Rank,
    pub subscription: Subscription,
    pub handle: Handle,
    /// The table's position in the view, which a self-join has twice.
    pub part: usize,
}

impl Holder {
    const FIRST: Self =
        Self { rank: Rank::Rounded, subscription: Subscription(0), handle: Handle(0), part: 0 };
    const LAST: Self =
        Self { rank: Rank::Exact, subscription: Subscription(u64::MAX), ..Self::FIRST };
}

/// A row before and after.
pub(crate) type Difference = (Option<Rc<Stored>>, Option<Rc<Stored>>);

/// One table of the cache.
#[derive(Debug)]
pub(crate) struct Store {
    pub shape: Shape,
    /// Whether the world's table, when last seen, had the generated name and columns.
    pub is_as_generated: bool,
    held: BTreeMap<(RowId, Holder), Rc<Stored>>,
    predicted: HashSet<RowId>,
    shown: BTreeMap<RowId, Rc<Stored>>,
    /// The shown rows by key and then id. The primary index's is empty, since `shown` serves.
    indexes: Vec<BTreeMap<RowId, Rc<Stored>>>,
    /// What each row that has been touched was at the last report.
    journal: BTreeMap<RowId, Option<Rc<Stored>>>,
    tracks: HashMap<RowId, Track>,
    /// Rows that an area has let go of since the last report.
    released: Vec<RowId>,
}

impl Store {
    fn new(shape: Shape) -> Self {
        let (held, predicted, shown, journal, tracks, released) = Default::default();
        let indexes = vec![BTreeMap::new(); shape.def.indexes.len()];
        Self {
            shape,
            is_as_generated: true,
            held,
            predicted,
            shown,
            indexes,
            journal,
            tracks,
            released,
        }
    }

    pub fn hold(&mut self, id: &RowId, holder: Holder, row: Rc<Stored>) {
        self.held.insert((id.clone(), holder), row);
        self.refresh(id);
    }

    pub fn release(&mut self, id: &RowId, holder: Holder) {
        self.held.remove(&(id.clone(), holder));
        self.released.extend((holder.rank == Rank::Rounded).then(|| id.clone()));
        self.refresh(id);
    }

    /// A row's holders, the least trusted first.
    pub fn holders(&self, id: &RowId) -> impl DoubleEndedIterator<Item = (Holder, &Rc<Stored>)> {
        let all = self.held.range((id.clone(), Holder::FIRST)..=(id.clone(), Holder::LAST));
        all.map(|((_, holder), row)| (*holder, row))
    }

    fn is_in_an_area(&self, id: &RowId) -> bool {
        self.holders(id).next().is_some_and(|(holder, _)| holder.rank == Rank::Rounded)
    }

    /// A row as the server has it.
    pub fn base(&self, id: &RowId) -> Option<&Rc<Stored>> {
        let (best, row) = self.holders(id).next_back()?;
        (matches!(best.rank, Rank::Exact | Rank::Rounded) || self.is_in_an_area(id)).then_some(row)
    }

    fn refresh(&mut self, id: &RowId) {
        if !self.predicted.contains(id) {
            self.show(id, self.base(id).cloned());
        }
    }

    /// Sets what reads see, and returns what they saw.
    pub fn show(&mut self, id: &RowId, row: Option<Rc<Stored>>) -> Option<Rc<Stored>> {
        let old = match &row {
            Some(row) => self.shown.insert(id.clone(), row.clone()),
            None => self.shown.remove(id),
        };
        let primary = self.shape.primary();
        for (at, index) in self.indexes.iter_mut().enumerate().filter(|it| Some(it.0) != primary) {
            let entry = |row: &Stored| [&self.shape.key_of(at, row), &id[..]].concat();
            if let Some(old) = &old {
                index.remove(&entry(old)[..]);
            }
            index.extend(row.iter().map(|row| (entry(row).into(), row.clone())));
        }
        self.journal.entry(id.clone()).or_insert_with(|| old.clone());
        old
    }

    pub fn shown(&self, id: &[u8]) -> Option<&Rc<Stored>> {
        self.shown.get(id)
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &Rc<Stored>> + ExactSizeIterator {
        self.shown.values()
    }

    /// The shown rows between two keys, each of which may be of the index's first columns only.
    pub fn range(
        &self,
        index: usize,
        (lower, upper): (Bound<Vec<u8>>, Bound<Vec<u8>>),
    ) -> impl DoubleEndedIterator<Item = &Rc<Stored>> + use<'_> {
        let rows =
            if self.shape.primary() == Some(index) { &self.shown } else { &self.indexes[index] };
        let start = match lower {
            Bound::Included(key) => Some(key),
            Bound::Excluded(key) => after_all_with(key),
            Bound::Unbounded => Some(Vec::new()),
        };
        let end = match upper {
            Bound::Included(key) => after_all_with(key),
            Bound::Excluded(key) => Some(key),
            Bound::Unbounded => None,
        };
        let start = start.filter(|start| end.as_ref().is_none_or(|end| start <= end));
        let end = end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let found = start.map(|start| rows.range::<[u8], _>((Bound::Included(&start[..]), end)));
        found.into_iter().flatten().map(|(_, row)| row)
    }

    /// The shown rows whose key is, or starts with, this one.
    pub fn matching(
        &self,
        index: usize,
        key: Vec<u8>,
    ) -> impl DoubleEndedIterator<Item = &Rc<Stored>> + use<'_> {
        self.range(index, (Bound::Included(key.clone()), Bound::Included(key)))
    }

    pub fn predict(&mut self, id: &RowId, row: Option<Rc<Stored>>) {
        self.predicted.insert(id.clone());
        self.show(id, row);
    }

    pub fn is_predicted(&self, id: &[u8]) -> bool {
        self.predicted.contains(id)
    }

    /// Notes where an area had a row at a tick.
    pub fn track(&mut self, id: &RowId, row: &Stored, moving: &Moving, tick: u32, now: &Timeline) {
        let values = moving.leaves.iter().map(|&leaf| self.shape.float(leaf, row)).collect();
        let space = self.shape.space(moving.space, row);
        match self.tracks.get_mut(id).filter(|track| track.continues(moving, space, now)) {
            Some(track) => track.push(tick, values, now),
            None => {
                _ = self.tracks.insert(id.clone(), Track::new(moving, space, tick, values, now))
            }
        }
    }

    /// The shown row's bytes with its moving values as they were a moment ago, if it has any.
    fn interpolated(&self, id: &RowId, now: &Timeline) -> Option<Vec<u8>> {
        let (track, row) = (self.tracks.get(id)?, self.shown(id)?);
        let is_pinned = |(it, _): (Holder, _)| matches!(it.rank, Rank::Frozen | Rank::Pinned);
        if self.is_predicted(id) || self.holders(id).any(is_pinned) {
            return None;
        }
        let mut bytes = row.bytes.to_vec();
        for (leaf, value) in track.values(now)? {
            bytes[self.shape.leaf(leaf, row)].copy_from_slice(&value.to_le_bytes());
        }
        Some(bytes)
    }

    fn take_differences(&mut self, mut report: impl FnMut(Difference)) {
        for id in std::mem::take(&mut self.released) {
            if !self.is_in_an_area(&id) {
                self.tracks.remove(&id);
            }
        }
        for (id, old) in std::mem::take(&mut self.journal) {
            let new = self.shown.get(&id);
            if old.as_ref().map(|row| &row.bytes) != new.map(|row| &row.bytes) {
                report((old, new.cloned()));
            }
        }
    }
}

/// The least key above all that start with `prefix`, if there is one.
fn after_all_with(mut prefix: Vec<u8>) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
    prefix.truncate(last + 1);
    prefix[last] += 1;
    Some(prefix)
}

/// Every table of the generated code.
#[derive(Debug)]
pub struct Cache {
    pub(crate) stores: Vec<Store>,
    pub(crate) timeline: Timeline,
    by_type: HashMap<TypeId, usize>,
}

impl Cache {
    pub(crate) fn new(shapes: Vec<Shape>, timeline: Timeline) -> Self {
        let by_type = shapes.iter().enumerate().map(|(at, shape)| (shape.rust_type, at)).collect();
        Self { stores: shapes.into_iter().map(Store::new).collect(), timeline, by_type }
    }

    /// The rows of one table.
    pub fn table<T: TableRow>(&self) -> Table<'_, T> {
        Table::new(&self.stores[self.position::<T>()], &self.timeline)
    }

    pub(crate) fn position<T: Row>(&self) -> usize {
        let found = self.by_type.get(&TypeId::of::<T>());
        *found.unwrap_or_else(|| panic!("the row type of `{}` is another world's", T::TABLE))
    }

    pub(crate) fn named(&self, name: &str) -> Option<usize> {
        self.stores.iter().position(|store| store.shape.def.name == name)
    }

    /// Shows the server's rows again.
    pub(crate) fn drop_predictions(&mut self) {
        for store in &mut self.stores {
            std::mem::take(&mut store.predicted).iter().for_each(|id| store.refresh(id));
        }
    }

    /// Gives each row that differs from what was last reported, with its table's position.
    pub(crate) fn take_differences(&mut self, mut report: impl FnMut(usize, Difference)) {
        for (at, store) in self.stores.iter_mut().enumerate() {
            store.take_differences(|difference| report(at, difference));
        }
    }
}
