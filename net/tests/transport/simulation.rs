//! A client and a server endpoint, joined by seeded links in virtual time.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use worldkeep_net::transport::*;

use crate::record::Record;

pub const SOCKET: SocketId = SocketId(0);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn clean() -> Impairment {
    Impairment { delay: ms(5), ..Impairment::default() }
}

pub fn hostile(seed: u64) -> Impairment {
    println!("seed {seed}");
    Impairment { loss: 0.1, duplicate: 0.1, reorder: 0.2, delay: ms(10), jitter: ms(3), seed }
}

pub struct Side {
    pub endpoint: Endpoint,
    pub addr: SocketAddr,
    pub seen: Record,
    pub sent_count: usize,
    pub last_sent: Vec<u8>,
    /// Datagrams on their way to this side, with their source and destination.
    pub link: ImpairedLink<(SocketAddr, SocketAddr, Vec<u8>)>,
    outbox: Outbox,
}

impl Side {
    fn new(port: u16, limits: Limits) -> Self {
        Self {
            endpoint: Endpoint::new(limits).unwrap(),
            addr: ([127, 0, 0, 1], port).into(),
            seen: Record::default(),
            sent_count: 0,
            last_sent: Vec::new(),
            link: ImpairedLink::new(clean()),
            outbox: Outbox::default(),
        }
    }

    fn transmit(&mut self, now: Instant, other: &mut Side) {
        let mut more = true;
        while more {
            more = self.endpoint.poll_transmit(now, &mut self.outbox);
            for (path, bytes) in self.outbox.datagrams() {
                self.sent_count += 1;
                bytes.clone_into(&mut self.last_sent);
                other.link.push(now, (self.addr, path.peer, bytes.to_vec()));
            }
            self.outbox.clear();
        }
    }

    fn receive(&mut self, now: Instant, transport: Transport) {
        let note = &mut |event: Event<'_>| self.seen.note(event);
        while let Some((peer, destination, bytes)) = self.link.pop(now) {
            if destination == self.addr {
                let path = Path { socket: SOCKET, local_ip: None, peer };
                self.endpoint.handle_datagram(now, transport, path, &bytes, &mut self.outbox, note);
            }
        }
        self.endpoint.handle_timeout(now, note);
    }
}

pub struct Simulation {
    pub now: Instant,
    pub client: Side,
    pub server: Side,
    pub target: Target,
    pub certificate: Certificate,
}

impl Simulation {
    pub fn new(transport: Transport) -> Self {
        Self::with(transport, Limits::server(), Certificate::generate())
    }

    pub fn with(transport: Transport, limits: Limits, certificate: Certificate) -> Self {
        let (now, mut server) = (Instant::now(), Side::new(1, limits));
        server.endpoint.accept_quic(SOCKET, &certificate, 1, (0, 1));
        server.endpoint.accept_laminar(now, SOCKET);
        let (addr, trust) = (server.addr, Trust::Pinned(certificate.fingerprint()));
        let target = match transport {
            Transport::Quic => Target::Quic { addr, trust },
            Transport::Laminar => Target::Laminar { addr },
            Transport::WebSocket => unreachable!("it needs real sockets"),
        };
        Self { now, client: Side::new(2, Limits::client()), server, target, certificate }
    }

    pub fn impair(&mut self, impairment: Impairment) {
        self.server.link.set(impairment);
        self.client.link.set(Impairment { seed: !impairment.seed, ..impairment });
    }

    pub fn dial(&mut self) -> ConnId {
        self.client.endpoint.connect(self.now, SOCKET, &self.target).unwrap()
    }

    /// Returns the new connection's ids at the client and at the server.
    pub fn connect(&mut self) -> (ConnId, ConnId) {
        let (conn, count) = (self.dial(), self.server.seen.connected.len());
        self.run_until(|sim| {
            assert_eq!(sim.client.seen.closed.get(&conn), None);
            sim.client.seen.connected.contains(&conn) && sim.server.seen.connected.len() > count
        });
        (conn, self.server.seen.connected[count])
    }

    /// Dials, and returns why the handshake failed.
    pub fn refusal(&mut self) -> String {
        let conn = self.dial();
        self.run_until(|sim| sim.client.seen.closed.contains_key(&conn));
        assert!(!self.client.seen.connected.contains(&conn));
        self.client.seen.closed[&conn].clone()
    }

    /// Hands the server a datagram outside the links, and returns its direct answers.
    pub fn inject(&mut self, peer: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>> {
        let (path, mut outbox) = (Path { socket: SOCKET, local_ip: None, peer }, Outbox::default());
        let (server, transport) = (&mut self.server, self.target.transport());
        let note = &mut |event: Event<'_>| server.seen.note(event);
        server.endpoint.handle_datagram(self.now, transport, path, bytes, &mut outbox, note);
        outbox.datagrams().map(|(_, bytes)| bytes.to_vec()).collect()
    }

    pub fn flush(&mut self) {
        self.client.transmit(self.now, &mut self.server);
        self.server.transmit(self.now, &mut self.client);
    }

    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.step(end);
        }
    }

    /// Returns the virtual time that passed.
    #[track_caller]
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) -> Duration {
        let (start, end) = (self.now, self.now + ms(120_000));
        while !done(self) {
            let closed = (&self.client.seen.closed, &self.server.seen.closed);
            assert!(self.now < end, "the condition never held; closed: {closed:?}");
            self.step(end);
        }
        self.now - start
    }

    fn step(&mut self, end: Instant) {
        self.flush();
        let times = [&mut self.client, &mut self.server]
            .map(|side| [side.endpoint.next_timeout(self.now), side.link.next_arrival()]);
        // A real clock always advances, and quinn's pacer relies on that.
        let soonest = self.now + Duration::from_micros(20);
        self.now = times.into_iter().flatten().flatten().fold(end, Instant::min).max(soonest);
        self.client.receive(self.now, self.target.transport());
        self.server.receive(self.now, self.target.transport());
    }
}
