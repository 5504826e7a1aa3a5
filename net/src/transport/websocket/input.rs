//! Sorts the plain text of one connection: first the server's answer, and then each class of
//! message. Reliable messages are put in the framing that the endpoint reads.

use super::{
    frames::{End, Incoming, Reader},
    handshake::Handshake,
};
use crate::transport::framing::{SendQueue, empty};

/// What has been read and not yet reported.
pub(super) struct Input {
    pub handshake: Option<Box<Handshake>>,
    reader: Reader,
    pub has_opened: bool,
    pub reliable: SendQueue,
    /// Each after its length, in two bytes.
    unreliable: Vec<u8>,
    /// Only the latest is answered, so that pings cannot fill the queue.
    pub ping: Option<Vec<u8>>,
    pub end: Option<End>,
}

impl Input {
    /// Only a client has a handshake left to do.
    pub fn new(handshake: Option<Handshake>, message_bytes_max: usize) -> Self {
        Self {
            reader: Reader::new(handshake.is_some(), message_bytes_max),
            has_opened: handshake.is_none(),
            handshake: handshake.map(Box::new),
            reliable: SendQueue::default(),
            unreliable: Vec::new(),
            ping: None,
            end: None,
        }
    }

    pub fn read_unreliable(&mut self, read: &mut dyn FnMut(&[u8])) {
        let mut rest = &self.unreliable[..];
        while let Some((length, bytes)) = rest.split_first_chunk() {
            let message;
            (message, rest) = bytes.split_at(u16::from_le_bytes(*length).into());
            read(message);
        }
        empty(&mut self.unreliable);
    }

    pub fn take(&mut self, bytes: &[u8]) {
        if self.end.is_some() {
            return;
        }
        if let Some(handshake) = &mut self.handshake {
            match handshake.read(bytes) {
                Ok(None) => {}
                Ok(Some(rest)) => {
                    (self.handshake, self.has_opened) = (None, true);
                    self.take(&rest);
                }
                Err(problem) => self.end = Some(End::Fault(problem)),
            }
            return;
        }
        let read = self.reader.read(bytes, |whole| match whole {
            Incoming::Reliable(bytes) => self.reliable.push_message(bytes),
            Incoming::Unreliable(bytes) => {
                self.unreliable.extend((bytes.len() as u16).to_le_bytes());
                self.unreliable.extend_from_slice(bytes);
            }
            Incoming::Ping(bytes) => self.ping = Some(bytes.to_vec()),
        });
        self.end = read.err();
    }
}
