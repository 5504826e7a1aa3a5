//! Every bound in the engine, with its unit and its reason.
#![allow(unused_imports)]

mod access;
mod admin;
mod console;
mod exports;
mod history;
mod interest;
mod log;
mod monitoring;
mod postgres;
mod query;
mod server;
mod store;
mod supervisor;
mod travel;
mod wasm;

pub use self::access::*;
pub use self::admin::*;
pub use self::console::*;
pub use self::exports::*;
pub use self::history::*;
pub use self::interest::*;
pub use self::log::*;
pub use self::monitoring::*;
pub use self::postgres::*;
pub use self::query::*;
pub use self::server::*;
pub use self::store::*;
pub use self::supervisor::*;
pub use self::travel::*;
pub use self::wasm::*;
