//! The world, and the record of what the current batch has done to it.

use std::time::{Duration, Instant};

use worldkeep_module::host::Invocation;
use worldkeep_schema::{ReducerId, TxnId};

use super::frame::BatchWriter;
use super::tracking::Tracking;
use super::transaction::{Journal, Transaction};
use super::{Batch, Cause, Committed, Outcome, ReducerStats};
use crate::limits::{FRAME_BYTES_SOFT, LOG_LINE_BYTES_MAX, SLOW_FAILURE_MS};
use crate::store::Version;

pub(super) struct Ledger {
    pub version: Version,
    pub journal: Journal,
    pub outcomes: Vec<Outcome>,
    slow_failures: Vec<usize>,
    /// In the schema's order.
    pub reducers: Vec<ReducerStats>,
}

impl Ledger {
    pub fn new(version: Version) -> Self {
        let reducers = vec![ReducerStats::default(); version.schema().reducers.len()];
        let (journal, outcomes, slow_failures) = Default::default();
        Self { version, journal, outcomes, slow_failures, reducers }
    }

    pub fn start(&mut self, batch: &Batch) -> BatchWriter {
        let Self { version, journal, outcomes, .. } = self;
        version.time = version.time.max(batch.time);
        let bytes = (batch.args_bytes() + batch.len() * 48)
            .min(batch.slice_bytes.map_or(usize::MAX, |it| it + it / 8));
        outcomes.reserve(batch.len().min(bytes / 32));
        journal.effects.reserve(bytes);
        BatchWriter::start(&mut journal.effects, version.time, batch.seed)
    }

    pub fn finish(&mut self, txn_before: TxnId) -> Committed {
        let Self { version, journal, outcomes, slow_failures, .. } = self;
        journal.trim();
        if version.txn == txn_before {
            journal.effects.clear();
        }
        Committed {
            outcomes: std::mem::take(outcomes),
            frame: std::mem::take(&mut journal.effects),
            first_txn: TxnId(txn_before.0 + 1),
            txn_count: (version.txn.0 - txn_before.0) as u32,
            events: std::mem::take(&mut journal.events),
            logs: std::mem::take(&mut journal.logs),
            slow_failures: std::mem::take(slow_failures),
            has_unlogged_changes: std::mem::take(&mut journal.has_unlogged_changes),
        }
    }

    /// Gives the next call its place in the frame, if `body` changes a durable table.
    #[inline]
    pub fn commit(
        &mut self,
        (batch, frame): (&Batch, &mut BatchWriter),
        tracking: Tracking<'_>,
        body: impl FnOnce(&mut Transaction<'_>, &Invocation<'_>) -> Result<(), Box<str>>,
    ) {
        let at = self.outcomes.len();
        let call = batch.invocation(at, self.version.time);
        let record_start = self.journal.effects.len();
        frame.open(&mut self.journal.effects, at, batch.cause(at), &call);
        let effects_start = self.journal.effects.len();
        let mut txn = Transaction::begin(&mut self.version, &mut self.journal, tracking);
        let result = body(&mut txn, &call);
        if let (Cause::Receipted(number), Ok(())) = (batch.cause(at), &result) {
            txn.write_receipt(number, &call);
        }
        let grown = txn.growth_bytes();
        self.journal.room.growth_bytes = self.journal.room.growth_bytes.saturating_sub(grown);
        if self.journal.effects.len() > effects_start {
            frame.keep(&mut self.journal.effects, at, &call);
            self.version.txn.0 += 1;
        } else {
            self.journal.effects.truncate(record_start);
        }
        self.outcomes.push(result.map(|()| self.version.txn));
    }

    /// Notes how long the call just committed took.
    #[inline]
    pub fn note_time(&mut self, reducer: ReducerId, cost: Duration) {
        let has_failed = matches!(self.outcomes.last(), Some(Err(_)));
        if has_failed && cost >= Duration::from_millis(SLOW_FAILURE_MS) {
            self.slow_failures.push(self.outcomes.len() - 1);
        }
        if let Some(stats) = self.reducers.get_mut(reducer.index()) {
            stats.calls += 1;
            stats.failed += u64::from(has_failed);
            stats.time += cost;
            stats.slowest = stats.slowest.max(cost);
        }
    }

    /// Notes a speculative run. One that stands is counted as the call itself.
    #[inline]
    pub fn note_attempt(&mut self, reducer: ReducerId, cost: Duration, stands: bool) {
        if let Some(stats) = self.reducers.get_mut(reducer.index()) {
            stats.speculated += 1;
            stats.aborted += u64::from(!stands);
            stats.time += if stands { Duration::ZERO } else { cost };
        }
    }

    /// Whether the calls that are left belong in the next batch.
    #[inline]
    pub fn must_stop(&self, batch: &Batch, now: Instant) -> bool {
        let is_slice_full = batch.slice_bytes.is_some_and(|it| self.journal.effects.len() >= it)
            && !self.journal.has_unlogged_changes;
        self.is_frame_full() || is_slice_full || batch.is_late(now)
    }

    pub fn is_frame_full(&self) -> bool {
        let Journal { effects, events, logs, .. } = &self.journal;
        effects.len() + events.0.len() + logs.len() * LOG_LINE_BYTES_MAX >= FRAME_BYTES_SOFT
    }
}
