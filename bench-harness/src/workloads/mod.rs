//! The workloads. To add one, give it a file and a line in each list here.

mod crowd;
mod executor;
mod flood;
mod frontier;
mod memory;
mod most;
mod on_peer;
mod records;
mod recovery;
mod saves;
mod scan;
mod soak;
mod swap;
mod sweep;
mod transfer;
mod watchers;

use anyhow::Result;

use crate::Options;
use crate::modules::Backend;
use crate::report::Report;

#[derive(clap::Subcommand)]
pub enum Workload {
    /// Players in one area, all in sight of each other, each sending 20 inputs a second.
    Crowd(crowd::Choices),
    /// Durable transfers among 100,000 accounts, from 64 clients with 40 calls in flight each.
    Transfer(transfer::Args),
    /// The adaptive executor against its serial path, in this process.
    Executor(executor::Args),
    /// One transaction that adds velocity to position for 1,000,000 entities.
    Sweep,
    /// Code-only swaps under a crowd, and adding a column to 1,000,000 rows.
    Swap(crowd::Args),
    /// Resident memory for 10,000,000 rows of 32 bytes.
    Memory(records::Args),
    /// A restart on 10,000,000 rows, from a snapshot and from the log alone.
    Recovery(records::Args),
    /// A crowd beside a large world, left alone and then under snapshots and backups.
    Saves(crowd::Args),
    /// SQL over 10,000,000 rows, beside in-memory SQLite.
    Scan(records::Args),
    /// A crowd left alone, and then beside one player who floods calls and heavy queries.
    Flood(crowd::Args),
    /// Transfers alone, and then with 10,000 subscribers who each watch one account.
    Watchers(watchers::Args),
    /// Frontier with 10,000 monsters, and players in one area who do all that the game has.
    Frontier(frontier::Args),
    /// Frontier for 30 minutes with players joining and leaving, watching the server's memory.
    Soak(soak::Args),
}

impl Workload {
    pub fn run(&self, options: &Options) -> Result<Report> {
        let (name, mut report) = match self {
            Self::Crowd(args) => ("crowd", crowd::run(args, options)?),
            Self::Transfer(args) => ("transfer", transfer::run(args, options)?),
            Self::Executor(args) => ("executor", executor::run(args, options)?),
            Self::Sweep => ("sweep", sweep::run(options)?),
            Self::Swap(args) => ("swap", swap::run(args, options)?),
            Self::Memory(args) => ("memory", memory::run(args, options)?),
            Self::Recovery(args) => ("recovery", recovery::run(args, options)?),
            Self::Saves(args) => ("saves", saves::run(args, options)?),
            Self::Scan(args) => ("scan", scan::run(args, options)?),
            Self::Flood(args) => ("flood", flood::run(args, options)?),
            Self::Watchers(args) => ("watchers", watchers::run(args, options)?),
            Self::Frontier(args) => ("frontier", frontier::run(args, options)?),
            Self::Soak(args) => ("soak", soak::run(args, options)?),
        };
        let is_linked = name == "executor" || options.backend == Backend::Linked;
        report.set("backend", if is_linked { "linked" } else { "wasm" });
        report.set("workload", name);
        Ok(report)
    }
}

pub fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}
