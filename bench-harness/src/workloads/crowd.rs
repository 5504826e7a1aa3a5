//! A crowd walks in the plaza. Every cache must end right, and every step must survive a crash.

use anyhow::Result;
use serde_json::Value;

use crate::Options;
use crate::bot::{self, Link};
use crate::report::Report;
use crate::server::Server;

#[derive(clap::Args)]
pub struct Args {
    /// The size of the crowd.
    #[arg(long, default_value_t = 1000)]
    pub players: usize,
    #[command(flatten)]
    pub link: Link,
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    run_with(args, options, |_| Ok(()))
}

/// `meanwhile` runs at the start of the measured window.
pub fn run_with(
    args: &Args,
    options: &Options,
    meanwhile: impl FnOnce(&Server) -> Result<()>,
) -> Result<Report> {
    let mut server = Server::start(options, "plaza", args.link.transport)?;
    let mut report = drive(args, &server, options, meanwhile)?;
    report.set("restart_seconds", server.crash_and_restart()?.as_secs_f64());
    check_odometers(&mut report, args.players, &server.rows("odometer")?)?;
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

fn check_odometers(report: &mut Report, players: usize, odometers: &[(u32, u64)]) -> Result<()> {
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
