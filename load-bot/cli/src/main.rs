//! The `load-bot` command: runs a scenario of Frontier or a fixed workload, and prints its report.

use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use clap::{Parser, Subcommand};
use load_bot::command::{Command, Console, Outcome};
use load_bot::{Phase, connections, crowd, transfer};
use serde_json::json;
use worldkeep_client::transport::Transport;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Loads a Worldkeep server with real clients. Exits with 1 if the outcome is wrong.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    workload: Workload,
    #[command(flatten)]
    console: Console,
}

// What the fixed workloads are told.
#[derive(clap::Args)]
struct Load {
    /// quic, laminar or websocket.
    #[arg(long, default_value = "quic")]
    transport: Transport,
    /// The length of the measured window.
    #[arg(long, default_value_t = 10.0)]
    seconds: f64,
    /// How long the load runs before it is measured.
    #[arg(long, default_value_t = 2.0)]
    warmup_seconds: f64,
    /// The share of datagrams to drop in each direction, such as 0.05.
    #[arg(long, default_value_t = 0.0)]
    loss: f64,
    /// The threads that run clients.
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// Seeds every random choice.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Subcommand)]
enum Workload {
    #[command(flatten)]
    Scenario(Command),
    /// Players who walk in one square of the `plaza` example, all in sight of each other.
    Crowd {
        /// The world.
        #[arg(long, default_value = "plaza")]
        world: String,
        /// The size of the crowd.
        #[arg(long, default_value_t = 1000)]
        players: usize,
        /// How many of them time what they see.
        #[arg(long, default_value_t = 16)]
        observers: usize,
        #[command(flatten)]
        load: Load,
    },
    /// Very many players spread over an empty `plaza`, each sending few inputs.
    Connections {
        /// The world.
        #[arg(long, default_value = "plaza")]
        world: String,
        /// How many connect.
        #[arg(long, default_value_t = 10_000)]
        players: usize,
        /// How many others each one sees: 0, 4 or 8.
        #[arg(long, default_value_t = 4)]
        neighbours: usize,
        /// Each one's inputs a second.
        #[arg(long, default_value_t = 1.0)]
        input_hz: f64,
        /// Search from that rate for the highest that holds, and measure just below it.
        #[arg(long)]
        search: bool,
        /// A rate holds if 99% of inputs are acknowledged within this time.
        #[arg(long, default_value_t = 250)]
        hold_ms: u32,
        #[command(flatten)]
        load: Load,
    },
    /// Transfers in the `bank` example, which must be seeded.
    Transfer {
        /// The world.
        #[arg(long, default_value = "bank")]
        world: String,
        /// How many accounts it has.
        #[arg(long, default_value_t = 100_000)]
        accounts: u32,
        /// The skew of the choice of accounts; 0 is uniform.
        #[arg(long, default_value_t = 0.0)]
        zipf: f64,
        /// Connections.
        #[arg(long, default_value_t = 64)]
        clients: usize,
        /// The calls that each keeps in flight.
        #[arg(long, default_value_t = 40)]
        in_flight: usize,
        /// Offer this many calls a second, whatever the server does; --in-flight is then a bound.
        #[arg(long)]
        rate: Option<f64>,
        /// More connections, each subscribed by SQL to one account.
        #[arg(long, default_value_t = 0)]
        watchers: usize,
        #[command(flatten)]
        load: Load,
    },
}

fn main() -> ExitCode {
    let Cli { workload, console } = Cli::parse();
    console.finish(run(workload, &console))
}

fn run(workload: Workload, console: &Console) -> Outcome {
    let mut announce = console.announcer();
    match workload {
        Workload::Scenario(command) => command.run(&frontier_bots::Frontier, console),
        Workload::Crowd { world, players, observers, load } => {
            let Load { transport, seconds, warmup_seconds, loss, threads, seed } = load;
            let target = console.server()?.target(transport)?;
            let (seconds, base) = (Some(seconds), crowd::Config::new(target, &world, players));
            let config =
                crowd::Config { seconds, warmup_seconds, loss, seed, threads, observers, ..base };
            let report = crowd::run(&config, &AtomicBool::new(false), |now| {
                announce(now.phase, now.figures.map(|figures| (now.joined, figures)));
                if now.phase == Phase::Joining && now.joined > 0 {
                    eprintln!("  {} joined, {} see everyone", now.joined, now.ready);
                }
            })?;
            Ok((json!(report), report.faults()))
        }
        Workload::Connections { world, players, neighbours, input_hz, search, hold_ms, load } => {
            let Load { transport, seconds, warmup_seconds, loss, threads, seed } = load;
            let config = connections::Config {
                target: console.server()?.target(transport)?,
                world,
                players,
                neighbours,
                input_hz,
                searches: search,
                hold_ms,
                seconds,
                warmup_seconds,
                loss,
                seed,
                threads,
            };
            let report = connections::run(&config, |phase, joined| {
                announce(phase, None);
                if phase == Phase::Joining && joined > 0 {
                    eprintln!("  {joined} joined");
                }
            })?;
            Ok((json!(report), report.faults()))
        }
        Workload::Transfer { world, accounts, zipf, clients, in_flight, rate, watchers, load } => {
            let Load { transport, seconds, warmup_seconds, loss, threads, seed } = load;
            let config = transfer::Config {
                target: console.server()?.target(transport)?,
                world,
                accounts,
                zipf,
                clients,
                in_flight,
                rate,
                watchers,
                seconds,
                warmup_seconds,
                loss,
                seed,
                threads,
            };
            let report = transfer::run(&config, |phase| announce(phase, None))?;
            Ok((json!(report), report.faults()))
        }
    }
}
