//! Which types may play which part in a table. The engine checks the same when it loads a schema;
//! these traits let the compiler say so first. `#[derive(Data)]` passes them on to newtypes.

/// A type that is stored as an integer.
#[diagnostic::on_unimplemented(
    message = "an `#[auto_increment]` column holds an integer, not `{Self}`",
    label = "use an integer such as `u32`, or a newtype of one with `#[derive(Data)]`"
)]
pub trait Counter {}

macro_rules! counters {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Counter for $integer {}
    )*};
}

counters!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);

/// A type that is stored as an `f32`.
#[diagnostic::on_unimplemented(
    message = "a grid coordinate is an `f32`, not `{Self}`",
    label = "make this an `f32`, or a newtype of one with `#[derive(Data)]`"
)]
pub trait Coordinate {}

#[diagnostic::do_not_recommend]
impl Coordinate for f32 {}

/// True, wherever it compiles.
pub fn is_counter<V: Counter>() -> bool {
    true
}

/// Returns `path`. The function is never called: that it compiles shows the path leads to an `f32`.
pub fn coordinate_path<T, V: Coordinate>(path: &'static str, _reach: fn(&T) -> &V) -> &'static str {
    path
}
