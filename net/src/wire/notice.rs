//! What a server sends reliably. A client applies each message whole before it shows any of it.

use worldkeep_schema::{
    Data, DecodeError, Identity, Reader, Timestamp, TxnId, put_bytes, put_varint,
};

use super::request::head;
use super::{ANNOUNCEMENT_BYTES_MAX, CallId, Handle, ViewId};

/// How a call went that a lost connection left unanswered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    /// It had no effect, nor had any later call. The client may send it again.
    NotRun,
    /// It is committed.
    Committed,
    /// It failed, and a later call committed. Its reason is not kept.
    Failed,
    /// It was so long ago that the server no longer knows.
    Unknown,
}

impl From<u8> for Receipt {
    fn from(byte: u8) -> Self {
        [Self::NotRun, Self::Committed, Self::Failed]
            .get(usize::from(byte))
            .map_or(Self::Unknown, |it| *it)
    }
}

/// One notice from a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// Answers the hello.
    Welcome {
        /// The protocol version that the server will speak.
        version: u32,
        /// Who the client is.
        identity: Identity,
        /// A token for being that identity again.
        token: &'a str,
        /// The time between updates.
        tick_ms: u32,
        /// The server's time.
        time: Timestamp,
        /// Names this connection in a later [`Resume`](super::Resume).
        key: &'a [u8],
    },
    /// Follows the welcome of a hello that resumes: a transaction that includes every committed
    /// call, and a [`Receipt`] byte for each number asked about.
    Receipts(TxnId, &'a [u8]),
    /// Answers a ping with its number and the server's time.
    Pong(u64, Timestamp),
    /// The connection is about to be closed, and trying again would not help.
    Rejected(&'a str),
    /// A call is committed, and as durable as the server is set to make it.
    Committed(CallId, TxnId),
    /// A call changed nothing, for this reason.
    Failed(CallId, &'a str),
    /// Opens an update: the rest of the message brings the views up to this transaction.
    Update {
        /// The network tick.
        tick: u32,
        /// The last transaction included.
        txn: TxnId,
    },
    /// A view is open. The text is a JSON array of its tables' definitions. After a publish that
    /// changes them it comes again: the client drops the view's rows, and the same message refills it.
    Opened(ViewId, &'a str),
    /// A view could not be opened, or no longer fits the schema, for this reason.
    Refused(ViewId, &'a str),
    /// The notices that follow, up to the next of these, are about this view.
    In(ViewId),
    /// An entity enters, or is replaced. For each table of the view: a length and a row, with
    /// length 0 where the entity has none.
    Put(Handle, &'a [u8]),
    /// Exact values of one row change.
    Patch {
        /// The entity.
        handle: Handle,
        /// The table's position in the view.
        table: u32,
        /// For each value: its leaf's number, then the value.
        changes: &'a [u8],
    },
    /// An entity leaves. The handle may be one that the client does not hold.
    Drop(Handle),
    /// A row of an event table.
    Event(&'a [u8]),
    /// This many events were dropped because the client was not keeping up.
    EventsMissed(u64),
    /// The view's first rows are all there.
    Ready,
    /// How a SQL view's tables make up its result, as JSON. It comes before the view's rows.
    Columns(&'a str),
    /// The server's operator has something to tell the players.
    Announcement {
        /// What to show. Only the characters within [`ANNOUNCEMENT_BYTES_MAX`] are encoded.
        text: &'a str,
        /// The time until the server restarts, if this warns of that.
        restart_in_ms: Option<u32>,
    },
    /// A later server's notice, with its kind and its body. A client skips it.
    Unknown(u8, &'a [u8]),
}

const WELCOME: u8 = 1;
const COMMITTED: u8 = 2;
const FAILED: u8 = 3;
const UPDATE: u8 = 4;
const OPENED: u8 = 5;
const REFUSED: u8 = 6;
const IN: u8 = 7;
const PUT: u8 = 8;
const PATCH: u8 = 9;
const DROP: u8 = 10;
const EVENT: u8 = 11;
const EVENTS_MISSED: u8 = 12;
const READY: u8 = 13;
const COLUMNS: u8 = 14;
const RECEIPTS: u8 = 15;
const PONG: u8 = 16;
const REJECTED: u8 = 17;
const ANNOUNCEMENT: u8 = 18;

/// From this kind up, a notice's fields are wrapped in a length. A client can therefore skip a kind
/// that it does not know, and fields that have been added to one that it does.
const FIRST_SKIPPABLE: u8 = 18;

impl<'a> Notice<'a> {
    /// The notice for how a call ended.
    #[inline]
    pub fn outcome(call: CallId, outcome: &'a Result<TxnId, Box<str>>) -> Self {
        match outcome {
            Ok(txn) => Self::Committed(call, *txn),
            Err(why) => Self::Failed(call, why),
        }
    }

    /// Appends the encoding.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut with_bytes = |kind, number: u64, bytes: &[u8]| {
            head(out, kind, number);
            put_bytes(out, bytes);
        };
        match *self {
            Self::Failed(call, why) => with_bytes(FAILED, call.0, why.as_bytes()),
            Self::Opened(view, tables) => with_bytes(OPENED, view.0.into(), tables.as_bytes()),
            Self::Refused(view, why) => with_bytes(REFUSED, view.0.into(), why.as_bytes()),
            Self::Put(handle, rows) => with_bytes(PUT, handle.0.into(), rows),
            Self::Welcome { version, identity, token, tick_ms, time, key } => {
                with_bytes(WELCOME, version.into(), token.as_bytes());
                identity.encode(out);
                put_varint(out, tick_ms.into());
                time.encode(out);
                put_bytes(out, key);
            }
            Self::Receipts(txn, receipts) => with_bytes(RECEIPTS, txn.0, receipts),
            Self::Pong(number, time) => {
                head(out, PONG, number);
                time.encode(out);
            }
            Self::Rejected(why) => {
                out.push(REJECTED);
                put_bytes(out, why.as_bytes());
            }
            Self::Committed(call, txn) => {
                head(out, COMMITTED, call.0);
                put_varint(out, txn.0);
            }
            Self::Update { tick, txn } => {
                head(out, UPDATE, tick.into());
                put_varint(out, txn.0);
            }
            Self::Patch { handle, table, changes } => {
                head(out, PATCH, handle.0.into());
                put_varint(out, table.into());
                put_bytes(out, changes);
            }
            Self::Event(row) => {
                out.push(EVENT);
                put_bytes(out, row);
            }
            Self::In(view) => head(out, IN, view.0.into()),
            Self::Drop(handle) => head(out, DROP, handle.0.into()),
            Self::EventsMissed(count) => head(out, EVENTS_MISSED, count),
            Self::Ready => out.push(READY),
            Self::Columns(json) => {
                out.push(COLUMNS);
                put_bytes(out, json.as_bytes());
            }
            Self::Announcement { text, restart_in_ms } => {
                let text = &text[..text.floor_char_boundary(ANNOUNCEMENT_BYTES_MAX)];
                let mut body = Vec::new();
                put_bytes(&mut body, text.as_bytes());
                put_varint(&mut body, restart_in_ms.map_or(0, |ms| u64::from(ms) + 1));
                out.push(ANNOUNCEMENT);
                put_bytes(out, &body);
            }
            Self::Unknown(kind, body) => {
                out.push(kind);
                put_bytes(out, body);
            }
        }
    }

    /// Reads the next notice.
    #[inline]
    pub fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(match reader.byte()? {
            WELCOME => Self::Welcome {
                version: reader.number()?,
                token: reader.text()?,
                identity: Identity::decode(reader)?,
                tick_ms: reader.number()?,
                time: Timestamp::decode(reader)?,
                key: reader.bytes()?,
            },
            RECEIPTS => Self::Receipts(TxnId(reader.varint()?), reader.bytes()?),
            PONG => Self::Pong(reader.varint()?, Timestamp::decode(reader)?),
            REJECTED => Self::Rejected(reader.text()?),
            COMMITTED => Self::Committed(CallId(reader.varint()?), TxnId(reader.varint()?)),
            FAILED => Self::Failed(CallId(reader.varint()?), reader.text()?),
            UPDATE => Self::Update { tick: reader.number()?, txn: TxnId(reader.varint()?) },
            OPENED => Self::Opened(ViewId(reader.number()?), reader.text()?),
            REFUSED => Self::Refused(ViewId(reader.number()?), reader.text()?),
            IN => Self::In(ViewId(reader.number()?)),
            PUT => Self::Put(Handle(reader.number()?), reader.bytes()?),
            PATCH => Self::Patch {
                handle: Handle(reader.number()?),
                table: reader.number()?,
                changes: reader.bytes()?,
            },
            DROP => Self::Drop(Handle(reader.number()?)),
            EVENT => Self::Event(reader.bytes()?),
            EVENTS_MISSED => Self::EventsMissed(reader.varint()?),
            READY => Self::Ready,
            COLUMNS => Self::Columns(reader.text()?),
            ANNOUNCEMENT => Self::announcement(Reader::new(reader.bytes()?))?,
            kind @ FIRST_SKIPPABLE.. => Self::Unknown(kind, reader.bytes()?),
            _ => return Err(DecodeError::Invalid("kind of notice")),
        })
    }

    fn announcement(mut body: Reader<'a>) -> Result<Self, DecodeError> {
        let text = body.text()?;
        if text.len() > ANNOUNCEMENT_BYTES_MAX {
            return Err(DecodeError::Invalid("length of an announcement"));
        }
        let restart_in_ms = body.varint()?.checked_sub(1).map(u32::try_from).transpose();
        let restart_in_ms = restart_in_ms.or(Err(DecodeError::Invalid("time until a restart")))?;
        Ok(Self::Announcement { text, restart_in_ms })
    }
}
