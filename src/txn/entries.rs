//! Reading a frame's payload, one transaction at a time, and applying it. That needs no module.

use worldkeep_schema::{
    ConnectionId, Data, DecodeError, Identity, Reader, ReducerId, TimerId, Timestamp, TxnId,
};

use super::batch::NO_REDUCER;
use super::effects::{self, Effect};
use super::frame;
use super::{Cause, Origin, load};
use crate::store::{MigrationError, Parts, Table, Version};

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

/// A call that changed a durable table, as the log holds it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Recorded<'a> {
    /// Who called, and why.
    pub origin: Origin,
    /// `None` if only the engine's own records changed.
    pub reducer: Option<ReducerId>,
    /// The encoded arguments.
    pub args: &'a [u8],
    /// The seed of its batch.
    pub seed: u64,
    /// Its position in that batch, from which its own seed comes.
    pub position: usize,
}

/// What made a transaction.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Act<'a> {
    /// A call.
    Call(Recorded<'a>),
    /// A change of module, together with its init or migration reducers.
    Publish {
        /// The module's name.
        module: &'a str,
        /// Whether it is a return to the module before.
        is_rollback: bool,
    },
    /// The whole world was replaced: by a rewind, an import, a restore or a fork.
    Load {
        /// Which, and from what.
        reason: &'a str,
    },
}

/// One transaction of the log, not yet applied.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// Its number.
    pub txn: TxnId,
    /// Its time on the world's clock.
    pub time: Timestamp,
    /// What made it.
    pub act: Act<'a>,
    /// A call's effects, up to and including their end; or the whole payload.
    pub(crate) body: &'a [u8],
}

/// The records of a batch's payload. Each record's effects must be read before the next record.
pub(super) struct Records<'a> {
    pub reader: Reader<'a>,
    pub time: Timestamp,
    seed: u64,
    next_call: usize,
    sender: (Identity, ConnectionId),
}

impl<'a> Records<'a> {
    pub fn new(mut reader: Reader<'a>) -> Result<Self, FrameError> {
        match reader.byte()? {
            frame::BATCH_V1 => {}
            kind => return Err(FrameError::UnknownKind(kind)),
        }
        let (time, seed) = Data::decode(&mut reader)?;
        if reader.is_empty() {
            return Err(DecodeError::Invalid("batch: it holds no transaction").into());
        }
        let sender = (Identity::SERVER, ConnectionId::NONE);
        Ok(Self { reader, time, seed, next_call: 0, sender })
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Recorded<'a>>, DecodeError> {
        let reader = &mut self.reader;
        if reader.is_empty() {
            return Ok(None);
        }
        let head = reader.varint()?;
        if head & frame::NEW_SENDER != 0 {
            self.sender = Data::decode(reader)?;
        }
        let cause = match (head & frame::HAS_CAUSE != 0).then(|| reader.byte()).transpose()? {
            None => Cause::Request,
            Some(frame::RECEIPTED) => Cause::Receipted(reader.varint()?),
            Some(frame::TIMER) => Cause::Timer(TimerId::decode(reader)?),
            Some(frame::CONNECT) => Cause::Connect,
            Some(frame::DISCONNECT) => Cause::Disconnect,
            Some(_) => return Err(DecodeError::Invalid("cause")),
        };
        let position = self.next_call.saturating_add((head >> frame::GAP_SHIFT) as usize);
        self.next_call = position.saturating_add(1);
        let reducer = Some(ReducerId(reader.number()?)).filter(|&id| id != NO_REDUCER);
        let origin = Origin { sender: self.sender.0, connection: self.sender.1, cause };
        Ok(Some(Recorded { origin, reducer, args: reader.bytes()?, seed: self.seed, position }))
    }
}

/// The transactions of one payload. Apply each before asking for the next.
pub struct Entries<'a> {
    /// The payload, until its kind has been looked at.
    unread: Option<&'a [u8]>,
    records: Option<Records<'a>>,
}

impl<'a> Entries<'a> {
    /// Starts on a payload.
    pub fn new(payload: &'a [u8]) -> Self {
        Self { unread: Some(payload), records: None }
    }

