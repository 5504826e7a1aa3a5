//! The attribute and derive macros of `worldkeep-module`. Use them through that crate's prelude.

mod data;
mod reducer;
mod table;

use proc_macro::TokenStream;
use quote::quote;
use syn::parse_macro_input;

/// Lets a struct or an enum be a column, a field or an argument.
///
/// A tuple struct with one field is transparent: it is stored and sent as that field.
#[proc_macro_derive(Data)]
pub fn derive_data(item: TokenStream) -> TokenStream {
    data::expand(&parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a table whose rows are this struct, and derives `Data`, `Clone`, `Debug` and
/// `PartialEq` for it.
///
/// | Option | Meaning |
/// |---|---|
/// | `public` | players may subscribe |
/// | `visible = "owner = :sender"` | players see only the rows that some such rule admits |
/// | `transient` | never logged |
/// | `event` | rows are delivered once and not kept |
/// | `name = ".."` | in place of the struct's name in snake case |
/// | `renamed_from = ".."` | its name in the module before, so that a publish keeps its rows |
/// | `grid(x, y, cell = 32.0, space = map)` | a spatial index; `space` is optional |
/// | `index(name = .., columns = [..])` | an ordered index; also `unique(..)`, `primary_key(..)` |
///
/// Fields take `#[primary_key]`, `#[unique]`, `#[index]`, `#[auto_increment]`, `#[latest]`,
/// `#[latest(quantum = 0.02)]`, `#[default(value)]` and `#[renamed_from = "old"]`.
#[proc_macro_attribute]
pub fn table(options: TokenStream, item: TokenStream) -> TokenStream {
    table::expand(options.into(), parse_macro_input!(item)).into()
}

/// Declares a function that runs as one transaction.
///
/// It takes `&Context` (or `&mut Context`) and then its arguments, and returns `Result<()>` or
/// nothing.
///
/// | Option | Meaning |
/// |---|---|
/// | `owner` | only the server's owner and admins may call it |
/// | `service` | only they and services may call it |
/// | `snapshot` | snapshot isolation in place of serializability |
/// | `predictable` | clients also run it, ahead of the server; only these are in a client build |
/// | `init` | runs once, when the world is created |
/// | `migrate` | runs once, in the publish that brings it to an existing world |
/// | `connect`, `disconnect` | runs when a player's connection begins or ends |
/// | `tick_ms = 50` | runs at this period |
/// | `scheduled` | runs from a timer; its name becomes a constant to give to `ctx.after` |
#[proc_macro_attribute]
pub fn reducer(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as syn::ItemFn);
    let expanded = reducer::expand(options.into(), &function).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#function #error)
    });
    expanded.into()
}

/// Returns a compile error at the given tokens unless the condition holds.
macro_rules! require {
    ($condition:expr, $tokens:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(syn::Error::new_spanned($tokens, format!($($message)+)));
        }
    };
}
use require;
