//! The executor's thread. It runs ahead of the disk, and hands the log a group whenever it is idle.
//!
//! A version is taken only at a hand-over. Until then the executor's pages stay private, so a page
//! is copied at most once for each sync however many batches touch it. Where the log's frames can
//! stand for the version, most hand-overs take none. They are then cheap, and batches are cut short
//! so that the network, the executor and the disk all work at once.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use worldkeep_module::host::Level;
use worldkeep_schema::{Schema, Timestamp, TxnId};

use super::intake::{InHand, Step};
use super::meter::Counted;
use super::past::Checkpoint;
use super::swap::{Swap, SwapOutcome};
use super::{Calls, Ticket, World};
use crate::limits::{
    BATCH_MS, RUN_AHEAD_BYTES_MAX, RUN_AHEAD_CALLS_MAX, SLICE_BYTES, UNVERSIONED_BYTES_MAX,
    UNVERSIONED_GROUPS_MAX, UNVERSIONED_MS_MAX,
};
use crate::runtime::{Clock, Scheduler};
use crate::server::identity::random_seed;
use crate::store::Version;
use crate::txn::{Batch, Cause, Committed, Executor, LogLine, Outcome, Room};

/// Work that becomes durable together.
#[derive(Default)]
pub(super) struct Group {
    pub batches: Vec<(Committed, Vec<Ticket>)>,
    /// For each batch, when its oldest call came in, and how many calls it has.
    pub waits: Vec<(Instant, usize)>,
    /// Calls that did not run: shed, or overtaken by a publish that they do not fit.
    pub refused: Vec<(Ticket, Outcome)>,
    /// The publish that the group starts with.
    pub swap: Option<(SyncSender<SwapOutcome>, SwapOutcome)>,
    /// Who is waiting for the log to start a segment after the group.
    pub checkpoints: Vec<Checkpoint>,
    calls: usize,
    bytes: usize,
    /// Whether it has changes that its frames lack, or a subscriber is about to read it.
    needs_version: bool,
}

/// The world after a group.
pub(super) enum After {
    Version(Version),
    /// What its frames make of the world before it, at this transaction and time.
    Frames(TxnId, Timestamp),
}

pub(super) type HandOver = (Group, After, Counted);

/// What has been run since the last version was taken.
#[derive(Default)]
struct Unversioned {
    groups: usize,
    bytes: usize,
    time: Duration,
}

pub(super) struct Committer {
    world: Arc<World>,
    executor: Executor,
    log: SyncSender<HandOver>,
    clock: Clock,
    scheduler: Scheduler,
    /// The time up to which ticks have been run.
    scheduled_to: Timestamp,
    calls: Calls,
    group: Group,
    unversioned: Unversioned,
    /// About how long a call has taken of late.
    call_cost: Duration,
}

/// Nobody waits for the server's own calls, so their failures go to the module's log.
fn log_failures<'a>(
    schema: &Schema,
    batch: &Batch,
    tickets: impl IntoIterator<Item = &'a Ticket>,
    committed: &mut Committed,
) {
    for (at, (outcome, ticket)) in committed.outcomes.iter().zip(tickets).enumerate() {
        if let (Err(why), Ticket::Server) = (outcome, ticket) {
            let reducer = batch.call(at).1.map(|id| schema.reducers[id.index()].name.clone());
            let (level, text) = (Level::Error, format!("failed: {why}"));
            committed.logs.push(LogLine { level, reducer: reducer.unwrap_or_default(), text });
        }
    }
}

/// A mean over the last thousand calls or so.
fn blend_cost(old: Duration, time: Duration, calls: usize) -> Duration {
    const WEIGHT_CALLS: u32 = 1024;
    (old * WEIGHT_CALLS + time) / (WEIGHT_CALLS + calls as u32)
}

