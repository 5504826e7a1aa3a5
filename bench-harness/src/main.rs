//! The `bench-harness` command: runs one workload, checks its outcome and prints one report.
//!
//! A wrong outcome exits non-zero. A slow one does not: speed is reported, never judged.

mod bot;
mod hardware;
mod modules;
mod peer;
mod process;
mod profile;
mod report;
mod runs;
mod server;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::modules::Backend;
use crate::profile::Subject;
use crate::workloads::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Benchmarks Worldkeep, using the `worldkeep` and `load-bot` programs beside this one.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    workload: Workload,
    #[command(flatten)]
    options: Options,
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

fn main() -> ExitCode {
    let Cli { workload, options } = Cli::parse();
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; take figures from `cargo build --release`");
    }
    let faults = match process::catch_interrupts().and_then(|()| runs::run(&workload, &options)) {
        Ok(mut report) => {
            report.set("hardware", hardware::describe());
            report.set("build", if cfg!(debug_assertions) { "debug" } else { "release" });
            report.set("profiled", options.profile.is_some());
            match options.json {
                true => println!("{}", report.to_json()),
                false => print!("{}", load_bot::tabulate(&report.to_json())),
            }
            report.faults
        }
        Err(error) => vec![format!("{error:#}")],
    };
    faults.iter().for_each(|fault| eprintln!("bench-harness: {fault}"));
    if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
