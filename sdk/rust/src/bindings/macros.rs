//! The macros that generated code is written in, so that it reads like the schema.
//!
//! Anything may be followed by `= "name"`, where the world's name for it is not its Rust name. The
//! world chooses those names, so lints about names are off, and every path here is absolute.

#[doc(hidden)]
#[macro_export]
macro_rules! __name {
    ($rust:ident) => {
        ::core::stringify!($rust)
    };
    ($rust:ident $world:literal) => {
        $world
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __tuple_fields {
    ($($ty:ty),*) => {
        (0..).zip([$(<$ty as $crate::Data>::data_type()),*]).map(|(at, ty): (usize, _)| {
            $crate::generated::Field { name: at.to_string(), ty }
        }).collect()
    };
}

/// Declares a struct or an enum that implements [`Data`](crate::Data). Besides generated code, it
/// serves for the rows of a SELECT.
///
/// ```
/// worldkeep_client::data! {
///     #[derive(Debug)]
///     pub struct Score {
///         pub name: String,
///         pub r#type: u8 = "type",
///     }
/// }
/// ```
#[macro_export]
macro_rules! data {
    (
        $(#[$meta:meta])* $vis:vis struct $name:ident $(= $known:literal)? {
            $($(#[$doc:meta])* $open:vis $field:ident: $ty:ty $(= $column:literal)?),* $(,)?
        }
    ) => {
        $(#[$meta])*
        #[allow(dead_code, missing_docs, nonstandard_style, clippy::all)]
        $vis struct $name {
            $($(#[$doc])* $open $field: $ty),*
        }

        impl $crate::Data for $name {
            fn data_type() -> $crate::generated::Type {
                let fields = ::std::vec![$($crate::generated::Field::new(
                    $crate::__name!($field $($column)?),
                    <$ty as $crate::Data>::data_type(),
                )),*];
                $crate::generated::Type::Struct { name: $crate::__name!($name $($known)?).into(), fields }
            }

            fn encode(&self, out: &mut ::std::vec::Vec<u8>) {
                $($crate::Data::encode(&self.$field, out);)*
            }

            fn decode(
                reader: &mut $crate::generated::Reader<'_>,
            ) -> ::core::result::Result<Self, $crate::generated::DecodeError> {
                ::core::result::Result::Ok(Self { $($field: $crate::Data::decode(reader)?),* })
            }
        }
    };
    (
        $(#[$meta:meta])* $vis:vis struct $name:ident $(= $known:literal)? (
            $($open:vis $item:ident: $ty:ty),* $(,)?
        );
    ) => {
        $(#[$meta])*
        #[allow(dead_code, missing_docs, nonstandard_style, clippy::all)]
        $vis struct $name($($open $ty),*);

        #[allow(clippy::all)]
        impl $crate::Data for $name {
            fn data_type() -> $crate::generated::Type {
                let fields = $crate::__tuple_fields!($($ty),*);
                $crate::generated::Type::Struct { name: $crate::__name!($name $($known)?).into(), fields }
            }

            fn encode(&self, out: &mut ::std::vec::Vec<u8>) {
                let Self($($item),*) = self;
                $($crate::Data::encode($item, out);)*
            }

            fn decode(
                reader: &mut $crate::generated::Reader<'_>,
            ) -> ::core::result::Result<Self, $crate::generated::DecodeError> {
                ::core::result::Result::Ok(Self($(<$ty as $crate::Data>::decode(reader)?),*))
            }
        }
    };
    (
        $(#[$meta:meta])* $vis:vis enum $name:ident $(= $known:literal)? {
            $(
                $variant:ident
                $(($($item:ident: $item_ty:ty),* $(,)?))?
                $({ $($field:ident: $ty:ty $(= $field_name:literal)?),* $(,)? })?
                $(= $variant_name:literal)?
            ),* $(,)?
        }
    ) => {
        $(#[$meta])*
        #[allow(dead_code, missing_docs, nonstandard_style, clippy::all)]
        $vis enum $name {
            $($variant $(($($item_ty),*))? $({ $($field: $ty),* })?),*
        }

        #[allow(nonstandard_style, unused_variables, clippy::all)]
        const _: () = {
            enum __Tag { $($variant),* }

            impl $crate::Data for $name {
                fn data_type() -> $crate::generated::Type {
                    let variants = ::std::vec![$({
                        let fields = ::std::vec::Vec::<$crate::generated::Field>::new();
                        $(let fields = $crate::__tuple_fields!($($item_ty),*);)?
                        $(let fields = ::std::vec![$($crate::generated::Field::new(
                            $crate::__name!($field $($field_name)?),
                            <$ty as $crate::Data>::data_type(),
                        )),*];)?
                        let name = $crate::__name!($variant $($variant_name)?).into();
                        $crate::generated::Variant { name, fields }
                    }),*];
                    let name = $crate::__name!($name $($known)?).into();
                    $crate::generated::Type::Enum { name, variants }
                }

                fn encode(&self, out: &mut ::std::vec::Vec<u8>) {
                    match self {$(
                        Self::$variant $(($($item),*))? $({ $($field),* })? => {
                            $crate::Data::encode(&(__Tag::$variant as u16), out);
                            $($($crate::Data::encode($item, out);)*)?
                            $($($crate::Data::encode($field, out);)*)?
                        }
                    )*}
                }

                fn decode(
                    reader: &mut $crate::generated::Reader<'_>,
                ) -> ::core::result::Result<Self, $crate::generated::DecodeError> {
                    let tag = <u16 as $crate::Data>::decode(reader)?;
                    $(if tag == __Tag::$variant as u16 {
                        return ::core::result::Result::Ok(Self::$variant
                            $(($(<$item_ty as $crate::Data>::decode(reader)?),*))?
                            $({ $($field: $crate::Data::decode(reader)?),* })?);
                    })*
                    ::core::result::Result::Err($crate::generated::DecodeError::Invalid("enum tag"))
                }
            }
        };
    };
}

/// Declares `World`, `Game`, `Replica`, `Db`, `Reducers` and a type for each table.
#[doc(hidden)]
#[macro_export]
macro_rules! world {
    (
        tables {$(
            $(#[$table_doc:meta])*
            fn $table:ident() -> $handle:ident of $row:ident $(= $table_name:literal)? {
                $(
                    $(#[$index_doc:meta])*
                    fn $index:ident() -> $kind:ident<$key:ty> on [$($column:literal),*] $(= $index_name:literal)?;
                )*
                $(grid of $cell:literal by $grid_key:ty;)?
            }
        )*}
        events {$($event:ident = $event_name:literal;)*}
        reducers {$(
            $(#[$reducer_doc:meta])*
            fn $reducer:ident($($arg:ident: $ty:ty $(= $arg_name:literal)?),* $(,)?) $(= $reducer_name:literal)?;
        )*}
    ) => {
        #[allow(unused_imports)]
        pub use $crate::{GridRow as _, Row as _};

        /// Stands for the world's tables and reducers.
        #[allow(dead_code)]
        #[derive(Debug, Clone, Copy)]
        pub struct World;

        /// A connection to the world.
        #[allow(dead_code)]
        pub type Game = $crate::Game<World>;

        /// What callbacks are given: all of [`Game`] but its socket.
        #[allow(dead_code)]
        pub type Replica = $crate::Replica<World>;

        /// The cached tables.
        #[allow(dead_code)]
        #[derive(Clone, Copy)]
        pub struct Db<'a>(&'a $crate::generated::Cache);

        /// The reducers.
        #[allow(dead_code)]
        #[must_use = "name the reducer to call"]
        pub struct Reducers<'a>($crate::generated::Caller<'a, World>);

        impl $crate::Bindings for World {
            type Db<'a> = Db<'a>;
            type Reducers<'a> = Reducers<'a>;

            fn shapes() -> ::std::vec::Vec<$crate::generated::Shape> {
                ::std::vec![
                    $($crate::generated::Shape::of_table::<$row>(),)*
                    $($crate::generated::Shape::of_event::<$event>(),)*
                ]
            }

            fn db(cache: &$crate::generated::Cache) -> Db<'_> {
                Db(cache)
            }

            fn reducers(caller: $crate::generated::Caller<'_, Self>) -> Reducers<'_> {
                Reducers(caller)
            }
        }

        #[allow(dead_code, nonstandard_style, clippy::all)]
        impl<'a> Db<'a> {$(
            $(#[$table_doc])*
            pub fn $table(self) -> $handle<'a> {
                $handle { rows: self.0.table() }
            }
        )*}

        #[allow(dead_code, nonstandard_style, clippy::all)]
        impl<'a> Reducers<'a> {$(
            $(#[$reducer_doc])*
            pub fn $reducer(self, $($arg: $ty),*) -> $crate::Call<'a, World> {
                let params = || ::std::vec![$($crate::generated::Field::new(
                    $crate::__name!($arg $($arg_name)?),
                    <$ty as $crate::generated::Argument<_>>::sent_as(),
                )),*];
                let name = $crate::__name!($reducer $($reducer_name)?);
                self.0.invoke($crate::generated::Signature { name, params }, |_out| {
                    $(<$ty as $crate::generated::Argument<_>>::append(&$arg, _out);)*
                })
            }
        )*}

        $(
            $(#[$table_doc])*
            #[allow(dead_code, nonstandard_style)]
            #[derive(Clone, Copy)]
            pub struct $handle<'a> {
                rows: $crate::Table<'a, $row>,
            }

            impl<'a> ::core::ops::Deref for $handle<'a> {
                type Target = $crate::Table<'a, $row>;

                fn deref(&self) -> &Self::Target {
                    &self.rows
                }
            }

            #[allow(dead_code, nonstandard_style, clippy::all)]
            impl<'a> $handle<'a> {$(
                $(#[$index_doc])*
                pub fn $index(self) -> $crate::generated::$kind<'a, $row, $key> {
                    $crate::generated::$kind::new(self.rows, $crate::__name!($index $($index_name)?))
                }
            )*}

            impl $crate::Row for $row {
                const TABLE: &'static str = $crate::__name!($table $($table_name)?);
                const INDEXES: $crate::generated::Indexes = &[$((
                    $crate::__name!($index $($index_name)?),
                    $crate::generated::IndexKind::$kind,
                    &[$($column),*],
                )),*];
            }

            impl $crate::TableRow for $row {}

            $(#[allow(clippy::all)]
            impl $crate::GridRow for $row {
                type Key = $grid_key;
                const CELL: f32 = $cell;
            })?
        )*

        $(
            impl $crate::Row for $event {
                const TABLE: &'static str = $event_name;
            }

            impl $crate::EventRow for $event {}
        )*
    };
}
