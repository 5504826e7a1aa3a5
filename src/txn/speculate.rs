//! Running calls optimistically, each worker on its own clone of one version.
//!
//! A worker undoes each call after running it, so every run starts from the same state, and pages
//! it has copied once serve all its later runs.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use worldkeep_module::host::Module;
use worldkeep_schema::Isolation;

use super::conflicts::WriteSet;
use super::effects;
use super::tracking::{Drawn, ReadLog, Tracking};
use super::transaction::{Journal, Transaction};
use super::{Batch, LogLine, Room};
use crate::limits::SCRATCH_BYTES_KEPT;
use crate::store::Version;

/// One speculative run. The ranges point into its worker's buffers.
pub(super) struct Attempt {
    pub call: usize,
    pub result: Result<(), Box<str>>,
    pub cost: Duration,
    needs_committer: bool,
    growth_bytes: usize,
    reads: Range<usize>,
    effects: Range<usize>,
    events: Range<usize>,
    logs: Vec<LogLine>,
}

/// A worker's buffers, kept from window to window. Aligned so that two workers share no line.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Worker {
    journal: Journal,
    log: ReadLog,
    pub attempts: Vec<Attempt>,
}

/// What all the workers of one window share.
pub(super) struct Window<'a> {
    pub version: &'a Version,
    pub module: &'a dyn Module,
    pub batch: &'a Batch,
    /// Positions in the batch.
    pub calls: &'a [usize],
    pub drawn: &'a Drawn,
    /// As the window starts. Later calls may find less.
    pub room: Room,
}

impl Window<'_> {
    /// Runs every call once, or those that start before the deadline. The calling thread is one of the workers.
    pub fn run(&self, workers: &mut [Worker]) {
        let next = AtomicUsize::new(0);
        let (mine, others) = workers.split_first_mut().expect("there is a worker");
        rayon::in_place_scope(|scope| {
            for worker in others {
                scope.spawn(|_| worker.run(self, &next));
            }
            mine.run(self, &next);
        });
    }
}

impl Worker {
    fn run(&mut self, window: &Window<'_>, next: &AtomicUsize) {
        self.attempts.clear();
        self.log.reads.clear();
        self.journal.events.0.clear();
        self.journal.effects.clear();
        self.journal.effects.shrink_to(SCRATCH_BYTES_KEPT);
        self.journal.room = window.room;
        let mut version = window.version.clone();
        let mut started = Instant::now();
        while let Some(&call) = window.calls.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (reads, effects, events) = self.ends();
            let invocation = window.batch.invocation(call, version.time);
            let tracking = Tracking::Reads(&mut self.log, window.drawn);
            let mut transaction = Transaction::begin(&mut version, &mut self.journal, tracking);
            let result = transaction.run(window.module, window.batch.cause(call), &invocation);
            let growth_bytes = transaction.growth_bytes();
            transaction.undo_store(0);
            self.journal.effects.push(effects::END);
            self.log.own_rows.clear();
            let (ends, now) = (self.ends(), Instant::now());
            self.attempts.push(Attempt {
                call,
                result,
                growth_bytes,
                cost: now - std::mem::replace(&mut started, now),
                needs_committer: std::mem::take(&mut self.log.needs_committer),
                reads: reads..ends.0,
                effects: effects..ends.1,
                events: events..ends.2,
                logs: std::mem::take(&mut self.journal.logs),
            });
            if window.batch.is_late(now) {
                break;
            }
        }
        self.journal.trim();
    }

    fn ends(&self) -> (usize, usize, usize) {
        (self.log.reads.len(), self.journal.effects.len(), self.journal.events.0.len())
    }

    /// Whether the run stands, given what has been written since. A failed run is checked in full
    /// whatever its isolation, since it may have failed on stale data.
    pub fn holds(
        &self,
        attempt: &Attempt,
        isolation: Isolation,
        writes: &WriteSet,
        room: Room,
    ) -> bool {
        let check_all = isolation == Isolation::Serializable || attempt.result.is_err();
        let mut reads = self.log.reads[attempt.reads.clone()].iter();
        !attempt.needs_committer
            && attempt.growth_bytes <= room.growth_bytes
            && !reads.any(|read| (check_all || read.guards_write) && writes.invalidates(read))
    }

    /// Does in `transaction` what a run that stands did.
    pub fn commit(
        &self,
        attempt: &Attempt,
        transaction: &mut Transaction<'_>,
    ) -> Result<(), Box<str>> {
        transaction.apply(&self.journal.effects[attempt.effects.clone()]);
        let events = &self.journal.events.0[attempt.events.clone()];
        transaction.journal.events.0.extend_from_slice(events);
        transaction.journal.logs.extend_from_slice(&attempt.logs);
        attempt.result.clone()
    }
}
