//! `worldkeep demo`.

mod figures;
mod tokens;

use std::io::IsTerminal;
use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use load_bot::{Cast, Summary};
use serde_json::json;
use ureq::http::Method;
use worldkeep::server::{Config, Server, Web, World};
use worldkeep_net::transport::Transport;

use self::figures::Ticker;
use super::remote::{Remote, world_path};
use super::{Output, signals};

const WORLD: &str = "frontier";
/// The name of the service token that the tree agent gets for each run.
const AGENT: &str = "demo-forester";
/// How long a run lasts when there is nobody at a terminal to end it.
const UNATTENDED_SECONDS: u32 = 60;

macro_rules! page {
    ($($path:literal),*) => {
        &[$(($path, include_bytes!(concat!("../../../examples/frontier/web/", $path)))),*]
    };
}

const PAGE: Web =
    Web::Embedded(page!("index.html", "style.css", "bundle/game.js", "bundle/rules.wasm"));

/// Run Frontier, a small MMO, with a crowd of bots, and join them in a browser
#[derive(clap::Args)]
pub struct Args {
    /// How many bots play, over UDP
    #[arg(long, default_value_t = 1000, value_name = "N", value_parser = value_parser!(u32).range(1..=20_000))]
    players: u32,
    /// How long to run once they are all in [default: until Ctrl-C on a terminal, or else 60]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: Option<u32>,
    /// The data directory; run the demo on it again to find the world as it was left
    #[arg(long, env = "WORLDKEEP_DATA", default_value = "worldkeep-data", value_name = "DIR")]
    data: PathBuf,
}

/// What the world holds.
#[derive(serde::Serialize)]
struct Contents {
    txn: u64,
    players: usize,
    buildings: usize,
}

impl Contents {
    fn of(world: &World) -> Self {
        let version = world.version();
        let rows = |name| version.table_named(name).map_or(0, |table| table.len());
        Self { txn: version.txn().0, players: rows("player"), buildings: rows("building") }
    }
}

impl std::fmt::Display for Contents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { txn, players, buildings } = self;
        write!(f, "{players} players and {buildings} buildings, at transaction {txn}")
    }
}

pub fn run(args: &Args, output: Output) -> Result<()> {
    let mut config = Config::new(&args.data);
    config.web = Some(PAGE);
    // A browser keeps its player for each port, so the usual one is taken if it is free.
    if TcpListener::bind(config.listen).is_err() || UdpSocket::bind(config.listen).is_err() {
        config.listen.set_port(0);
    }
    let server = Server::start(config)?;
    let world = server.publish(WORLD, "frontier")?;
    let stop = Arc::new(AtomicBool::new(false));
    let on_signal = stop.clone();
    signals::on_stop(move || on_signal.store(true, Ordering::Relaxed))?;
    let found = Contents::of(&world);
    eprintln!("The world `{WORLD}` in {} holds {found}.\n", args.data.display());
    eprintln!("  Play:     {}/", server.addresses().http);
    eprintln!("  Console:  {}\n", server.console_address());

    let played = play(args, &server, &stop);
    let left = Contents::of(&world);
    // First, since a server that has failed explains why the bots did.
    server.stop()?;
    let bots = played?;
    ensure!(bots.faults().is_empty(), "the run went wrong: {}", bots.faults().join("; "));
    let text = format!(
        "{}\nEvery item is accounted for. The world now holds {left}.\n\
         Run the demo again to find it so.",
        figures::summary(&bots)
    );
    output.print(&json!({ "found": found, "left": left, "bots": bots }), &text)
}

/// Runs the bots and the tree agent, and then the world's audit of its items.
fn play(args: &Args, server: &Server, stop: &AtomicBool) -> Result<Summary> {
    let owner = Remote::new(&server.addresses().http, &server.owner_token());
    let revoke = || owner.request(Method::DELETE, &format!("/v1/tokens/{AGENT}"), Vec::new());
    // A run that was killed leaves its token behind.
    _ = revoke();
    let wanted = json!({ "role": "service", "name": AGENT }).to_string();
    let made = owner.request(Method::POST, "/v1/tokens", wanted.into())?;
    let token = made["token"].as_str().context("the server gave no token")?;

    let target = server.addresses().target(Transport::Quic).context("there is no QUIC listener")?;
    let tokens_path = args.data.join("demo-bots.tokens");
    let cast = Cast { tokens: tokens::read(&tokens_path)?, ..Cast::new(target) };
    let is_attended = std::io::stderr().is_terminal();
    let seconds = args.seconds.or((!is_attended).then_some(UNATTENDED_SECONDS)).map(f64::from);
    let (players, mut saved) = (args.players as usize, None);
    let ticker = Ticker::new(players, is_attended);
    let (results, grown) = std::thread::scope(|scope| {
        let agent =
            scope.spawn(|| frontier_agent::regrow_trees(&cast.target, WORLD, token, stop, drop));
        let results = frontier_bots::populate(&cast, players, seconds, stop, |progress| {
            if progress.tokens.len() > cast.tokens.len() {
                saved.get_or_insert_with(|| tokens::write(&tokens_path, progress.tokens));
            }
            ticker.show(progress);
            stop.fetch_or(!server.is_serving(), Ordering::Relaxed);
        });
        stop.store(true, Ordering::Relaxed);
        (results, agent.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    eprintln!();
    let summary = results?.summary();
    grown.context("the tree agent failed")?;
    saved.transpose().with_context(|| format!("cannot write {}", tokens_path.display()))?;
    revoke()?;
    owner.request(Method::POST, &format!("{}/call/audit", world_path(WORLD)), Vec::new())?;
    Ok(summary)
}
