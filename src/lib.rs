//! The Worldkeep engine: a database and a game server in one process.
//!
//! Each module uses only those before it: [`limits`], [`store`], [`txn`], [`log`], [`history`],
//! [`runtime`], [`query`], [`interest`], [`ops`], [`server`]. `docs/architecture.md` follows one
//! action through them.

pub mod history;
pub mod interest;
pub mod limits;
pub mod log;
pub mod ops;
pub mod query;
pub mod runtime;
pub mod server;
pub mod store;
pub mod txn;
