//! What the other transports promise in virtual time, over real TCP, and peers of other makes.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    time::Instant,
};

use tungstenite::{
    ClientRequestBuilder, Message, WebSocket,
    protocol::frame::{
        Frame,
        coding::{Data, OpCode},
    },
};
use worldkeep_net::transport::*;

use crate::{
    record::message,
    simulation::ms,
    sockets::{Nodes, loopback, patient},
};

fn plain(limits: Limits) -> Nodes {
    Nodes::of_websockets(limits, false)
}

fn plain_and_secure(limits: Limits) -> [Nodes; 2] {
    [false, true].map(|is_secure| Nodes::of_websockets(limits, is_secure))
}

fn server() -> Limits {
    patient(Limits::server())
}

/// tungstenite's own client, and the server's name for it.
fn stranger(net: &mut Nodes) -> (WebSocket<TcpStream>, ConnId) {
    let (addr, before) = (net.target.addr(), net.seen[1].connected.len());
    let request = ClientRequestBuilder::new(format!("ws://{addr}/v1/connect").parse().unwrap());
    let request = request.with_sub_protocol("other").with_sub_protocol("worldkeep.1");
    let tcp = TcpStream::connect(addr).unwrap();
    tcp.set_read_timeout(Some(ms(60_000))).unwrap();
    tcp.set_nodelay(true).unwrap();
    let (socket, _) = tungstenite::client(request, tcp).unwrap();
    net.run_until(|seen| seen[1].connected.len() > before);
    (socket, net.seen[1].connected[before])
}

fn only_reason(net: &mut Nodes, target: &Target) -> String {
    let conn = net.nodes[0].connect(target).unwrap();
    net.run_until(|seen| seen[0].closed.contains_key(&conn));
    net.seen[0].closed[&conn].clone()
}

#[test]
fn close_delivers_messages_of_every_size_and_then_the_reason() {
    let sizes = [0, 1, 124, 125, 126, 65_534, 65_535, 65_536, 1 << 20, 3];
    let messages: Vec<_> = sizes.iter().map(|&size| message(size, size)).collect();
    let reason = "é".repeat(300);
    for closer in [0, 1] {
        for mut net in plain_and_secure(server()) {
            let conns = <[ConnId; 2]>::from(net.connect());
            messages.iter().for_each(|bytes| net.nodes[closer].send_reliable(conns[closer], bytes));
            net.run_until(|seen| seen[1 - closer].reliable.len() == sizes.len());
            net.nodes[closer].send_reliable(conns[closer], b"last");
            net.nodes[closer].close(conns[closer], &reason);
            net.run_until(|seen| seen.iter().all(|side| side.closed.len() == 1));
            assert_eq!(net.seen[1 - closer].reliable.pop().unwrap(), b"last");
            assert!(net.seen[1 - closer].reliable == messages);
            (0..2).for_each(|at| assert_eq!(net.seen[at].closed[&conns[at]], reason[..512]));
        }
    }
}

#[test]
fn a_tick_costs_one_write() {
    for mut net in plain_and_secure(server()) {
        let (_, down) = net.connect();
        let before = net.nodes[1].traffic().send_calls;
        for tick in 1..=10 {
            net.nodes[1].send_reliable(down, &[1; 100]);
            (0..3).for_each(|_| net.nodes[1].send_unreliable(down, &[2; 1_000]));
            net.run_until(|seen| seen[0].unreliable.len() == 3 * tick);
        }
        assert_eq!(net.nodes[1].traffic().send_calls - before, 10);
    }
}

#[test]
fn a_paused_reader_holds_the_sender_back_and_loses_only_unreliable_messages() {
    for mut net in plain_and_secure(server()) {
        let (up, down) = net.connect();
        net.nodes[0].pause_reading(up, true);
        let mut sent = 0;
        while net.nodes[1].backlog_bytes(down) < 1 << 20 {
            assert!(sent < 400, "the kernel hides the backlog");
            net.nodes[1].send_reliable(down, &message(sent, 50_000));
            net.poll();
            sent += 1;
        }
        let backlog = net.nodes[1].backlog_bytes(down);
        net.nodes[1].send_unreliable(down, b"stale");
        assert_eq!(net.nodes[1].backlog_bytes(down), backlog);
        assert!(net.seen[0].reliable.is_empty());
        net.nodes[0].pause_reading(up, false);
        net.run_until(|seen| seen[0].reliable.len() == sent);
        assert!(net.seen[0].reliable.iter().zip(0..).all(|(got, i)| *got == message(i, 50_000)));
        net.nodes[1].send_unreliable(down, b"fresh");
        net.run_until(|seen| !seen[0].unreliable.is_empty());
        assert_eq!(net.seen[0].unreliable, [b"fresh"]);
    }
}

