//! `worldkeep serve`.

use std::net::SocketAddr;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;
use serde_json::json;
use worldkeep::interest::Policy;
use worldkeep::log::IoMode;
use worldkeep::ops::host::MemoryLimit;
use worldkeep::server::{Addresses, Config, Durability, Server, ServerError, Web};

use super::{Output, access, admin, placement, saves, signals, sql};
use crate::systemd;

/// How often a server under systemd is looked at, to see whether it has begun to stop.
const STOP_CHECK: Duration = Duration::from_millis(100);

/// Serve the worlds in a data directory
#[derive(clap::Args)]
pub struct Args {
    /// The data directory, created if need be
    #[arg(long, env = "WORLDKEEP_DATA", default_value = "worldkeep-data", value_name = "DIR")]
    data: PathBuf,
    /// The address for HTTP (TCP) and QUIC (UDP)
    #[arg(long, env = "WORLDKEEP_LISTEN", default_value = "127.0.0.1:7700", value_name = "ADDR")]
    listen: SocketAddr,
    /// Also listen for laminar, which is not encrypted: for trusted networks only
    #[arg(long, env = "WORLDKEEP_LAMINAR", value_name = "ADDR")]
    laminar: Option<SocketAddr>,
    /// Also listen for psql and Postgres drivers; the password is a token
    #[arg(long, env = "WORLDKEEP_POSTGRES", value_name = "ADDR")]
    postgres: Option<SocketAddr>,
    /// A PEM certificate chain for QUIC and --tls [default: a self-signed one, kept in the data directory]
    #[arg(long, env = "WORLDKEEP_CERT", value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long, env = "WORLDKEEP_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
    /// Serve this folder's files to anyone, as the game's page
    #[arg(long, env = "WORLDKEEP_WEB", value_name = "DIR")]
    web: Option<PathBuf>,
    /// When a call is acknowledged
    #[arg(long, env = "WORLDKEEP_DURABILITY", default_value = "sync", ignore_case = true)]
    durability: Acknowledge,
    /// With --durability async, the most time whose calls a power cut can lose
    #[arg(long, env = "WORLDKEEP_ASYNC_WINDOW_MS", default_value_t = 100, value_name = "MS",
          value_parser = value_parser!(u64).range(1..=60_000))]
    async_window_ms: u64,
    /// How the log is written: auto, uring or pwrite
    #[arg(long, env = "WORLDKEEP_IO", default_value = "auto", value_name = "MODE")]
    io: IoMode,
    /// The time between updates to subscribers
    #[arg(long, env = "WORLDKEEP_TICK_MS", default_value_t = Policy::default().tick_ms, value_name = "MS",
          value_parser = value_parser!(u32).range(10..=10_000))]
    tick_ms: u32,
    /// How many groups, spread over the tick, subscribers are served in [default: 4]
    #[arg(long, env = "WORLDKEEP_WAVES", value_name = "N")]
    waves: Option<NonZeroU8>,
    /// How many of a subscriber's nearest neighbours update on every tick
    #[arg(long, env = "WORLDKEEP_NEAR_COUNT", default_value_t = Policy::default().near_count, value_name = "N")]
    near_count: usize,
    /// Each client's budget for updates, in kbit/s
    #[arg(long, env = "WORLDKEEP_CLIENT_KBIT", default_value_t = Policy::default().bytes_per_s / 125,
          value_name = "KBIT", value_parser = value_parser!(u32).range(8..=1_000_000))]
    client_kbit: u32,
    /// The time limit of a WebAssembly call; the owner's calls and migrations get at least a minute
    #[arg(long, env = "WORLDKEEP_CALL_MS", default_value_t = 1000, value_name = "MS",
          value_parser = value_parser!(u64).range(10..=3_600_000))]
    call_ms: u64,
    /// The memory limit of one WebAssembly instance
    #[arg(long, env = "WORLDKEEP_MODULE_MIB", default_value_t = 256, value_name = "MIB",
          value_parser = value_parser!(u16).range(4..=4096))]
    module_mib: u16,
    /// Refuse new players near this much memory, and growth at it: a size, a share of the host or cgroup, or off [default: 90%]
    #[arg(long, env = "WORLDKEEP_MEMORY_BUDGET", value_name = "8GB|80%|off", value_parser = budget)]
    memory_budget: Option<Budget>,
    /// Let other hosts read /metrics without a token; it names private tables
    #[arg(long, env = "WORLDKEEP_PUBLIC_METRICS")]
    public_metrics: bool,
    #[command(flatten)]
    access: Box<access::Flags>,
    #[command(flatten)]
    rcon: Box<admin::Flags>,
    #[command(flatten)]
    saves: Box<saves::Flags>,
    #[command(flatten)]
    queries: Box<sql::Flags>,
    #[command(flatten)]
    placement: placement::Flags,
}

