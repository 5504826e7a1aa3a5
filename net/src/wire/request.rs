//! What a client sends reliably.

use worldkeep_schema::{DecodeError, Reader, put_bytes, put_varint};

use super::{Query, ViewId};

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
    },
    /// Opens a view.
    Subscribe(ViewId, Box<Query>),
    /// Closes a view.
    Unsubscribe(ViewId),
}

const HELLO: u8 = 1;
const DECLARE: u8 = 2;
const CALL: u8 = 3;
const CALL_AT_ONCE: u8 = 4;
const SUBSCRIBE: u8 = 5;
const UNSUBSCRIBE: u8 = 6;

impl<'a> Request<'a> {
    /// Appends the encoding.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Hello { version, world, token } => {
                head(out, HELLO, version.into());
                put_bytes(out, world.as_bytes());
                put_bytes(out, token.as_bytes());
            }
            Self::Declare { name, signature } => {
                out.push(DECLARE);
                put_bytes(out, name.as_bytes());
                put_bytes(out, signature.as_bytes());
            }
            Self::Call { reducer, args, reply } => {
                head(out, if reply == Reply::AtOnce { CALL_AT_ONCE } else { CALL }, reducer.into());
                put_bytes(out, args);
            }
            Self::Subscribe(view, ref query) => {
                head(out, SUBSCRIBE, view.0.into());
                query.encode(out);
            }
            Self::Unsubscribe(view) => head(out, UNSUBSCRIBE, view.0.into()),
        }
    }

    /// Reads the next request.
    #[inline]
    pub fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(match reader.byte()? {
            HELLO => Self::Hello {
                version: reader.number()?,
                world: reader.text()?,
                token: reader.text()?,
            },
            DECLARE => Self::Declare { name: reader.text()?, signature: reader.text()? },
            kind @ (CALL | CALL_AT_ONCE) => Self::Call {
                reducer: reader.number()?,
                args: reader.bytes()?,
                reply: if kind == CALL { Reply::WithUpdate } else { Reply::AtOnce },
            },
            SUBSCRIBE => Self::Subscribe(ViewId(reader.number()?), Query::decode(reader)?.into()),
            UNSUBSCRIBE => Self::Unsubscribe(ViewId(reader.number()?)),
            _ => return Err(DecodeError::Invalid("kind of request")),
        })
    }
}

/// Appends a kind and the number that follows it.
#[inline]
pub(super) fn head(out: &mut Vec<u8>, kind: u8, number: u64) {
    out.push(kind);
    put_varint(out, number);
}
