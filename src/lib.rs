//! The Worldkeep engine.
