//! Reliable UDP by the laminar crate: routes datagrams to sessions and decides whom to accept.
//!
//! Nothing is kept for a client until it returns a cookie, which proves that it receives at its
//! address. Until then no answer is larger than the datagram that caused it.

mod channel;
mod envelope;
mod session;
mod window;

use std::{
    collections::HashMap,
    mem,
    net::{IpAddr, SocketAddr},
    ops::ControlFlow,
    time::Instant,
};

use ring::hmac;

use self::{
    envelope::{Body, Cookie, REFUSED_FULL, REFUSED_VERSION, VERSION},
    session::Session,
};
use super::{
    Error, Limits, Outbox, Path, SocketId,
    framing::SendQueue,
    limits::LAMINAR_COOKIE_PERIOD,
    protocol::{Changes, Protocol, Table, random},
};

pub(super) struct Laminar {
    limits: Limits,
    /// The socket that accepts, and the start of the first cookie period.
    listener: Option<(SocketId, Instant)>,
    cookie_key: hmac::Key,
    sessions: Table<Session>,
    /// Peers choose these keys, so the map keeps its default, seeded hash.
    index_by_name: HashMap<(SocketId, SocketAddr, u64), usize>,
    /// Sessions that have not been aborted.
    live_count: usize,
    scratch: Vec<u8>,
}

impl Laminar {
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: *limits,
            listener: None,
            cookie_key: hmac::Key::new(hmac::HMAC_SHA256, &random::<32>()),
            sessions: Table::new(),
            index_by_name: HashMap::new(),
            live_count: 0,
            scratch: Vec::new(),
        }
    }

    pub fn listen(&mut self, now: Instant, socket: SocketId) {
        self.listener = Some((socket, now));
    }

    pub fn connect(&mut self, now: Instant, index: usize, path: Path) -> Result<(), Error> {
        if self.is_full() {
            return Err(Error::Full);
        }
        self.insert(index, Session::dial(now, path, u64::from_le_bytes(random())));
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.live_count >= self.limits.laminar_connections_max
    }

    fn insert(&mut self, index: usize, session: Session) {
        self.index_by_name.insert((session.path.socket, session.path.peer, session.number), index);
        self.sessions.insert(index, session);
        self.live_count += 1;
    }

    fn cookie(&self, period: u64, peer: SocketAddr, number: u64) -> Cookie {
        let ip = match peer.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        let mut mac = hmac::Context::with_key(&self.cookie_key);
        mac.update(&period.to_le_bytes());
        mac.update(&ip.octets());
        mac.update(&peer.port().to_le_bytes());
        mac.update(&number.to_le_bytes());
        *mac.sign().as_ref().first_chunk().expect("the tag has 32 bytes")
    }
}

/// Compares in constant time, so that timing does not spell a cookie out.
fn same_cookie(a: Cookie, b: Cookie) -> bool {
    std::hint::black_box(u128::from_le_bytes(a) ^ u128::from_le_bytes(b)) == 0
}

impl Protocol for Laminar {
    fn handle_datagram(
        &mut self,
        now: Instant,
        path: Path,
        bytes: &[u8],
        vacancy: Option<usize>,
        outbox: &mut Outbox,
    ) -> Option<usize> {
        let (number, body) = envelope::parse(bytes)?;
        if let Some(&index) = self.index_by_name.get(&(path.socket, path.peer, number)) {
            self.sessions.get(index).receive(now, body, outbox);
            return Some(index);
        }
        let Body::Hello { version, cookie } = body else { return None };
        let (_, start) = self.listener.filter(|(socket, _)| *socket == path.socket)?;
        let period =
            now.saturating_duration_since(start).as_secs() / LAMINAR_COOKIE_PERIOD.as_secs();
        let current = self.cookie(period, path.peer, number);
        let answer = if version != VERSION {
            Body::Refusal { code: REFUSED_VERSION }
        } else if !same_cookie(cookie, current)
            && !same_cookie(cookie, self.cookie(period.wrapping_sub(1), path.peer, number))
        {
            Body::Challenge { cookie: current }
        } else if let Some(index) = vacancy.filter(|_| !self.is_full()) {
            self.insert(index, Session::accept(now, path, number));
            return Some(index);
        } else {
            Body::Refusal { code: REFUSED_FULL }
        };
        envelope::write(&mut self.scratch, number, answer);
        outbox.push(path, &self.scratch);
        None
    }

    fn handle_timeout(&mut self, now: Instant, index: usize) {
        self.sessions.get(index).handle_timeout(now, &self.limits);
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        index: usize,
        queue: &mut SendQueue,
        outbox: &mut Outbox,
    ) -> Option<Instant> {
        self.sessions.get(index).poll_transmit(now, &self.limits, queue, outbox)
    }

    fn poll_changes(&mut self, index: usize) -> Changes {
        mem::take(&mut self.sessions.get(index).changes)
    }

    fn read_stream(&mut self, index: usize, read: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) {
        if let Some(channel) = self.sessions.get(index).channel() {
            channel.read_stream(read);
        }
    }

    fn read_unreliable(&mut self, index: usize, read: &mut dyn FnMut(&[u8])) {
        if let Some(channel) = self.sessions.get(index).channel() {
            channel.read_unreliable(read);
        }
    }

    fn send_unreliable(&mut self, index: usize, _: &mut SendQueue, bytes: &[u8]) {
        if let Some(channel) = self.sessions.get(index).channel() {
            channel.send_unreliable(bytes);
        }
    }

    fn abort(&mut self, now: Instant, index: usize, _: SendQueue, reason: &str) {
        self.sessions.get(index).abort(now, reason);
        self.live_count -= 1;
    }

    fn remove(&mut self, index: usize) {
        let session = self.sessions.remove(index);
        self.index_by_name.remove(&(session.path.socket, session.path.peer, session.number));
    }
}