#[derive(Clone, Copy)]
struct Budget(Option<MemoryLimit>);

fn budget(text: &str) -> Result<Budget, String> {
    let is_off = text.trim().eq_ignore_ascii_case("off");
    (!is_off).then(|| text.parse()).transpose().map(Budget)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Acknowledge {
    /// Once it is on the disk
    Sync,
    /// Once the kernel has it; a power cut can lose the last --async-window-ms
    Async,
}

pub fn run(args: Args, output: Output) -> Result<()> {
    anyhow::ensure!(args.cert.is_some() == args.key.is_some(), "--cert and --key go together");
    let mut config = Config::new(&args.data);
    (config.listen, config.laminar, config.io) = (args.listen, args.laminar, args.io);
    config.postgres = args.postgres;
    config.rcon = args.rcon.into_config()?;
    config.web = args.web.map(Web::Folder);
    config.certificate = args.cert.zip(args.key);
    config.access = args.access.into_config()?;
    config.saving = args.saves.into_saving()?;
    config.queries = args.queries.limits();
    config.memory_budget = args.memory_budget.map_or(config.memory_budget, |budget| budget.0);
    config.public_metrics = args.public_metrics;
    config.waves = args.waves.unwrap_or(config.waves);
    args.placement.apply(&mut config)?;
    (config.policy.tick_ms, config.policy.near_count) = (args.tick_ms, args.near_count);
    config.policy.bytes_per_s = args.client_kbit * 125;
    config.wasm.call_time = Duration::from_millis(args.call_ms);
    config.wasm.long_call_time = config.wasm.long_call_time.max(config.wasm.call_time);
    config.wasm.memory_bytes_max = usize::from(args.module_mib) << 20;
    if let Acknowledge::Async = args.durability {
        let window = Duration::from_millis(args.async_window_ms);
        tracing::warn!(
            "durability is async: a power cut can lose the last {window:?} of acknowledged calls"
        );
        config.durability = Durability::Async { window };
    }

    systemd::status("recovering the worlds");
    let server = systemd::extend_timeout_during(|| Server::start(config)).inspect_err(report)?;
    let stopper = server.stopper();
    signals::on_stop(move || stopper.stop())?;
    let _serving = crate::supervisor::Serving::announce(&args.data, server.addresses());
    output.print(&json!(server.addresses()), &describe(server.addresses(), &args.data))?;
    wait(server).inspect_err(report)?;
    tracing::info!(event = "stopped", "stopped; every log is sealed");
    Ok(())
}

/// Serves until the server has stopped, keeping systemd informed.
fn wait(server: Server) -> Result<(), ServerError> {
    if !systemd::is_present() {
        return server.wait();
    }
    // A server that fails exits, so what is left for a watchdog to find is a frozen process.
    systemd::keep_watchdog(|| true);
    systemd::status(&format!("serving at {}", server.addresses().http));
    systemd::ready();
    while server.is_serving() {
        std::thread::sleep(STOP_CHECK);
    }
    systemd::stopping();
    systemd::status("saving every world");
    systemd::extend_timeout_during(|| server.wait())
}

fn report(failure: &ServerError) {
    systemd::status(&format!("failed: {failure}"));
}

/// How to reach a server, for a person.
pub fn describe(
    Addresses { http, quic, laminar, postgres, rcon, fingerprint, .. }: &Addresses,
    data: &Path,
) -> String {
    let laminar = laminar.map(|addr| format!("laminar      {addr}\n")).unwrap_or_default();
    let postgres = postgres.map(|addr| format!("Postgres     {addr}\n")).unwrap_or_default();
    let rcon = rcon.map(|addr| format!("RCON         {addr}\n")).unwrap_or_default();
    let token = data.join("admin.token");
    format!(
        "HTTP         {http}\nQUIC         {quic}\n{laminar}{postgres}{rcon}fingerprint  {fingerprint}\nconsole      {http}/console/\nowner token  {}",
        token.display()
    )
}
