//! The Worldkeep engine.

pub mod limits;
pub mod log;
