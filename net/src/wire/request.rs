//! What a client sends reliably.

use worldkeep_schema::{Data, DecodeError, Reader, Timestamp, put_bytes, put_varint};

use super::{Query, RECEIPT_WINDOW_CALLS, ViewId};

/// When the outcome of a call is sent. Either way it is durable first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reply {
    /// With the next update, so that the client's views already show the call's effects. On a
    /// connection that has never subscribed, at once.
    #[default]
    WithUpdate,
    /// As soon as it is durable, perhaps before the views show it.
    AtOnce,
}

/// The connection that a client has lost, and the calls with receipts that it left unanswered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resume<'a> {
    /// The key from that connection's welcome.
    pub key: &'a [u8],
    /// The receipt number of the oldest such call.
    pub first: u64,
    /// How many receipt numbers to ask about, up to [`RECEIPT_WINDOW_CALLS`].
    pub count: u32,
    /// The last time that the server had told when the oldest such call was sent.
    pub sent_after: Timestamp,
}

/// One request from a client.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Request<'a> {
    /// The first request on a connection. Its layout is the same in every version.
    Hello {
        /// The client's protocol version.
        version: u32,
        /// The world to enter.
        world: &'a str,
        /// A token from an earlier welcome or from the HTTP API; empty for a new guest.
        token: &'a str,
        /// An earlier connection, which this one replaces.
        resume: Option<Resume<'a>>,
    },
    /// Gives a reducer the connection's next reducer number, counting from 0.
    Declare {
        /// The reducer.
        name: &'a str,
        /// The JSON of the fields that the client will send, so that the server can check them and
        /// adapt them to a newer module; or empty, if they are exactly the reducer's own.
        signature: &'a str,
    },
    /// Calls a reducer. The call takes the connection's next [`CallId`](super::CallId).
    Call {
        /// The number from [`Declare`](Self::Declare).
        reducer: u32,
        /// The encoded arguments.
        args: &'a [u8],
        /// When to send the outcome.
        reply: Reply,
        /// Whether it also takes the connection's next receipt number, by which a later connection
        /// can ask how it went.
        has_receipt: bool,
    },
    /// Opens a view.
    Subscribe(ViewId, Box<Query>),
    /// Closes a view.
    Unsubscribe(ViewId),
    /// Asks for the server's time. The answer repeats this number.
    Ping(u64),
}

const HELLO: u8 = 1;
const DECLARE: u8 = 2;
const CALL: u8 = 3;
const CALL_AT_ONCE: u8 = 4;
const SUBSCRIBE: u8 = 5;
const UNSUBSCRIBE: u8 = 6;
const RECEIPT_CALL: u8 = 7;
const RECEIPT_CALL_AT_ONCE: u8 = 8;
const PING: u8 = 9;
const HELLO_AGAIN: u8 = 10;

impl<'a> Request<'a> {
    /// Appends the encoding.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Hello { version, world, token, resume } => {
                head(out, if resume.is_some() { HELLO_AGAIN } else { HELLO }, version.into());
                put_bytes(out, world.as_bytes());
                put_bytes(out, token.as_bytes());
                if let Some(Resume { key, first, count, sent_after }) = resume {
                    put_bytes(out, key);
                    put_varint(out, first);
                    put_varint(out, count.into());
                    sent_after.encode(out);
                }
            }
            Self::Declare { name, signature } => {
                out.push(DECLARE);
                put_bytes(out, name.as_bytes());
                put_bytes(out, signature.as_bytes());
            }
            Self::Call { reducer, args, reply, has_receipt } => {
                let kind = if has_receipt { RECEIPT_CALL } else { CALL };
                head(out, kind + u8::from(reply == Reply::AtOnce), reducer.into());
                put_bytes(out, args);
            }
            Self::Subscribe(view, ref query) => {
                head(out, SUBSCRIBE, view.0.into());
                query.encode(out);
            }
            Self::Unsubscribe(view) => head(out, UNSUBSCRIBE, view.0.into()),
            Self::Ping(number) => head(out, PING, number),
        }
    }

    /// Reads the next request.
    #[inline]
    pub fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(match reader.byte()? {
            kind @ (HELLO | HELLO_AGAIN) => Self::Hello {
                version: reader.number()?,
                world: reader.text()?,
                token: reader.text()?,
                resume: (kind == HELLO_AGAIN).then(|| Resume::decode(reader)).transpose()?,
            },
            DECLARE => Self::Declare { name: reader.text()?, signature: reader.text()? },
            kind @ (CALL | CALL_AT_ONCE | RECEIPT_CALL | RECEIPT_CALL_AT_ONCE) => Self::Call {
                reducer: reader.number()?,
                args: reader.bytes()?,
                reply: match kind {
                    CALL | RECEIPT_CALL => Reply::WithUpdate,
                    _ => Reply::AtOnce,
                },
                has_receipt: kind >= RECEIPT_CALL,
            },
            SUBSCRIBE => Self::Subscribe(ViewId(reader.number()?), Query::decode(reader)?.into()),
            UNSUBSCRIBE => Self::Unsubscribe(ViewId(reader.number()?)),
            PING => Self::Ping(reader.varint()?),
            _ => return Err(DecodeError::Invalid("kind of request")),
        })
    }
}

impl<'a> Resume<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (key, first, count) = (reader.bytes()?, reader.varint()?, reader.number()?);
        if count > RECEIPT_WINDOW_CALLS {
            return Err(DecodeError::Invalid("count of receipts"));
        }
        Ok(Self { key, first, count, sent_after: Timestamp::decode(reader)? })
    }
}

/// Appends a kind and the number that follows it.
#[inline]
pub(super) fn head(out: &mut Vec<u8>, kind: u8, number: u64) {
    out.push(kind);
    put_varint(out, number);
}
