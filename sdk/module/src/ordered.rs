//! Selecting rows through an ordered index.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use worldkeep_schema::IndexId;

use crate::scratch::Scratch;
use crate::{Prefix, Row, Rows, Table};

/// An ordered index over the columns `K`, a tuple. Its selections come in key order.
pub struct Ordered<'a, T, K> {
    table: Table<'a, T>,
    index: IndexId,
    key: PhantomData<fn(K)>,
}

impl<T, K> Clone for Ordered<'_, T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, K> Copy for Ordered<'_, T, K> {}

impl<'a, T: Row, K> Ordered<'a, T, K> {
    #[doc(hidden)]
    #[inline]
    pub fn new(table: Table<'a, T>, index: u16) -> Self {
        Self { table, index: IndexId(index), key: PhantomData }
    }

    /// Every row.
    #[inline]
    pub fn iter(self) -> Rows<'a, T, true> {
        Rows::range(self.table, self.index, Scratch::take(), Bound::Unbounded, Bound::Unbounded)
    }

    /// The rows whose key is, or starts with, these values: `filter(zone)`, `filter((zone, 3))`.
    #[inline]
    pub fn filter(self, prefix: impl Prefix<K>) -> Rows<'a, T, true> {
        let mut keys = Scratch::take();
        prefix.encode_prefix(&mut keys);
        let bound = Bound::Included(0..keys.len());
        Rows::range(self.table, self.index, keys, bound.clone(), bound)
    }

    /// The rows in a range, compared on the columns given: `range(3..)`,
    /// `range((zone, 10)..=(zone, 20))`.
    #[inline]
    pub fn range<P: Prefix<K>>(self, range: impl RangeBounds<P>) -> Rows<'a, T, true> {
        let mut keys = Scratch::take();
        let mut append = |prefix: &P| {
            let start = keys.len();
            prefix.encode_prefix(&mut keys);
            start..keys.len()
        };
        let (lower, upper) = (range.start_bound().map(&mut append), range.end_bound().map(append));
        Rows::range(self.table, self.index, keys, lower, upper)
    }
}
