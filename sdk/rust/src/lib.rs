//! The Rust client for Worldkeep, with a local cache.
