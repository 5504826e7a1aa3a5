//! A swarm of real Worldkeep clients that measures what players would see.
//!
//! Each thread puts its share of the clients on one transport node. Work that gets no answer
//! counts against the result. [`crowd`] drives the `plaza` example and [`transfer`] the `bank`.
//! For any other world, implement [`Game`] and [`play`] a [`Scenario`].

pub mod command;
#[doc(hidden)]
pub mod connections;
pub mod crowd;
mod discovery;
mod error;
pub mod html;
mod measure;
mod play;
mod results;
mod scenario;
mod swarm;
mod table;
mod tabulate;
pub mod transfer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use discovery::ServerInfo;
pub use error::Error;
pub use measure::Figures;
pub use play::{Cast, Game, Place, Progress, Sighting, Turn, play};
pub use results::{Count, Results, Share, Summary};
pub use scenario::{Area, Churn, Link, Scenario};
pub use table::fetch_rows;
pub use tabulate::tabulate;

#[cfg(doctest)]
#[doc = include_str!("../../docs/load-bot.md")]
struct Manual;

/// How far a run has come. Phases follow each other in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Clients are connecting and filling their views.
    Joining,
    /// The load is on, and is not measured yet.
    WarmingUp,
    /// The measured window.
    Measuring,
    /// The load is off. The last answers arrive and the outcome is checked.
    Settling,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Joining => "joining",
            Self::WarmingUp => "warming up",
            Self::Measuring => "measuring",
            Self::Settling => "settling",
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
