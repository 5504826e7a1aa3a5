//! Every figure of a running world: totals, each reducer's share, and a series by second.
//!
//! Nothing here runs for each call. The log's thread reports once for each group and a shard once
//! for each round, and [`World::close_second`] turns the totals into the series.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use serde::Serialize;
use worldkeep_schema::{Schema, Timestamp};

use super::World;
use crate::limits::{FIGURE_SECONDS_MAX, LATENCY_US_MAX};
use crate::log::LogStats;
use crate::server::health::lock;
use crate::server::metrics::{Buckets, Measured};
use crate::txn::{ExecutorStats, ReducerStats};

/// A world's running totals since the server started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorldStats {
    /// The last acknowledged transaction, counted from the world's creation.
    pub txn: u64,
    /// Calls answered.
    pub calls: u64,
    /// Those that failed.
    pub failed: u64,
    /// Calls run speculatively.
    pub speculated: u64,
    /// Speculative runs that had to run again.
    pub aborted: u64,
    /// Syncs of the log.
    pub syncs: u64,
    /// Bytes written to the log.
    pub log_bytes: u64,
    /// Rounds of updates.
    pub ticks: u64,
    /// Rounds left out because the one before was not finished.
    pub ticks_skipped: u64,
    /// Game connections that are open now.
    pub players: u64,
    /// Bytes of messages from them, without the transport's own.
    pub received_bytes: u64,
    /// Bytes of messages to them, likewise.
    pub sent_bytes: u64,
}

/// The spread of one second's latencies, to two digits.
#[derive(Clone, Copy, Serialize)]
struct Spread {
    p50: u64,
    p99: u64,
    max: u64,
}

/// Those of this second, and all since the start.
struct Latencies(Histogram<u64>, Buckets);

impl Default for Latencies {
    fn default() -> Self {
        let second = Histogram::new_with_max(LATENCY_US_MAX, 2).expect("the bounds are valid");
        Self(second, Buckets::default())
    }
}

impl Latencies {
    fn add(&mut self, latency: Duration, count: usize) {
        self.0.saturating_record_n(latency.as_micros() as u64, count as u64);
        self.1.add(latency, count as u64);
    }

    fn take(&mut self) -> Option<Spread> {
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|part| self.0.value_at_quantile(part));
        let spread = (!self.0.is_empty()).then_some(Spread { p50, p99, max });
        self.0.reset();
        spread
    }
}

/// What happened in about one second. On a stalled host it is longer.
#[derive(Clone, Copy, Serialize)]
pub(in crate::server) struct Second {
    /// Its end, in microseconds since the Unix epoch. Each is later than the last.
    time: i64,
    length_us: u64,
    transactions: u64,
    calls: u64,
    failed: u64,
    conflicts: u64,
    log_bytes: u64,
    received_bytes: u64,
    sent_bytes: u64,
    players: u64,
    /// Of the whole process.
    memory_bytes: Option<u64>,
    commit_us: Option<Spread>,
    sync_us: Option<Spread>,
}

/// One reducer's totals since the server started.
#[derive(Serialize)]
pub(in crate::server) struct ReducerFigures {
    pub name: String,
    pub calls: u64,
    pub failed: u64,
    pub time_us: u64,
    slowest_us: u64,
    pub speculated: u64,
    pub conflicts: u64,
}

/// The totals that only the metrics give.
pub(in crate::server) struct Detail {
    pub commit: Buckets,
    pub sync: Buckets,
    pub fanout: Buckets,
    pub out_of_room: u64,
    pub updates: u64,
    pub update_bytes: u64,
}

/// What is waiting at each stage.
pub(in crate::server) struct Queues {
    pub intake_calls: usize,
    pub intake_bytes: usize,
    pub log_calls: usize,
    pub fanout_messages: usize,
    pub fanout_event_bytes: usize,
}

/// What the executor has counted, as of one hand-over to the log.
pub(super) struct Counted {
    pub totals: ExecutorStats,
    pub schema: triomphe::Arc<Schema>,
    pub reducers: Vec<ReducerStats>,
}

/// A group that has become durable.
pub(super) struct Released<'a> {
    pub calls: u64,
    pub failed: u64,
    /// For each batch, when its oldest call came in, and how many calls it has.
    pub waits: &'a [(Instant, usize)],
    pub counted: Counted,
    pub log: LogStats,
}

/// What the log's thread writes.
#[derive(Default)]
struct Commits {
    totals: WorldStats,
    counted: Option<Counted>,
    commit: Latencies,
    sync: Latencies,
}

struct Series {
    seconds: VecDeque<Second>,
    /// When the last second ended, and the totals then.
    closed: (Instant, WorldStats),
}

impl Default for Series {
    fn default() -> Self {
        Self { seconds: VecDeque::new(), closed: (Instant::now(), WorldStats::default()) }
    }
}

#[derive(Default)]
pub(in crate::server) struct Meter {
    commits: Mutex<Commits>,
    pub(super) ticks: AtomicU64,
    pub(super) ticks_skipped: AtomicU64,
    players: AtomicI64,
    received_bytes: AtomicU64,
    sent_bytes: AtomicU64,
    updates: AtomicU64,
    update_bytes: AtomicU64,
    /// Calls that have run and are not durable yet.
    pub(super) unsynced_calls: AtomicUsize,
    fanout: Mutex<Buckets>,
    pub measured: Mutex<Measured>,
    series: Mutex<Series>,
}

