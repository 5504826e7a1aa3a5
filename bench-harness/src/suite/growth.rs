//! Runs workloads at a tenth of their size, their usual size, ten times it and with 350 more tables,
//! and compares what a unit of work costs in each.

use anyhow::{Result, ensure};
use load_bot::html::number;
use serde_json::{Value, json};

use super::child;
use super::readings::{Table, correct_figure};
use crate::report::Report;
use crate::{Options, cores, hardware};

/// A name, the size, and the number of added tables.
const CASES: [(&str, f64, u32); 4] =
    [("a tenth", 0.1, 0), ("usual", 1.0, 0), ("ten times", 10.0, 0), ("350 tables", 1.0, 350)];
/// Which case each is compared with. A fixed cost makes small sizes dear, so only rises count.
const COMPARED: [(usize, usize); 3] = [(1, 0), (2, 1), (3, 1)];
/// Runs differ by up to a quarter, so a smaller rise means nothing.
const RISE_MARKED: f64 = 1.3;

#[derive(clap::Args, Default)]
pub struct Args {
    /// Run only these workloads.
    #[arg(long, value_delimiter = ',', value_name = "WORKLOAD,..")]
    pub only: Vec<String>,
}

/// A cost of one unit of work: its name, and how it follows from a report's figures.
type Cost = (&'static str, fn(&dyn Fn(&str) -> f64) -> f64);

struct Subject {
    workload: &'static str,
    /// The gigabytes and cores that the server and the bots need at a size, roughly.
    needs: fn(f64) -> (f64, f64),
    costs: &'static [Cost],
}

/// Each bot holds every other player, and the work must keep up with the clock.
fn crowd_needs(size: f64) -> (f64, f64) {
    (0.3 * size * size, 1.5 * size)
}

const PER_UPDATE: Cost =
    ("server µs an update", |of| of("server_cores") * 1e6 / of("updates_per_s"));

const SUBJECTS: [Subject; 9] = [
    Subject {
        workload: "transfer",
        needs: |_| (1.0, 0.0),
        costs: &[("server µs a transfer", |of| of("server_us_per_txn"))],
    },
    Subject {
        workload: "watchers",
        needs: |size| (1.0 + size, size),
        costs: &[("fan-out µs an update", |of| {
            of("fan_out_cores") * 1e6 / of("watcher_updates_per_s")
        })],
    },
    Subject { workload: "crowd", needs: crowd_needs, costs: &[PER_UPDATE] },
    Subject {
        workload: "connections",
        needs: |size| (1.2 * size, 0.0),
        costs: &[
            ("server kB a player", |of| of("server_kb_per_player")),
            ("server µs an input", |of| of("server_us_per_input")),
            ("ms to connect one", |of| of("connect_seconds") * 1e3 / of("players")),
        ],
    },
    Subject { workload: "frontier", needs: crowd_needs, costs: &[PER_UPDATE] },
    Subject {
        workload: "sweep",
        needs: |size| (0.5 * size, 0.0),
        costs: &[
            ("ns a transient body", |of| of("ms") * 1e6 / of("bodies")),
            ("ns a durable body", |of| of("durable_ms") * 1e6 / of("bodies")),
        ],
    },
    Subject {
        workload: "memory",
        needs: |size| (0.7 * size, 0.0),
        costs: &[("bytes a row, beyond the empty server", |of| {
            (of("resident_bytes") - of("empty_server_bytes")) / of("rows")
        })],
    },
    Subject {
        workload: "recovery",
        needs: |size| (1.2 * size, 0.0),
        costs: &[
            ("ns a row from a snapshot", |of| of("seconds") * 1e9 / of("rows")),
            ("ns a row from the log", |of| of("log_only_seconds") * 1e9 / of("rows")),
            ("ns a row to save", |of| of("full_snapshot_seconds") * 1e9 / of("rows")),
        ],
    },
    Subject {
        workload: "scan",
        needs: |size| (1.2 * size, 0.0),
        costs: &[
            ("ns a row to filter and sum", |of| of("filter_sum/ms") * 1e6 / of("rows")),
            ("ns a row to group", |of| of("group_by/ms") * 1e6 / of("rows")),
        ],
    },
];

pub fn covers(workload: &str) -> bool {
    SUBJECTS.iter().any(|subject| subject.workload == workload)
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    super::refuse_options_of_one_run(options)?;
    ensure!(options.peer.is_none(), "growth does not run the peer");
    let known = SUBJECTS.map(|subject| subject.workload).join(", ");
    for name in &args.only {
        ensure!(covers(name), "`{name}` is not one of {known}");
    }
    let is_chosen = |it: &&Subject| args.only.is_empty() || args.only.contains(&it.workload.into());
    let (mut report, mut costs, mut runs) = (Report::default(), Vec::new(), Vec::new());
    for subject in SUBJECTS.iter().filter(is_chosen) {
        let mut cases = Vec::new();
        for (_, size, tables) in CASES {
            let (size, workload) = (size * options.scale, subject.workload);
            let added = if tables > 0 { format!(" --tables={tables}") } else { String::new() };
            let command = super::command(&format!("{workload}{added}"), size, options);
            cases.push(match misfit((subject.needs)(size)) {
                Some(reason) => json!({ "command": command, "skipped": reason }),
                None => child::run(&command, options)?,
            });
        }
        report.faults.extend(cases.iter().flat_map(child::faults));
        costs.extend(subject.costs.iter().map(|cost| compare(subject.workload, cost, &cases)));
        runs.extend(cases);
    }
    let (heads, rows) = table(&costs);
    let skipped = skipped(&runs).map(|line| format!("skipped {line}\n"));
    report.text = Some(columns(&heads, rows) + &String::from_iter(skipped));
    report.set("cases", CASES.map(|case| case.0).to_vec());
    report.set("costs", costs);
    report.set("runs", runs);
    Ok(report)
}

/// Each run that was left out, and why.
pub fn skipped(runs: &[Value]) -> impl Iterator<Item = String> {
    runs.iter().filter_map(|run| {
        Some(format!("{}: {}", run["command"].as_str()?, run["skipped"].as_str()?))
    })
}

fn misfit((gigabytes, cores): (f64, f64)) -> Option<String> {
    let is_too_big = hardware::bytes("/proc/meminfo", "MemAvailable")
        .is_some_and(|free| gigabytes * 1e9 > free as f64);
    let is_too_busy = cores > cores::available().max(2) as f64;
    let memory = is_too_big.then(|| format!("it needs about {gigabytes:.0} GB"));
    memory.or(is_too_busy.then(|| format!("it needs about {cores:.0} cores")))
}

fn compare(workload: &str, (unit, cost): &Cost, cases: &[Value]) -> Value {
    let cost_in = |run: &Value| cost(&|path| correct_figure(run, path));
    let costs = Vec::from_iter(cases.iter().map(cost_in));
    let rises = COMPARED.iter().map(|&(case, base)| (CASES[case].0, costs[case] / costs[base]));
    let rises = rises.filter(|rise| rise.1 > RISE_MARKED);
    let rises = Vec::from_iter(rises.map(|(case, times)| json!({ "case": case, "times": times })));
    json!({ "workload": workload, "unit": unit, "by_case": costs, "rises": rises })
}

/// The heads and rows that show a report's `costs`.
pub fn table(costs: &[Value]) -> Table {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let shown = |value: &Value| number(value.as_f64().unwrap_or(f64::NAN));
    let row = |cost: &Value| {
        let rises = cost["rises"].as_array().into_iter().flatten();
        let rises = rises.map(|it| format!("{}: ×{}", text(&it["case"]), shown(&it["times"])));
        let by_case = (0..CASES.len()).map(|at| shown(&cost["by_case"][at]));
        let names = [text(&cost["workload"]), text(&cost["unit"])];
        names.into_iter().chain(by_case).chain([Vec::from_iter(rises).join(", ")]).collect()
    };
    let heads = ["workload", "cost"].into_iter().chain(CASES.map(|case| case.0));
    (heads.chain(["grows faster than the work"]).collect(), costs.iter().map(row).collect())
}

/// A table for a terminal.
pub fn columns(heads: &[&str], mut rows: Vec<Vec<String>>) -> String {
    rows.insert(0, heads.iter().map(|&head| head.into()).collect());
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0) + 2;
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}", width(at)));
        String::from_iter(cells).trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_rise_between_correct_runs_is_marked() {
        let marks = |cases: [(f64, bool); 4]| {
            let cases = cases.map(|(us, ok)| json!({ "server_us_per_txn": us, "correct": ok }));
            table(&[compare("transfer", &SUBJECTS[0].costs[0], &cases)]).1[0][6].clone()
        };
        assert_eq!(marks([(9.0, true), (2.0, true), (2.4, true), (2.0, true)]), "");
        assert_eq!(marks([(2.0, true), (2.0, true), (5.0, true), (9.0, false)]), "ten times: ×2.5");
        assert_eq!(
            marks([(1.0, true), (2.0, true), (2.0, true), (3.0, true)]),
            "usual: ×2, 350 tables: ×1.5"
        );
    }
}
