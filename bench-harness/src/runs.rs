//! Repeats a workload, in turn with the peer if there is one, and makes one report of all the runs.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::Options;
use crate::peer::Kit;
use crate::report::Report;
use crate::workloads::{Workload, median};

/// The figures that are compared, of which more is better.
const GAINS: [&str; 2] = ["tps", "most_players"];
/// Those of which less is better, and that still compare when the two sides did unequal work.
const COSTS: [&str; 9] = [
    "p50_ms",
    "p99_ms",
    "server_us_per_txn",
    "bytes_per_update",
    "durable_ms",
    "bytes_per_row",
    "bytes_per_added_row",
    "bytes_per_row_after_restart",
    "log_only_seconds",
];
/// Those that compare only between crowds of one size.
const CROWD_COSTS: [&str; 4] =
    ["visible_p50_ms", "visible_p99_ms", "server_cores", "kbit_per_client"];

pub fn run(workload: &Workload, options: &Options) -> Result<Report> {
    let prepare = |location| anyhow::Ok((workload.on_peer(location)?, Kit::prepare(location)?));
    let peer = options.peer.as_ref().map(prepare).transpose()?;
    let unprofiled = Options { profile: None, ..options.clone() };
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for run in 1..=options.runs {
        let announce = |side| {
            if options.runs > 1 || peer.is_some() {
                eprintln!("run {run} of {}: {side}", options.runs);
            }
        };
        announce("Worldkeep");
        ours.push(workload.run(options)?);
        if let Some((run_on_peer, kit)) = &peer {
            announce("the peer");
            theirs.push(run_on_peer(kit, &unprofiled).context("on the peer")?);
        }
    }
    let mut report = summarise(&ours);
    if peer.is_some() {
        let pairs: Vec<_> = ours.iter().zip(&theirs).map(|(a, b)| ratios(a, b)).collect();
        let peer = summarise(&theirs);
        report.faults.extend(peer.faults.iter().map(|fault| format!("on the peer: {fault}")));
        report.set("peer", peer.to_json());
        report.set("ratios", summarise(&pairs).figures);
    }
    Ok(report)
}

/// How many times better we did than the peer. Below 1, we lost.
fn ratios(ours: &Report, theirs: &Report) -> Report {
    let figure = |report: &Report, key| report.figures.get(key).and_then(Value::as_f64);
    let players = figure(ours, "players");
    let is_same_crowd = players.is_some() && players == figure(theirs, "players");
    let costs = COSTS.into_iter().chain(CROWD_COSTS.into_iter().filter(|_| is_same_crowd));
    let pairs = GAINS.map(|key| (key, ours, theirs)).into_iter();
    let pairs = pairs.chain(costs.map(|key| (key, theirs, ours)));
    let figures = pairs.filter_map(|(key, over, under)| {
        Some((key.to_string(), json!(figure(over, key)? / figure(under, key)?)))
    });
    Report { figures: figures.collect(), ..Report::default() }
}

/// Each figure's median and every fault. Of several runs, `spread` has each figure's extremes.
fn summarise(runs: &[Report]) -> Report {
    let (figures, spread) = merge(&runs.iter().map(|run| &run.figures).collect::<Vec<_>>());
    let mut report = Report {
        figures,
        faults: runs.iter().flat_map(|r| r.faults.clone()).collect(),
        text: None,
    };
    if runs.len() > 1 {
        report.set("runs", runs.len());
        report.set("spread", spread);
    }
    report
}

type Object = Map<String, Value>;

/// A value that differs and is not a number in every run that has it becomes a list of them all.
fn merge(runs: &[&Object]) -> (Object, Object) {
    let (mut medians, mut spread) = (Object::new(), Object::new());
    for key in runs.iter().flat_map(|run| run.keys()) {
        if medians.contains_key(key) {
            continue;
        }
        let values: Vec<_> = runs.iter().filter_map(|run| run.get(key)).collect();
        let objects: Option<Vec<_>> = values.iter().map(|value| value.as_object()).collect();
        let numbers: Option<Vec<_>> = values.iter().map(|value| value.as_f64()).collect();
        let merged = if values.iter().all(|value| *value == values[0]) {
            values[0].clone()
        } else if let Some(objects) = objects {
            let (inner, inner_spread) = merge(&objects);
            spread.insert(key.clone(), inner_spread.into());
            inner.into()
        } else if let Some(numbers) = numbers {
            let are_whole = values.iter().all(|value| value.is_u64());
            let typed = |number: f64| if are_whole { json!(number as u64) } else { json!(number) };
            let extreme = |pick| numbers.iter().copied().reduce(pick).map(typed);
            let (min, max) = (extreme(f64::min as fn(_, _) -> _), extreme(f64::max));
            spread.insert(key.clone(), json!({ "min": min, "max": max }));
            typed(median(numbers.into_iter()))
        } else {
            json!(values)
        };
        medians.insert(key.clone(), merged);
    }
    (medians, spread)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(figures: Value) -> Report {
        Report { figures: figures.as_object().unwrap().clone(), ..Report::default() }
    }

    #[test]
    fn runs_give_medians_and_extremes_and_no_fault_is_lost() {
        let mut runs = [(9.5, 1, "a"), (1.5, 7, "b"), (2.5, 2, "c")].map(|(tps, syncs, digest)| {
            report(json!({ "tps": tps, "server": { "syncs": syncs }, "digest": digest, "rows": 4 }))
        });
        runs[1].check(false, "wrong");
        let spread = json!({
            "tps": { "min": 1.5, "max": 9.5 },
            "server": { "syncs": { "min": 1, "max": 7 } },
        });
        let expected = json!({
            "tps": 2.5, "server": { "syncs": 2 }, "digest": ["a", "b", "c"], "rows": 4,
            "runs": 3, "spread": spread, "correct": false, "faults": ["wrong"],
        });
        assert_eq!(summarise(&runs).to_json(), expected);
        assert_eq!(summarise(&runs[..1]).figures, runs[0].figures);
    }

    #[test]
    fn a_ratio_above_one_is_a_win_and_unequal_work_is_not_compared() {
        let compare = |ours, theirs| json!(ratios(&report(ours), &report(theirs)).figures);
        let ours = json!({ "tps": 8, "p99_ms": 4, "server_cores": 1, "server_us_per_txn": 1 });
        let theirs = json!({ "tps": 2, "p99_ms": 2, "server_cores": 2 });
        assert_eq!(compare(ours, theirs), json!({ "tps": 4.0, "p99_ms": 0.5 }));
        let crowd = |players, cores| json!({ "players": players, "server_cores": cores });
        assert_eq!(compare(crowd(5, 1), crowd(5, 3)), json!({ "server_cores": 3.0 }));
        assert_eq!(compare(crowd(9, 1), crowd(5, 3)), json!({}));
    }
}