impl Committer {
    pub fn new(world: Arc<World>, executor: Executor, log: SyncSender<HandOver>) -> Self {
        let version = executor.version();
        let (mut clock, mut calls) =
            (Clock::after(version.time()), Calls::new(version.shared_schema().clone()));
        // Whoever is on record was connected when the server last stopped or died.
        Scheduler::add_disconnects(version, &mut calls.batch);
        calls.tickets.resize_with(calls.batch.len(), || Ticket::Server);
        let scheduled_to = clock.now();
        let scheduler = Scheduler::new(version.schema(), scheduled_to);
        Self {
            world,
            executor,
            log,
            clock,
            scheduler,
            scheduled_to,
            calls,
            group: Group::default(),
            unversioned: Unversioned::default(),
            call_cost: Duration::ZERO,
        }
    }

    pub fn run(mut self) -> Result<(), String> {
        // Each world has its own workers, so one whose calls are slow cannot occupy another's.
        let name = self.world.name.clone();
        let workers = rayon::ThreadPoolBuilder::new().thread_name(move |_| format!("work {name}"));
        let _pool = workers
            .num_threads(rayon::current_num_threads())
            .use_current_thread()
            .build()
            .map_err(|why| format!("cannot start workers: {why}"))?;
        let mut resumed = Instant::now();
        loop {
            let next_due = self.scheduler.next_due(self.executor.version());
            let next_due = next_due.and_then(|due| self.clock.instant_of(due));
            let in_hand = InHand {
                has_group: !self.group.batches.is_empty()
                    || !self.group.refused.is_empty()
                    || self.group.swap.is_some()
                    || !self.group.checkpoints.is_empty(),
                is_full: self.group.calls >= RUN_AHEAD_CALLS_MAX
                    || self.group.bytes >= RUN_AHEAD_BYTES_MAX,
                leftovers: self.calls.tickets.len(),
                call_cost: self.call_cost,
                next_due,
            };
            let step = self.world.intake.next_step(in_hand);
            let room = match step {
                Step::Run(_) | Step::Write(_) => self.world.budget.room(),
                _ => Room::default(),
            };
            self.executor.set_room(room);
            match step {
                Step::Run(waiting) => {
                    self.world.precedence.give(&mut resumed);
                    if next_due.is_some_and(|due| due <= Instant::now()) {
                        self.run_scheduled();
                    }
                    if !waiting.is_empty() || !self.calls.is_empty() {
                        self.run_calls(waiting);
                    }
                }
                Step::Swap(swap) => self.swap(swap),
                Step::Checkpoints(asked) => self.group.checkpoints.extend(asked),
                Step::Write(write) => match write.run(&mut self.executor, self.clock.now()) {
                    (Ok(committed), ticket) => self.hold(committed, vec![ticket]),
                    (Err(outcome), ticket) => self.group.refused.push((ticket, outcome)),
                },
                Step::HandOver => {
                    let after = self.after_group();
                    let counted = Counted {
                        totals: self.executor.stats(),
                        schema: self.executor.version().shared_schema().clone(),
                        reducers: self.executor.reducer_stats().to_vec(),
                    };
                    if self.log.send((std::mem::take(&mut self.group), after, counted)).is_err() {
                        // The log has failed, and has said why.
                        return Ok(());
                    }
                }
                Step::Stop => return Ok(()),
            }
            self.world.budget.note_growth(room.growth_bytes - self.executor.room().growth_bytes);
        }
    }

    fn after_group(&mut self) -> After {
        let (group, version) = (&self.group, self.executor.version());
        let since = &mut self.unversioned;
        since.groups += 1;
        since.bytes += group.bytes;
        let takes_version = group.needs_version
            || group.swap.is_some()
            || !group.checkpoints.is_empty()
            || since.groups > UNVERSIONED_GROUPS_MAX
            || since.bytes > UNVERSIONED_BYTES_MAX
            || since.time > Duration::from_millis(UNVERSIONED_MS_MAX);
        if !takes_version {
            return After::Frames(version.txn(), version.time());
        }
        *since = Unversioned::default();
        After::Version(version.clone())
    }

    fn stamp(&mut self) -> (Timestamp, u64, Option<Instant>) {
        let deadline = Instant::now() + Duration::from_millis(BATCH_MS);
        (self.clock.now(), random_seed(), Some(deadline))
    }

