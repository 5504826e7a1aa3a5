//! Reaching one row through a primary or unique key.

use std::fmt;
use std::marker::PhantomData;

use worldkeep_schema::{ColumnId, Data, IndexId};

use crate::host::RowKey;
use crate::table::stored;
use crate::{Column, Error, Key, Result, Row, Table};

/// A primary or unique index with keys `K`: a column's type, or a tuple for several columns.
pub struct Unique<'a, T, K> {
    table: Table<'a, T>,
    index: IndexId,
    /// The key's columns and a row's key, as errors show them.
    label: &'static str,
    show_key: fn(&T) -> String,
    key: PhantomData<fn(K)>,
}

impl<T, K> Clone for Unique<'_, T, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, K> Copy for Unique<'_, T, K> {}

impl<'a, T: Row, K> Unique<'a, T, K> {
    #[doc(hidden)]
    #[inline]
    pub fn new(
        table: Table<'a, T>,
        index: u16,
        label: &'static str,
        show_key: fn(&T) -> String,
    ) -> Self {
        Self { table, index: IndexId(index), label, show_key, key: PhantomData }
    }

    /// The row with this key, or an error that names the table and the key.
    #[inline]
    pub fn get(self, key: impl Key<K>) -> Result<T> {
        self.read(&key, None).ok_or_else(|| self.missing(format_args!("{key:?}")))
    }

    /// The row with this key, if there is one.
    #[inline]
    pub fn find(self, key: impl Key<K>) -> Option<T> {
        self.read(&key, None)
    }

    /// One column of the row with this key. Calls that change only other columns do not conflict
    /// with this one.
    #[inline]
    pub fn get_column<V: Data>(self, key: impl Key<K>, column: Column<T, V>) -> Result<V> {
        self.read(&key, Some(column.id)).ok_or_else(|| self.missing(format_args!("{key:?}")))
    }

    /// One column of the row with this key, if there is such a row.
    #[inline]
    pub fn find_column<V: Data>(self, key: impl Key<K>, column: Column<T, V>) -> Option<V> {
        self.read(&key, Some(column.id))
    }

    /// Replaces the row that has the same key as this one. Fails if there is none, or if the
    /// change would take another row's unique key or alter the primary key.
    #[inline]
    pub fn update(self, row: &T) -> Result {
        let found = self.table.db.with(|link| {
            row.encode(link.request);
            link.host.update(self.table.id, self.index, link.request)
        })?;
        if found { Ok(()) } else { Err(self.missing(format_args!("{}", (self.show_key)(row)))) }
    }

    /// Replaces one column of the row with this key. Fails as [`Unique::update`] does.
    #[inline]
    pub fn set_column<V: Data>(self, key: impl Key<K>, column: Column<T, V>, value: V) -> Result {
        let found = self.table.db.with(|link| {
            key.encode_key(link.request);
            let key_bytes = link.request.len();
            value.encode(link.request);
            let (key, value) = link.request.split_at(key_bytes);
            link.host.set(self.row_key(key), column.id, value)
        })?;
        if found { Ok(()) } else { Err(self.missing(format_args!("{key:?}"))) }
    }

    /// Removes the row with this key, and says whether there was one.
    #[inline]
    pub fn delete(self, key: impl Key<K>) -> bool {
        self.table.db.or_fail_call(|link| {
            key.encode_key(link.request);
            link.host.delete(self.row_key(link.request))
        })
    }

    #[inline]
    fn read<V: Data>(self, key: &impl Key<K>, column: Option<ColumnId>) -> Option<V> {
        self.table.db.or_fail_call(|link| {
            key.encode_key(link.request);
            let found = link.host.get(self.row_key(link.request), column, link.reply)?;
            Ok(found.then(|| stored(V::from_bytes(link.reply))))
        })
    }

    #[inline]
    fn row_key(self, key: &[u8]) -> RowKey<'_> {
        RowKey { table: self.table.id, index: self.index, key }
    }

    #[cold]
    fn missing(self, key: fmt::Arguments<'_>) -> Error {
        Error::new(format_args!("table `{}` has no row with {} = {key}", T::TABLE_NAME, self.label))
    }
}
