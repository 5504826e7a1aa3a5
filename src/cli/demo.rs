//! `worldkeep demo`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use load_bot::crowd::{self, Figures, Progress, Report};
use plaza::Odometer;
use serde_json::json;
use worldkeep::server::{Config, Server, World};
use worldkeep_net::transport::Transport;

use super::{Output, signals};

const WORLD: &str = "plaza";
/// The first line of the file that keeps the bots' tokens, so that they return as themselves.
const TOKENS_HEADER: &str = "worldkeep-demo-bots-1";

/// Run a durable world with a crowd of bots over UDP, and show live figures
#[derive(clap::Args)]
pub struct Args {
    /// How many bots walk in one square, all in sight of each other
    #[arg(long, default_value_t = 1000, value_name = "N",
          value_parser = value_parser!(u32).range(1..=crowd::PLAYERS_MAX as i64))]
    players: u32,
    /// How long to measure; Ctrl-C ends it sooner
    #[arg(long, default_value_t = 20, value_name = "N", value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: u32,
    /// The data directory; run the demo on it again to find the world as it was left
    #[arg(long, env = "WORLDKEEP_DATA", default_value = "worldkeep-data", value_name = "DIR")]
    data: PathBuf,
}

/// What the world holds.
#[derive(serde::Serialize)]
struct Contents {
    txn: u64,
    players: usize,
    steps: u64,
}

impl Contents {
    fn of(world: &World) -> Result<Self> {
        let version = world.version();
        let odometers = version.table_named("odometer").context("the world has no odometers")?;
        let steps = odometers.rows().map(|row| row.decode::<Odometer>().map(|row| row.steps));
        Ok(Self {
            txn: version.txn().0,
            players: odometers.len(),
            steps: steps.sum::<Result<_, _>>()?,
        })
    }
}

impl std::fmt::Display for Contents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} players and {} steps, at transaction {}", self.players, self.steps, self.txn)
    }
}

pub fn run(args: &Args, output: Output) -> Result<()> {
    let mut config = Config::new(&args.data);
    config.listen.set_port(0);
    let server = Server::start(config)?;
    let world = server.publish(WORLD, "plaza")?;
    let found = Contents::of(&world)?;
    eprintln!("The world `{WORLD}` in {} holds {found}.", args.data.display());
    eprintln!(
        "Its API is at {}, and players connect by QUIC on the same port.",
        server.addresses().http
    );

    let stop = Arc::new(AtomicBool::new(false));
    let on_signal = stop.clone();
    signals::on_stop(move || on_signal.store(true, Ordering::Relaxed))?;
    let target =
        server.addresses().target(Transport::Quic).context("the server has no QUIC listener")?;
    let mut crowd = crowd::Config::new(target, WORLD, args.players as usize);
    let tokens_path = args.data.join("demo-bots.tokens");
    (crowd.seconds, crowd.tokens) = (Some(args.seconds.into()), read_tokens(&tokens_path)?);
    let (mut saved, mut rows) = (None, 0);
    let report = crowd::run(&crowd, &stop, |progress| {
        if progress.tokens.len() > crowd.tokens.len() {
            saved.get_or_insert_with(|| write_tokens(&tokens_path, progress.tokens));
        }
        show(progress, crowd.players, &mut rows);
    });
    let left = Contents::of(&world)?;
    // First, since a server that has failed explains why the bots did.
    server.stop()?;
    let report = report?;
    saved.transpose().with_context(|| format!("cannot write {}", tokens_path.display()))?;
    ensure!(report.faults().is_empty(), "the run went wrong: {}", report.faults().join("; "));
    let (counted, acknowledged) = (left.steps - found.steps, report.inputs_committed);
    ensure!(
        counted == acknowledged,
        "{acknowledged} steps were acknowledged, and the world has {counted}"
    );
    output
        .print(&json!({ "found": found, "left": left, "crowd": report }), &summary(&report, &left))
}

fn show(progress: &Progress<'_>, players: usize, rows: &mut u32) {
    let Progress { phase, joined, ready, .. } = progress;
    let Some(Figures {
        inputs_per_s,
        visible_p50_ms,
        visible_p99_ms,
        updates_per_s,
        bytes_per_update,
        kbit_per_client,
        ..
    }) = progress.figures
    else {
        if *ready < players {
            eprintln!("{phase}: {joined} of {players} are in, and {ready} see everyone");
        }
        return;
    };
    if rows.is_multiple_of(20) {
        eprintln!(
            "\n            durable inputs/s  visible p50  visible p99  updates/s  B/update  kbit/s each"
        );
    }
    *rows += 1;
    eprintln!(
        "{phase:<10}  {inputs_per_s:>16.0}  {visible_p50_ms:>8.1} ms  {visible_p99_ms:>8.1} ms  \
         {updates_per_s:>9.0}  {bytes_per_update:>8.1}  {kbit_per_client:>11.0}"
    );
}

fn summary(report: &Report, left: &Contents) -> String {
    let Report { players, seconds, figures, .. } = report;
    format!(
        "\n{players} players for {seconds:.0} s: {:.0} durable inputs a second, seen by neighbours in \
         {:.0} ms (p99 {:.0} ms), at {:.0} kbit/s each.\n\
         Every client's cache matches the server, and every acknowledged step is saved.\n\
         The world now holds {left}. Run the demo again to find it so.",
        figures.inputs_per_s,
        figures.visible_p50_ms,
        figures.visible_p99_ms,
        figures.kbit_per_client,
    )
}

fn read_tokens(path: &Path) -> Result<Vec<String>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut words = text.split_whitespace();
    ensure!(
        words.next() == Some(TOKENS_HEADER),
        "{} is damaged; delete it to get new bots",
        path.display()
    );
    Ok(words.map(String::from).collect())
}

fn write_tokens(path: &Path, tokens: &[String]) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    std::fs::write(&draft, format!("{TOKENS_HEADER}\n{}\n", tokens.join("\n")))?;
    std::fs::rename(draft, path)
}
