//! The process around the engine: worlds, identities, admission and listeners.
//!
//! Each network shard has a thread, and each world has four: the executor, the log, the
//! fan-out and the saver. They hand one another whole batches through bounded queues. HTTP runs on one more
//! thread, off the hot path.

mod access;
mod admin;
mod audit;
mod background;
mod binding;
mod budget;
mod config;
mod connection;
mod error;
mod health;
mod http;
mod identity;
mod inbox;
mod library;
mod lifecycle;
mod metrics;
mod postgres;
mod rcon;
mod shard;
mod sql;
mod staged;
mod world;
mod worlds;

pub use access::{
    AccessConfig, Caller, Gate, Issuer, Limit, Network, Pass, Permission, Place, Rate, Role,
    check_own_files, http_client,
};
pub use background::yield_to_play;
pub use config::{Config, Durability, Web};
pub use error::{Refusal, ServerError};
pub use library::Source;
pub use lifecycle::{Addresses, Server, Stopper};
pub use rcon::RconConfig;
pub use sql::QueryLimits;
pub use world::{
    LogEntry, Playback, PublishOptions, PublishReport, SaveStatus, Saving, World, WorldStats,
};
