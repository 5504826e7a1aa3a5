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
    let workload = ["crowd", "--players", &args.players.to_string()];
    let mut report = bot::drive(&server, &workload, &args.link, options, meanwhile)?;
    report.set("restart_seconds", server.crash_and_restart()?.as_secs_f64());
    check_odometers(&mut report, args.players, &server.rows("odometer")?)?;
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
