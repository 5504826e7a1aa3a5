//! The suite's results as one page.

use load_bot::html::{Page, Plot, number};
use serde_json::Value;

use super::readings::{self, Table, correct_figure};
use super::{figure, growth};

/// A workload, what is plotted against the server's cores, and each line's name and figure.
type ByCores = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const BY_CORES: [ByCores; 6] = [
    ("transfer", "thousands a second", &[("committed", "tps")]),
    (
        "executor",
        "times serial",
        &[("disjoint", "speedup_disjoint"), ("contended", "speedup_contended")],
    ),
    ("crowd", "ms until visible", &[("p99", "visible_p99_ms"), ("p50", "visible_p50_ms")]),
    ("connections", "thousands a second", &[("inputs", "inputs_per_s")]),
    ("sweep", "ms", &[("durable", "durable_ms"), ("transient", "ms")]),
    (
        "recovery",
        "seconds",
        &[("from the log", "log_only_seconds"), ("from a snapshot", "seconds")],
    ),
];

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn build(results: &Value, faults: &[String]) -> Page {
    let text = |value: &Value| value.as_str().unwrap_or("unknown").to_owned();
    let (runs, host) = (&results["runs"], &results["hardware"]);
    let subtitle = format!(
        "bench-harness {}, on {} cores of {} with {} GiB, Linux {} and {}",
        text(&results["command"]),
        host["cores"],
        text(&host["cpu"]),
        number(figure(host, "memory_mb") / 1024.0),
        text(&host["kernel"]),
        text(&runs["machine"]["file_system"]),
    );
    let mut page = Page::new("Worldkeep benchmarks", &subtitle);
    let warnings = [
        (results["is_complete"] != true, "The suite has not finished."),
        (results["build"] != "release", "This is a debug build, so its figures mean little."),
        (results["scale"] != 1.0, "The sizes are scaled, and the targets are for the usual ones."),
    ];
    let warnings = warnings.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
    let all_well = "Every workload's outcome was checked, and was right.";
    page.verdict(&Vec::from_iter(warnings.chain(faults.iter().cloned())), all_well);
    let headlines = [
        ("Transfers", "transfer", "tps", "a second"),
        ("Largest crowd", "largest crowd", "most_players", "players"),
        ("Connected", "connections", "connected", "players"),
        ("Durable sweep", "sweep", "durable_ms", "ms"),
        ("Memory", "memory", "bytes_per_row", "bytes a row"),
        ("Restart from the log", "recovery", "log_only_seconds", "s"),
    ];
    let headlines = headlines.map(|it| (it.0, correct_figure(&runs[it.1], it.2), it.3));
    page.figures(&Vec::from_iter(headlines.into_iter().filter(|it| it.1.is_finite())));

    let table = |page: &mut Page, title, (heads, rows): Table| {
        if !rows.is_empty() {
            page.table(title, &heads, &rows);
        }
    };
    table(&mut page, "Targets", readings::targets(runs));
    table(&mut page, "Results", readings::results(runs));
    page.plots(&Vec::from_iter(
        by_cores(list(&results["cores"])).chain(overload(&runs["overload"])),
    ));
    table(&mut page, "Growth", growth::table(list(&results["growth"]["costs"])));
    let skipped = growth::skipped(list(&results["growth"]["runs"])).map(|line| vec![line]);
    table(&mut page, "Sizes that do not fit this host", (vec![""], skipped.collect()));
    table(&mut page, "Shares of the machine's limits", readings::shares(runs));
    table(&mut page, "The machine's limits", readings::limits(runs));
    for run in super::RUNS.iter().filter_map(|run| runs.get(run.0)) {
        page.listing(&text(&run["command"]), &load_bot::tabulate(run));
    }
    page
}

fn by_cores(runs: &[Value]) -> impl Iterator<Item = Plot> {
    BY_CORES.iter().filter_map(move |&(workload, unit, lines)| {
        let runs = Vec::from_iter(runs.iter().filter(|run| run["workload"] == workload));
        let scale = if unit.starts_with("thousands") { 1e-3 } else { 1.0 };
        let add = |plot: Plot, &(name, path): &(&str, &str)| {
            let point =
                |run: &&Value| (figure(run, "cores_for_server"), correct_figure(run, path) * scale);
            plot.line(name, runs.iter().map(point))
        };
        let plot = Plot::new(workload, "the server's cores", unit);
        (!runs.is_empty()).then(|| lines.iter().fold(plot, add))
    })
}

fn overload(run: &Value) -> Vec<Plot> {
    // Repeated runs give a list of series, of which the first is drawn.
    let series = |key: &str, unit: f64| {
        let values = list(if run[key][0].is_array() { &run[key][0] } else { &run[key] });
        let values = values.iter().map(move |it| it.as_f64().unwrap_or(f64::NAN) / unit);
        Vec::from_iter((1..).map(f64::from).zip(values))
    };
    let committed = series("committed_by_second", 1e3);
    if committed.is_empty() {
        return Vec::new();
    }
    let capacity =
        Vec::from_iter(committed.iter().map(|it| (it.0, figure(run, "capacity_tps") / 1e3)));
    let calls = Plot::new("overload", "seconds", "thousands a second")
        .line("committed", committed)
        .line("offered", series("offered_by_second", 1e3))
        .line("refused", series("refused_by_second", 1e3))
        .line("capacity", capacity);
    let memory = Plot::new("overload", "seconds", "MB");
    vec![
        calls,
        memory.line("the server's resident memory", series("resident_bytes_by_second", 1e6)),
    ]
}
