//! Nodes on real loopback sockets.

use std::{
    net::{IpAddr, SocketAddr, UdpSocket},
    time::Instant,
};

use worldkeep_net::transport::*;

use crate::{
    doorway::Doorway,
    record::{Record, message},
    simulation::{hostile, ms},
};

over_both_transports!(
    messages_cross_an_impaired_link,
    bulk_arrives_and_is_counted,
    shards_divide_the_connections_of_one_port,
    a_held_port_is_an_error,
    a_wildcard_listener_answers_from_the_address_that_was_dialled,
    dropping_a_node_tells_its_peers,
    resuming_delivers_without_waiting_for_input,
);

mod websocket {
    macro_rules! over_websockets {
        ($($name:ident),* $(,)?) => {
            $(#[test] fn $name() { super::$name(super::Transport::WebSocket) })*
        };
    }

    over_websockets!(
        messages_cross_an_impaired_link,
        bulk_arrives_and_is_counted,
        shards_divide_the_connections_of_one_port,
        a_wildcard_listener_answers_from_the_address_that_was_dialled,
        dropping_a_node_tells_its_peers,
        resuming_delivers_without_waiting_for_input,
    );
}

fn config(transport: Transport, addr: SocketAddr, certificate: &Certificate) -> Listen {
    Listen {
        quic: (transport == Transport::Quic).then(|| (addr, certificate.clone())),
        laminar: (transport == Transport::Laminar).then_some(addr),
        limits: patient(Limits::server()),
    }
}

/// A busy machine may stall a test for a long time.
pub fn patient(limits: Limits) -> Limits {
    Limits { idle_timeout: ms(120_000), handshake_timeout: ms(120_000), ..limits }
}

pub fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

/// The dialer at index 0 and then the shards, all polled by one thread.
pub struct Nodes {
    pub nodes: Vec<Node>,
    pub seen: Vec<Record>,
    pub target: Target,
    doorway: Option<Doorway>,
    adopted_count: usize,
}

impl Nodes {
    fn new(transport: Transport, shards: usize) -> Self {
        Self::at(transport, shards, loopback(), loopback().ip())
    }

    fn at(transport: Transport, shards: usize, bound: SocketAddr, dialled: IpAddr) -> Self {
        let certificate = Certificate::generate();
        let mut nodes = Node::listen(&config(transport, bound, &certificate), shards).unwrap();
        let doorway = (transport == Transport::WebSocket).then(|| Doorway::open(bound, None));
        let bound = nodes[0].local_addr(transport).or(doorway.as_ref().map(|door| door.addr));
        let addr: SocketAddr = (dialled, bound.unwrap().port()).into();
        let target = match transport {
            Transport::Quic => {
                Target::Quic { addr, trust: Trust::Pinned(certificate.fingerprint()) }
            }
            Transport::Laminar => Target::Laminar { addr },
            Transport::WebSocket => Target::WebSocket { addr, host: addr.to_string(), trust: None },
        };
        nodes.insert(0, Node::dialer(patient(Limits::client())).unwrap());
        Self {
            seen: nodes.iter().map(|_| Record::default()).collect(),
            nodes,
            target,
            doorway,
            adopted_count: 0,
        }
    }

    pub fn of_websockets(server: Limits, is_secure: bool) -> Self {
        let certificate = is_secure.then(Certificate::generate);
        let doorway = Doorway::open(loopback(), certificate.as_ref());
        let trust = certificate.map(|certificate| Trust::Pinned(certificate.fingerprint()));
        Self {
            nodes: [patient(Limits::client()), server]
                .map(|limits| Node::dialer(limits).unwrap())
                .into(),
            seen: vec![Record::default(), Record::default()],
            target: Target::WebSocket { addr: doorway.addr, host: "localhost:1".into(), trust },
            doorway: Some(doorway),
            adopted_count: 0,
        }
    }

    pub fn connect(&mut self) -> (ConnId, ConnId) {
        let up = self.nodes[0].connect(&self.target).unwrap();
        self.run_until(|seen| seen[0].connected.len() + seen[1].connected.len() == 2);
        (up, self.seen[1].connected[0])
    }