#[test]
fn close_reaches_a_peer_that_does_not_read() {
    let mut net = plain(server());
    let (up, down) = net.connect();
    net.nodes[0].pause_reading(up, true);
    net.nodes[1].send_reliable(down, b"never read");
    net.nodes[1].close(down, "kicked");
    net.run_until(|seen| seen.iter().all(|side| side.closed.len() == 1));
    assert_eq!([&net.seen[0].closed[&up], &net.seen[1].closed[&down]], ["kicked"; 2]);
}

#[test]
fn a_peer_that_falls_too_far_behind_is_dropped() {
    let mut net = plain(Limits { backlog_bytes_max: 1 << 20, ..server() });
    let (_deaf, down) = stranger(&mut net);
    for _ in 0..400 {
        net.nodes[1].send_reliable(down, &[0; 50_000]);
        net.nodes[1].flush().unwrap();
    }
    net.run_until(|seen| !seen[1].closed.is_empty());
    assert!(net.seen[1].closed[&down].starts_with("too slow"));
}

#[test]
fn an_oversized_sender_is_told_why_while_it_is_still_sending() {
    for mut net in plain_and_secure(server()) {
        let (up, _) = net.connect();
        net.nodes[0].send_reliable(up, &vec![0; 8 << 20]);
        net.run_until(|seen| !seen[0].closed.is_empty());
        let reason = &net.seen[0].closed[&up];
        assert_eq!(reason, "a message of 8388608 bytes is over the limit of 1048576");
    }
}

#[test]
fn a_full_server_refuses_until_someone_leaves() {
    let mut net = plain(Limits { connections_max: 1, ..server() });
    let ((up, _), target) = (net.connect(), net.target.clone());
    assert_eq!(only_reason(&mut net, &target), "refused: the server is full");
    net.nodes[0].close(up, "bye");
    net.run_until(|seen| !seen[1].closed.is_empty());
    net.nodes[0].connect(&target).unwrap();
    net.run_until(|seen| seen[1].connected.len() == 2);
    assert_ne!(net.seen[1].connected[0], net.seen[1].connected[1]);
}

#[test]
fn answering_pings_holds_a_quiet_connection_and_silence_ends_it() {
    let mut net = plain(Limits { idle_timeout: ms(1_500), ..server() });
    let ((_half_open, silent), (mut browser, quiet)) = (stranger(&mut net), stranger(&mut net));
    let answering = std::thread::spawn(move || {
        for _ in 0..8 {
            assert!(browser.read().unwrap().is_ping());
            browser.flush().unwrap();
        }
        browser.close(None).unwrap();
        browser
    });
    net.run_until(|seen| seen[1].closed.len() == 2);
    answering.join().unwrap();
    assert_eq!(net.seen[1].closed[&silent], "timed out: nothing heard from the peer");
    assert_eq!(net.seen[1].closed[&quiet], "the peer closed the connection");
}