    /// Runs every tick that is due, and then timers. One that gets no turn is still due next time.
    fn run_scheduled(&mut self) {
        let (mut batch, since) = (Batch::default(), Instant::now());
        (batch.time, batch.seed, batch.deadline) = self.stamp();
        self.scheduler.add_due(self.executor.version(), &mut batch);
        self.scheduled_to = batch.time;
        while !batch.is_empty() {
            let mut committed = self.executor.run(&batch);
            let tickets: Vec<_> = committed.outcomes.iter().map(|_| Ticket::Server).collect();
            log_failures(&self.calls.schema, &batch, &tickets, &mut committed);
            let has_reached_timers = batch.call(tickets.len() - 1).0.cause != Cause::Request;
            batch.remove_first(tickets.len());
            self.group.waits.push((since, tickets.len()));
            self.hold(committed, tickets);
            if has_reached_timers {
                return;
            }
            (batch.time, batch.seed, batch.deadline) = self.stamp();
        }
    }

    fn run_calls(&mut self, waiting: Vec<Calls>) {
        for mut calls in waiting {
            match triomphe::Arc::ptr_eq(&calls.schema, &self.calls.schema) {
                true => self.calls.append(&mut calls),
                false => self.group.refused.extend(self.calls.append_rebound(calls)),
            }
        }
        (self.calls.batch.time, self.calls.batch.seed, self.calls.batch.deadline) = self.stamp();
        self.calls.batch.slice_bytes = (!self.calls.is_mixed).then_some(SLICE_BYTES);
        let (Calls { batch, tickets, schema, .. }, started) = (&self.calls, Instant::now());
        let mut committed = self.executor.run(batch);
        let time = started.elapsed();
        self.call_cost = blend_cost(self.call_cost, time, committed.outcomes.len());
        self.unversioned.time += time;
        log_failures(schema, batch, tickets, &mut committed);
        let slow: Vec<_> = committed
            .slow_failures
            .iter()
            .map(|&at| batch.call(at))
            .map(|c| (c.0.sender, c.1))
            .collect();
        let tickets = self.calls.take_first(committed.outcomes.len());
        self.group.waits.extend(self.calls.since.map(|since| (since, tickets.len())));
        self.hold(committed, tickets);
        if !slow.is_empty() {
            self.group.refused.extend(self.calls.shed(&slow));
        }
    }

    fn hold(&mut self, committed: Committed, tickets: Vec<Ticket>) {
        let logged: usize =
            committed.logs.iter().map(|line| size_of::<LogLine>() + line.text.len()).sum();
        self.group.needs_version |=
            committed.has_unlogged_changes || !tickets.iter().all(Ticket::is_prompt);
        self.group.calls += tickets.len();
        self.world.meter.unsynced_calls.fetch_add(tickets.len(), Ordering::Relaxed);
        self.group.bytes += committed.frame.len() + committed.events.0.len() + logged;
        self.group.batches.push((committed, tickets));
    }

    fn swap(&mut self, Swap { publish, reply }: Swap) {
        let started = Instant::now();
        match self.executor.publish(&publish, self.clock.now(), random_seed()) {
            Ok((committed, steps)) => {
                let schema = self.executor.version().shared_schema();
                self.scheduler = Scheduler::new(schema, self.scheduled_to.max(self.idle_since()));
                let leftovers = std::mem::replace(&mut self.calls, Calls::new(schema.clone()));
                self.group.refused.extend(self.calls.append_rebound(leftovers));
                self.hold(committed, Vec::new());
                self.group.swap = Some((reply, Ok((steps, started.elapsed()))));
            }
            // The reason may quote rows that are not durable yet, so it waits like any outcome.
            Err(why) => self.group.swap = Some((reply, Err(why))),
        }
    }

    /// The latest time up to which the old module owes no tick: a new tick starts from here.
    fn idle_since(&self) -> Timestamp {
        let (version, just_before) = (self.executor.version(), worldkeep_schema::Duration(1));
        self.scheduler
            .next_due(version)
            .map_or(version.time(), |due| version.time().min(due - just_before))
    }
}
