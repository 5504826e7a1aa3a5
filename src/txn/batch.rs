//! What goes into the executor and what comes out. Both are flat buffers: no allocation per call.

use std::ops::Range;

use worldkeep_module::host::Invocation;
use worldkeep_schema::{
    Identity, Reader, ReducerId, TableId, Timestamp, TxnId, put_bytes, put_varint,
};

#[derive(Debug, Clone)]
struct Call {
    reducer: ReducerId,
    sender: Identity,
    args: Range<usize>,
}

/// Calls in the order they are to take effect.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    calls: Vec<Call>,
    args: Vec<u8>,
    /// The time that every call sees. The executor raises it if the clock has gone back.
    pub time: Timestamp,
    /// The seed from which each call's own is derived.
    pub seed: u64,
}

impl Batch {
    /// Adds a call. The reducer must be in the schema.
    #[inline]
    pub fn push(&mut self, reducer: ReducerId, sender: Identity, args: &[u8]) {
        let start = self.args.len();
        self.args.extend_from_slice(args);
        self.calls.push(Call { reducer, sender, args: start..self.args.len() });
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
    pub(super) fn invocation(&self, at: usize, time: Timestamp) -> Invocation<'_> {
        let Call { reducer, sender, ref args } = self.calls[at];
        // Mixed, so that one call's random numbers say nothing plain about its neighbour's.
        let mixed = u128::from(self.seed.wrapping_add(at as u64)) * 0x9e37_79b9_7f4a_7c15;
        let seed = (mixed >> 64) as u64 ^ mixed as u64;
        Invocation { reducer, args: &self.args[args.clone()], sender, time, seed }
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

/// The result of a batch. Nobody may learn of it until `frame` is durable.
#[derive(Debug)]
pub struct Committed {
    /// One outcome for each call.
    pub outcomes: Vec<Outcome>,
    /// The payload for the log; meaningless when `txn_count` is 0.
    pub frame: Vec<u8>,
    /// The first transaction in the frame.
    pub first_txn: TxnId,
    /// How many calls changed a durable table.
    pub txn_count: u32,
    /// The rows emitted to event tables.
    pub events: Events,
}

impl Committed {
    /// The rows emitted to event tables, in commit order.
    pub fn events(&self) -> impl Iterator<Item = (TableId, &[u8])> {
        self.events.iter()
    }
}
