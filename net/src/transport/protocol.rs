//! What each protocol gives the endpoint: for every connection, an ordered byte stream in
//! each direction and unreliable messages.
//!
//! A protocol has no UDP socket and no clock. The endpoint numbers the connections, and passes a
//! number only between the call that opened it and `remove`.

use std::{net::SocketAddr, ops::ControlFlow, time::Instant};

use super::{Outbox, Path, framing::SendQueue};

pub(super) const TIMED_OUT: &str = "timed out: nothing heard from the peer";
pub(super) const SERVER_FULL: &str = "refused: the server is full";

pub(super) trait Protocol {
    /// Takes any bytes at all, and returns the connection they were for. It returns `vacancy` to
    /// say that it has accepted a new connection under that number.
    fn handle_datagram(
        &mut self,
        now: Instant,
        path: Path,
        bytes: &[u8],
        vacancy: Option<usize>,
        outbox: &mut Outbox,
    ) -> Option<usize>;

    fn handle_timeout(&mut self, now: Instant, index: usize);

    /// Sends what it can, taking stream bytes from `queue`, and returns when to call
    /// `handle_timeout`. `None` means that the connection has nothing left to do, ever.
    fn poll_transmit(
        &mut self,
        now: Instant,
        index: usize,
        queue: &mut SendQueue,
        outbox: &mut Outbox,
    ) -> Option<Instant>;

    /// What has changed since the last call.
    fn poll_changes(&mut self, index: usize) -> Changes;

    /// Hands over the stream bytes that have arrived in order, and lets the peer send more.
    fn read_stream(&mut self, index: usize, read: &mut dyn FnMut(&[u8]) -> ControlFlow<()>);

    fn read_unreliable(&mut self, index: usize, read: &mut dyn FnMut(&[u8]));

    fn send_reliable(&mut self, _index: usize, queue: &mut SendQueue, bytes: &[u8]) {
        queue.push_message(bytes);
    }

    fn send_goodbye(&mut self, _index: usize, queue: &mut SendQueue, reason: &str) {
        queue.push_goodbye(reason);
    }

    fn send_unreliable(&mut self, index: usize, queue: &mut SendQueue, bytes: &[u8]);

    /// Ends the connection at once and tells the peer why, if that packet arrives. It is called
    /// once for every connection, lost or not, before `remove`.
    fn abort(&mut self, now: Instant, index: usize, unsent: SendQueue, reason: &str);

    fn remove(&mut self, index: usize);
}

#[derive(Default)]
pub(super) struct Changes {
    pub connected: Option<SocketAddr>,
    pub lost: Option<String>,
}

/// A protocol's connections, by the endpoint's numbers.
pub(super) struct Table<T>(Vec<Option<Box<T>>>);

impl<T> Table<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn insert(&mut self, index: usize, value: T) {
        if self.0.len() <= index {
            self.0.resize_with(index + 1, || None);
        }
        assert!(self.0[index].replace(Box::new(value)).is_none(), "the number is vacant");
    }

    pub fn contains(&self, index: usize) -> bool {
        self.0.get(index).is_some_and(Option::is_some)
    }

    pub fn get(&mut self, index: usize) -> &mut T {
        self.0[index].as_mut().expect("the number is in use")
    }

    pub fn remove(&mut self, index: usize) -> Box<T> {
        self.0[index].take().expect("the number is in use")
    }
}

/// Unguessable bytes, for keys and for the names of connections.
pub(super) fn random<const N: usize>() -> [u8; N] {
    let bytes = ring::rand::generate(&ring::rand::SystemRandom::new());
    bytes.expect("the system has randomness").expose()
}
