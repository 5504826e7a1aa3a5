//! Datagrams on their way between an endpoint and its sockets.
//!
//! An outbox keeps all its bytes in one buffer, so a batch costs no allocation once it is warm.

use std::{
    net::{IpAddr, SocketAddr},
    ops::Range,
};

use super::limits::{SEND_BATCH_BYTES, SEND_BATCH_MESSAGES};

/// Names a local socket. The driver chooses the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SocketId(pub u32);

/// The two ends of a datagram's journey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    /// The local socket.
    pub socket: SocketId,
    /// The local address, if the socket has several. A reply must leave from the one the peer used.
    pub local_ip: Option<IpAddr>,
    /// The other end.
    pub peer: SocketAddr,
}

/// Datagrams for one path, laid end to end. All but the last are `segment_bytes` long.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub path: Path,
    pub range: Range<usize>,
    pub segment_bytes: usize,
}

/// Datagrams to send.
#[derive(Debug, Default)]
pub struct Outbox {
    pub(super) bytes: Vec<u8>,
    pub(super) runs: Vec<Run>,
}

impl Outbox {
    /// Each datagram, in the order of its making.
    pub fn datagrams(&self) -> impl Iterator<Item = (Path, &[u8])> {
        self.runs.iter().flat_map(|run| {
            let segments = self.bytes[run.range.clone()].chunks(run.segment_bytes);
            segments.map(|bytes| (run.path, bytes))
        })
    }

    /// Forgets the datagrams, once they are sent.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.runs.clear();
    }

    pub(super) fn push(&mut self, path: Path, bytes: &[u8]) {
        self.push_run(path, bytes, bytes.len());
    }

    pub(super) fn push_run(&mut self, path: Path, bytes: &[u8], segment_bytes: usize) {
        assert!(segment_bytes > 0, "datagrams are never empty");
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.runs.push(Run { path, range: start..self.bytes.len(), segment_bytes });
    }

    pub(super) fn is_full(&self) -> bool {
        self.runs.len() >= SEND_BATCH_MESSAGES || self.bytes.len() >= SEND_BATCH_BYTES
    }
}
