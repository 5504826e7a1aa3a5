//! Typed names for a table's columns, and for fields inside them.

use std::marker::PhantomData;

use worldkeep_schema::ColumnId;

use crate::{Number, Read, Write};

/// A column of table `T` that holds `V`. `#[table]` makes a constant for each: `Account::BALANCE`.
pub struct Column<T, V> {
    pub(crate) id: ColumnId,
    field: Field<T, V>,
}

/// A value `V` at some path in a row of `T`, for a sweep. Made by [`field!`](crate::field).
pub struct Field<T, V> {
    pub(crate) path: &'static str,
    types: PhantomData<fn(T) -> V>,
}

/// Names a field inside a struct column, for a sweep: `field!(Body, position.x).write()`.
#[macro_export]
macro_rules! field {
    ($row:ty, $column:ident $(. $inner:ident)*) => {
        $crate::Field::new(
            ::std::concat!(::std::stringify!($column) $(, ".", ::std::stringify!($inner))*),
            |row: &$row| &row.$column $(.$inner)*,
        )
    };
}

impl<T, V> Column<T, V> {
    #[doc(hidden)]
    pub const fn new(id: u16, name: &'static str) -> Self {
        Self { id: ColumnId(id), field: Field { path: name, types: PhantomData } }
    }

    /// Gives a sweep this column as `&[V]`.
    pub fn read(self) -> Read<T, V>
    where
        V: Number,
    {
        Read(self.field)
    }

    /// Gives a sweep this column as `&mut [V]`.
    pub fn write(self) -> Write<T, V>
    where
        V: Number,
    {
        Write(self.field)
    }
}

impl<T, V> Field<T, V> {
    #[doc(hidden)]
    pub fn new(path: &'static str, reach: fn(&T) -> &V) -> Self {
        Self { path: checked_path(path, reach), types: PhantomData }
    }

    /// Gives a sweep this field as `&[V]`.
    pub fn read(self) -> Read<T, V>
    where
        V: Number,
    {
        Read(self)
    }

    /// Gives a sweep this field as `&mut [V]`.
    pub fn write(self) -> Write<T, V>
    where
        V: Number,
    {
        Write(self)
    }
}

impl<T, V> Clone for Column<T, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, V> Copy for Column<T, V> {}

impl<T, V> Clone for Field<T, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, V> Copy for Field<T, V> {}

/// Returns `path`. The function is never called: that it compiles shows the path is in the row.
pub fn checked_path<T, V>(path: &'static str, _reach: fn(&T) -> &V) -> &'static str {
    path
}
