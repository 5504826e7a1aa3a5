//! The traits that generated code implements, through the macros beside this file.

mod macros;

use std::fmt::Debug;

use worldkeep_schema::{Data, Field, IndexKind, Type, put_bytes, put_varint};

use crate::cache::{Cache, Shape};
use crate::replica::Caller;
use crate::{Area, Focus, Key, Query};

/// A world's tables and reducers, as `worldkeep generate` wrote them.
pub trait Bindings: Sized + 'static {
    /// Has a method for each table.
    type Db<'a>;
    /// Has a method for each reducer.
    type Reducers<'a>;

    #[doc(hidden)]
    fn shapes() -> Vec<Shape>;
    #[doc(hidden)]
    fn db(cache: &Cache) -> Self::Db<'_>;
    #[doc(hidden)]
    fn reducers(caller: Caller<'_, Self>) -> Self::Reducers<'_>;
}

/// Each index's name, kind and columns.
pub type Indexes = &'static [(&'static str, IndexKind, &'static [&'static str])];

/// The row of a table or an event table.
pub trait Row: Data + Clone + Debug + 'static {
    /// The table's name.
    const TABLE: &'static str;
    #[doc(hidden)]
    const INDEXES: Indexes = &[];

    /// The query for every row, or every event.
    fn all() -> Query {
        Query::Table(Self::TABLE.into())
    }
}

/// A row that the cache keeps.
pub trait TableRow: Row {}

/// A row that is delivered once, and not kept.
pub trait EventRow: Row {}

/// A row of a table that has a grid and a primary key, and so can be subscribed to by area.
pub trait GridRow: TableRow {
    /// The type of the primary key.
    type Key;
    /// The side of the grid's cells.
    const CELL: f32;

    /// The entities within `radius` of a fixed place. A grid with no space column has space 0.
    fn around_point(space: u64, x: f32, y: f32, radius: f32) -> Around {
        Around::new::<Self>(Focus::Point { space, x, y }, radius)
    }

    /// The entities within `radius` of one of them, wherever it goes.
    fn around_entity(key: impl Key<Self::Key>, radius: f32) -> Around {
        let mut encoded = Vec::new();
        key.encode_key(&mut encoded);
        Around::new::<Self>(Focus::Entity(encoded), radius)
    }

    /// The entities within `radius` of the player's own: the one whose row in `T` has the player's
    /// identity in the unique `column`.
    fn around_sender<T: TableRow>(column: &str, radius: f32) -> Around {
        Around::new::<Self>(Focus::Sender { table: T::TABLE.into(), column: column.into() }, radius)
    }
}

/// An area to subscribe to.
#[derive(Debug, Clone, PartialEq)]
pub struct Around(Area);

impl Around {
    fn new<T: GridRow>(focus: Focus, enter_radius: f32) -> Self {
        let margin = if focus_moves(&focus) { T::CELL } else { 0.0 };
        let (table, leave_radius) = (T::TABLE.into(), enter_radius + margin);
        Self(Area { table, components: Vec::new(), focus, enter_radius, leave_radius })
    }

    /// Adds each entity's row in a table that has the same primary key.
    pub fn with<T: TableRow>(mut self) -> Self {
        self.0.components.push(T::TABLE.into());
        self
    }

    /// Sets [`Area::leave_radius`]. It starts as the radius, or a cell more if the focus can move.
    pub fn leaving_at(mut self, radius: f32) -> Self {
        self.0.leave_radius = radius;
        self
    }
}

fn focus_moves(focus: &Focus) -> bool {
    !matches!(focus, Focus::Point { .. })
}

impl From<Around> for Query {
    fn from(around: Around) -> Self {
        Self::Area(around.0)
    }
}

/// A reducer as the generated code knows it.
#[derive(Debug, Clone, Copy)]
pub struct Signature {
    /// Its name.
    pub name: &'static str,
    /// Its parameters.
    pub params: fn() -> Vec<Field>,
}

/// The type of a generated method's parameter. `Form` keeps the implementations apart.
pub trait Argument<Form> {
    /// The type that the reducer has for it.
    fn sent_as() -> Type;
    /// Appends the encoding.
    fn append(&self, out: &mut Vec<u8>);
}

impl<T: Data> Argument<()> for T {
    fn sent_as() -> Type {
        T::data_type()
    }

    fn append(&self, out: &mut Vec<u8>) {
        self.encode(out);
    }
}

impl Argument<String> for &str {
    fn sent_as() -> Type {
        Type::String
    }

    fn append(&self, out: &mut Vec<u8>) {
        put_bytes(out, self.as_bytes());
    }
}

impl<T: Data> Argument<Vec<T>> for &[T] {
    fn sent_as() -> Type {
        Vec::<T>::data_type()
    }

    fn append(&self, out: &mut Vec<u8>) {
        put_varint(out, self.len() as u64);
        self.iter().for_each(|item| item.encode(out));
    }
}
