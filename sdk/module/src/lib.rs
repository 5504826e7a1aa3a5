//! Write a Worldkeep world's tables and reducers in Rust.

pub mod host;
