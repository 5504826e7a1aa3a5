//! A crowd walks in the plaza. Every cache must end right, and every step must survive a crash.

use anyhow::Result;
use serde_json::Value;

use super::most;
use crate::Options;
use crate::bot::{self, Link};
use crate::peer::{Kit, Peer};
use crate::report::Report;
use crate::server::Server;

/// Everyone in the largest crowd counts as near, and the budget is the largest that can be set.
const UNTIERED: &[&str] = &["--near-count", "50000", "--client-kbit", "1000000"];

#[derive(clap::Args)]
pub struct Args {
    /// The size of the crowd.
    #[arg(long, default_value_t = 1000)]
    pub players: usize,
    #[command(flatten)]
    pub link: Link,
}

/// What the `crowd` command itself takes.
#[derive(clap::Args)]
pub struct Choices {
    #[command(flatten)]
    pub crowd: Args,
    /// Search for the most players whose visible p99 is within 100 ms. This takes several runs.
    #[arg(long, conflicts_with = "players")]
    most: bool,
    /// Turn off our tiers and budget, so that every player gets every other on every tick.
    #[arg(long)]
    untiered: bool,
    /// How the peer's module publishes movement.
    #[arg(long, default_value = "batched", requires = "peer")]
    peer_mode: PeerMode,
    /// How the peer compresses what it sends.
    #[arg(long, default_value = "none", value_parser = ["none", "brotli", "gzip"], requires = "peer")]
    peer_compression: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum PeerMode {
    /// Inputs go to a private table, and one transaction each tick publishes them all.
    Batched,
    /// Each input's own transaction publishes it.
    PerMove,
}

impl Choices {
    /// Runs the crowd that was asked for, or searches for the largest from `first_guess`.
    fn size(
        &self,
        first_guess: usize,
        options: &Options,
        run: impl Fn(&Args, &Options) -> Result<Report>,
    ) -> Result<Report> {
        // A large crowd takes longer to join than a quick run allows, which must not fail its size.
        let patient =
            Options { quick: false, seconds: Some(options.measured_seconds()), ..options.clone() };
        let run_of = |players| run(&Args { players, link: self.crowd.link.clone() }, &patient);
        if self.most { most::search(first_guess, run_of) } else { run(&self.crowd, options) }
    }
}

pub fn run(choices: &Choices, options: &Options) -> Result<Report> {
    let flags = if choices.untiered { UNTIERED } else { &[] };
    let mut report = choices
        .size(1000, options, |args, options| run_flagged(args, flags, options, |_| Ok(())))?;
    report.set("tiered", !choices.untiered);
    Ok(report)
}

/// `meanwhile` runs at the start of the measured window.
pub fn run_with(
    args: &Args,
    options: &Options,
    meanwhile: impl FnOnce(&Server) -> Result<()>,
) -> Result<Report> {
    run_flagged(args, &[], options, meanwhile)
}

fn run_flagged(
    args: &Args,
    flags: &'static [&'static str],
    options: &Options,
    meanwhile: impl FnOnce(&Server) -> Result<()>,
) -> Result<Report> {
    let mut server = Server::start_with(options, "plaza", args.link.transport, flags)?;
    let mut report = drive(args, &server, options, meanwhile)?;
    report.set("restart_seconds", server.crash_and_restart()?.as_secs_f64());
    check_odometers(&mut report, args.players, &server.rows("odometer")?)?;
    Ok(report)
}

pub fn run_on_peer(choices: &Choices, kit: &Kit, options: &Options) -> Result<Report> {
    let (mode, reducer, first_guess) = match choices.peer_mode {
        PeerMode::Batched => ("batched", "walk", 400),
        PeerMode::PerMove => ("per-move", "walk_in_public", 100),
    };
    let mut report = choices.size(first_guess, options, |args, options| {
        let mut peer = Peer::start(kit, options)?;
        if choices.peer_mode == PeerMode::Batched {
            peer.call("start_ticks", &[])?;
        }
        let workload = [
            "crowd",
            &format!("--players={}", args.players),
            &format!("--reducer={reducer}"),
            &format!("--compression={}", choices.peer_compression),
        ];
        let mut report = peer.drive(&workload, &args.link, options)?;
        if let Some(seconds) = peer.crash_and_restart()? {
            report.set("restart_seconds", seconds);
        }
        let odometers = peer.rows("SELECT entity, steps FROM walker")?;
        check_odometers(&mut report, args.players, &odometers)?;
        Ok(peer.described(report))
    })?;
    report.set("mode", mode);
    report.set("compression", choices.peer_compression.as_str());
    Ok(report)
}

/// Runs the crowd on a server that has the plaza.
pub fn drive(
    args: &Args,
    server: &Server,
    options: &Options,
    meanwhile: impl FnOnce(&Server) -> Result<()>,
) -> Result<Report> {
    let workload = ["crowd", "--players", &args.players.to_string()];
    bot::drive(server, &workload, &args.link, options, meanwhile)
}

/// The options for each of two runs that together take about as long as one.
pub fn one_of_two(options: &Options) -> Options {
    Options { seconds: Some(options.measured_seconds() * 2 / 3 + 1), ..options.clone() }
}

/// Adds to the report of a disturbed crowd how it compares with one that was left alone.
pub fn compare(mut report: Report, quiet: Report) -> Result<Report> {
    let p99 = |report: &Report| report.get("visible_p99_ms", Value::as_f64);
    report.set("p99_over_quiet", p99(&report)? / p99(&quiet)?);
    report.set("quiet_visible_p99_ms", p99(&quiet)?);
    report.faults.extend(quiet.faults);
    Ok(report)
}

pub fn check_odometers(
    report: &mut Report,
    players: usize,
    odometers: &[(u32, u64)],
) -> Result<()> {
    let acknowledged = report.get("inputs_committed", Value::as_u64)?;
    let (count, steps) = (odometers.len(), odometers.iter().map(|row| row.1).sum::<u64>());
    report.set("steps_recovered", steps);
    report.check(count == players, format!("{count} of {players} players survived the crash"));
    let fault = format!("{acknowledged} steps were acknowledged, but {steps} were recovered");
    report.check(steps == acknowledged, fault);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_step_a_repeated_step_and_a_lost_player_are_caught() {
        let faults = |odometers: &[(u32, u64)]| {
            let mut report = Report::default();
            report.set("inputs_committed", 10);
            check_odometers(&mut report, 2, odometers).unwrap();
            report.faults.len()
        };
        assert_eq!(faults(&[(1, 5), (2, 5)]), 0);
        assert_eq!(faults(&[(1, 5), (2, 4)]), 1);
        assert_eq!(faults(&[(1, 5), (2, 6)]), 1);
        assert_eq!(faults(&[(1, 10)]), 1);
    }
}
