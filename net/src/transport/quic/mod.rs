//! QUIC by quinn-proto: routes datagrams to connections and decides whom to accept.
//!
//! One quinn endpoint serves all of a node's sockets, since connection ids do the routing. Clients
//! that have not proved their address can hold only a few handshakes between them.

mod config;
mod congestion;
mod session;

use std::{mem, ops::ControlFlow, sync::Arc, time::Instant};

use bytes::{Bytes, BytesMut};
use quinn_proto::{ClientConfig, DatagramEvent, Endpoint, Incoming, Side, Transmit};
use worldkeep_simd::prefetch;

pub(super) use self::config::provider;
use self::session::Session;
use super::{
    Certificate, Error, Limits, Outbox, Path, SocketId, Trust,
    framing::SendQueue,
    limits::{QUIC_HANDSHAKES_MAX, QUIC_HANDSHAKES_UNPROVEN_MAX},
    protocol::{Changes, Protocol, Table},
};

pub(super) struct Quic {
    endpoint: Endpoint,
    limits: Limits,
    listener: Option<SocketId>,
    /// The last client settings, since a node mostly dials one server.
    client: Option<(Trust, ClientConfig)>,
    sessions: Table<Session>,
    index_by_handle: Vec<usize>,
    handshake_count: usize,
    scratch: Vec<u8>,
}

impl Quic {
    pub fn new(limits: &Limits) -> Self {
        Self {
            endpoint: Endpoint::new(Arc::default(), None, true, None),
            limits: *limits,
            listener: None,
            client: None,
            sessions: Table::new(),
            index_by_handle: Vec::new(),
            handshake_count: 0,
            scratch: Vec::new(),
        }
    }

    pub fn listen(
        &mut self,
        socket: SocketId,
        certificate: &Certificate,
        port: u16,
        shard: (usize, usize),
    ) {
        let endpoint = config::listening_endpoint(certificate, port, shard);
        let server = config::server(certificate, config::transport(&self.limits, Side::Server));
        self.endpoint = Endpoint::new(Arc::new(endpoint), Some(Arc::new(server)), true, None);
        self.listener = Some(socket);
    }

    pub fn connect(
        &mut self,
        now: Instant,
        index: usize,
        path: Path,
        trust: &Trust,
    ) -> Result<(), Error> {
        let config = match &self.client {
            Some((cached, config)) if cached == trust => config.clone(),
            _ => {
                let config = config::client(trust, config::transport(&self.limits, Side::Client))?;
                self.client.insert((trust.clone(), config)).1.clone()
            }
        };
        let opened = (self.endpoint.connect(now, config, path.peer, trust.server_name()))
            .map_err(|cause| Error::Config(format!("cannot connect to {}: {cause}", path.peer)))?;
        self.insert(index, Session::new(now, path.socket, opened));
        Ok(())
    }

    fn insert(&mut self, index: usize, session: Session) {
        if self.index_by_handle.len() <= session.handle.0 {
            self.index_by_handle.resize(session.handle.0 + 1, 0);
        }
        self.index_by_handle[session.handle.0] = index;
        self.handshake_count += usize::from(session.accepting);
        self.sessions.insert(index, session);
    }

    /// Returns the new connection's number, or else any answer to send.
    fn admit(
        &mut self,
        now: Instant,
        socket: SocketId,
        incoming: Incoming,
        vacancy: Option<usize>,
    ) -> Result<usize, Option<Transmit>> {
        if self.listener != Some(socket) || self.handshake_count >= QUIC_HANDSHAKES_MAX {
            self.endpoint.ignore(incoming);
            return Err(None);
        }
        let Some(index) = vacancy else {
            return Err(Some(self.endpoint.refuse(incoming, &mut self.scratch)));
        };
        if self.handshake_count >= QUIC_HANDSHAKES_UNPROVEN_MAX && incoming.may_retry() {
            return Err(self.endpoint.retry(incoming, &mut self.scratch).ok());
        }
        let opened = self.endpoint.accept(incoming, now, &mut self.scratch, None);
        self.insert(index, Session::new(now, socket, opened.map_err(|error| error.response)?));
        Ok(index)
    }

    /// Lets the connection ask quinn's endpoint for connection ids, and give them back.
    fn exchange_events(endpoint: &mut Endpoint, session: &mut Session) {
        while let Some(request) = session.connection.poll_endpoint_events() {
            if let Some(answer) = endpoint.handle_event(session.handle, request) {
                session.connection.handle_event(answer);
            }
        }
    }
}

impl Protocol for Quic {
    fn handle_datagram(
        &mut self,
        now: Instant,
        path: Path,
        bytes: &[u8],
        vacancy: Option<usize>,
        outbox: &mut Outbox,
    ) -> Option<usize> {
        self.scratch.clear();
        let (Path { peer, local_ip, socket }, bytes) = (path, BytesMut::from(bytes));
        let answer =
            match self.endpoint.handle(now, peer, local_ip, None, bytes, &mut self.scratch)? {
                DatagramEvent::ConnectionEvent(handle, event) => {
                    let index = self.index_by_handle[handle.0];
                    let session = self.sessions.get(index);
                    prefetch(session);
                    session.connection.handle_event(event);
                    Self::exchange_events(&mut self.endpoint, session);
                    return Some(index);
                }
                DatagramEvent::NewConnection(new) => match self.admit(now, socket, new, vacancy) {
                    Ok(index) => return Some(index),
                    Err(answer) => answer?,
                },
                DatagramEvent::Response(answer) => answer,
            };
        outbox.push(path, &self.scratch[..answer.size]);
        None
    }

    fn handle_timeout(&mut self, now: Instant, index: usize) {
        self.sessions.get(index).connection.handle_timeout(now);
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        index: usize,
        queue: &mut SendQueue,
        outbox: &mut Outbox,
    ) -> Option<Instant> {
        let session = self.sessions.get(index);
        prefetch(session);
        Self::exchange_events(&mut self.endpoint, session);
        let due = session.poll_transmit(now, queue, &mut self.scratch, outbox);
        Self::exchange_events(&mut self.endpoint, session);
        due
    }

    fn poll_changes(&mut self, index: usize) -> Changes {
        let session = self.sessions.get(index);
        let changes = session.poll_changes();
        if changes.connected.is_some() {
            self.handshake_count -= usize::from(mem::take(&mut session.accepting));
        }
        changes
    }

    fn read_stream(&mut self, index: usize, read: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) {
        self.sessions.get(index).read_stream(read);
    }

    fn read_unreliable(&mut self, index: usize, read: &mut dyn FnMut(&[u8])) {
        let connection = &mut self.sessions.get(index).connection;
        while let Some(bytes) = connection.datagrams().recv() {
            read(&bytes);
        }
    }

    fn send_unreliable(&mut self, index: usize, _: &mut SendQueue, bytes: &[u8]) {
        self.sessions.get(index).send_unreliable(bytes);
    }

    fn abort(&mut self, now: Instant, index: usize, _: SendQueue, reason: &str) {
        let reason = Bytes::copy_from_slice(reason.as_bytes());
        self.sessions.get(index).connection.close(now, 0u32.into(), reason);
    }

    fn remove(&mut self, index: usize) {
        let session = self.sessions.remove(index);
        self.handshake_count -= usize::from(session.accepting);
        if !session.connection.is_drained() {
            self.endpoint.handle_event(session.handle, quinn_proto::EndpointEvent::drained());
        }
    }
}
