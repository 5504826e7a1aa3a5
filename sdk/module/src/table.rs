//! What can be done to a table as a whole.

use std::marker::PhantomData;

use worldkeep_schema::{Data, DecodeError, TableId};

use crate::host::Selection;
use crate::registry::Slot;
use crate::{Db, Result, Rows};

/// A struct that `#[table]` has made the row of a table.
pub trait Row: Data + 'static {
    /// The table's name.
    const TABLE_NAME: &'static str;

    #[doc(hidden)]
    const HAS_AUTO_INCREMENT: bool;

    #[doc(hidden)]
    fn table_slot() -> &'static Slot;
}

/// A table of rows `T`. `#[table]` adds a method for each index, and two for a grid.
pub struct Table<'a, T> {
    pub(crate) db: Db<'a>,
    pub(crate) id: TableId,
    row: PhantomData<fn() -> T>,
}

impl<T> Clone for Table<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Table<'_, T> {}

impl<'a, T: Row> Table<'a, T> {
    #[doc(hidden)]
    #[inline]
    pub fn open(db: Db<'a>) -> Self {
        Self { db, id: db.catalog().id::<T>(), row: PhantomData }
    }

    /// Adds a row and returns it, with a number in each auto-increment column that held 0.
    /// Fails if a primary or unique key is taken.
    #[inline]
    pub fn insert(self, row: T) -> Result<T> {
        self.db.with(|link| {
            row.encode(link.request);
            link.host.insert(self.id, link.request)?;
            Ok(if T::HAS_AUTO_INCREMENT { stored(T::from_bytes(link.request)) } else { row })
        })
    }

    /// The number of rows.
    #[inline]
    pub fn count(self) -> u32 {
        self.db.or_fail_call(|link| link.host.count(self.id))
    }

    /// Every row, in no particular order.
    #[inline]
    pub fn iter(self) -> Rows<'a, T> {
        Rows::all(self)
    }

    /// Removes one row equal to this one, and says whether there was one. It scans the table, so
    /// prefer [`Unique::delete`](crate::Unique::delete) where there is a key.
    pub fn delete(self, row: &T) -> bool {
        self.db.or_fail_call(|link| {
            row.encode(link.request);
            Ok(link.host.delete_where(self.id, Selection::Equal(link.request), 1)? > 0)
        })
    }

    /// Removes every row, and returns how many.
    pub fn clear(self) -> u32 {
        self.iter().delete()
    }
}

/// An event table: its rows go to subscribers when the call commits, and cannot be read back.
pub struct Events<'a, T>(Table<'a, T>);

impl<T> Clone for Events<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Events<'_, T> {}

impl<'a, T: Row> Events<'a, T> {
    #[doc(hidden)]
    #[inline]
    pub fn open(db: Db<'a>) -> Self {
        Self(Table::open(db))
    }

    /// Emits an event, and returns it.
    #[inline]
    pub fn insert(self, event: T) -> Result<T> {
        self.0.insert(event)
    }
}

/// Unwraps a value decoded from the engine's bytes, which it checked against this module's schema.
#[inline]
pub(crate) fn stored<V>(decoded: Result<V, DecodeError>) -> V {
    decoded.expect("a stored value has the type that its `Data` implementation declares")
}