    pub fn poll(&mut self) {
        for upgraded in self.doorway.iter().flat_map(|doorway| doorway.entered.try_iter()) {
            let shard = 1 + self.adopted_count % (self.nodes.len() - 1);
            self.adopted_count += 1;
            let adopted = self.nodes[shard].adopt(upgraded);
            assert!(matches!(adopted, Ok(()) | Err(Error::Full)), "{adopted:?}");
        }
        for (node, seen) in self.nodes.iter_mut().zip(&mut self.seen) {
            node.poll(Some(Instant::now() + ms(1)), |event| seen.note(event)).unwrap();
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, done: impl Fn(&[Record]) -> bool) {
        let end = Instant::now() + ms(60_000);
        while !done(&self.seen) {
            assert!(Instant::now() < end, "the condition never held");
            self.poll();
        }
    }
}

fn messages_cross_an_impaired_link(transport: Transport) {
    let mut net = Nodes::new(transport, 1);
    net.nodes[0].impair(Impairment { delay: ms(1), ..hostile(7) });
    let (up, down) = net.connect();
    let messages: Vec<_> = (0..30).map(|i| message(i, i * 100)).collect();
    for message in &messages {
        net.nodes[0].send_reliable(up, message);
        net.nodes[1].send_reliable(down, message);
        net.nodes[1].send_unreliable(down, &[9; UNRELIABLE_BYTES_MAX]);
    }
    net.run_until(|seen| {
        seen.iter().all(|side| side.reliable.len() == 30) && !seen[0].unreliable.is_empty()
    });
    assert!(net.seen.iter().all(|side| side.reliable == messages));
    net.nodes[0].close(up, "done");
    net.run_until(|seen| seen.iter().all(|side| side.closed.len() == 1));
    assert_eq!(net.seen[1].closed[&down], "done");
}

fn bulk_arrives_and_is_counted(transport: Transport) {
    let mut net = Nodes::new(transport, 1);
    let (_, down) = net.connect();
    // The answer to an upgrade comes from the HTTP server, not from the node.
    let answer_bytes = net.doorway.as_ref().map_or(0, |_| net.nodes[0].traffic().bytes_received);
    let snapshot = message(1, 5 << 20);
    net.nodes[1].send_reliable(down, &snapshot);
    net.run_until(|seen| !seen[0].reliable.is_empty());
    assert!(net.seen[0].reliable == [snapshot]);
    let (client, server) = (net.nodes[0].traffic(), net.nodes[1].traffic());
    assert!((5 << 20..=server.bytes_sent).contains(&(client.bytes_received - answer_bytes)));
    if transport == Transport::WebSocket {
        return;
    }
    assert!((3_600..=server.datagrams_sent).contains(&client.datagrams_received));
    assert!(server.send_calls < server.datagrams_sent / 2, "sends are batched");
    assert!(net.nodes[0].local_addr(transport).unwrap().ip().is_loopback());
}

fn shards_divide_the_connections_of_one_port(transport: Transport) {
    // 500 need a second dialling socket, but would take 1.5 GB over laminar.
    let count = match transport {
        Transport::Quic => 500,
        Transport::Laminar => 60,
        Transport::WebSocket => 300,
    };
    let mut net = Nodes::new(transport, 3);
    for i in 0..count {
        let conn = net.nodes[0].connect(&net.target).unwrap();
        net.nodes[0].send_reliable(conn, &message(i, 8));
    }
    net.run_until(|seen| seen.iter().map(|side| side.reliable.len()).sum::<usize>() == count);
    for (node, seen) in net.nodes.iter_mut().zip(&net.seen).skip(1) {
        assert_eq!(node.local_addr(transport), net.doorway.is_none().then(|| net.target.addr()));
        assert!(!seen.connected.is_empty());
        seen.connected.iter().for_each(|conn| node.send_reliable(*conn, b"welcome"));
    }
    net.run_until(|seen| seen[0].reliable.len() == count);
}

fn a_held_port_is_an_error(transport: Transport) {
    for (held_shards, shards) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        let net = Nodes::new(transport, held_shards);
        let config = config(transport, net.target.addr(), &Certificate::generate());
        assert!(matches!(Node::listen(&config, shards), Err(Error::Bind { .. })));
    }
}

fn a_wildcard_listener_answers_from_the_address_that_was_dialled(transport: Transport) {
    let mut cases = vec![("0.0.0.0:0", "127.0.0.2")];
    if UdpSocket::bind("[::1]:0").is_ok() {
        cases.extend([("[::]:0", "127.0.0.2"), ("[::]:0", "::1")]);
    }
    for (bound, dialled) in cases {
        let mut net = Nodes::at(transport, 1, bound.parse().unwrap(), dialled.parse().unwrap());
        let (_, down) = net.connect();
        net.nodes[1].send_reliable(down, &message(1, 20_000));
        net.run_until(|seen| !seen[0].reliable.is_empty());
        assert_eq!(net.seen[0].reliable, [message(1, 20_000)]);
    }
}

fn dropping_a_node_tells_its_peers(transport: Transport) {
    let mut net = Nodes::new(transport, 1);
    let (up, _) = net.connect();
    net.nodes.pop();
    net.run_until(|seen| !seen[0].closed.is_empty());
    assert_eq!(net.seen[0].closed[&up], "the peer shut down");
}

fn resuming_delivers_without_waiting_for_input(transport: Transport) {
    let mut net = Nodes::new(transport, 1);
    let (up, down) = net.connect();
    net.nodes[1].pause_reading(down, true);
    net.nodes[0].send_reliable(up, b"held");
    net.poll();
    net.nodes[0].send_unreliable(up, b"after it");
    net.run_until(|seen| !seen[1].unreliable.is_empty());
    assert!(net.seen[1].reliable.is_empty());
    net.nodes[1].pause_reading(down, false);
    net.nodes[1].poll(None, |event| net.seen[1].note(event)).unwrap();
    assert_eq!(net.seen[1].reliable, [b"held"]);
}

#[test]
fn a_quic_client_keeps_its_shard_when_its_port_changes() {
    let mut net = Nodes::new(Transport::Quic, 4);
    let bind =
        || UdpSocket::bind(loopback()).inspect(|s| s.set_nonblocking(true).unwrap()).unwrap();
    let (inside, server) = (bind(), net.target.addr());
    if let Target::Quic { addr, .. } = &mut net.target {
        *addr = inside.local_addr().unwrap();
    }
    let conn = net.nodes[0].connect(&net.target).unwrap();
    let client = net.nodes[0].local_addr(Transport::Quic).unwrap();
    let (end, mut buffer) = (Instant::now() + ms(60_000), [0; 2_000]);
    for round in 1..=3 {
        let outside = bind();
        net.nodes[0].send_reliable(conn, b"there?");
        // The first reply follows the handshake's confirmation, after which a client may move.
        while net.seen[0].reliable.len() < round {
            assert!(Instant::now() < end, "no reply in round {round}");
            net.poll();
            for (node, seen) in net.nodes.iter_mut().zip(&mut net.seen).skip(1) {
                seen.reliable.drain(..).for_each(|_| node.send_reliable(seen.connected[0], b"yes"));
            }
            for (from, via, to) in [(&inside, &outside, server), (&outside, &inside, client)] {
                while let Ok(length) = from.recv(&mut buffer) {
                    via.send_to(&buffer[..length], to).unwrap();
                }
            }
        }
    }
}

#[test]
fn a_wake_ends_a_poll_whether_it_comes_before_or_during_it() {
    let mut node = Node::dialer(Limits::client()).unwrap();
    let (waker, end) = (node.waker(), Instant::now() + ms(60_000));
    for _ in 0..100 {
        std::thread::scope(|scope| {
            scope.spawn(|| node.poll(Some(end), |_| panic!("no connections")).unwrap());
            waker.wake();
        });
        waker.wake();
        waker.wake();
        node.poll(Some(end), |_| panic!("no connections")).unwrap();
    }
    assert!(Instant::now() < end, "a wake was lost");
    let deadline = Instant::now() + ms(20);
    node.poll(Some(deadline), |_| panic!("no connections")).unwrap();
    assert!(Instant::now() >= deadline, "a wake was counted twice");
}

#[test]
fn a_node_is_behind_only_while_a_poll_leaves_datagrams_unread() {
    let listen = config(Transport::Laminar, loopback(), &Certificate::generate());
    let mut node = Node::listen(&listen, 1).unwrap().remove(0);
    let (sender, to) =
        (UdpSocket::bind(loopback()).unwrap(), node.local_addr(Transport::Laminar).unwrap());
    // A wake halves what one poll reads, so that these fit the smallest usual socket buffer.
    node.waker().wake();
    (0..270).for_each(|_| _ = sender.send_to(b"?", to).unwrap());
    node.poll(Some(Instant::now()), |_| {}).unwrap();
    assert!(node.is_behind());
    node.poll(Some(Instant::now()), |_| {}).unwrap();
    assert!(!node.is_behind());
}
