//! A transaction that replaces a whole world, as a rewind, an import, a restore or a fork does.
//!
//! A world may be larger than a frame, so a load is several: a head, rows, and an end. Only the end
//! is a transaction. Parts that a crash has left without their end are dropped by the next frame.

use worldkeep_schema::{Data, DecodeError, Reader, TableKind, Timestamp, TxnId, put_bytes};

use super::entries::apply_effects;
use super::frame::{LOAD_END_V1, LOAD_HEAD_V1, LOAD_ROWS_V1, counters, put_schema, set_counters};
use super::{FrameError, effects};
use crate::limits::LOAD_PART_BYTES;
use crate::store::{MigrationError, Parts, Version};

/// Gives `emit` the payloads that load the durable part of `world`, up to but not including the
/// [`load_end`].
pub fn load_parts<E>(
    world: &Version,
    mut emit: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut part = vec![LOAD_HEAD_V1];
    put_schema(&mut part, world.schema());
    (world.modules().to_vec(), counters(world, true)).encode(&mut part);
    emit(&part)?;

    let mut flush = |part: &mut Vec<u8>| {
        part.push(effects::END);
        emit(part).map(|()| part.truncate(1))
    };
    let mut part = vec![LOAD_ROWS_V1];
    for (id, table) in world.tables().filter(|(_, table)| table.def().kind == TableKind::Durable) {
        let leaves = table.shape.layout.leaves.len();
        for row in table.rows() {
            let values: Parts<'_> = (0..leaves).map(|leaf| row.leaf(leaf)).collect();
            effects::put_insert(&mut part, id, row.id, &values);
            if part.len() >= LOAD_PART_BYTES {
                flush(&mut part)?;
            }
        }
    }
    flush(&mut part)
}

/// The payload that makes the parts before it the world, as transaction `txn`.
pub fn load_end(txn: TxnId, time: Timestamp, reason: &str) -> Vec<u8> {
    let mut payload = (LOAD_END_V1, txn.0, time).to_bytes();
    put_bytes(&mut payload, reason.as_bytes());
    payload
}

pub(super) fn stage_head(version: &mut Version, mut reader: Reader<'_>) -> Result<(), FrameError> {
    let schema = serde_json::from_slice(reader.bytes()?)?;
    let mut staged = Version::new(schema).map_err(MigrationError::from)?;
    staged.set_modules(Data::decode(&mut reader)?);
    staged.txn = TxnId(version.txn.0.wrapping_add(1));
    set_counters(&mut staged, &mut reader)?;
    version.staged = Some(Box::new(staged));
    Ok(reader.finish()?)
}

pub(super) fn stage_rows(version: &mut Version, mut reader: Reader<'_>) -> Result<(), FrameError> {
    let staged = version.staged.as_mut().ok_or(DecodeError::Invalid("rows of a load"))?;
    apply_effects(staged, &mut reader)?;
    Ok(reader.finish()?)
}
