//! The workloads. To add one, give it a file and a line in each list here.

mod baselines;
mod connections;
mod crowd;
mod executor;
mod flood;
mod frontier;
mod machine;
mod memory;
mod most;
mod on_peer;
mod overload;
mod records;
mod recovery;
mod saves;
mod scan;
mod soak;
mod swap;
mod sweep;
mod transfer;
mod watchers;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::modules::Backend;
use crate::report::Report;
use crate::{Options, cores};

#[derive(clap::Subcommand)]
pub enum Workload {
    /// Players in one area, all in sight of each other, each sending 20 inputs a second.
    Crowd(crowd::Choices),
    /// Durable transfers among 100,000 accounts, from 64 clients with 40 calls in flight each.
    Transfer(transfer::Args),
    /// The adaptive executor against its serial path, in this process.
    Executor(executor::Args),
    /// One transaction that adds velocity to position for 1,000,000 entities.
    Sweep(sweep::Args),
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
    /// Very many players, spread out, each sending one input a second.
    Connections(connections::Args),
    /// Transfers at capacity, and then at twice that, whatever the server does.
    Overload(overload::Args),
    /// What this machine can do at best: its disk, UDP, AES-GCM and memory.
    Machine,
}

impl Workload {
    /// Applies `--scale`, and refuses the options that this workload would ignore.
    pub fn adapt(&mut self, options: &Options) -> Result<()> {
        let has_baselines = matches!(self, Self::Transfer(_) | Self::Sweep(_) | Self::Memory(_));
        let rule = "--baselines works with transfer, sweep and memory";
        ensure!(has_baselines || !options.baselines, rule);
        let widens = !matches!(self, Self::Executor(_) | Self::Machine | Self::Swap(_));
        let rule = "--tables works with neither executor, machine, swap nor --backend linked";
        ensure!(options.tables == 0 || (widens && options.backend == Backend::Wasm), rule);
        macro_rules! scale {
            ($size:expr) => {
                $size = ($size as f64 * options.scale).round().max(2.0) as _
            };
        }
        match self {
            _ if options.scale == 1.0 => {}
            Self::Crowd(args) => scale!(args.crowd.players),
            Self::Swap(args) | Self::Saves(args) | Self::Flood(args) => scale!(args.players),
            Self::Transfer(args) => scale!(args.accounts),
            Self::Overload(args) => scale!(args.transfers.accounts),
            Self::Watchers(args) => scale!(args.watchers),
            Self::Sweep(args) => scale!(args.bodies),
            Self::Memory(args) | Self::Recovery(args) | Self::Scan(args) => scale!(args.rows),
            Self::Frontier(args) => scale!(args.players),
            Self::Soak(args) => scale!(args.game.players),
            Self::Connections(args) => scale!(args.players),
            Self::Executor(_) | Self::Machine => {
                anyhow::bail!("this workload has no size to scale")
            }
        }
        Ok(())
    }

    fn baselines(&self, report: &Report) -> Result<Value> {
        eprintln!("running the baselines");
        match self {
            Self::Transfer(args) => baselines::transfer(args.accounts, args.zipf),
            Self::Sweep(args) => {
                baselines::sweep(args.bodies, report.get("plain_array_ms", Value::as_f64)?)
            }
            Self::Memory(args) => baselines::memory(*args),
            _ => Ok(Value::Null),
        }
    }

    pub fn run(&self, options: &Options) -> Result<Report> {
        let (name, mut report) = match self {
            Self::Crowd(args) => ("crowd", crowd::run(args, options)?),
            Self::Transfer(args) => ("transfer", transfer::run(args, options)?),
            Self::Executor(args) => {
                ("executor", cores::as_server(|| executor::run(args, options))?)
            }
            Self::Sweep(args) => ("sweep", sweep::run(args, options)?),
            Self::Swap(args) => ("swap", swap::run(args, options)?),
            Self::Memory(args) => ("memory", memory::run(args, options)?),
            Self::Recovery(args) => ("recovery", recovery::run(args, options)?),
            Self::Saves(args) => ("saves", saves::run(args, options)?),
            Self::Scan(args) => ("scan", scan::run(args, options)?),
            Self::Flood(args) => ("flood", flood::run(args, options)?),
            Self::Watchers(args) => ("watchers", watchers::run(args, options)?),
            Self::Frontier(args) => ("frontier", frontier::run(args, options)?),
            Self::Soak(args) => ("soak", soak::run(args, options)?),
            Self::Connections(args) => ("connections", connections::run(args, options)?),
            Self::Machine => ("machine", machine::run(options)?),
            Self::Overload(args) => ("overload", overload::run(args, options)?),
        };
        let is_linked = name == "executor" || options.backend == Backend::Linked;
        report.set("backend", if is_linked { "linked" } else { "wasm" });
        report.set("workload", name);
        report.set("scale", options.scale);
        report.set("added_tables", options.tables);
        report.set("cores_for_server", options.server_cores);
        if options.baselines {
            report.set("baselines", cores::as_server(|| self.baselines(&report))?);
        }
        Ok(report)
    }
}

pub fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}
