//! What operators do with saved worlds.

pub mod exports;
pub mod travel;
