//! The `load-bot` command: runs one workload against a server and prints its report.

use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use clap::{Parser, Subcommand};
use load_bot::{Error, Phase, ServerInfo, crowd, transfer};
use serde_json::{Value, json};
use worldkeep_client::transport::Transport;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Loads a Worldkeep server with real clients. Exits with 1 if the outcome is wrong.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    workload: Workload,
    /// The server's HTTP address.
    #[arg(long, global = true, env = "WORLDKEEP_SERVER", default_value = "http://127.0.0.1:7700")]
    server: String,
    /// A PEM certificate to trust, if the server speaks https with a private one.
    #[arg(long, global = true, env = "WORLDKEEP_CA")]
    ca: Option<std::path::PathBuf>,
    /// quic, laminar or websocket.
    #[arg(long, global = true, default_value = "quic")]
    transport: Transport,
    /// The length of the measured window.
    #[arg(long, global = true, default_value_t = 10.0)]
    seconds: f64,
    /// How long the load runs before it is measured.
    #[arg(long, global = true, default_value_t = 2.0)]
    warmup_seconds: f64,
    /// The share of datagrams to drop in each direction, such as 0.05.
    #[arg(long, global = true, default_value_t = 0.0)]
    loss: f64,
    /// The threads that run clients.
    #[arg(long, global = true, default_value_t = 1)]
    threads: usize,
    /// Seeds every random choice.
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
    /// Print the report as one JSON object.
    #[arg(long, global = true)]
    json: bool,
    /// Before the report, print a line such as {"phase":"measuring"} as each phase starts.
    #[arg(long, global = true, requires = "json")]
    phases: bool,
}

#[derive(Subcommand)]
enum Workload {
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
        /// More connections, each subscribed by SQL to one account.
        #[arg(long, default_value_t = 0)]
        watchers: usize,
    },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let faults = match run(&cli) {
        Ok((report, faults)) => {
            match cli.json {
                true => println!("{report}"),
                false => print!("{}", load_bot::tabulate(&report)),
            }
            faults
        }
        Err(error) => vec![error.to_string()],
    };
    faults.iter().for_each(|fault| eprintln!("load-bot: {fault}"));
    if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns the report and its faults.
fn run(cli: &Cli) -> Result<(Value, Vec<String>), Error> {
    let &Cli { seconds, warmup_seconds, loss, threads, seed, .. } = cli;
    let target = ServerInfo::fetch(&cli.server, cli.ca.as_deref())?.target(cli.transport)?;
    let mut current = None;
    let mut announce = |phase: Phase| {
        if current.replace(phase) != Some(phase) {
            if cli.phases {
                println!("{}", json!({ "phase": phase }));
            }
            eprintln!("{phase}");
        }
    };
    match cli.workload {
        Workload::Crowd { ref world, players, observers } => {
            let (seconds, base) = (Some(seconds), crowd::Config::new(target, world, players));
            let config =
                crowd::Config { seconds, warmup_seconds, loss, seed, threads, observers, ..base };
            let report = crowd::run(&config, &AtomicBool::new(false), |progress| {
                announce(progress.phase);
                show(progress);
            })?;
            Ok((json!(report), report.faults()))
        }
        Workload::Transfer { ref world, accounts, zipf, clients, in_flight, watchers } => {
            let config = transfer::Config {
                target,
                world: world.clone(),
                accounts,
                zipf,
                clients,
                in_flight,
                watchers,
                seconds,
                warmup_seconds,
                loss,
                seed,
                threads,
            };
            let report = transfer::run(&config, announce)?;
            Ok((json!(report), report.faults()))
        }
    }
}

fn show(progress: &crowd::Progress<'_>) {
    if let Some(now) = progress.figures {
        eprintln!(
            "  {:.0} inputs/s, visible p50 {:.0} ms p99 {:.0} ms, {:.1} bytes/update, {:.0} kbit/s",
            now.inputs_per_s,
            now.visible_p50_ms,
            now.visible_p99_ms,
            now.bytes_per_update,
            now.kbit_per_client
        );
    } else if progress.phase == Phase::Joining && progress.joined > 0 {
        eprintln!("  {} joined, {} see everyone", progress.joined, progress.ready);
    }
}
