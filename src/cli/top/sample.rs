//! What `top` shows of one interval. It is also what `--json` prints.

use std::collections::BTreeMap;

use serde::Serialize;

use super::scrape::Interval;

#[derive(Serialize)]
pub struct Sample {
    pub players: BTreeMap<String, u64>,
    pub cpu_percent: f64,
    pub memory_bytes: u64,
    pub budget_bytes: Option<u64>,
    pub memory_state: String,
    pub refusals_per_s: f64,
    pub stopped_worlds: u64,
    /// Each list has the busiest or largest first.
    pub worlds: Vec<World>,
    pub reducers: Vec<Reducer>,
    pub tables: Vec<Table>,
}

#[derive(Serialize)]
pub struct World {
    pub world: String,
    pub players: u64,
    pub calls_per_s: f64,
    pub failures_per_s: f64,
    /// The median and the 99th percentile, if there was any.
    pub commit_ms: Option<[f64; 2]>,
    pub fsync_ms: Option<[f64; 2]>,
    pub fanout_ms: Option<[f64; 2]>,
    pub intake_queue: u64,
    pub log_queue: u64,
    pub fanout_queue: u64,
    pub updates_per_s: f64,
    pub fanout_bytes_per_s: f64,
    pub skipped_ticks_per_s: f64,
    pub snapshot_age_s: Option<f64>,
    pub backup_age_s: Option<f64>,
    pub is_saving_failing: bool,
}

#[derive(Serialize)]
pub struct Reducer {
    pub world: String,
    pub reducer: String,
    pub calls: u64,
    pub calls_per_s: f64,
    pub failures_per_s: f64,
    pub aborts_per_s: f64,
    pub cpu_percent: f64,
}

#[derive(Serialize)]
pub struct Table {
    pub world: String,
    pub table: String,
    pub rows: u64,
    pub row_bytes: u64,
    pub index_bytes: u64,
}

impl Sample {
    pub fn of(interval: &Interval<'_>) -> Self {
        let now = interval.new;
        let count = |name, labels: &[String]| now.get(name, labels).unwrap_or(0.0) as u64;
        let rate = |name, labels: &[String]| interval.per_second(name, labels);
        let worlds = now.each("calls_total").filter_map(|(labels, _)| {
            let [world] = labels else { return None };
            let ms = |name, part| Some(1e3 * interval.quantile(name, world, part)?);
            let spread = |name| Some([ms(name, 0.5)?, ms(name, 0.99)?]);
            Some(World {
                world: world.clone(),
                players: count("world_players", labels),
                calls_per_s: rate("calls_total", labels),
                failures_per_s: rate("call_failures_total", labels),
                commit_ms: spread("commit_seconds"),
                fsync_ms: spread("fsync_seconds"),
                fanout_ms: spread("fanout_seconds"),
                intake_queue: count("intake_queue_calls", labels),
                log_queue: count("log_queue_calls", labels),
                fanout_queue: count("fanout_queue_messages", labels),
                updates_per_s: rate("fanout_updates_total", labels),
                fanout_bytes_per_s: rate("fanout_bytes_total", labels),
                skipped_ticks_per_s: rate("fanout_skipped_ticks_total", labels),
                snapshot_age_s: now.get("snapshot_age_seconds", labels),
                backup_age_s: now.get("backup_age_seconds", labels),
                is_saving_failing: count("snapshot_failing", labels) > 0
                    || count("backup_failing", labels) > 0,
            })
        });
        let reducers = now.each("reducer_calls_total").filter_map(|(labels, calls)| {
            let [world, reducer] = labels else { return None };
            (calls > 0.0).then(|| Reducer {
                world: world.clone(),
                reducer: reducer.clone(),
                calls: calls as u64,
                calls_per_s: rate("reducer_calls_total", labels),
                failures_per_s: rate("reducer_failures_total", labels),
                aborts_per_s: rate("reducer_aborts_total", labels),
                cpu_percent: 100.0 * rate("reducer_seconds_total", labels),
            })
        });
        let tables = now.each("table_rows").filter_map(|(labels, rows)| {
            let [world, table] = labels else { return None };
            Some(Table {
                world: world.clone(),
                table: table.clone(),
                rows: rows as u64,
                row_bytes: count("table_row_bytes", labels),
                index_bytes: count("table_index_bytes", labels),
            })
        });
        let state = now.each("memory_state").find(|state| state.1 > 0.0);
        let mut sample = Self {
            players: now.each("players").map(|(by, count)| (by.concat(), count as u64)).collect(),
            cpu_percent: 100.0 * rate("process_cpu_seconds_total", &[]),
            memory_bytes: count("memory_used_bytes", &[]),
            budget_bytes: now.get("memory_budget_bytes", &[]).map(|bytes| bytes as u64),
            memory_state: state.map(|state| state.0.concat()).unwrap_or_default(),
            refusals_per_s: now.each("refusals_total").map(|it| rate("refusals_total", it.0)).sum(),
            stopped_worlds: count("stopped_worlds", &[]),
            worlds: worlds.collect(),
            reducers: reducers.collect(),
            tables: tables.collect(),
        };
        sample.sort();
        sample
    }

    /// Ties go by name, so that idle rows keep their places.
    fn sort(&mut self) {
        self.worlds.sort_by(|a, b| b.players.cmp(&a.players).then(a.world.cmp(&b.world)));
        self.reducers.sort_by(|a, b| {
            let by_work = b.cpu_percent.total_cmp(&a.cpu_percent).then(b.calls.cmp(&a.calls));
            by_work.then((&a.world, &a.reducer).cmp(&(&b.world, &b.reducer)))
        });
        self.tables.sort_by(|a, b| {
            let by_size = (b.row_bytes + b.index_bytes).cmp(&(a.row_bytes + a.index_bytes));
            by_size.then((&a.world, &a.table).cmp(&(&b.world, &b.table)))
        });
    }
}
