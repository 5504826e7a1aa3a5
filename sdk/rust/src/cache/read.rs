//! Reading the cache as the generated types: whole tables, and through their indexes.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::{Store, Timeline};
use crate::{Key, Prefix, TableRow};

/// How a cached row changed.
#[derive(Debug, Clone, PartialEq)]
pub enum RowChange<T> {
    /// It is new to the cache.
    Insert(T),
    /// It has the same primary key and other values.
    Update {
        /// The row before.
        old: T,
        /// The row now.
        new: T,
    },
    /// It has left the cache.
    Delete(T),
}

/// The cached rows of one table, predictions included.
#[derive(Debug)]
pub struct Table<'a, T> {
    store: &'a Store,
    timeline: &'a Timeline,
    row: PhantomData<fn() -> T>,
}

impl<T> Clone for Table<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Table<'_, T> {}

impl<'a, T: TableRow> Table<'a, T> {
    pub(super) fn new(store: &'a Store, timeline: &'a Timeline) -> Self {
        Self { store, timeline, row: PhantomData }
    }

    /// The number of rows.
    pub fn len(self) -> usize {
        self.store.rows().len()
    }

    /// Whether there are no rows.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Every row, in the order of the primary key if there is one.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a T> + ExactSizeIterator {
        self.store.rows().map(|row| row.value())
    }

    /// Every row as it should be drawn, as of the last poll. A row in an area has its latest-class
    /// `f32` values as they were a moment ago, on a line between two updates.
    pub fn interpolated(self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        self.store.shown.iter().map(move |(id, row)| self.smooth(id, row))
    }

    fn smooth(self, id: &super::RowId, row: &super::Stored) -> T {
        match self.store.interpolated(id, self.timeline) {
            Some(bytes) => T::from_bytes(&bytes).expect("any bits are an f32"),
            None => row.value::<T>().clone(),
        }
    }

    fn index(self, name: &str) -> usize {
        let at = self.store.shape.def.indexes.iter().position(|index| index.name == name);
        at.expect("generated code names its own indexes")
    }

    fn key(self, index: usize, encode: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut values = Vec::new();
        encode(&mut values);
        self.store.shape.key_from(index, &values).expect("a key has its index's types")
    }
}

/// A primary or unique index with keys `K`: a column's type, or a tuple for several columns.
#[derive(Debug)]
pub struct Unique<'a, T, K> {
    table: Table<'a, T>,
    index: usize,
    key: PhantomData<fn(K)>,
}

impl<'a, T: TableRow, K> Unique<'a, T, K> {
    #[doc(hidden)]
    pub fn new(table: Table<'a, T>, name: &str) -> Self {
        Self { table, index: table.index(name), key: PhantomData }
    }

    /// The row with this key, if it is in the cache.
    pub fn find(&self, key: impl Key<K>) -> Option<&'a T> {
        self.stored(key).map(super::Stored::value)
    }

    /// The same row as [`Table::interpolated`] gives it.
    pub fn interpolated(&self, key: impl Key<K>) -> Option<T> {
        self.stored(key).map(|row| self.table.smooth(&self.table.store.shape.id_of(row), row))
    }

    fn stored(&self, key: impl Key<K>) -> Option<&'a super::Stored> {
        let key = self.table.key(self.index, |out| key.encode_key(out));
        self.table.store.matching(self.index, key).next().map(|row| &**row)
    }
}

/// An ordered index over the columns `K`, a tuple. Its rows come in key order.
#[derive(Debug)]
pub struct Ordered<'a, T, K> {
    table: Table<'a, T>,
    index: usize,
    key: PhantomData<fn(K)>,
}

impl<'a, T: TableRow, K> Ordered<'a, T, K> {
    #[doc(hidden)]
    pub fn new(table: Table<'a, T>, name: &str) -> Self {
        Self { table, index: table.index(name), key: PhantomData }
    }

    /// Every row.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &'a T> + use<'a, T, K> {
        self.table.store.matching(self.index, Vec::new()).map(|row| row.value())
    }

    /// The rows whose key is, or starts with, these values: `filter(zone)`, `filter((zone, 3))`.
    pub fn filter<P: Prefix<K>>(
        &self,
        prefix: P,
    ) -> impl DoubleEndedIterator<Item = &'a T> + use<'a, T, K, P> {
        let key = self.table.key(self.index, |out| prefix.encode_prefix(out));
        self.table.store.matching(self.index, key).map(|row| row.value())
    }

    /// The rows in a range, compared on the columns given: `range(3..)`,
    /// `range((zone, 10)..=(zone, 20))`.
    pub fn range<P: Prefix<K>, R: RangeBounds<P>>(
        &self,
        range: R,
    ) -> impl DoubleEndedIterator<Item = &'a T> + use<'a, T, K, P, R> {
        let key = |prefix: &P| self.table.key(self.index, |out| prefix.encode_prefix(out));
        let bounds = (range.start_bound().map(key), range.end_bound().map(key));
        self.table.store.range(self.index, bounds).map(|row| row.value())
    }
}
