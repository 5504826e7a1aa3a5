//! Sets the suite's results beside the targets, the peer, the baselines and the machine's limits.
//!
//! Each function gives a table's heads and rows. A run that is absent or wrong gives no figures.

use load_bot::html::number;
use serde_json::Value;

use self::Bound::{AtLeast, AtMost};
use super::figure;

pub type Table = (Vec<&'static str>, Vec<Vec<String>>);

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// A run, what is measured, the path of that figure, and its target.
const TARGETS: [(&str, &str, &str, Bound); 20] = [
    ("transfer", "times the peer's throughput", "ratios/tps", AtLeast(10.0)),
    ("transfer", "the peer's p99 over ours", "ratios/p99_ms", AtLeast(1.0)),
    ("transfer, Zipf 1.5", "times the peer's throughput", "ratios/tps", AtLeast(10.0)),
    ("transfer, Zipf 1.5", "the peer's p99 over ours", "ratios/p99_ms", AtLeast(1.0)),
    ("largest crowd", "times the peer's players", "ratios/most_players", AtLeast(3.0)),
    ("largest crowd", "kbit/s to each", "kbit_per_client", AtMost(256.0)),
    ("largest crowd", "Hz of the slowest entity", "slowest_hz", AtLeast(1.0)),
    ("untiered crowd", "the peer's CPU over ours", "ratios/server_cores", AtLeast(3.0)),
    ("untiered crowd", "the peer's bytes over ours", "ratios/bytes_per_update", AtLeast(5.0)),
    ("sweep", "times the peer's speed, durable", "ratios/durable_ms", AtLeast(50.0)),
    ("sweep", "times a plain array's time", "times_plain_array", AtMost(3.0)),
    ("memory", "bytes a row", "bytes_per_row", AtMost(37.0)),
    ("memory", "the same, less the empty server", "bytes_per_added_row", AtMost(37.0)),
    ("memory, random keys", "bytes a row", "bytes_per_row", AtMost(48.0)),
    ("memory, random keys", "the same, less the empty server", "bytes_per_added_row", AtMost(48.0)),
    ("recovery", "times the peer's speed, from the log", "ratios/log_only_seconds", AtLeast(10.0)),
    ("executor", "times serial, on disjoint rows", "speedup_disjoint", AtLeast(1.85)),
    ("executor", "times serial, contended", "speedup_contended", AtLeast(0.97)),
    ("connections", "players connected", "connected", AtLeast(100_000.0)),
    ("connections", "server kB a player", "server_kb_per_player", AtMost(32.0)),
];

/// The figures that are shown of each workload, with their names.
const SHOWN: [(&str, &[(&str, &str)]); 15] = [
    ("transfer", &[("a second", "tps"), P99, ("server µs each", "server_us_per_txn")]),
    ("crowd", &[PLAYERS, VISIBLE, ("bytes an update", "bytes_per_update"), KBIT, CORES]),
    ("sweep", &[("ms, not durable", "ms"), ("ms, durable", "durable_ms")]),
    ("memory", &[("bytes a row", "bytes_per_row")]),
    ("recovery", &[("s from a snapshot", "seconds"), ("s from the log", "log_only_seconds")]),
    ("executor", &[("threads", "threads"), ("times serial", "speedup_disjoint")]),
    (
        "connections",
        &[
            PLAYERS,
            ("s to connect", "connect_seconds"),
            ("inputs a second", "inputs_per_s"),
            ("p99, ms", "commit_p99_ms"),
            CORES,
        ],
    ),
    (
        "overload",
        &[
            ("offered, over capacity", "offered_over_capacity"),
            ("committed, over capacity", "tps_over_capacity"),
            ("p99 of commits, ms", "p99_ms"),
            ("p99 of refusals, ms", "refusal_p99_ms"),
            ("peak bytes", "server_peak_bytes"),
        ],
    ),
    ("watchers", &[("transfers, over unwatched", "tps_over_unwatched")]),
    (
        "scan",
        &[
            ("filter and sum, times SQLite's speed", "filter_sum/times_sqlite"),
            ("computed filter, the same", "computed_filter/times_sqlite"),
            ("group, the same", "group_by/times_sqlite"),
        ],
    ),
    ("swap", &[("longest pause, ms", "swap_pause_max_ms"), VISIBLE]),
    ("saves", &[DISTURBED]),
    ("flood", &[DISTURBED]),
    ("frontier", &[PLAYERS, VISIBLE, KBIT, CORES]),
    ("soak", &[("% of growth beyond the rows", "growth_beyond_rows_percent"), VISIBLE]),
];
const PLAYERS: (&str, &str) = ("players", "players");
const P99: (&str, &str) = ("p99, ms", "p99_ms");
const VISIBLE: (&str, &str) = ("visible p99, ms", "visible_p99_ms");
const KBIT: (&str, &str) = ("kbit/s to each", "kbit_per_client");
const CORES: (&str, &str) = ("server cores", "server_cores");
const DISTURBED: (&str, &str) = ("visible p99, over undisturbed", "p99_over_quiet");

/// A run's figure, by its path.
type Of<'a> = &'a dyn Fn(&str) -> f64;
/// A run, what it uses in a second, how much of that, and the path of the machine's limit.
type Use = (&'static str, &'static str, fn(Of) -> f64, &'static str);

const SYNCED: &str = "fdatasync/bytes_per_s";
const USES: [Use; 10] = [
    ("transfer", "bytes synced", |of| of("server/log_bytes") / of("seconds"), SYNCED),
    ("transfer", "syncs", |of| of("server/syncs") / of("seconds"), "fdatasync/syncs_per_s"),
    ("crowd", "UDP bytes, of one core's", sent_bytes, "udp_full/bytes_per_s"),
    ("crowd", "AES-GCM bytes, of one core's", sent_bytes, "aes_gcm_full/bytes_per_s"),
    ("untiered crowd", "UDP bytes, of one core's with GSO", sent_bytes, "udp_full_gso/bytes_per_s"),
    ("connections", "UDP packets at least, of one core's", packets, "udp_small/packets_per_s"),
    // Six numbers are read and three written for each body.
    ("sweep", "memory bytes", |of| 36e3 * of("bodies") / of("ms"), "memory/bytes_per_s"),
    ("sweep", "bytes synced", |of| 12e3 * of("bodies") / of("durable_ms"), SYNCED),
    (
        "recovery",
        "snapshot bytes read, of one core's",
        |of| of("full_snapshot_bytes") / of("seconds"),
        "file_read_bytes_per_s",
    ),
    // Two columns of eight bytes.
    (
        "scan",
        "memory bytes, of one core's",
        |of| 16e3 * of("rows") / of("filter_sum/ms"),
        "memory/one_core_bytes_per_s",
    ),
];

fn sent_bytes(of: Of) -> f64 {
    of("updates_per_s") * of("bytes_per_update")
}

/// Each input's outcome takes a packet, which its neighbours' updates may share.
fn packets(of: Of) -> f64 {
    of("inputs_per_s")
}

pub fn correct_figure(run: &Value, path: &str) -> f64 {
    if run["correct"] == true { figure(run, path) } else { f64::NAN }
}

pub fn targets(runs: &Value) -> Table {
    let row = |&(name, what, path, bound): &(&str, &str, &str, Bound)| {
        let (run, value) = (runs.get(name)?, correct_figure(&runs[name], path));
        let (target, is_met) = match bound {
            AtLeast(least) => (format!("{} or more", number(least)), value >= least),
            AtMost(most) => (format!("{} or less", number(most)), value <= most),
        };
        let verdict = match () {
            () if run["correct"] != true => "the run failed",
            () if value.is_nan() && run.get("peer").is_none() => "needs --peer",
            () if value.is_nan() => "not measured",
            () if is_met => "met",
            () => "MISSED",
        };
        Some(vec![name.into(), what.into(), number(value), target, verdict.into()])
    };
    (vec!["run", "figure", "result", "target", ""], TARGETS.iter().filter_map(row).collect())
}

pub fn results(runs: &Value) -> Table {
    let mut rows = Vec::new();
    for (name, base) in super::RUNS.into_iter().filter(|run| runs.get(run.0).is_some()) {
        let (run, shown) = (&runs[name], SHOWN.iter().find(|it| it.0 == super::workload_of(base)));
        for (at, &(what, path)) in shown.into_iter().flat_map(|it| it.1).enumerate() {
            let side = |prefix| number(correct_figure(run, &format!("{prefix}{path}")));
            let [min, max] = ["min", "max"].map(|end| figure(run, &format!("spread/{path}/{end}")));
            let spread = match min.is_nan() {
                true => "–".into(),
                false => format!("{} to {}", number(min), number(max)),
            };
            let names = [if at == 0 { name } else { "" }.into(), what.into(), side(""), spread];
            let others = ["peer/", "baselines/sqlite/", "baselines/plain_array/"].map(side);
            rows.push([&names[..], &others].concat());
        }
    }
    (vec!["run", "figure", "Worldkeep", "spread", "the peer", "SQLite", "plain array"], rows)
}

pub fn shares(runs: &Value) -> Table {
    let row = |&(name, what, used, limit): &Use| {
        let run = runs.get(name)?;
        let (used, limit) =
            (used(&|path| correct_figure(run, path)), figure(&runs["machine"], limit));
        Some(vec![
            name.into(),
            what.into(),
            number(used),
            number(limit),
            number(100.0 * used / limit),
        ])
    };
    (vec!["run", "in a second", "used", "limit", "%"], USES.iter().filter_map(row).collect())
}

pub fn limits(runs: &Value) -> Table {
    let rows = [
        ("fdatasync of 4 KiB, or of 16 MiB", "fdatasync/syncs", "fdatasync/bytes"),
        ("UDP, 100 bytes, one core", "udp_small/packets", "udp_small/bytes"),
        ("UDP, 1,200 bytes, one core", "udp_full/packets", "udp_full/bytes"),
        ("The same with GSO", "udp_full_gso/packets", "udp_full_gso/bytes"),
        ("AES-GCM, 100 bytes, one core", "aes_gcm_small/packets", "aes_gcm_small/bytes"),
        ("AES-GCM, 1,200 bytes, one core", "aes_gcm_full/packets", "aes_gcm_full/bytes"),
        ("Memory, one core", "", "memory/one_core_bytes"),
        ("Memory, all cores", "", "memory/bytes"),
        ("A cached file into new memory, one core", "", "file_read_bytes"),
    ];
    let rate = |path| figure(&runs["machine"], &format!("{path}_per_s"));
    let row = |(what, times, bytes): (&str, _, _)| {
        vec![what.into(), number(rate(times)), number(rate(bytes) / 1e6)]
    };
    (vec!["limit", "a second", "MB a second"], rows.map(row).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_is_met_only_by_a_figure_of_a_correct_run() {
        let verdicts = |sweep| {
            Vec::from_iter(targets(&json!({ "sweep": sweep })).1.iter().map(|row| row[4].clone()))
        };
        let alone = json!({ "correct": true, "times_plain_array": 3.0 });
        assert_eq!(verdicts(alone), ["needs --peer", "met"]);
        let ratios = json!({ "durable_ms": 50.0 });
        let slow = json!({ "correct": true, "times_plain_array": 3.1, "ratios": ratios });
        assert_eq!(verdicts(slow), ["met", "MISSED"]);
        let wrong = json!({ "correct": false, "times_plain_array": 1.0 });
        assert_eq!(verdicts(wrong), ["the run failed"; 2]);
    }

    #[test]
    fn every_target_and_share_is_of_a_run_that_the_suite_makes() {
        for name in TARGETS.map(|it| it.0).into_iter().chain(USES.map(|it| it.0)) {
            assert!(super::super::RUNS.iter().any(|run| run.0 == name), "{name}");
        }
    }
}
