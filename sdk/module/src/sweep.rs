//! Running a function over a table's column slices, a page at a time, on several threads.
//!
//! The kernel captures nothing, because in the sandbox each thread has a memory of its own. For
//! the same reason its parameter is [`Data`], which holds no references.

use std::slice::IterMut;

use crate::host::{SweepColumn, SweepSlice};
use crate::{Data, Field, Result, Row, Table};

/// An integer or a float: a type whose column can be seen as a slice.
#[diagnostic::on_unimplemented(
    message = "a sweep works on integers and floats, not on `{Self}`",
    note = "reach a number inside a struct column with `field!(Table, column.field)`"
)]
pub trait Number: bytemuck::Pod {}

macro_rules! numbers {
    ($($number:ty)*) => {$(impl Number for $number {})*};
}

numbers!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64);

/// A column that a sweep only reads.
pub struct Read<T, V>(pub(crate) Field<T, V>);

/// A column that a sweep may change.
pub struct Write<T, V>(pub(crate) Field<T, V>);

/// The columns of `T` that a sweep asks for: a [`Read`], a [`Write`], or a tuple of such, which
/// may nest.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name columns of `{T}` to sweep",
    note = "give this table's own columns, each with `.read()` or `.write()`"
)]
pub trait Columns<T> {
    /// What the kernel gets: slices of one length, in the same arrangement.
    type Slices<'s>;

    #[doc(hidden)]
    fn list(&self, paths: &mut Vec<(&'static str, bool)>);

    #[doc(hidden)]
    fn cast<'s>(slices: &mut IterMut<'s, SweepSlice<'_>>) -> Self::Slices<'s>;
}

impl<T, V: Number> Columns<T> for Read<T, V> {
    type Slices<'s> = &'s [V];

    fn list(&self, paths: &mut Vec<(&'static str, bool)>) {
        paths.push((self.0.path, false));
    }

    #[inline]
    fn cast<'s>(slices: &mut IterMut<'s, SweepSlice<'_>>) -> &'s [V] {
        match slices.next().expect("the engine gives a slice for each column") {
            SweepSlice::Read(bytes) => bytemuck::cast_slice(bytes),
            SweepSlice::Write(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T, V: Number> Columns<T> for Write<T, V> {
    type Slices<'s> = &'s mut [V];

    fn list(&self, paths: &mut Vec<(&'static str, bool)>) {
        paths.push((self.0.path, true));
    }

    #[inline]
    fn cast<'s>(slices: &mut IterMut<'s, SweepSlice<'_>>) -> &'s mut [V] {
        match slices.next() {
            Some(SweepSlice::Write(bytes)) => bytemuck::cast_slice_mut(bytes),
            _ => unreachable!("the engine gives a mutable slice for each written column"),
        }
    }
}

macro_rules! tuples {
    ($(($($name:ident $position:tt),+))*) => {$(
        impl<T, $($name: Columns<T>),+> Columns<T> for ($($name,)+) {
            type Slices<'s> = ($($name::Slices<'s>,)+);

            fn list(&self, paths: &mut Vec<(&'static str, bool)>) {
                $(self.$position.list(paths);)+
            }

            #[inline]
            fn cast<'s>(slices: &mut IterMut<'s, SweepSlice<'_>>) -> Self::Slices<'s> {
                ($($name::cast(slices),)+)
            }
        }
    )*};
}

tuples! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl<T: Row> Table<'_, T> {
    /// Runs `kernel` over every row, giving it `parameter` and one slice for each column.
    /// Fails if a column is named twice, or if a written one is part of a primary or unique key.
    ///
    /// ```
    /// # use worldkeep_module::prelude::*;
    /// #[table]
    /// struct Body {
    ///     x: f32,
    ///     speed: f32,
    /// }
    ///
    /// #[reducer(tick_ms = 50)]
    /// fn drift(ctx: &Context) -> Result<()> {
    ///     ctx.db.body().sweep((Body::X.write(), Body::SPEED.read()), 0.05, |dt, (xs, speeds)| {
    ///         for (x, speed) in xs.iter_mut().zip(speeds) {
    ///             *x += speed * dt;
    ///         }
    ///     })
    /// }
    /// # fn main() {}
    /// ```
    pub fn sweep<C: Columns<T>, P: Data + Copy + Sync>(
        self,
        columns: C,
        parameter: P,
        kernel: fn(P, C::Slices<'_>),
    ) -> Result {
        let layout = self.db.catalog().layout(self.id);
        let mut paths = Vec::new();
        columns.list(&mut paths);
        let mut leaves = Vec::with_capacity(paths.len());
        for (path, write) in paths {
            let Some(leaf) = layout.find(&path.replace("r#", "")) else {
                crate::bail!("table `{}` stores nothing at `{path}`", T::TABLE_NAME);
            };
            leaves.push(SweepColumn { leaf: leaf as u16, write });
        }
        let run =
            |slices: &mut [SweepSlice<'_>]| kernel(parameter, C::cast(&mut slices.iter_mut()));
        #[cfg(target_arch = "wasm32")]
        let swept = {
            let detached = crate::wasm::DetachedKernel::new::<T, C, P>(kernel, parameter);
            self.db.with(|link| link.host.sweep_detached(self.id, &leaves, &run, &detached))
        };
        #[cfg(not(target_arch = "wasm32"))]
        let swept = self.db.with(|link| link.host.sweep(self.id, &leaves, &run));
        Ok(swept?)
    }
}
