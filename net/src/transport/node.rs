//! Runs an endpoint on real sockets, on the caller's thread, with no async runtime.
//!
//! Nothing is sent between reading input and returning it, so the application's replies share
//! packets with the acknowledgements. One poll reads a bounded amount.

use std::{
    fs::File,
    io::Write,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;

use super::{
    ConnId, Endpoint, Error, Event, ImpairedLink, Impairment, Limits, Listen, Outbox, Path,
    SocketId, Target, Traffic, Transport,
    limits::{POLL_RECEIVE_CALLS_MAX, RECEIVE_BATCH_MESSAGES, SHARDS_MAX, SOCKET_CONNECTIONS_MAX},
    sockets::UdpSocket,
    syscall::{self, Epoll, Inbox},
    websocket::Upgraded,
};

const WAKE_TOKEN: u64 = u64::MAX;
const WEBSOCKETS_TOKEN: u64 = u64::MAX - 1;

/// Ends a node's current or next [`poll`](Node::poll), from any thread.
#[derive(Clone, Debug)]
pub struct Waker(Arc<Wake>);

#[derive(Debug)]
struct Wake {
    pending: AtomicBool,
    eventfd: File,
}

impl Waker {
    /// What was written before this call is visible once that poll returns. Makes no system call
    /// if a wake is already pending.
    pub fn wake(&self) {
        if !self.0.pending.swap(true, Ordering::AcqRel) {
            // This fails only once the counter has reached 2^64.
            let _ = (&self.0.eventfd).write(&1u64.to_ne_bytes());
        }
    }
}

/// One thread's sockets and connections. Dropping it tells every peer, as far as one packet can.
pub struct Node {
    endpoint: Endpoint,
    /// The listeners, and then the sockets that dial.
    sockets: Vec<UdpSocket>,
    listener_count: usize,
    /// How many dialled connections use each socket, and which socket each one uses.
    socket_loads: Vec<usize>,
    dialled: FxHashMap<ConnId, SocketId>,
    epoll: Epoll,
    ready_tokens: Vec<u64>,
    is_behind: bool,
    waker: Waker,
    inbox: Inbox,
    outbox: Outbox,
    inbound_link: ImpairedLink<(Path, Vec<u8>)>,
    outbound_link: ImpairedLink<(Path, Vec<u8>)>,
    traffic: Traffic,
}

impl Node {
    /// Makes `shards` nodes that share the configured ports and divide the connections.
    pub fn listen(config: &Listen, shards: usize) -> Result<Vec<Node>, Error> {
        if !(1..=SHARDS_MAX).contains(&shards) {
            return Err(Error::Config(format!("use 1 to {SHARDS_MAX} shards, not {shards}")));
        }
        let nodes = (0..shards).map(|_| Self::dialer(config.limits));
        let mut nodes = nodes.collect::<Result<Vec<_>, _>>()?;
        if let Some((addr, certificate)) = &config.quic {
            let sockets = UdpSocket::bind(Transport::Quic, *addr, shards)?;
            for (shard, (node, socket)) in nodes.iter_mut().zip(sockets).enumerate() {
                let (port, id) = (socket.addr.port(), node.add_socket(socket)?);
                node.endpoint.accept_quic(id, certificate, port, (shard, shards));
                node.listener_count += 1;
            }
        }
        if let Some(addr) = config.laminar {
            let sockets = UdpSocket::bind(Transport::Laminar, addr, shards)?;
            for (node, socket) in nodes.iter_mut().zip(sockets) {
                let id = node.add_socket(socket)?;
                node.endpoint.accept_laminar(Instant::now(), id);
                node.listener_count += 1;
            }
        }
        Ok(nodes)
    }

    /// Makes a node that only connects. It opens sockets as it needs them.
    pub fn dialer(limits: Limits) -> Result<Node, Error> {
        let (epoll, eventfd) = (Epoll::new()?, syscall::eventfd()?);
        // Edge-triggered, so that each write wakes once and the counter need never be read.
        epoll.add(&eventfd, libc::EPOLLIN | libc::EPOLLET, WAKE_TOKEN)?;
        let mut endpoint = Endpoint::new(limits)?;
        epoll.add(endpoint.websockets_mut().start()?, libc::EPOLLIN, WEBSOCKETS_TOKEN)?;
        Ok(Self {
            endpoint,
            sockets: Vec::new(),
            listener_count: 0,
            socket_loads: Vec::new(),
            dialled: FxHashMap::default(),
            epoll,
            ready_tokens: Vec::new(),
            is_behind: false,
            waker: Waker(Arc::new(Wake { pending: AtomicBool::new(false), eventfd })),
            inbox: Inbox::new(),
            outbox: Outbox::default(),
            inbound_link: ImpairedLink::new(Impairment::default()),
            outbound_link: ImpairedLink::new(Impairment::default()),
            traffic: Traffic::default(),
        })
    }

    /// The address of the listener for `transport`, or else of the first socket that dialled by it.
    pub fn local_addr(&self, transport: Transport) -> Option<SocketAddr> {
        self.sockets.iter().find(|socket| socket.transport == transport).map(|socket| socket.addr)
    }

    /// Starts a handshake. `Connected` or `Closed` follows. Reliable messages may be queued at once.
    pub fn connect(&mut self, target: &Target) -> Result<ConnId, Error> {
        if target.transport() == Transport::WebSocket {
            // It opens a socket of its own.
            return self.endpoint.connect(Instant::now(), SocketId(0), target);
        }
        let socket = self.dialling_socket(target)?;
        let conn = self.endpoint.connect(Instant::now(), socket, target)?;
        self.socket_loads[socket.0 as usize] += 1;
        self.dialled.insert(conn, socket);
        Ok(conn)
    }

    /// Takes over a WebSocket that an HTTP server has accepted. `Connected` follows.
    pub fn adopt(&mut self, upgraded: Upgraded) -> Result<(), Error> {
        self.endpoint.adopt(Instant::now(), upgraded)
    }

    /// A handle that interrupts [`poll`](Self::poll).
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Flushes, waits for input, an event, a wake or `deadline`, and reports what happened.
    ///
    /// Within one packet, reliable messages come before unreliable ones. Acknowledgements of the
    /// input wait for the next `flush` or `poll`.
    pub fn poll(
        &mut self,
        deadline: Option<Instant>,
        mut on_event: impl FnMut(Event<'_>),
    ) -> Result<(), Error> {
        let mut closed = Vec::new();
        let outcome = loop {
            let mut reported = false;
            let turn = self.turn(deadline, &mut |event| {
                reported = true;
                if let Event::Closed { conn, .. } = event {
                    closed.push(conn);
                }
                on_event(event);
            });
            if reported || !matches!(turn, Ok(false)) {
                break turn.map(drop);
            }
        };
        for socket in closed.iter().filter_map(|conn| self.dialled.remove(conn)) {
            self.socket_loads[socket.0 as usize] -= 1;
        }
        outcome
    }

    /// Queues a reliable message. Does nothing if the connection is unknown or closed.
    pub fn send_reliable(&mut self, conn: ConnId, bytes: &[u8]) {
        self.endpoint.send_reliable(conn, bytes);
    }

    /// Queues an unreliable message, if the connection is open. A full queue drops its oldest,
    /// or on a WebSocket its newest.
    ///
    /// # Panics
    ///
    /// If `bytes` is longer than [`UNRELIABLE_BYTES_MAX`](super::UNRELIABLE_BYTES_MAX).
    pub fn send_unreliable(&mut self, conn: ConnId, bytes: &[u8]) {
        self.endpoint.send_unreliable(conn, bytes);
    }

    /// Sends all that flow and congestion control allow.
    pub fn flush(&mut self) -> Result<(), Error> {
        loop {
            let now = Instant::now();
            let more = self.endpoint.poll_transmit(now, &mut self.outbox);
            if !self.outbound_link.is_perfect() {
                for (path, bytes) in self.outbox.datagrams() {
                    self.outbound_link.push(now, (path, bytes.to_vec()));
                }
                self.outbox.clear();
            }
            while let Some((path, bytes)) = self.outbound_link.pop(now) {
                self.outbox.push(path, &bytes);
            }
            self.outbox.runs.sort_by_key(|run| run.path.socket);
            for runs in self.outbox.runs.chunk_by(|a, b| a.path.socket == b.path.socket) {
                let socket = &mut self.sockets[runs[0].path.socket.0 as usize];
                socket.send(&self.outbox.bytes, runs, &mut self.traffic);
            }
            self.outbox.clear();
            if !more {
                return Ok(());
            }
        }
    }

    /// Reliable bytes that are queued and that flow control has not let out yet. After a flush it
    /// is above zero only if the peer is a whole window behind.
    pub fn backlog_bytes(&self, conn: ConnId) -> usize {
        self.endpoint.backlog_bytes(conn)
    }

    /// What a connection runs over, from its `Connected` event until its `Closed`.
    pub fn transport_of(&self, conn: ConnId) -> Option<Transport> {
        self.endpoint.transport_of(conn)
    }

    /// Stops or resumes reliable messages from a peer, which can then send only one more window.
    /// Unreliable messages still arrive, on a WebSocket only until that window is full. Held
    /// messages are lost if the connection ends.
    pub fn pause_reading(&mut self, conn: ConnId, paused: bool) {
        self.endpoint.pause_reading(conn, paused);
    }

    /// Ends a connection. The peer gets the reliable messages already queued, and then `reason`.
    ///
    /// No more messages are reported here. `Closed` comes when the peer has confirmed, or after
    /// two seconds, when whatever is still queued is dropped.
    pub fn close(&mut self, conn: ConnId, reason: &str) {
        self.endpoint.close(Instant::now(), conn, reason);
    }

    /// The totals since the node was made.
    pub fn traffic(&self) -> Traffic {
        let (udp, tcp) = (self.traffic, self.endpoint.websockets().traffic());
        Traffic {
            bytes_sent: udp.bytes_sent + tcp.bytes_sent,
            bytes_received: udp.bytes_received + tcp.bytes_received,
            send_calls: udp.send_calls + tcp.send_calls,
            receive_calls: udp.receive_calls + tcp.receive_calls,
            ..udp
        }
    }

    /// Whether the last poll read as many datagrams as one may, so that more are likely to wait.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// Passes all traffic, in both directions, through a simulated link. On a WebSocket nothing
    /// is lost, repeated or reordered: a loss holds up the stream for 200 ms instead.
    pub fn impair(&mut self, impairment: Impairment) {
        self.endpoint.websockets_mut().impair(impairment);
        self.outbound_link.set(impairment);
        self.inbound_link.set(Impairment { seed: !impairment.seed, ..impairment });
    }

    /// Flushes, waits once and reads. Returns whether there was input, a wake or the deadline.
    fn turn(
        &mut self,
        deadline: Option<Instant>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<bool, Error> {
        self.flush()?;
        let now = Instant::now();
        let wake_times = [
            deadline,
            self.endpoint.next_timeout(now),
            self.inbound_link.next_arrival(),
            self.outbound_link.next_arrival(),
        ];
        let until = wake_times.into_iter().flatten().min();
        let timeout = until.map_or(Duration::MAX, |at| at.saturating_duration_since(now));
        self.epoll.wait::<POLL_RECEIVE_CALLS_MAX>(timeout, &mut self.ready_tokens)?;

        let mut done = !self.ready_tokens.is_empty();
        let calls_each = POLL_RECEIVE_CALLS_MAX / self.ready_tokens.len().max(1);
        self.is_behind = false;
        while let Some(token) = self.ready_tokens.pop() {
            if token == WAKE_TOKEN {
                // A swap, not a store, to acquire from the wakers that skipped their write.
                self.waker.0.pending.swap(false, Ordering::AcqRel);
                continue;
            }
            if token == WEBSOCKETS_TOKEN {
                self.endpoint.handle_streams(Instant::now(), on_event)?;
                continue;
            }
            for call in 1..=calls_each {
                if self.receive(SocketId(token as u32), on_event)? < RECEIVE_BATCH_MESSAGES {
                    break;
                }
                self.is_behind |= call == calls_each;
            }
        }
        let now = Instant::now();
        while let Some((path, bytes)) = self.inbound_link.pop(now) {
            let transport = self.sockets[path.socket.0 as usize].transport;
            self.endpoint.handle_datagram(now, transport, path, &bytes, &mut self.outbox, on_event);
            done = true;
        }
        // Timers run after input, so that a late poll does not take waiting packets for lost ones.
        self.endpoint.handle_timeout(now, on_event);
        Ok(done || deadline.is_some_and(|at| at <= now))
    }

    fn receive(
        &mut self,
        id: SocketId,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<usize, Error> {
        let socket = &self.sockets[id.0 as usize];
        let count = socket.receive(&mut self.inbox, &mut self.traffic)?;
        let (now, perfect) = (Instant::now(), self.inbound_link.is_perfect());
        let (transport, outbox) = (socket.transport, &mut self.outbox);
        for (arrival, bytes) in self.inbox.arrivals() {
            let path = Path { socket: id, local_ip: arrival.local_ip, peer: arrival.peer };
            for bytes in bytes.chunks(arrival.segment_bytes) {
                if perfect {
                    self.endpoint.handle_datagram(now, transport, path, bytes, outbox, on_event);
                } else {
                    self.inbound_link.push(now, (path, bytes.to_vec()));
                }
            }
        }
        Ok(count)
    }

    /// A socket with room that can reach `target`. For a loopback target it is not open to others.
    fn dialling_socket(&mut self, target: &Target) -> Result<SocketId, Error> {
        let local_ip: IpAddr = match target.addr().ip() {
            IpAddr::V4(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(ip) if ip.is_loopback() => ip.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let found = (self.listener_count..self.sockets.len()).find(|&index| {
            let socket = &self.sockets[index];
            self.socket_loads[index] < SOCKET_CONNECTIONS_MAX
                && (socket.transport, socket.addr.ip()) == (target.transport(), local_ip)
        });
        match found {
            Some(index) => Ok(SocketId(index as u32)),
            None => {
                let mut bound = UdpSocket::bind(target.transport(), (local_ip, 0).into(), 1)?;
                self.add_socket(bound.remove(0))
            }
        }
    }

    fn add_socket(&mut self, socket: UdpSocket) -> Result<SocketId, Error> {
        let id = SocketId(self.sockets.len() as u32);
        self.epoll.add(socket.socket(), libc::EPOLLIN, id.0.into())?;
        self.sockets.push(socket);
        self.socket_loads.push(0);
        Ok(id)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // A panic may have left the endpoint half-changed, and a second one would abort.
        if !std::thread::panicking() {
            let _ = self.flush();
            self.endpoint.abort_all(Instant::now(), "the peer shut down");
            let _ = self.flush();
        }
    }
}
