//! Bots play all of Frontier. Items must be conserved, before and after a crash.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use frontier::{MONSTERS, Player, item};
use serde_json::{Value, json};
use worldkeep_client::transport::Transport;
use worldkeep_client::{Change, Client, Event, Query};

use crate::Options;
use crate::bot::{self, Link};
use crate::process::{self, Process};
use crate::report::Report;
use crate::server::Server;

/// The wait for the land to be made and the monsters to be born.
const WORLD_WAIT: Duration = Duration::from_secs(120);
const STEP: Duration = Duration::from_millis(50);
const SQL_ROUTE: &str = "/v1/worlds/frontier/sql";
/// Makes the next bite fatal for those who are badly hurt.
const WEAKEN: &str = "UPDATE health SET points = 1 WHERE points > 1 AND points < 85";
const WEAKEN_GAP: Duration = Duration::from_secs(2);
/// Given to each newcomer, who would otherwise gather for minutes before a house or a claim.
const KIT: [(u8, u32); 4] = [(item::GOLD, 20), (item::PLANK, 8), (item::STONE, 4), (item::WOOD, 3)];

#[derive(clap::Args)]
pub struct Args {
    /// How many play at once.
    #[arg(long, default_value_t = 1000)]
    pub players: usize,
    /// How far from town they go, in tiles [default: enough for 10 tiles each].
    #[arg(long)]
    radius: Option<f32>,
    /// Write load-bot's report, with plots, to this file.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    link: Link,
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    // Long enough to walk out of town and spread over the area.
    let scenario =
        format!("ramp_seconds = 5\nwarmup_seconds = {}", if options.quick { 10 } else { 20 });
    let mut server = start(args, options)?;
    let mut report = play(args, &server, options, &scenario, |end| {
        // Walking to a wolf and being killed by it takes longer than a short run has.
        let is_short = options.measured_seconds() < 20;
        while is_short && Instant::now() + WEAKEN_GAP < end {
            server.request("POST", SQL_ROUTE, WEAKEN.as_bytes())?;
            sleep_until(Instant::now() + WEAKEN_GAP)?;
        }
        sleep_until(end)
    })?;
    for name in frontier_bots::COUNTED {
        let committed = report.get("behaviours", Some)?[name]["committed"].as_u64();
        report.check(committed > Some(0), format!("no call of `{name}` committed"));
    }
    audit(&mut server, &mut report)?;
    Ok(report)
}

/// A server whose world has all its land and monsters.
pub fn start(args: &Args, options: &Options) -> Result<Server> {
    let server = Server::start(options, "frontier", args.link.transport)?;
    let deadline = Instant::now() + WORLD_WAIT;
    // A few find no dry ground.
    while number(&server, "SELECT count(*) FROM monster")? < u64::from(MONSTERS) * 99 / 100 {
        ensure!(Instant::now() < deadline, "the world's monsters were not born");
        sleep_until(Instant::now() + STEP)?;
    }
    Ok(server)
}

