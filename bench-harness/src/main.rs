//! The `bench-harness` command: runs one workload, checks its outcome and prints one report.
//!
//! A wrong outcome exits non-zero. A slow one does not: speed is reported, never judged.

mod bot;
mod cores;
mod hardware;
mod modules;
mod peer;
mod process;
mod profile;
mod report;
mod runs;
mod server;
mod suite;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::modules::Backend;
use crate::profile::Subject;
use crate::report::Report;
use crate::workloads::Workload;

const BUILD: &str = if cfg!(debug_assertions) { "debug" } else { "release" };

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Benchmarks Worldkeep, using the `worldkeep` and `load-bot` programs beside this one.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Workload(Workload),
    /// Workloads at a tenth of their size, at ten times it and with 350 tables, compared.
    Growth(suite::growth::Args),
    /// The machine, every workload, growth and a sweep over cores, in one HTML report.
    Suite(suite::Args),
}

/// What every workload is told.
#[derive(clap::Args, Clone)]
struct Options {
    /// Measure for 10 s instead of 30, and end within 40 s.
    #[arg(long, global = true)]
    quick: bool,
    /// Measure for this long.
    #[arg(long, global = true, conflicts_with = "quick")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=86_400))]
    seconds: Option<u32>,
    /// Print the report as one JSON object.
    #[arg(long, global = true)]
    json: bool,
    /// How the server runs the module. `executor` is always linked.
    #[arg(long, global = true, default_value = "wasm")]
    backend: Backend,
    /// Where to make the server's temporary data directory [default: beside this program].
    #[arg(long, global = true, value_name = "DIR")]
    data_root: Option<PathBuf>,
    /// Record the measured window with `perf` into this file.
    #[arg(long, global = true, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Which process to record. An in-process workload records the harness.
    #[arg(long, global = true, default_value = "server", requires = "profile")]
    profile_of: Subject,
    /// Multiply the workload's players, accounts, watchers, bodies or rows by this.
    #[arg(long, global = true, default_value_t = 1.0, value_name = "F")]
    scale: f64,
    /// Add this many tables of mixed shapes to the workload's module.
    #[arg(long, global = true, default_value_t = 0, value_name = "N", conflicts_with = "peer")]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=4000))]
    tables: u32,
    /// Also do the work of `transfer`, `sweep` or `memory` in SQLite and in plain arrays.
    #[arg(long, global = true)]
    baselines: bool,
    /// Keep the server to this many cores, and the bots to the others, if there are any.
    #[arg(long, global = true, value_name = "N")]
    server_cores: Option<usize>,
    /// Also run on SpacetimeDB: the path of its server program, or the loopback URL of a server.
    #[arg(long, global = true, value_name = "PATH_OR_URL")]
    peer: Option<peer::Location>,
    /// Run this many times, in turn with the peer, and give each figure's median and spread.
    #[arg(long, global = true, default_value_t = 1, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100))]
    runs: u32,
}

impl Options {
    fn measured_seconds(&self) -> u32 {
        self.seconds.unwrap_or(if self.quick { 10 } else { 30 })
    }
}

fn run(command: Command, options: &Options) -> Result<Report> {
    process::catch_interrupts()?;
    ensure!((0.0001..=1000.0).contains(&options.scale), "--scale is from 0.0001 to 1000");
    let hardware = hardware::describe();
    let mut report = match command {
        Command::Workload(mut workload) => {
            workload.adapt(options)?;
            options.server_cores.map(cores::reserve).transpose()?;
            runs::run(&workload, options)?
        }
        Command::Growth(args) => suite::growth::run(&args, options)?,
        Command::Suite(args) => suite::run(&args, options)?,
    };
    report.set("hardware", hardware);
    report.set("build", BUILD);
    report.set("profiled", options.profile.is_some());
    Ok(report)
}

fn main() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; take figures from `cargo build --release`");
    }
    let report = run(command, &options).unwrap_or_else(|error| Report {
        faults: vec![format!("{error:#}")],
        text: Some(String::new()),
        ..Report::default()
    });
    match (options.json, &report.text) {
        (true, _) => println!("{}", report.to_json()),
        (false, Some(text)) => print!("{text}"),
        (false, None) => print!("{}", load_bot::tabulate(&report.to_json())),
    }
    report.faults.iter().for_each(|fault| eprintln!("bench-harness: {fault}"));
    if report.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
