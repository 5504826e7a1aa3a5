//! The committer: the one place where a world changes, call by call, in the batch's order.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use worldkeep_module::host::{Host, Invocation, Module};
use worldkeep_schema::Schema;

use super::conflicts::WriteSet;
use super::foresight::Foresight;
use super::frame::BatchWriter;
use super::ledger::Ledger;
use super::planner::Planner;
use super::speculate::{Window, Worker};
use super::tracking::{Drawn, Tracking};
use super::transaction::Transaction;
use super::{Batch, Committed, Room, Strategy};
use crate::store::Version;

/// The planner and the foresight hear of one serial call in this many.
const TIMING_STRIDE: u64 = 61;

/// Running totals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecutorStats {
    /// Calls run, failed ones included.
    pub calls: u64,
    /// Calls run speculatively.
    pub speculated: u64,
    /// Speculative runs that did not stand, and were run again.
    pub aborted: u64,
    /// Calls that failed for want of [`Room`].
    pub out_of_room: u64,
    /// The time of all speculative runs, which threads share.
    pub speculation_time: Duration,
    /// The time that one thread then took to validate them and commit those that stood.
    pub validation_time: Duration,
}

/// One reducer's running totals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReducerStats {
    /// Calls run, failed ones included.
    pub calls: u64,
    /// Those that failed.
    pub failed: u64,
    /// The time that they took, with that of speculative runs that did not stand.
    pub time: Duration,
    /// The longest call.
    pub slowest: Duration,
    /// Calls run speculatively.
    pub speculated: u64,
    /// Speculative runs that did not stand.
    pub aborted: u64,
}

/// Runs batches against one world.
pub struct Executor {
    ledger: Ledger,
    module: Arc<dyn Module>,
    strategy: Strategy,
    planner: Planner,
    foresight: Foresight,
    workers: Vec<Worker>,
    writes: WriteSet,
    stats: ExecutorStats,
}

struct NoModule(Schema);

impl Module for NoModule {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn call(&self, _: &Invocation<'_>, _: &mut dyn Host) -> Result<(), String> {
        Err("the world has no module".into())
    }
}

impl Executor {
    /// Starts from `version`, whose schema must be the module's. Speculation and sweeps use the
    /// current rayon pool.
    pub fn new(version: Version, module: Arc<dyn Module>, strategy: Strategy) -> Self {
        assert!(version.schema() == module.schema(), "the world has the module's schema");
        let threads = rayon::current_num_threads();
        Self {
            planner: Planner::new(module.schema().reducers.len(), threads),
            foresight: Foresight::new(module.schema().reducers.len()),
            ledger: Ledger::new(version),
            module,
            strategy,
            workers: (0..threads).map(|_| Worker::default()).collect(),
            writes: WriteSet::default(),
            stats: ExecutorStats::default(),
        }
    }

    /// An executor that carries on from this one with another module.
    pub(super) fn successor(&self, version: Version, module: Arc<dyn Module>) -> Self {
        let mut next = Self { stats: self.stats, ..Self::new(version, module, self.strategy) };
        next.ledger.journal.out_of_room = self.ledger.journal.out_of_room;
        next.set_room(self.room());
        for (def, stats) in self.module.schema().reducers.iter().zip(&self.ledger.reducers) {
            if let Some(id) = next.module.schema().reducer_id(&def.name) {
                next.ledger.reducers[id.index()] = *stats;
            }
        }
        next
    }

    /// Runs a publish's calls, which may read `previous`. However many, they are one transaction.
    pub(super) fn run_migration(&mut self, batch: &Batch, previous: Version) -> Committed {
        let strategy = std::mem::replace(&mut self.strategy, Strategy::Serial);
        self.ledger.journal.previous = Some(previous);
        let committed = self.run(batch);
        (self.strategy, self.ledger.journal.previous) = (strategy, None);
        self.ledger.version.txn = committed.first_txn;
        Committed { txn_count: 1, ..committed }
    }

    /// A world with no module yet, to [`publish`](Self::publish) one to.
    pub fn empty(strategy: Strategy) -> Self {
        Self { strategy, ..Self::unbound(Version::empty()) }
    }

    /// A world whose module is not loaded, to [`publish`](Self::publish) one to.
    pub fn unbound(version: Version) -> Self {
        let module = Arc::new(NoModule(version.schema().clone()));
        Self::new(version, module, Strategy::Adaptive)
    }

    /// The world after the last batch. Clone it to keep it.
    pub fn version(&self) -> &Version {
        &self.ledger.version
    }

    /// Running totals.
    pub fn stats(&self) -> ExecutorStats {
        ExecutorStats { out_of_room: self.ledger.journal.out_of_room, ..self.stats }
    }

    /// Holds the calls from now on to this much memory. One that does not fit fails and changes
    /// nothing. A timer is then tried again later, and connect and disconnect hooks always fit.
    pub fn set_room(&mut self, room: Room) {
        self.ledger.journal.room = room;
    }

    /// The room that is left.
    pub fn room(&self) -> Room {
        self.ledger.journal.room
    }

    /// Each reducer's running totals, in the schema's order. A publish carries them over by name.
    pub fn reducer_stats(&self) -> &[ReducerStats] {
        &self.ledger.reducers
    }