/// Plays the text of a scenario, with the tree agent running. `during` has the measured window,
/// and is told when that ends.
pub fn play(
    args: &Args,
    server: &Server,
    options: &Options,
    scenario: &str,
    during: impl FnOnce(Instant) -> Result<()>,
) -> Result<Report> {
    let path = server.path("scenario.toml");
    let area = args.radius.map_or(String::new(), |radius| format!("area.radius = {radius}"));
    let players = args.players;
    std::fs::write(
        &path,
        format!("title = \"Frontier\"\nplayers = {players}\n{area}\n{scenario}"),
    )?;
    let html = args.html.as_ref().map(|file| format!("--html={}", file.display()));
    let mut workload = vec!["run", path.to_str().context("the data's path is not UTF-8")?];
    workload.extend(html.as_deref());

    let (mut agent, is_over, mut missed) = (start_agent(server)?, AtomicBool::new(false), 0);
    let (target, token) = (server.info.target(Transport::Quic)?, &server.owner_token);
    let mut report = std::thread::scope(|scope| {
        let kits = scope
            .spawn(|| hand_out_kits(Client::connect(&target, "frontier", Some(token))?, &is_over));
        let report = bot::drive(server, &workload, &args.link, options, |server| {
            let end = Instant::now() + Duration::from_secs(options.measured_seconds().into());
            let before = number(server, "SELECT missed FROM pulse")?;
            during(end)?;
            missed = number(server, "SELECT missed FROM pulse")? - before;
            Ok(())
        });
        is_over.store(true, Ordering::Relaxed);
        let kits = kits.join().unwrap_or_else(|why| std::panic::resume_unwind(why));
        report.and_then(|report| kits.map(|()| report))
    })?;
    agent.signal(rustix::process::Signal::KILL)?;
    let skipped = report.get("server", |totals| totals["ticks_skipped"].as_u64())?;
    report.set("missed_ticks", skipped + missed);
    report.set("missed_network_ticks", skipped);
    report.set("missed_module_ticks", missed);
    report.set("monsters", number(server, "SELECT count(*) FROM lair")?);
    let log = std::fs::read_to_string(server.path("agent.log"))?;
    report.set("trees_regrown", log.matches("regrew").count());
    Ok(report)
}

/// Has the module count every item against its ledger, and again after `kill -9`.
pub fn audit(server: &mut Server, report: &mut Report) -> Result<()> {
    let live = server.call("audit", &json!([]));
    server.crash_and_restart()?;
    for (key, outcome) in [("audit", live), ("audit_after_crash", server.call("audit", &json!([])))]
    {
        let fault = outcome.err().map(|error| format!("{key}: {error:#}"));
        report.set(key, if fault.is_none() { "clean" } else { "failed" });
        report.faults.extend(fault);
    }
    Ok(())
}

pub fn sleep_until(end: Instant) -> Result<()> {
    while let Some(rest) = end.checked_duration_since(Instant::now()) {
        process::fail_if_interrupted()?;
        std::thread::sleep(rest.min(STEP));
    }
    Ok(())
}

fn number(server: &Server, sql: &str) -> Result<u64> {
    let result = server.request("POST", SQL_ROUTE, sql.as_bytes())?;
    result["rows"][0][0].as_u64().with_context(|| format!("`{sql}` gave {result}"))
}

fn start_agent(server: &Server) -> Result<Process> {
    let wanted = json!({ "role": "service", "name": "forester" }).to_string();
    let made = server.request("POST", "/v1/tokens", wanted.as_bytes())?;
    let mut command = process::sibling("frontier-agent")?;
    command.env(
        "FRONTIER_AGENT_TOKEN",
        made.get("token").and_then(Value::as_str).context("no token")?,
    );
    command.args([
        "--address",
        &server.info.quic.to_string(),
        "--fingerprint",
        &server.info.fingerprint,
    ]);
    Process::spawn(
        "the tree agent",
        command.stderr(std::fs::File::create(server.path("agent.log"))?),
    )
}

/// As the owner, grants the kit to each new player. The ledger counts it as a source.
fn hand_out_kits(mut owner: Client, is_over: &AtomicBool) -> Result<()> {
    owner.report_changes(true);
    owner.subscribe(Query::Table("player".into()));
    while !is_over.load(Ordering::Relaxed) {
        for event in owner.poll(STEP)? {
            if let Event::Refused { reason, .. } = event {
                bail!("the owner cannot watch the players: {reason}");
            }
            let Event::Changed { view, handle, change: Change::Entered } = event else { continue };
            let entity = owner.view(view).and_then(|view| view.entity(handle));
            let Some(entity) = entity else { continue };
            let Some(Player { entity, .. }) = entity.row("player")? else { continue };
            for (item, count) in KIT {
                owner.call("grant", &(entity, item, count))?;
            }
        }
    }
    Ok(())
}
