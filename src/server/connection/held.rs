//! Requests that have come on a connection which must wait before it handles them.

use std::time::Instant;

use crate::limits::HELD_REQUEST_BYTES_MAX;
use crate::server::Pass;

/// What a connection waits for. It is not read meanwhile.
pub(super) enum Wait {
    /// The check of an issuer's token, to enter this world.
    Token(Box<str>),
    /// The end of so many connections that it takes over from, to enter this world.
    Predecessors(u8, Box<(Box<str>, Pass)>),
    /// The connect hook, and the calls before it.
    Hook,
    /// Room in its rate.
    Rate(Instant),
}

#[derive(Default)]
pub(super) struct Held {
    bytes: Vec<u8>,
    handled: usize,
}

impl Held {
    pub fn push(&mut self, requests: &[u8]) -> Result<(), String> {
        self.bytes.drain(..std::mem::take(&mut self.handled));
        self.bytes.extend_from_slice(requests);
        match self.bytes.len() > HELD_REQUEST_BYTES_MAX {
            true => Err("too many requests came before the welcome, or over the rate".into()),
            false => Ok(()),
        }
    }

    pub fn requests(&self) -> &[u8] {
        &self.bytes[self.handled..]
    }

    /// Keeps only the last bytes. It copies nothing, since a throttled connection does this often.
    pub fn keep_last(self, count: usize) -> Self {
        if count == 0 {
            Self::default()
        } else {
            Self { handled: self.bytes.len() - count, ..self }
        }
    }
}
