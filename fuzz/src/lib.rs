//! Fuzz targets for the decoders. `scripts/fuzz` runs them, and `docs/testing.md` describes them.
//!
//! The engine's sources are compiled in here without the sandbox, which would take most of the
//! build. A build without debug assertions leaves this library empty, so it costs a release nothing.
#![cfg(all(debug_assertions, not(test)))]

// The engine's sources find this crate's `xxh3` under that name.
extern crate self as xxhash_rust;

#[allow(dead_code, unused_imports, reason = "the server uses the rest")]
#[path = "../../src"]
mod engine {
    pub mod history;
    pub mod limits;
    pub mod log;
    pub mod store;
    pub mod txn;

    pub mod ops {
        pub mod backup;
        mod error;
        mod image;
        mod private;
        pub mod rcon;

        pub use error::OpsError;
        pub use image::Image;
    }
}

mod contents;
mod memory_disk;
mod parts;
mod reshape;
mod sample;
mod targets;
mod xxh3;

use engine::{history, limits, log, ops, store, txn};
pub use reshape::reshape;
pub use targets::{
    BACKUP, FRAMES, LAMINAR, LOG, NOTICES, RCON, REQUESTS, SCHEMA, SNAPSHOT, Target,
};