    /// The transaction that follows `version`. The early parts of a load are not transactions: they
    /// are put by in `version`, and change nothing that can be read from it.
    pub fn next(&mut self, version: &mut Version) -> Result<Option<Entry<'a>>, FrameError> {
        let txn = TxnId(version.txn.0.wrapping_add(1));
        if let Some(body) = self.unread.take() {
            let mut reader = Reader::new(body);
            match reader.byte()? {
                frame::PUBLISH_V1 => {
                    let (is_rollback, time) = Data::decode(&mut reader)?;
                    let act = Act::Publish { module: reader.text()?, is_rollback };
                    return Ok(Some(Entry { txn, time, act, body }));
                }
                frame::LOAD_END_V1 => {
                    let (txn, time) = Data::decode(&mut reader).map(|(n, t)| (TxnId(n), t))?;
                    return Ok(Some(Entry {
                        txn,
                        time,
                        act: Act::Load { reason: reader.text()? },
                        body,
                    }));
                }
                frame::LOAD_HEAD_V1 => load::stage_head(version, reader)?,
                frame::LOAD_ROWS_V1 => load::stage_rows(version, reader)?,
                _ => self.records = Some(Records::new(Reader::new(body))?),
            }
        }
        let Some(records) = &mut self.records else { return Ok(None) };
        let Some(call) = records.next()? else { return Ok(None) };
        let start = records.reader.rest();
        while effects::read(&mut records.reader, version)?.is_some() {}
        let body = &start[..start.len() - records.reader.rest().len()];
        Ok(Some(Entry { txn, time: records.time, act: Act::Call(call), body }))
    }
}

impl Entry<'_> {
    /// Applies the transaction to the version that it was read after.
    pub fn apply(&self, version: &mut Version) -> Result<(), FrameError> {
        let mut reader = Reader::new(self.body);
        let staged = version.staged.take();
        version.txn = self.txn;
        match self.act {
            Act::Call(_) => apply_effects(version, &mut reader)?,
            Act::Publish { module, is_rollback } => {
                <(u8, bool, Timestamp, String)>::decode(&mut reader)?;
                apply_publish(version, (module, is_rollback), reader)?;
            }
            Act::Load { .. } => *version = *staged.ok_or(DecodeError::Invalid("end of a load"))?,
        }
        (version.txn, version.time) = (self.txn, self.time);
        Ok(())
    }
}

/// Applies one frame's payload. A world starts as [`Version::empty`].
pub fn apply_frame(version: &mut Version, payload: &[u8]) -> Result<(), FrameError> {
    if payload.first() != Some(&frame::BATCH_V1) {
        return Entries::new(payload).next(version)?.map_or(Ok(()), |entry| entry.apply(version));
    }
    let mut records = Records::new(Reader::new(payload))?;
    (version.time, version.staged) = (records.time, None);
    while records.next()?.is_some() {
        version.txn.0 = version.txn.0.wrapping_add(1);
        apply_effects(version, &mut records.reader)?;
    }
    Ok(())
}

/// The time of a payload's transactions, if it holds any.
pub(crate) fn time_of(payload: &[u8]) -> Option<Timestamp> {
    let skipped = match *payload.first()? {
        frame::BATCH_V1 => 1,
        frame::PUBLISH_V1 => 2,
        frame::LOAD_END_V1 => 9,
        _ => return None,
    };
    Timestamp::decode(&mut Reader::new(payload.get(skipped..)?)).ok()
}

fn apply_publish(
    version: &mut Version,
    (module, is_rollback): (&str, bool),
    mut reader: Reader<'_>,
) -> Result<(), FrameError> {
    let migrate = if is_rollback { Version::migrate_back } else { Version::migrate };
    *version = migrate(version, &serde_json::from_slice(reader.bytes()?)?)?.0;
    version.forget_transient_rows();
    version.note_module(module, is_rollback);
    if reader.rest().first() == Some(&frame::COUNTERS_V1) {
        reader.byte()?;
        frame::set_counters(version, &mut reader)?;
    }
    if !reader.is_empty() {
        let mut records = Records::new(reader)?;
        while records.next()?.is_some() {
            apply_effects(version, &mut records.reader)?;
        }
    }
    Ok(())
}

/// Applies effects up to their end.
#[inline]
pub(super) fn apply_effects(
    version: &mut Version,
    reader: &mut Reader<'_>,
) -> Result<(), FrameError> {
    while let Some((id, effect)) = effects::read(reader, version)? {
        if !apply_effect(version.at_mut(id), effect) {
            let table = version.at(id).def().name.clone();
            return Err(FrameError::Mismatch { txn: version.txn, table });
        }
    }
    Ok(())
}

#[inline]
fn apply_effect(table: &mut Table, effect: Effect<'_>) -> bool {
    match effect {
        Effect::Insert(id, row) if table.row(id).is_none() => {
            let parts: Parts<'_> = table.shape.values(row).collect();
            table.insert(id, &parts)
        }
        Effect::Remove(id) if table.row(id).is_some() => table.remove(id),
        Effect::Set(id, settings) if table.row(id).is_some() => {
            table.set(id, &settings.changes(&table.shape))
        }
        Effect::Page { chunk, leaf, bytes } => return table.write_page(leaf, chunk, bytes),
        _ => return false,
    }
    true
}
