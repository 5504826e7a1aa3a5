//! Runs `load-bot`'s crowd and transfers on a SpacetimeDB server, for bench-harness.
//!
//! The schedule, the timing, the checks and the report are `load-bot`'s own. Only the connections
//! are written here.

mod bank;
mod cache;
mod inflate;
mod plaza;
mod protocol;
mod sockets;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use clap::Parser;
use load_bot::command::{Console, Outcome};
use load_bot::{Error, crowd, transfer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::plaza::Plaza;
use crate::protocol::Said;
use crate::sockets::{Endpoint, Sockets};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The wait for one call of `call`.
const CALL_WAIT: Duration = Duration::from_secs(600);

/// Loads a SpacetimeDB server that has our module. Exits with 1 if the outcome is wrong.
#[derive(Parser)]
#[command(mut_arg("server", |arg| arg.hide(true)), mut_arg("ca", |arg| arg.hide(true)))]
struct Cli {
    /// The server, on loopback.
    #[arg(long)]
    address: SocketAddr,
    /// The database's name or identity.
    #[arg(long)]
    database: String,
    /// The length of the measured window.
    #[arg(long, global = true, default_value_t = 10.0)]
    seconds: f64,
    /// The threads that run clients.
    #[arg(long, global = true, default_value_t = 1)]
    threads: usize,
    #[command(subcommand)]
    workload: Workload,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Subcommand)]
enum Workload {
    /// Players who walk in one square, all in sight of each other.
    Crowd {
        #[arg(long)]
        players: usize,
        /// The reducer that takes a step.
        #[arg(long)]
        reducer: String,
        #[arg(long, value_parser = ["none", "brotli", "gzip"])]
        compression: String,
    },
    /// Transfers among accounts that are seeded.
    Transfer {
        #[arg(long)]
        accounts: u32,
        #[arg(long)]
        zipf: f64,
    },
    /// Calls a reducer once for each list of `u64` arguments, such as [1,2], and prints the times.
    Call {
        reducer: String,
        #[arg(value_parser = |text: &str| serde_json::from_str::<Box<[u64]>>(text))]
        calls: Vec<Box<[u64]>>,
    },
}

fn main() -> ExitCode {
    // Each client has a socket. If the limit cannot be raised, the first one too many says so.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let cli = Cli::parse();
    cli.console.finish(run(&cli))
}

fn run(cli: &Cli) -> Outcome {
    let &Cli { address, seconds, threads, .. } = cli;
    if !address.ip().is_loopback() {
        return Err(Error::Config(format!("{address} is not on loopback")));
    }
    let endpoint = Endpoint { address, database: cli.database.clone(), compression: "None" };
    let mut announce = cli.console.announcer();
    match &cli.workload {
        Workload::Crowd { players, reducer, compression } => {
            let named = |name: &&str| name.eq_ignore_ascii_case(compression);
            let compression = ["Brotli", "Gzip"].into_iter().find(named).unwrap_or("None");
            let plaza =
                Plaza { endpoint: Endpoint { compression, ..endpoint }, reducer: reducer.clone() };
            let base = crowd::Config::new(plaza, &cli.database, *players);
            let config = crowd::Config { seconds: Some(seconds), threads, ..base };
            let report = crowd::run(&config, &AtomicBool::new(false), |now| {
                announce(now.phase, now.figures.map(|figures| (now.joined, figures)));
            })?;
            Ok((json!(report), report.faults()))
        }
        &Workload::Transfer { accounts, zipf } => {
            // The rest are the defaults of `load-bot transfer`.
            let config = transfer::Config {
                target: endpoint,
                world: cli.database.clone(),
                accounts,
                zipf,
                clients: 64,
                in_flight: 40,
                rate: None,
                watchers: 0,
                seconds,
                warmup_seconds: 2.0,
                loss: 0.0,
                seed: 1,
                threads,
            };
            let report = transfer::run(&config, |phase| announce(phase, None))?;
            Ok((json!(report), report.faults()))
        }
        Workload::Call { reducer, calls } => {
            Ok((json!(call(&endpoint, reducer, calls)?), Vec::new()))
        }
    }
}

/// Makes the calls one after another. Returns the milliseconds from each to its durable answer.
fn call(endpoint: &Endpoint, reducer: &str, calls: &[Box<[u64]>]) -> Result<Vec<f64>, Error> {
    let mut sockets = Sockets::new()?;
    let at = sockets.dial(endpoint)?;
    await_reply(&mut sockets, reducer)?;
    let time = |args: &[u64]| {
        let args: Vec<_> = args.iter().flat_map(|arg| arg.to_le_bytes()).collect();
        protocol::put_call(sockets.queue(at), 0, reducer, &[&args]);
        let start = Instant::now();
        sockets.send(at)?;
        await_reply(&mut sockets, reducer).map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    calls.iter().map(AsRef::as_ref).map(time).collect()
}

/// Waits for the welcome or for an answer, whichever is next.
fn await_reply(sockets: &mut Sockets, reducer: &str) -> Result<(), Error> {
    let (deadline, mut has_come) = (Instant::now() + CALL_WAIT, false);
    while !has_come {
        let left = deadline.checked_duration_since(Instant::now());
        let left = left.ok_or_else(|| Error::TimedOut(format!("calling `{reducer}`")))?;
        sockets.poll(left, |_, payload, _| {
            has_come = true;
            protocol::read(payload, |said| match said {
                Said::Answer { outcome: Err(reason), .. } => {
                    Err(Error::Refused { what: format!("`{reducer}`"), reason })
                }
                _ => Ok(()),
            })
        })?;
    }
    Ok(())
}
