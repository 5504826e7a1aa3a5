//! WebSocket over TCP, for browsers and for networks that block UDP.
//!
//! A node does not listen for it. An HTTP server replies to the request with [`answer`] and gives
//! the socket to [`Node::adopt`](super::Node::adopt).
//!
//! Unlike the other protocols this one owns its sockets, since each connection has one. They share
//! an epoll set, which is one entry in the node's, so a crowd here cannot delay datagrams or wakes.

mod frames;
mod handshake;
mod input;
mod session;
mod stream;

use std::{
    io,
    net::{SocketAddr, TcpStream},
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

use rustls::{ClientConfig, ClientConnection, ServerConnection, pki_types::ServerName};

pub use self::handshake::{PATH, SUBPROTOCOL, answer};
use self::{handshake::Handshake, session::Session};
pub use super::syscall::raise_open_files_limit;
use super::{
    Error, Impairment, Limits, Outbox, Path, Traffic, Trust,
    framing::SendQueue,
    impairment::Fate,
    limits::{WEBSOCKET_POLL_SOCKETS_MAX, WEBSOCKET_READ_BYTES},
    protocol::{Changes, Protocol, SERVER_FULL, Table},
    syscall::Epoll,
};

/// A connection whose request has been answered with 101.
pub struct Upgraded {
    /// Its socket.
    pub tcp: TcpStream,
    /// Its TLS state, for `wss`.
    pub tls: Option<ServerConnection>,
    /// Plain text that was read past the end of the request.
    pub read: Vec<u8>,
    /// The address for the `Connected` event. Behind a proxy it is not the socket's.
    pub peer: SocketAddr,
    /// Dropped when the socket closes, so that the caller can count sockets.
    pub place: Box<dyn Send>,
}

/// What the sessions of one node share.
struct Surroundings {
    limits: Limits,
    /// Only a node has one, and an endpoint without it has no sessions.
    epoll: Option<Epoll>,
    scratch: Vec<u8>,
    traffic: Traffic,
    fate: Fate,
}

impl Surroundings {
    fn epoll(&self) -> &Epoll {
        self.epoll.as_ref().expect("sessions come after `start`")
    }
}

pub(super) struct WebSockets {
    sessions: Table<Session>,
    around: Surroundings,
    /// The last settings made, since a crowd dials one server.
    tls: Option<(Trust, Arc<ClientConfig>)>,
}

impl WebSockets {
    pub fn new(limits: &Limits) -> Self {
        let (epoll, scratch, traffic, fate) = Default::default();
        let around = Surroundings { limits: *limits, epoll, scratch, traffic, fate };
        Self { sessions: Table::new(), around, tls: None }
    }

    /// Returns the set of all sockets, which is readable while any of them is ready.
    pub fn start(&mut self) -> io::Result<&Epoll> {
        self.around.scratch = vec![0; WEBSOCKET_READ_BYTES];
        Ok(self.around.epoll.insert(Epoll::new()?))
    }

    pub fn connect(
        &mut self,
        now: Instant,
        index: usize,
        (addr, host): (SocketAddr, &str),
        trust: Option<&Trust>,
    ) -> Result<(), Error> {
        if self.around.epoll.is_none() {
            return Err(Error::Config("WebSocket needs a node, not a bare endpoint".into()));
        }
        let tls = trust.map(|trust| self.start_tls(trust, host)).transpose()?;
        let session = Session::dialled(now, addr, Handshake::new(host)?, tls, &self.around.limits);
        self.sessions.insert(index, session);
        Ok(())
    }

    /// With no vacancy the peer is told so, if one write can do it.
    pub fn accept(
        &mut self,
        now: Instant,
        vacancy: Option<usize>,
        upgraded: Upgraded,
    ) -> Result<(), Error> {
        let mut session = Session::accepted(now, upgraded, &self.around.limits)?;
        let Some(index) = vacancy else {
            session.abort(now, SendQueue::default(), SERVER_FULL);
            session.transmit(now, u64::MAX, &mut SendQueue::default(), &mut self.around);
            return Err(Error::Full);
        };
        self.sessions.insert(index, session);
        Ok(())
    }

    /// Lists a bounded number of connections whose sockets are ready. The rest are first next time.
    pub fn poll_ready(&mut self, indexes: &mut Vec<u64>) -> io::Result<()> {
        let Some(epoll) = &mut self.around.epoll else { return Ok(()) };
        epoll.wait::<WEBSOCKET_POLL_SOCKETS_MAX>(Duration::ZERO, indexes)?;
        // A closed socket stays in the set while a child process, not yet past exec, has a copy.
        indexes.retain(|&index| self.sessions.contains(index as usize));
        Ok(())
    }

    pub fn receive(&mut self, now: Instant, index: usize) {
        self.sessions.get(index).receive(now, &mut self.around);
    }

    pub fn traffic(&self) -> Traffic {
        self.around.traffic
    }

    pub fn impair(&mut self, impairment: Impairment) {
        self.around.fate = Fate::new(impairment);
    }

    fn start_tls(&mut self, trust: &Trust, host: &str) -> Result<Box<rustls::Connection>, Error> {
        let unusable = |problem: &dyn std::fmt::Display| Error::Config(format!("TLS: {problem}"));
        let config = match &self.tls {
            Some((known, config)) if known == trust => config.clone(),
            _ => {
                let builder = ClientConfig::builder_with_provider(super::quic::provider())
                    .with_safe_default_protocol_versions()
                    .expect("ring has the default versions");
                self.tls.insert((trust.clone(), trust.apply(builder)?.into())).1.clone()
            }
        };
        // A pin checks no name, but a proxy may choose its certificate by the one that is sent.
        let named_host = ServerName::try_from(host.split(':').next().unwrap_or(host)).ok();
        let name = match named_host.filter(|_| matches!(trust, Trust::Pinned(_))) {
            Some(name) => name,
            None => ServerName::try_from(trust.server_name()).map_err(|why| unusable(&why))?,
        };
        let tls = ClientConnection::new(config, name.to_owned()).map_err(|why| unusable(&why))?;
        Ok(Box::new(tls.into()))
    }
}

impl Protocol for WebSockets {
    fn handle_datagram(
        &mut self,
        _: Instant,
        _: Path,
        _: &[u8],
        _: Option<usize>,
        _: &mut Outbox,
    ) -> Option<usize> {
        None
    }

    fn handle_timeout(&mut self, now: Instant, index: usize) {
        self.sessions.get(index).handle_timeout(now, &mut self.around);
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        index: usize,
        queue: &mut SendQueue,
        _: &mut Outbox,
    ) -> Option<Instant> {
        self.sessions.get(index).transmit(now, index as u64, queue, &mut self.around)
    }

    fn poll_changes(&mut self, index: usize) -> Changes {
        self.sessions.get(index).poll_changes()
    }

    fn read_stream(&mut self, index: usize, read: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) {
        self.sessions.get(index).read_reliable(|bytes| _ = read(bytes));
    }

    fn read_unreliable(&mut self, index: usize, read: &mut dyn FnMut(&[u8])) {
        self.sessions.get(index).read_unreliable(read);
    }

    fn send_reliable(&mut self, index: usize, queue: &mut SendQueue, bytes: &[u8]) {
        self.sessions.get(index).push_message(queue, bytes);
    }

    fn send_goodbye(&mut self, index: usize, queue: &mut SendQueue, reason: &str) {
        self.sessions.get(index).push_goodbye(queue, reason);
    }

    fn send_unreliable(&mut self, index: usize, queue: &mut SendQueue, bytes: &[u8]) {
        self.sessions.get(index).push_unreliable(queue, bytes);
    }

    fn abort(&mut self, now: Instant, index: usize, unsent: SendQueue, reason: &str) {
        self.sessions.get(index).abort(now, unsent, reason);
    }

    fn remove(&mut self, index: usize) {
        self.sessions.remove(index);
    }
}
