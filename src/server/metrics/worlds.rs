//! Each world's metrics: its totals, latencies, queues, saves, reducers and tables.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use worldkeep_schema::Timestamp;

use super::seconds;
use super::text::Text;
use crate::limits::{METRIC_NAMES_MAX, TABLE_MEASURE_REST_FACTOR, TABLE_MEASURE_REST_S_MAX};
use crate::runtime::Clock;
use crate::server::health::lock;
use crate::server::world::{Detail, Queues};
use crate::server::{SaveStatus, World, WorldStats};
use crate::store::Version;

/// Stands for all that are past the limit. No table or reducer can have this name.
const OTHERS: &str = "(others)";

/// Tables or reducers, each with some figures.
type Named<const N: usize> = Vec<(String, [u64; N])>;

/// A world's tables as last measured, largest first: rows, their bytes, and the indexes' bytes.
#[derive(Default)]
pub(in crate::server) struct Measured(Option<(Instant, Named<3>)>);

impl Measured {
    fn tables(&mut self, version: &Version) -> Named<3> {
        let started = Instant::now();
        self.0.take_if(|(stale_at, _)| *stale_at <= started);
        let measure = || {
            let each = version.tables().map(|(_, table)| {
                let memory = table.memory();
                let figures = [table.len(), memory.row_bytes, memory.index_bytes];
                (table.def().name.clone(), figures.map(|figure| figure as u64))
            });
            let mut tables: Named<3> = each.collect();
            tables.sort_by_key(|(_, [_, rows, indexes])| Reverse(rows + indexes));
            let rest = started.elapsed() * TABLE_MEASURE_REST_FACTOR;
            (started + rest.min(Duration::from_secs(TABLE_MEASURE_REST_S_MAX)), tables)
        };
        self.0.get_or_insert_with(measure).1.clone()
    }
}

/// The first `most`, and the sum of the rest.
fn capped<const N: usize>(mut all: Named<N>, most: usize) -> Named<N> {
    let rest = all.drain(most.min(all.len())..).map(|(_, figures)| figures);
    let sum = rest.reduce(|sum, next| std::array::from_fn(|at| sum[at] + next[at]));
    all.extend(sum.map(|sum| (OTHERS.into(), sum)));
    all
}

struct Reading<'a> {
    name: &'a str,
    stats: WorldStats,
    detail: Detail,
    queues: Queues,
    saves: SaveStatus,
    snapshot_time: Option<Timestamp>,
    backup_time: Option<Timestamp>,
    now: Timestamp,
    /// Calls, failures, speculative runs, aborts and microseconds.
    reducers: Named<5>,
    tables: Named<3>,
}

impl<'a> Reading<'a> {
    fn of(world: &'a World, names_max: usize) -> Self {
        let (version, saves) = (world.version(), world.save_status());
        let each = world.meter.reducers().into_iter();
        let mut reducers: Named<5> = each
            .map(|it| (it.name, [it.calls, it.failed, it.speculated, it.conflicts, it.time_us]))
            .collect();
        // A counter must be seen at zero for its first rise to count.
        if reducers.is_empty() {
            reducers.extend(version.schema().reducers.iter().map(|def| (def.name.clone(), [0; 5])));
        }
        Self {
            name: world.name(),
            stats: world.stats(),
            detail: world.meter.detail(),
            queues: world.queues(),
            snapshot_time: world.snapshot_time(),
            backup_time: world.backup_time(),
            saves,
            now: Clock::system(),
            reducers: capped(reducers, names_max),
            tables: capped(lock(&world.meter.measured).tables(&version), names_max),
        }
    }

    fn age(&self, time: Option<Timestamp>) -> Option<f64> {
        Some(((self.now - time?).0 as f64 / 1e6).max(0.0))
    }
}

