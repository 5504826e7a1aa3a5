//! Runs a real `load-bot` against a server, and measures both processes over the bot's window.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use load_bot::Phase;
use serde_json::{Map, Value, json};
use worldkeep_client::transport::Transport;

use crate::Options;
use crate::process::{self, Process, Running};
use crate::profile::{Profile, Subject};
use crate::report::Report;
use crate::server::Server;

/// What the bot may take of a quick run's 40 s.
const QUICK_WAIT: Duration = Duration::from_secs(30);
/// What it may take beyond its window otherwise. Its own waits end sooner.
const EXTRA_WAIT: Duration = Duration::from_secs(600);
/// The server's totals whose growth over the window is reported.
const TOTALS: [&str; 8] =
    ["calls", "failed", "speculated", "aborted", "syncs", "log_bytes", "ticks", "ticks_skipped"];

/// How the bots reach the server.
#[derive(clap::Args, Clone)]
pub struct Link {
    /// quic or laminar.
    #[arg(long, default_value = "quic")]
    pub transport: Transport,
    /// The share of datagrams to drop in each direction, such as 0.05.
    #[arg(long, default_value_t = 0.0)]
    pub loss: f64,
    /// The threads that run bots.
    #[arg(long, default_value_t = 1)]
    bot_threads: usize,
}

/// The clocks at one edge of the window.
struct Reading {
    at: Instant,
    /// In all and by thread, if the server's process is known.
    server_cpu_seconds: Option<(f64, BTreeMap<String, f64>)>,
    bot_cpu_seconds: f64,
}

impl Reading {
    fn take(server: Option<Running>, bot: &Process) -> Result<Self> {
        let read = |server: Running| Ok((server.cpu_seconds()?, server.cpu_seconds_by_thread()?));
        Ok(Self {
            at: Instant::now(),
            server_cpu_seconds: server.map::<Result<_>, _>(read).transpose()?,
            bot_cpu_seconds: bot.cpu_seconds()?,
        })
    }
}

/// Runs the bot's workload named in `args`. Returns its report, with the processes' costs added.
pub fn drive(
    server: &Server,
    args: &[&str],
    link: &Link,
    options: &Options,
    meanwhile: impl FnOnce(&Server) -> Result<()>,
) -> Result<Report> {
    let mut command = process::sibling("load-bot")?;
    command.args(args).args([
        format!("--server={}", server.info.http),
        format!("--world={}", server.world),
        format!("--transport={}", link.transport),
        format!("--loss={}", link.loss),
    ]);
    let (mut meanwhile, mut totals) = (Some(meanwhile), Vec::new());
    let mut report = measure("load-bot", command, Some(*server.process), link, options, || {
        totals.push(server.totals()?);
        meanwhile.take().map_or(Ok(()), |meanwhile| meanwhile(server))
    })?;
    let growth = |key| Some(totals[1][key].as_u64()?.saturating_sub(totals[0][key].as_u64()?));
    report.set("server", Map::from_iter(TOTALS.map(|key| (key.into(), json!(growth(key))))));
    report.set("transport", link.transport.to_string());
    report.set("loss", link.loss);
    report.set("file_system", server.file_system.clone());
    Ok(report)
}

/// Runs a program that reports as `load-bot` does. `at_edge` is called at each end of its window.
pub fn measure(
    name: &'static str,
    mut command: Command,
    server: Option<Running>,
    link: &Link,
    options: &Options,
    mut at_edge: impl FnMut() -> Result<()>,
) -> Result<Report> {
    let seconds = options.measured_seconds();
    command.args(["--json", "--phases"]);
    command.args([format!("--seconds={seconds}"), format!("--threads={}", link.bot_threads)]);
    let wait =
        if options.quick { QUICK_WAIT } else { Duration::from_secs(seconds.into()) + EXTRA_WAIT };
    let (mut bot, deadline) = (Process::spawn(name, &mut command)?, Instant::now() + wait);

    await_phase(&mut bot, Phase::Measuring, deadline)?;
    let first = Reading::take(server, &bot)?;
    let bot_resident_bytes = bot.resident_bytes()?;
    let subject = match options.profile_of {
        Subject::Server => server,
        Subject::Bot => Some(*bot),
    };
    let profile = options.profile.as_deref().zip(subject);
    let profile = profile.map(|(file, subject)| Profile::start(file, subject.id())).transpose()?;
    at_edge()?;
    await_phase(&mut bot, Phase::Settling, deadline)?;
    let last = Reading::take(server, &bot)?;
    let server_bytes = server.map(|server| [server.resident_bytes(), server.peak_bytes()]);
    at_edge()?;
    profile.map(Profile::finish).transpose()?;

    let figures = serde_json::from_str(&bot.line(deadline)?).context("the bot's report")?;
    let mut report = Report { figures, ..Report::default() };
    report.check(bot.wait(deadline)?.success(), format!("{name} found a wrong outcome"));
    let window_seconds = (last.at - first.at).as_secs_f64();
    if let Some((first, last)) = first.server_cpu_seconds.zip(last.server_cpu_seconds) {
        report.set("server_cores", (last.0 - first.0) / window_seconds);
        let threads = last.1.iter().filter_map(|(name, seconds)| {
            let used = seconds - first.1.get(name).unwrap_or(&0.0);
            (used > 0.0).then(|| (name.clone(), json!(used / window_seconds)))
        });
        report.set("server_cores_by_thread", Map::from_iter(threads));
    }
    if let Some([resident, peak]) = server_bytes {
        report.set("server_resident_bytes", resident?);
        report.set("server_peak_bytes", peak?);
    }
    report.set("bot_resident_bytes", bot_resident_bytes);
    report.set("bot_cores", (last.bot_cpu_seconds - first.bot_cpu_seconds) / window_seconds);
    Ok(report)
}

fn await_phase(bot: &mut Process, phase: Phase, deadline: Instant) -> Result<()> {
    loop {
        let line: Value = serde_json::from_str(&bot.line(deadline)?)?;
        ensure!(line.get("phase").is_some(), "the bot skipped its {phase} phase");
        if line["phase"] == json!(phase) {
            return Ok(());
        }
    }
}