/// What a shard has seen of one world since it last reported.
#[derive(Default, PartialEq)]
pub(in crate::server) struct Traffic {
    /// Connections gained, less those lost.
    pub players: i64,
    pub received_bytes: usize,
    pub sent_bytes: usize,
    /// Subscribers served, and the part of the bytes sent that was for that.
    pub updates: usize,
    pub update_bytes: usize,
}

impl Meter {
    pub(super) fn new(txn: u64) -> Self {
        let meter = Self::default();
        lock(&meter.series).closed.1.txn = txn;
        meter
    }

    /// Counts a round of updates, which took this long over all its waves.
    pub(super) fn note_tick(&self, took: Duration) {
        lock(&self.fanout).add(took, 1);
        self.ticks.fetch_add(1, Ordering::Relaxed);
    }

    pub fn detail(&self) -> Detail {
        let (fanout, commits) = (*lock(&self.fanout), lock(&self.commits));
        Detail {
            commit: commits.commit.1,
            sync: commits.sync.1,
            fanout,
            out_of_room: commits.counted.as_ref().map_or(0, |it| it.totals.out_of_room),
            updates: self.updates.load(Ordering::Relaxed),
            update_bytes: self.update_bytes.load(Ordering::Relaxed),
        }
    }

    pub(super) fn note_sync(&self, took: Duration) {
        lock(&self.commits).sync.add(took, 1);
    }

    pub(super) fn note_group(&self, Released { calls, failed, waits, counted, log }: Released<'_>) {
        let (now, mut commits) = (Instant::now(), lock(&self.commits));
        waits.iter().for_each(|&(since, calls)| commits.commit.add(now - since, calls));
        let totals = &mut commits.totals;
        totals.calls += calls;
        totals.failed += failed;
        (totals.speculated, totals.aborted) = (counted.totals.speculated, counted.totals.aborted);
        (totals.syncs, totals.log_bytes) = (log.syncs, log.bytes_written);
        commits.counted = Some(counted);
    }

    pub fn note_traffic(&self, traffic: Traffic) {
        if traffic != Traffic::default() {
            self.players.fetch_add(traffic.players, Ordering::Relaxed);
            self.received_bytes.fetch_add(traffic.received_bytes as u64, Ordering::Relaxed);
            self.sent_bytes.fetch_add(traffic.sent_bytes as u64, Ordering::Relaxed);
            self.updates.fetch_add(traffic.updates as u64, Ordering::Relaxed);
            self.update_bytes.fetch_add(traffic.update_bytes as u64, Ordering::Relaxed);
        }
    }

    /// The seconds that ended after `time`, as far as they are still kept.
    pub fn seconds_after(&self, time: Timestamp) -> Vec<Second> {
        let seconds = &lock(&self.series).seconds;
        seconds.range(seconds.partition_point(|second| second.time <= time.0)..).copied().collect()
    }

    /// The present module's reducers. One keeps its totals over a publish that keeps its name.
    pub fn reducers(&self) -> Vec<ReducerFigures> {
        let commits = lock(&self.commits);
        let all = commits.counted.iter().flat_map(|it| it.schema.reducers.iter().zip(&it.reducers));
        all.map(|(def, stats)| ReducerFigures {
            name: def.name.clone(),
            calls: stats.calls,
            failed: stats.failed,
            time_us: stats.time.as_micros() as u64,
            slowest_us: stats.slowest.as_micros() as u64,
            speculated: stats.speculated,
            conflicts: stats.aborted,
        })
        .collect()
    }
}

impl World {
    /// Running totals.
    pub fn stats(&self) -> WorldStats {
        let (meter, load) = (&self.meter, |count: &AtomicU64| count.load(Ordering::Relaxed));
        WorldStats {
            txn: self.published.load().txn().0,
            ticks: load(&meter.ticks),
            ticks_skipped: load(&meter.ticks_skipped),
            players: meter.players.load(Ordering::Relaxed).max(0) as u64,
            received_bytes: load(&meter.received_bytes),
            sent_bytes: load(&meter.sent_bytes),
            ..lock(&meter.commits).totals
        }
    }

    pub(in crate::server) fn queues(&self) -> Queues {
        let (intake_calls, intake_bytes) = self.intake.depth();
        let (fanout_messages, fanout_event_bytes) = self.mailbox.depth();
        let log_calls = self.meter.unsynced_calls.load(Ordering::Relaxed);
        Queues { intake_calls, intake_bytes, log_calls, fanout_messages, fanout_event_bytes }
    }

    /// Adds all that has happened since the last call to the series.
    pub(in crate::server) fn close_second(&self, time: Timestamp, memory_bytes: Option<u64>) {
        let (now, new, mut series) = (Instant::now(), self.stats(), lock(&self.meter.series));
        let (began, old) = std::mem::replace(&mut series.closed, (now, new));
        let (commit_us, sync_us) = {
            let mut commits = lock(&self.meter.commits);
            (commits.commit.take(), commits.sync.take())
        };
        let time = series.seconds.back().map_or(time.0, |last| time.0.max(last.time + 1));
        if series.seconds.len() == FIGURE_SECONDS_MAX {
            series.seconds.pop_front();
        }
        series.seconds.push_back(Second {
            time,
            length_us: (now - began).as_micros() as u64,
            transactions: new.txn.saturating_sub(old.txn),
            calls: new.calls - old.calls,
            failed: new.failed - old.failed,
            conflicts: new.aborted - old.aborted,
            log_bytes: new.log_bytes - old.log_bytes,
            received_bytes: new.received_bytes - old.received_bytes,
            sent_bytes: new.sent_bytes - old.sent_bytes,
            players: new.players,
            memory_bytes,
            commit_us,
            sync_us,
        });
    }
}
