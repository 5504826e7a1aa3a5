//! The payloads of log frames, and applying them to a store. Applying needs no module.
//!
//! A payload is a schema or a batch. `docs/formats.md` draws both.

use worldkeep_module::host::Invocation;
use worldkeep_schema::{
    ColumnId, ConnectionId, Data, DecodeError, Identity, Reader, Schema, TableId, TableKind,
    Timestamp, TxnId, put_bytes, put_varint,
};

use super::effects::{self, Effect};
use crate::store::{MigrationError, Table, Version};

/// A payload's first byte. A new layout takes a new number, so this is also its version.
const SCHEMA_V1: u8 = 1;
const BATCH_V1: u8 = 2;
/// Not a payload of its own: it may follow a schema.
const COUNTERS_V1: u8 = 3;

/// Why a frame cannot be applied. The version it was applied to must then be thrown away.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    /// The bytes are not a payload.
    #[error("malformed frame: {0}")]
    Malformed(#[from] DecodeError),
    /// The first byte is not one that this build knows.
    #[error("frame of kind {0}, which a newer Worldkeep wrote; upgrade to open this world")]
    UnknownKind(u8),
    /// The schema does not parse.
    #[error("unreadable schema: {0}")]
    UnreadableSchema(#[from] serde_json::Error),
    /// The world cannot take the schema.
    #[error("the frame's schema does not fit the world: {0}")]
    Migration(#[from] MigrationError),
    /// An effect does not fit the rows that are there.
    #[error("transaction {txn} does not follow from the state of table `{table}`")]
    Mismatch {
        /// The transaction.
        txn: TxnId,
        /// The table.
        table: String,
    },
}

/// The payload that gives a world a schema, and names the module that goes with it.
pub fn schema_frame(module: &str, schema: &Schema) -> Vec<u8> {
    let mut payload = Vec::new();
    put_schema(&mut payload, module, false, schema);
    payload
}

/// A batch's payload may follow: the calls that belong to the same publish.
pub(super) fn put_schema(out: &mut Vec<u8>, module: &str, is_rollback: bool, schema: &Schema) {
    (SCHEMA_V1, is_rollback).encode(out);
    put_bytes(out, module.as_bytes());
    put_bytes(out, &serde_json::to_vec(schema).expect("a schema is plain data"));
}

/// Follows a schema with the durable tables' counters, if a migration from `old` may have brought
/// one over from a table that is not logged. Replay could not work that one out.
pub(super) fn put_counters(out: &mut Vec<u8>, old: &Version, new: &Version) {
    fn counters(version: &Version, durable: bool) -> Vec<(u16, u16, u64)> {
        let tables = (0..version.timers_id().0).map(|id| (id, version.at(TableId(id))));
        (tables.filter(|(_, table)| (table.def().kind == TableKind::Durable) == durable))
            .flat_map(|(id, table)| table.counters_by_column().map(move |(at, n)| (id, at.0, n)))
            .collect()
    }
    if !counters(old, false).is_empty() {
        (COUNTERS_V1, counters(new, true)).encode(out);
    }
}

fn apply_counters(version: &mut Version, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
    for (table, column, last) in <(u8, Vec<(u16, u16, u64)>)>::decode(reader)?.1 {
        let (table, column) = (TableId(table), ColumnId(column));
        if version.table(table).is_none_or(|table| column.index() >= table.def().columns.len()) {
            return Err(DecodeError::Invalid("counter"));
        }
        version.at_mut(table).set_counter(column, last);
    }
    Ok(())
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
    pub fn open(&self, out: &mut Vec<u8>, at: usize, call: &Invocation<'_>) {
        let new_sender = (call.sender, call.connection) != self.sender;
        put_varint(out, ((at - self.next_call) as u64) << 1 | u64::from(new_sender));
        if new_sender {
            (call.sender, call.connection).encode(out);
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

/// Applies one frame's payload. A world starts as `Version::new(Schema::default())`.
pub fn apply_frame(version: &mut Version, payload: &[u8]) -> Result<(), FrameError> {
    let mut reader = Reader::new(payload);
    if payload.first() == Some(&SCHEMA_V1) {
        let ((_, is_rollback), module) = (<(u8, bool)>::decode(&mut reader)?, reader.text()?);
        let migrate = if is_rollback { Version::migrate_back } else { Version::migrate };
        *version = migrate(version, &serde_json::from_slice(reader.bytes()?)?)?.0;
        version.forget_transient_rows();
        version.note_module(module, is_rollback);
        if reader.rest().first() == Some(&COUNTERS_V1) {
            apply_counters(version, &mut reader)?;
        }
        if reader.is_empty() {
            return Ok(());
        }
    }
    match reader.byte()? {
        BATCH_V1 => apply_batch(version, reader),
        kind => Err(FrameError::UnknownKind(kind)),
    }
}

fn apply_batch(version: &mut Version, mut reader: Reader<'_>) -> Result<(), FrameError> {
    (version.time, _) = <(Timestamp, u64)>::decode(&mut reader)?;
    while !reader.is_empty() {
        if reader.varint()? & 1 == 1 {
            <(Identity, ConnectionId)>::decode(&mut reader)?;
        }
        let (_reducer, _args) = (reader.varint()?, reader.bytes()?);
        version.txn.0 += 1;
        while let Some((id, effect)) = effects::read(&mut reader, version)? {
            if !apply_effect(version.at_mut(id), effect) {
                let table = version.at(id).def().name.clone();
                return Err(FrameError::Mismatch { txn: version.txn, table });
            }
        }
    }
    Ok(())
}

#[inline]
fn apply_effect(table: &mut Table, effect: Effect<'_>) -> bool {
    match effect {
        Effect::Insert(id, parts) if table.row(id).is_none() => table.insert(id, &parts),
        Effect::Remove(id) if table.row(id).is_some() => table.remove(id),
        Effect::Set(id, changes) if table.row(id).is_some() => table.set(id, &changes),
        Effect::Page { chunk, leaf, bytes } => return table.write_page(leaf, chunk, bytes),
        _ => return false,
    }
    true
}
