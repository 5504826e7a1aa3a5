//! What goes into the executor and what comes out. Both are flat buffers: no allocation per call.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use worldkeep_module::host::{Invocation, Level};
use worldkeep_schema::{
    ConnectionId, Identity, Reader, ReducerId, TableId, TimerId, Timestamp, TxnId, put_bytes,
    put_varint,
};

/// Stands for the reducer of a connect or disconnect for which the module has no hook.
pub(super) const NO_REDUCER: ReducerId = ReducerId(u16::MAX);

/// Why a call is made. The engine keeps its own records in the same transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A client asked, or a tick is due.
    Request,
    /// A client asked, under this receipt number. If the reducer succeeds, that is recorded.
    Receipted(u64),
    /// A timer is due. It ends or moves on even if the reducer fails.
    Timer(TimerId),
    /// A player has connected. The connection is recorded unless the reducer fails.
    Connect,
    /// A connection has ended. The reducer runs only if it is on record, and the record goes
    /// even if the reducer fails.
    Disconnect,
}

impl Cause {
    /// Whether someone asked for the call, with or without a receipt.
    #[inline]
    pub fn is_request(self) -> bool {
        matches!(self, Self::Request | Self::Receipted(_))
    }
}

/// Where a call comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// Who.
    pub sender: Identity,
    /// Over which connection.
    pub connection: ConnectionId,
    /// Why.
    pub cause: Cause,
}

impl Origin {
    /// A request over no connection.
    pub fn request(sender: Identity) -> Self {
        Self { sender, connection: ConnectionId::NONE, cause: Cause::Request }
    }
}

#[derive(Debug, Clone)]
struct Call {
    reducer: ReducerId,
    origin: Origin,
    args: Range<usize>,
}

/// Calls in the order they are to take effect.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    calls: VecDeque<Call>,
    args: Vec<u8>,
    /// The time that every call sees. The executor raises it if the clock has gone back.
    pub time: Timestamp,
    /// The seed from which each call's own is derived.
    pub seed: u64,
    /// When to start no more calls. The first always runs.
    pub deadline: Option<Instant>,
    /// The size of frame at which to start no more, as long as the frame holds every change.
    pub(crate) slice_bytes: Option<usize>,
}

impl Batch {
    /// Adds a call. The reducer must be in the schema.
    #[inline]
    pub fn push(&mut self, reducer: ReducerId, sender: Identity, args: &[u8]) {
        self.push_from(Origin::request(sender), Some(reducer), args);
    }

    /// Adds a call of any cause. With no reducer, only the engine's own records change.
    #[inline]
    pub fn push_from(&mut self, origin: Origin, reducer: Option<ReducerId>, args: &[u8]) {
        let (start, reducer) = (self.args.len(), reducer.unwrap_or(NO_REDUCER));
        self.args.extend_from_slice(args);
        self.calls.push_back(Call { reducer, origin, args: start..self.args.len() });
    }

    /// A call as it was added.
    pub fn call(&self, at: usize) -> (Origin, Option<ReducerId>, &[u8]) {
        let Call { reducer, origin, ref args } = self.calls[at];
        (origin, (reducer != NO_REDUCER).then_some(reducer), &self.args[args.clone()])
    }

    /// Moves every call of `other` to the end of this batch.
    pub fn append(&mut self, other: &mut Self) {
        let shift = self.args.len();
        self.args.append(&mut other.args);
        self.calls.extend(
            other
                .calls
                .drain(..)
                .map(|call| Call { args: call.args.start + shift..call.args.end + shift, ..call }),
        );
    }

    /// Removes the first calls, such as those that have run.
    pub fn remove_first(&mut self, count: usize) {
        self.calls.drain(..count);
        if self.calls.is_empty() {
            self.args.clear();
        }
    }

    /// Removes every call, keeping the buffers.
    pub fn clear(&mut self) {
        self.calls.clear();
        self.args.clear();
    }

    /// The number of calls.
    pub fn len(&self) -> usize {
        self.calls.len()
    }

    /// Whether there are no calls.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// The size of all the calls' arguments.
    pub fn args_bytes(&self) -> usize {
        self.args.len()
    }

    #[inline]
    pub(super) fn reducer(&self, at: usize) -> ReducerId {
        self.calls[at].reducer
    }

    #[inline]
    pub(super) fn is_late(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| now >= deadline)
    }

    #[inline]
    pub(super) fn cause(&self, at: usize) -> Cause {
        self.calls[at].origin.cause
    }

    #[inline]
    pub(super) fn invocation(&self, at: usize, time: Timestamp) -> Invocation<'_> {
        let Call { reducer, origin: Origin { sender, connection, .. }, ref args } = self.calls[at];
        // Mixed, so that one call's random numbers say nothing plain about its neighbour's.
        let mixed = u128::from(self.seed.wrapping_add(at as u64)) * 0x9e37_79b9_7f4a_7c15;
        let seed = (mixed >> 64) as u64 ^ mixed as u64;
        Invocation { reducer, args: &self.args[args.clone()], sender, connection, time, seed }
    }
}

/// How a call ended: the last logged transaction that it saw or made, or why it failed.
pub type Outcome = Result<TxnId, Box<str>>;

/// Rows emitted to event tables, in commit order.
#[derive(Debug, Clone, Default)]
pub struct Events(pub(crate) Vec<u8>);

impl Events {
    pub(super) fn push(&mut self, table: TableId, row: &[u8]) {
        put_varint(&mut self.0, table.0.into());
        put_bytes(&mut self.0, row);
    }

    /// Adds the events of a later batch.
    pub fn extend(&mut self, later: &Self) {
        self.0.extend_from_slice(&later.0);
    }

    /// Each event's table and row.
    pub fn iter(&self) -> impl Iterator<Item = (TableId, &[u8])> {
        let mut reader = Reader::new(&self.0);
        std::iter::from_fn(move || Some((TableId(reader.number().ok()?), reader.bytes().ok()?)))
    }
}

/// A line that a reducer logged.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// How much it matters.
    pub level: Level,
    /// The reducer's name.
    pub reducer: String,
    /// The text.
    pub text: String,
}

/// The result of a batch. Nobody may learn of it until `frame` is durable.
#[derive(Debug)]
#[non_exhaustive]
pub struct Committed {
    /// One outcome for each call.
    pub outcomes: Vec<Outcome>,
    /// The payload for the log; empty if there is nothing to log.
    pub frame: Vec<u8>,
    /// The first transaction in the frame.
    pub first_txn: TxnId,
    /// How many calls changed a durable table; 1 for a publish.
    pub txn_count: u32,
    /// The rows emitted to event tables.
    pub events: Events,
    /// What the reducers logged, failed ones included.
    pub logs: Vec<LogLine>,
    /// The calls that ran for long and then failed.
    pub slow_failures: Vec<usize>,
    /// Whether a table may have changed in a way that the frame does not hold.
    pub has_unlogged_changes: bool,
}
