//! What a connected player costs. Every one must join and stay, every view must end right, and
//! every acknowledged step must survive a crash.

use anyhow::Result;
use serde_json::Value;

use super::{crowd, memory};
use crate::Options;
use crate::bot::{self, Link};
use crate::report::Report;
use crate::server::Server;

/// All the bots come from one address.
const NO_ADDRESS_LIMITS: &[&str] =
    &["--connect-rate=off", "--guest-rate=off", "--connections-per-address=off"];
/// The most players that can join within the time of a quick run.
const QUICK_PLAYERS_MAX: usize = 10_000;
/// About what two cores hold beside 100,000 connections and their bots.
const INPUTS_PER_S_DEFAULT: f64 = 10_000.0;

#[derive(clap::Args)]
pub struct Args {
    /// How many connect.
    #[arg(long, default_value_t = 10_000)]
    pub players: usize,
    /// How many others each one sees: 0, 4 or 8.
    #[arg(long, default_value_t = 4)]
    neighbours: usize,
    /// Each one's inputs a second [default: 1, or less, so that all together send 10,000].
    #[arg(long)]
    input_hz: Option<f64>,
    /// Search from that rate for the highest that holds, and measure just below it.
    #[arg(long)]
    search: bool,
    /// A rate holds if 99% of inputs are acknowledged within this time.
    #[arg(long, default_value_t = 250)]
    hold_ms: u32,
    #[command(flatten)]
    link: Link,
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let Args { players, neighbours, input_hz, hold_ms, .. } = *args;
    let input_hz = input_hz.unwrap_or((INPUTS_PER_S_DEFAULT / players as f64).min(1.0));
    let mut server = Server::start_with(options, "plaza", args.link.transport, NO_ADDRESS_LIMITS)?;
    let empty_bytes = memory::settled_bytes(&server.process)?;
    let flags = format!(
        "connections --players={players} --neighbours={neighbours} --input-hz={input_hz} \
         --hold-ms={hold_ms}"
    );
    let workload = Vec::from_iter(flags.split(' ').chain(args.search.then_some("--search")));
    let quick = options.quick && players <= QUICK_PLAYERS_MAX && !args.search;
    let options = Options { quick, seconds: Some(options.measured_seconds()), ..options.clone() };
    let mut report = bot::drive(&server, &workload, &args.link, &options, |_| Ok(()))?;

    let figure = |key| report.get(key, Value::as_f64);
    let kb_each = |bytes: f64| bytes / 1e3 / players as f64;
    let server_kb = kb_each(figure("server_resident_bytes")? - empty_bytes as f64);
    let bot_kb = kb_each(figure("bot_resident_bytes")?);
    let us_per_input = figure("server_cores")? * 1e6 / figure("inputs_per_s")?;
    report.set("server_kb_per_player", server_kb);
    report.set("bot_kb_per_player", bot_kb);
    report.set("server_us_per_input", us_per_input);
    report.set("empty_server_bytes", empty_bytes);
    server.crash_and_restart()?;
    crowd::check_odometers(&mut report, players, &server.rows("odometer")?)?;
    Ok(report)
}