    /// Runs the calls in order. If their effects fill a frame or the deadline passes, it stops
    /// early: the calls past the last outcome have not run, and belong in the next batch.
    pub fn run(&mut self, batch: &Batch) -> Committed {
        let (txn_before, mut frame) = (self.ledger.version.txn, self.ledger.start(batch));
        let mut chosen = Vec::new();
        while self.ledger.outcomes.len() < batch.len() {
            let start = self.ledger.outcomes.len();
            let window = start..batch.len().min(start + self.planner.window_calls());
            chosen.clear();
            match self.strategy {
                Strategy::Adaptive => self.planner.choose(batch, window.clone(), &mut chosen),
                Strategy::Parallel => chosen.extend(window.clone()),
                Strategy::Serial => {}
            }
            match chosen.is_empty() {
                true => self.run_serially(batch, &mut frame, window),
                false => self.run_speculatively(batch, &mut frame, window, &chosen),
            }
            if self.ledger.must_stop(batch, Instant::now()) {
                break;
            }
        }
        self.ledger.finish(txn_before)
    }

    /// Runs `body` in place of the one call in `batch`.
    pub(super) fn run_alone(
        &mut self,
        batch: &Batch,
        body: impl FnOnce(&mut Transaction<'_>) -> Result<(), Box<str>>,
    ) -> Committed {
        let (txn_before, mut frame) = (self.ledger.version.txn, self.ledger.start(batch));
        self.ledger.commit((batch, &mut frame), Tracking::None, |txn, _| body(txn));
        self.ledger.finish(txn_before)
    }

    fn run_serially(&mut self, batch: &Batch, frame: &mut BatchWriter, window: Range<usize>) {
        let mut last = Instant::now();
        for at in window {
            self.foresight.prepare((batch, at + 1), &self.ledger.version);
            self.ledger.commit((batch, frame), Tracking::None, |txn, call| {
                txn.run(&*self.module, batch.cause(at), call)
            });
            let now = Instant::now();
            let cost = now - std::mem::replace(&mut last, now);
            self.ledger.note_time(batch.reducer(at), cost);
            if self.stats.calls.is_multiple_of(TIMING_STRIDE) {
                self.planner.note_cost(batch.reducer(at), cost);
                self.foresight.learn((batch, at), &self.ledger.journal, &self.ledger.version);
            }
            self.stats.calls += 1;
            if self.ledger.must_stop(batch, now) {
                return;
            }
        }
    }

    fn run_speculatively(
        &mut self,
        batch: &Batch,
        frame: &mut BatchWriter,
        window: Range<usize>,
        calls: &[usize],
    ) {
        let (module, drawn, started) = (&*self.module, &Drawn::default(), Instant::now());
        let (workers, room) = (self.workers.len().min(calls.len()), self.room());
        let workers = &mut self.workers[..workers];
        Window { version: &self.ledger.version, module, batch, calls, drawn, room }.run(workers);
        let work = workers.iter().flat_map(|w| &w.attempts).map(|attempt| attempt.cost).sum();
        let (validation_start, mut other_time) = (Instant::now(), Duration::ZERO);
        self.planner.note_parallel_phase(work, validation_start - started);
        self.stats.speculation_time += work;

        let mut attempts = vec![None; window.len()];
        for worker in &*workers {
            for attempt in &worker.attempts {
                attempts[attempt.call - window.start] = Some((worker, attempt));
            }
        }
        self.writes.clear();
        let (aborted_before, first) = (self.stats.aborted, window.start);
        for (at, attempt) in window.zip(attempts) {
            let reducer = batch.reducer(at);
            let standing = attempt.filter(|(worker, attempt)| {
                let isolation = module
                    .schema()
                    .reducers
                    .get(reducer.index())
                    .map(|def| def.isolation)
                    .unwrap_or_default();
                let stands =
                    worker.holds(attempt, isolation, &self.writes, self.ledger.journal.room);
                self.planner.note_attempt(reducer, attempt.cost, stands);
                self.ledger.note_attempt(reducer, attempt.cost, stands);
                self.stats.speculated += 1;
                self.stats.aborted += u64::from(!stands);
                stands
            });
            // A run that stands is nearly free to keep, so only a new run waits for the next batch.
            let started = standing.is_none().then(Instant::now);
            if at > first && started.is_some_and(|now| batch.is_late(now)) {
                return;
            }
            let tracking = Tracking::Writes(&mut self.writes, drawn);
            self.ledger.commit((batch, frame), tracking, |txn, call| match standing {
                Some((worker, attempt)) => worker.commit(attempt, txn),
                None => txn.run(module, batch.cause(at), call),
            });
            self.stats.calls += 1;
            let cost = started
                .map(|at| at.elapsed())
                .or(standing.map(|run| run.1.cost))
                .unwrap_or_default();
            self.ledger.note_time(reducer, cost);
            other_time += if standing.is_none() { cost } else { Duration::ZERO };
            if attempt.is_none() {
                self.planner.note_cost(reducer, cost);
            }
            if self.ledger.is_frame_full() {
                return;
            }
        }
        let validation_time = validation_start.elapsed().saturating_sub(other_time);
        self.stats.validation_time += validation_time;
        self.planner.note_window(
            calls.len(),
            (self.stats.aborted - aborted_before) as usize,
            validation_time,
        );
    }
}
