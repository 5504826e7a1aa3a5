//! Writing the payloads of log frames. `docs/formats.md` draws them, and `entries` reads them.

use worldkeep_module::host::Invocation;
use worldkeep_schema::{
    ColumnId, ConnectionId, Data, DecodeError, Identity, Reader, Schema, TableId, TableKind,
    Timestamp, put_bytes, put_varint,
};

use super::{Cause, effects};
use crate::store::Version;

/// A payload's first byte. A new layout takes a new number, so this is also its version.
pub(super) const PUBLISH_V1: u8 = 1;
pub(super) const BATCH_V1: u8 = 2;
/// Not a payload of its own: it may follow a schema.
pub(super) const COUNTERS_V1: u8 = 3;
pub(super) const LOAD_HEAD_V1: u8 = 4;
pub(super) const LOAD_ROWS_V1: u8 = 5;
pub(super) const LOAD_END_V1: u8 = 6;

/// The low bits of a record's first number.
pub(super) const NEW_SENDER: u64 = 1;
pub(super) const HAS_CAUSE: u64 = 2;
pub(super) const GAP_SHIFT: u32 = 2;

pub(super) const TIMER: u8 = 1;
pub(super) const CONNECT: u8 = 2;
pub(super) const DISCONNECT: u8 = 3;
pub(super) const RECEIPTED: u8 = 4;

/// A table, one of its columns, and the last number that the column drew.
type Counter = (u16, u16, u64);

/// The payload of a transaction that gives a world a schema, and names the module that goes with it.
pub fn schema_frame(module: &str, schema: &Schema) -> Vec<u8> {
    let mut payload = Vec::new();
    put_publish(&mut payload, (module, false), Timestamp(0), schema);
    payload
}

/// A batch's payload may follow: the calls that belong to the same publish.
pub(super) fn put_publish(
    out: &mut Vec<u8>,
    (module, is_rollback): (&str, bool),
    time: Timestamp,
    schema: &Schema,
) {
    (PUBLISH_V1, is_rollback, time).encode(out);
    put_bytes(out, module.as_bytes());
    put_schema(out, schema);
}

pub(super) fn put_schema(out: &mut Vec<u8>, schema: &Schema) {
    put_bytes(out, &serde_json::to_vec(schema).expect("a schema is plain data"));
}

/// The counters of the durable tables, or of the others.
pub(crate) fn counters(version: &Version, durable: bool) -> Vec<Counter> {
    (version.tables().filter(|(_, table)| (table.def().kind == TableKind::Durable) == durable))
        .flat_map(|(TableId(id), table)| table.counters_by_column().map(move |c| (id, c.0.0, c.1)))
        .collect()
}

/// Reads a list of counters into their tables.
pub(crate) fn set_counters(
    version: &mut Version,
    reader: &mut Reader<'_>,
) -> Result<(), DecodeError> {
    for (table, column, last) in Vec::<Counter>::decode(reader)? {
        let (table, column) = (TableId(table), ColumnId(column));
        if version.table(table).is_none_or(|table| column.index() >= table.def().columns.len()) {
            return Err(DecodeError::Invalid("counter"));
        }
        version.at_mut(table).set_counter(column, last);
    }
    Ok(())
}

/// Follows a schema with the durable tables' counters, if a migration from `old` may have brought
/// one over from a table that is not logged. Replay could not work that one out.
pub(super) fn put_counters(out: &mut Vec<u8>, old: &Version, new: &Version) {
    if !counters(old, false).is_empty() {
        (COUNTERS_V1, counters(new, true)).encode(out);
    }
}

/// Writes the head of a batch's payload and of each call in it.
pub(super) struct BatchWriter {
    /// One past the position in the batch of the last call kept.
    next_call: usize,
    sender: (Identity, ConnectionId),
}

impl BatchWriter {
    pub fn start(out: &mut Vec<u8>, time: Timestamp, seed: u64) -> Self {
        (BATCH_V1, time, seed).encode(out);
        Self { next_call: 0, sender: (Identity::SERVER, ConnectionId::NONE) }
    }

    /// Opens a record. Its effects follow; then it is kept, or cut off again.
    #[inline]
    pub fn open(&self, out: &mut Vec<u8>, at: usize, cause: Cause, call: &Invocation<'_>) {
        let new_sender = (call.sender, call.connection) != self.sender;
        let flags =
            u64::from(new_sender) * NEW_SENDER + u64::from(cause != Cause::Request) * HAS_CAUSE;
        put_varint(out, ((at - self.next_call) as u64) << GAP_SHIFT | flags);
        if new_sender {
            (call.sender, call.connection).encode(out);
        }
        match cause {
            Cause::Request => {}
            Cause::Receipted(number) => {
                out.push(RECEIPTED);
                put_varint(out, number);
            }
            Cause::Timer(timer) => (TIMER, timer).encode(out),
            Cause::Connect => out.push(CONNECT),
            Cause::Disconnect => out.push(DISCONNECT),
        }
        put_varint(out, call.reducer.0.into());
        put_bytes(out, call.args);
    }

    #[inline]
    pub fn keep(&mut self, out: &mut Vec<u8>, at: usize, call: &Invocation<'_>) {
        out.push(effects::END);
        *self = Self { next_call: at + 1, sender: (call.sender, call.connection) };
    }
}