/// A name, its help, and how to read it.
type Family<T> = (&'static str, &'static str, fn(&Reading<'_>) -> T);

#[rustfmt::skip]
const COUNTS: &[Family<u64>] = &[
    ("worldkeep_transaction", "The last acknowledged transaction.", |it| it.stats.txn),
    ("worldkeep_calls_total", "Calls answered, with ticks, timers, hooks and SQL writes.", |it| it.stats.calls),
    ("worldkeep_call_failures_total", "Those that failed.", |it| it.stats.failed),
    ("worldkeep_call_aborts_total", "Speculative runs that had to run again.", |it| it.stats.aborted),
    ("worldkeep_call_memory_refusals_total", "Calls that failed on the memory budget.", |it| it.detail.out_of_room),
    ("worldkeep_log_written_bytes_total", "Bytes written to the log.", |it| it.stats.log_bytes),
    ("worldkeep_world_players", "Game connections that have said hello.", |it| it.stats.players),
    ("worldkeep_received_bytes_total", "Bytes of messages from players.", |it| it.stats.received_bytes),
    ("worldkeep_sent_bytes_total", "Bytes of messages to players.", |it| it.stats.sent_bytes),
    ("worldkeep_fanout_ticks_total", "Rounds of updates.", |it| it.stats.ticks),
    ("worldkeep_fanout_skipped_ticks_total", "Rounds left out since the last was not done.", |it| it.stats.ticks_skipped),
    ("worldkeep_fanout_updates_total", "Updates: one for each subscriber and round with news.", |it| it.detail.updates),
    ("worldkeep_fanout_bytes_total", "Bytes of those updates.", |it| it.detail.update_bytes),
    ("worldkeep_intake_queue_calls", "Calls waiting for the executor.", |it| it.queues.intake_calls as u64),
    ("worldkeep_intake_queue_bytes", "Bytes of their arguments.", |it| it.queues.intake_bytes as u64),
    ("worldkeep_log_queue_calls", "Calls that have run and are not durable yet.", |it| it.queues.log_calls as u64),
    ("worldkeep_fanout_queue_messages", "Outcomes, acknowledgements and subscriptions waiting for a round.", |it| it.queues.fanout_messages as u64),
    ("worldkeep_fanout_queue_event_bytes", "Bytes of events waiting for a round.", |it| it.queues.fanout_event_bytes as u64),
    ("worldkeep_snapshot_failing", "1 if the last try at a snapshot failed.", |it| it.saves.snapshot_error.is_some().into()),
    ("worldkeep_backup_failing", "1 if the last try at a scheduled backup failed.", |it| it.saves.backup_error.is_some().into()),
];

/// These are left out until there has been a snapshot or a backup.
#[rustfmt::skip]
const SAVES: &[Family<Option<f64>>] = &[
    ("worldkeep_snapshot_transaction", "The last transaction in the newest snapshot.", |it| Some(it.saves.snapshot.as_ref()?.txn as f64)),
    ("worldkeep_snapshot_timestamp_seconds", "When it was written.", |it| it.snapshot_time.map(seconds)),
    ("worldkeep_snapshot_age_seconds", "The time since then.", |it| it.age(it.snapshot_time)),
    ("worldkeep_backup_timestamp_seconds", "When the last backup was taken.", |it| it.backup_time.map(seconds)),
    ("worldkeep_backup_age_seconds", "The time since then.", |it| it.age(it.backup_time)),
];

/// In the order of their figures, each with what divides it into its unit.
const REDUCERS: [(&str, &str, f64); 5] = [
    ("worldkeep_reducer_calls_total", "Calls of a reducer.", 1.0),
    ("worldkeep_reducer_failures_total", "Those that failed.", 1.0),
    ("worldkeep_reducer_speculations_total", "Its speculative runs.", 1.0),
    ("worldkeep_reducer_aborts_total", "Those that had to run again.", 1.0),
    ("worldkeep_reducer_seconds_total", "The time that its runs took.", 1e6),
];

const TABLES: [(&str, &str); 3] = [
    ("worldkeep_table_rows", "Rows in a table."),
    ("worldkeep_table_row_bytes", "The memory of its rows."),
    ("worldkeep_table_index_bytes", "The memory of its indexes."),
];

pub(super) fn write(text: &mut Text, worlds: &[Arc<World>]) {
    let names_max = METRIC_NAMES_MAX / worlds.len().max(1);
    let worlds: Vec<_> = worlds.iter().map(|world| Reading::of(world, names_max)).collect();
    for (name, help, read) in COUNTS {
        text.family(name, help);
        worlds.iter().for_each(|it| text.sample(&[("world", it.name)], read(it)));
    }
    for (name, help, read) in SAVES {
        text.family(name, help);
        let known = worlds.iter().filter_map(|it| Some((it.name, read(it)?)));
        known.for_each(|(world, value)| text.sample(&[("world", world)], value));
    }
    text.histograms("worldkeep_commit_seconds", "From a call's arrival until it is durable.");
    worlds.iter().for_each(|it| text.histogram(it.name, &it.detail.commit));
    text.histograms("worldkeep_fsync_seconds", "Writing and syncing one group of the log.");
    worlds.iter().for_each(|it| text.histogram(it.name, &it.detail.sync));
    text.histograms("worldkeep_fanout_seconds", "Building one round of updates.");
    worlds.iter().for_each(|it| text.histogram(it.name, &it.detail.fanout));
    for (at, (name, help, unit)) in REDUCERS.into_iter().enumerate() {
        text.family(name, help);
        for (world, (reducer, figures)) in each(&worlds, |it| &it.reducers) {
            text.sample(&[("world", world), ("reducer", reducer)], figures[at] as f64 / unit);
        }
    }
    for (at, (name, help)) in TABLES.into_iter().enumerate() {
        text.family(name, help);
        for (world, (table, figures)) in each(&worlds, |it| &it.tables) {
            text.sample(&[("world", world), ("table", table)], figures[at]);
        }
    }
}

fn each<'a, T: 'a>(
    worlds: &'a [Reading<'a>],
    list: fn(&'a Reading<'a>) -> &'a Vec<T>,
) -> impl Iterator<Item = (&'a str, &'a T)> {
    worlds.iter().flat_map(move |world| list(world).iter().map(|item| (world.name, item)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_are_summed() {
        let all: Named<2> = (1..=4).map(|n| (n.to_string(), [n, 1])).collect();
        assert_eq!(capped(all.clone(), 4), all);
        assert_eq!(capped(all, 1), [("1".into(), [1, 1]), (OTHERS.into(), [9, 3])]);
    }
}
