//! Searches for the largest crowd whose visible p99 is within a bound, by doubling and then halving
//! the gap. Each size is tried once, on a fresh server.

use anyhow::{Context, Result};
use load_bot::crowd::PLAYERS_MAX;
use serde_json::{Value, json};

use crate::process;
use crate::report::Report;

const P99_MS_MAX: f64 = 100.0;
/// The search ends once the smallest crowd that failed is within this share of the largest that held.
const RESOLUTION: f64 = 0.07;
/// The figures that are kept of every trial.
const KEPT: [&str; 4] = ["visible_p99_ms", "slowest_hz", "server_cores", "bot_cores"];

/// The report of the largest crowd that held, with `most_players` and every trial added.
///
/// An overloaded server may drop clients or leave inputs unanswered, so an error or a fault above
/// the bound only fails that size. A fault within the bound is a fault of the whole search.
pub fn search(first_guess: usize, run: impl Fn(usize) -> Result<Report>) -> Result<Report> {
    let (mut held, mut failed, mut players) = (0, None, first_guess);
    let (mut best, mut trials, mut faults) = (None, Vec::new(), Vec::new());
    loop {
        eprintln!("trying {players} players");
        let (outcome, mut trial) = (run(players), json!({ "players": players }));
        process::fail_if_interrupted()?;
        match &outcome {
            Ok(report) => {
                KEPT.iter().for_each(|&key| trial[key] = json!(report.figures.get(key)));
                trial["faults"] = json!(report.faults);
            }
            Err(error) => trial["faults"] = json!([format!("{error:#}")]),
        }
        eprintln!("{trial}");
        trials.push(trial);
        match outcome {
            Ok(report) if is_prompt(&report) => {
                faults.extend(report.faults.iter().map(|it| format!("at {players} players, {it}")));
                (held, best) = (players, Some(report));
            }
            Err(error) if players == 1 => return Err(error),
            _ => failed = Some(players),
        }
        players = failed.map_or((held * 2).min(PLAYERS_MAX), |failed| held.midpoint(failed));
        let is_close = |failed| failed as f64 <= held as f64 * (1.0 + RESOLUTION);
        if players == held || failed.is_some_and(is_close) {
            break;
        }
    }
    let best =
        best.with_context(|| format!("no crowd had a visible p99 within {P99_MS_MAX} ms"))?;
    let mut report = Report { faults, ..best };
    report.set("most_players", held);
    report.set("trials", trials);
    Ok(report)
}

/// One player has nobody to see, and so no latency.
fn is_prompt(report: &Report) -> bool {
    report.get("visible_p99_ms", Value::as_f64).is_ok_and(|p99| p99 <= P99_MS_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A server that is prompt up to `limit` players, and drops its clients at twice that.
    fn search_up_to(limit: usize, is_faulty: impl Fn(usize) -> bool) -> Result<Report> {
        search(1000, |players| {
            anyhow::ensure!(players <= limit * 2, "dropped");
            let mut report = Report::default();
            report.set("players", players);
            report.set("visible_p99_ms", if players <= limit { 100.0 } else { 100.1 });
            report.check(!is_faulty(players), "wrong");
            Ok(report)
        })
    }

    #[test]
    fn the_search_ends_just_under_the_limit_with_the_report_of_that_size() {
        for limit in [2, 150, 999, 1000, 2750, PLAYERS_MAX] {
            let report = search_up_to(limit, |players| players > limit).unwrap();
            let most = report.get("most_players", Value::as_u64).unwrap() as usize;
            assert!(most <= limit && most * 107 >= limit * 100, "{most} of {limit}");
            assert_eq!(report.figures["players"], most);
            assert!(report.faults.is_empty());
        }
    }

    #[test]
    fn a_wrong_outcome_in_a_prompt_crowd_or_no_prompt_crowd_fails_it() {
        let report = search_up_to(3000, |players| players == 1000).unwrap();
        assert_eq!(report.faults, ["at 1000 players, wrong"]);
        assert_eq!(search_up_to(0, |_| false).unwrap_err().to_string(), "dropped");
    }
}
