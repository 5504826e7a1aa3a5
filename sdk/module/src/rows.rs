//! A selection of rows: narrowed, and then either read or deleted.
//!
//! All its rows are copied out at the first `next`, so a loop may change the table it walks.

use std::iter::FusedIterator;
use std::ops::{Bound, Range};

use worldkeep_schema::{Data, IndexId, Reader};

use crate::host::{Circle, Selection};
use crate::scratch::Scratch;
use crate::table::stored;
use crate::{Row, Table};

/// An iterator over some rows of a table, as they are when the first one is asked for.
///
/// Narrow it before reading from it. `ORDERED` says that it comes from an ordered index.
#[must_use = "a selection does nothing until it is read or deleted"]
pub struct Rows<'a, T, const ORDERED: bool = false> {
    table: Table<'a, T>,
    source: Source,
    descending: bool,
    limit: u32,
    fetched: Option<Fetched>,
}

enum Source {
    Fixed(Selection<'static>),
    /// The bounds are spans of `keys`.
    Range {
        index: IndexId,
        keys: Scratch,
        lower: Span,
        upper: Span,
    },
}

type Span = Bound<Range<usize>>;

struct Fetched {
    bytes: Scratch,
    bytes_read: usize,
    rows_left: u32,
}

impl<'a, T: Row> Rows<'a, T> {
    #[inline]
    pub(crate) fn all(table: Table<'a, T>) -> Self {
        Self::new(table, Source::Fixed(Selection::All))
    }

    #[doc(hidden)]
    #[inline]
    pub fn within(table: Table<'a, T>, circle: Circle) -> Self {
        Self::new(table, Source::Fixed(Selection::Within(circle)))
    }

    #[doc(hidden)]
    #[inline]
    pub fn nearest(table: Table<'a, T>, circle: Circle) -> Self {
        Self::new(table, Source::Fixed(Selection::Nearest(circle)))
    }
}

impl<'a, T: Row> Rows<'a, T, true> {
    #[inline]
    pub(crate) fn range(
        table: Table<'a, T>,
        index: IndexId,
        keys: Scratch,
        lower: Span,
        upper: Span,
    ) -> Self {
        Self::new(table, Source::Range { index, keys, lower, upper })
    }

    /// Starts from the greatest key.
    #[inline]
    pub fn descending(mut self) -> Self {
        self.assert_unread("descending");
        self.descending = true;
        self
    }
}

impl<'a, T: Row, const ORDERED: bool> Rows<'a, T, ORDERED> {
    #[inline]
    fn new(table: Table<'a, T>, source: Source) -> Self {
        Self { table, source, descending: false, limit: u32::MAX, fetched: None }
    }

    /// Keeps only the first `count` rows. Unlike `take`, it spares the engine reading the rest.
    /// The call still conflicts with writes anywhere in the selection.
    #[inline]
    pub fn limit(mut self, count: u32) -> Self {
        self.assert_unread("limit");
        self.limit = self.limit.min(count);
        self
    }

    /// The first row, reading no others.
    #[inline]
    pub fn first(self) -> Option<T> {
        self.assert_unread("first");
        self.limit(1).next()
    }

    /// Removes the rows, and returns how many.
    pub fn delete(self) -> u32 {
        self.assert_unread("delete");
        let Table { db, id, .. } = self.table;
        db.or_fail_call(|link| link.host.delete_where(id, self.selection(), self.limit))
    }

    #[inline]
    fn assert_unread(&self, method: &str) {
        assert!(self.fetched.is_none(), "call `{method}` before reading from the selection");
    }

    fn selection(&self) -> Selection<'_> {
        match &self.source {
            Source::Fixed(selection) => *selection,
            Source::Range { index, keys, lower, upper } => Selection::Range {
                index: *index,
                lower: lower.clone().map(|span| &keys[span]),
                upper: upper.clone().map(|span| &keys[span]),
                descending: self.descending,
            },
        }
    }

    fn fetch(&self) -> Fetched {
        let (Table { db, id, .. }, mut bytes) = (self.table, Scratch::take());
        let rows_left =
            db.or_fail_call(|link| link.host.select(id, self.selection(), self.limit, &mut bytes));
        Fetched { bytes, bytes_read: 0, rows_left }
    }
}

impl<T: Row, const ORDERED: bool> Iterator for Rows<'_, T, ORDERED> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let fetched = match &mut self.fetched {
            Some(fetched) => fetched,
            None => self.fetched.insert(self.fetch()),
        };
        fetched.rows_left = fetched.rows_left.checked_sub(1)?;
        let mut reader = Reader::new(&fetched.bytes[fetched.bytes_read..]);
        let row = stored(T::decode(&mut reader));
        fetched.bytes_read = fetched.bytes.len() - reader.rest().len();
        Some(row)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.fetched {
            Some(fetched) => (fetched.rows_left as usize, Some(fetched.rows_left as usize)),
            None => (0, Some(self.limit as usize)),
        }
    }

    fn count(mut self) -> usize {
        self.fetched.take().unwrap_or_else(|| self.fetch()).rows_left as usize
    }
}

impl<T: Row, const ORDERED: bool> FusedIterator for Rows<'_, T, ORDERED> {}

/// A circle in the space whose id is an unsigned integer, or a newtype of one.
#[inline]
pub fn circle(space: &impl Data, x: f32, y: f32, radius: f32) -> Circle {
    let mut bytes = Scratch::take();
    space.encode(&mut bytes);
    let space = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
    Circle { space, x, y, radius }
}
