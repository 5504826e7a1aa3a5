//! The Worldkeep engine.

pub mod limits;
pub mod log;
pub mod store;
pub mod txn;