#[test]
fn fragments_are_joined_around_a_ping_however_the_bytes_are_split() {
    let mut net = plain(server());
    let (mut socket, down) = stranger(&mut net);
    let (whole, mut bytes) = ([&[0], &message(1, 200)[..]].concat(), Vec::new());
    for mut frame in [
        Frame::message(Vec::new(), OpCode::Data(Data::Binary), false),
        Frame::message(whole[..131].to_vec(), OpCode::Data(Data::Continue), false),
        Frame::ping(&b"there?"[..]),
        Frame::message(whole[131..].to_vec(), OpCode::Data(Data::Continue), true),
    ] {
        frame.header_mut().mask = Some([1, 2, 3, 4]);
        frame.format(&mut bytes).unwrap();
    }
    for (round, step) in [1, 3, 7, 1_000].into_iter().enumerate() {
        for piece in bytes.chunks(step) {
            socket.get_mut().write_all(piece).unwrap();
            net.nodes[1].poll(Some(Instant::now()), |event| net.seen[1].note(event)).unwrap();
        }
        net.run_until(|seen| seen[1].reliable.len() > round);
        assert_eq!(net.seen[1].reliable[round], whole[1..]);
        net.nodes[1].flush().unwrap();
        assert_eq!(socket.read().unwrap(), Message::Pong(b"there?"[..].into()));
    }
    net.nodes[1].send_reliable(down, b"a");
    net.nodes[1].send_unreliable(down, b"b");
    net.nodes[1].close(down, "c");
    net.nodes[1].flush().unwrap();
    for expected in [b"\0a", b"\x01b", b"\x02c"] {
        assert_eq!(socket.read().unwrap(), Message::binary(&expected[..]));
    }
    assert!(matches!(socket.read().unwrap(), Message::Close(Some(frame)) if frame.reason == "c"));
}

#[test]
fn an_impaired_link_delays_both_ways_and_total_loss_stalls_it() {
    let mut net = plain(server());
    let (up, down) = net.connect();
    net.nodes[0].impair(Impairment { delay: ms(50), ..Impairment::default() });
    let start = Instant::now();
    net.nodes[0].send_reliable(up, b"there");
    net.run_until(|seen| !seen[1].reliable.is_empty());
    net.nodes[1].send_reliable(down, b"back");
    net.run_until(|seen| !seen[0].reliable.is_empty());
    assert!(start.elapsed() >= ms(100));
    net.nodes[0].impair(Impairment { loss: 1.0, ..Impairment::default() });
    net.nodes[0].send_reliable(up, b"late");
    (0..50).for_each(|_| net.poll());
    assert_eq!(net.seen[1].reliable.len(), 1);
    net.nodes[0].impair(Impairment::default());
    net.nodes[0].send_reliable(up, b"later");
    net.run_until(|seen| seen[1].reliable.len() == 3);
    assert_eq!(net.seen[1].reliable, [&b"there"[..], b"late", b"later"]);
}

#[test]
fn a_failed_dial_names_its_cause() {
    let mut net = Nodes::of_websockets(server(), true);
    let at = |addr, trust| Target::WebSocket { addr, host: "localhost".into(), trust };
    let other = Trust::Pinned(Certificate::generate().fingerprint());
    let secure = net.target.addr();
    assert!(only_reason(&mut net, &at(secure, Some(other))).contains("has fingerprint"));
    assert!(only_reason(&mut net, &at(secure, None)).contains("check the port and TLS"));

    let unheard = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    unheard.bind(&loopback().into()).unwrap();
    let unheard_at = unheard.local_addr().unwrap().as_socket().unwrap();
    assert!(only_reason(&mut net, &at(unheard_at, None)).contains("refused"));

    let listener = TcpListener::bind(loopback()).unwrap();
    let target = at(listener.local_addr().unwrap(), None);
    for (answer, cause) in [
        ("HTTP/1.1 429 X\r\ncontent-length: 4\r\n\r\nslow", "HTTP 429 Too Many Requests slow"),
        ("HTTP/1.1 101 X\r\nsec-websocket-accept: wrong\r\n\r\n", "not a Worldkeep server"),
        ("", "closed its socket"),
    ] {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut tcp = listener.accept().unwrap().0;
                assert!(tcp.read(&mut [0; 1_000]).unwrap() > 0);
                tcp.write_all(answer.as_bytes()).unwrap();
            });
            let reason = only_reason(&mut net, &target);
            assert!(reason.contains(cause), "{reason}");
        });
    }
    net.nodes[0] = Node::dialer(Limits { handshake_timeout: ms(50), ..server() }).unwrap();
    net.seen[0] = Default::default();
    assert!(only_reason(&mut net, &target).starts_with("timed out: no handshake"));

    let split = Target::WebSocket { addr: secure, host: "a\r\nb: c".into(), trust: None };
    assert!(matches!(net.nodes[0].connect(&split), Err(Error::Config(_))));
}
