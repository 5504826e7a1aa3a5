//! The transport's own formats: laminar's envelope and segments, and the framing of the stream,
//! which QUIC connections share. The endpoints have no sockets.
//!
//! The first byte chooses the side that listens. Each part after it is a wait, and then a datagram.

use std::ops::Range;
use std::time::{Duration, Instant};

use worldkeep_net::transport::{self, ConnId, Endpoint, Event, Limits, Outbox, Path, SocketId};

use super::{Target, Verdict};
use crate::parts;

/// Datagrams for a client that is dialling, or for a server that has accepted one.
pub const LAMINAR: Target = Target { name: "laminar", decode, seeds };

const MESSAGE_BYTES_MAX: usize = 4096;
/// Where a datagram has the session's number, which a client draws at random.
const SESSION: Range<usize> = 1..9;

struct Side {
    endpoint: Endpoint,
    now: Instant,
    conn: Option<ConnId>,
    message_count: usize,
}

fn path() -> Path {
    Path { socket: SocketId(0), local_ip: None, peer: ([127, 0, 0, 1], 1).into() }
}

impl Side {
    fn new(is_server: bool) -> Self {
        let limits = Limits { message_bytes_max: MESSAGE_BYTES_MAX, ..Limits::server() };
        let (mut endpoint, now) = (Endpoint::new(limits).unwrap(), Instant::now());
        let Path { socket, peer: addr, .. } = path();
        match is_server {
            true => endpoint.accept_laminar(now, socket),
            false => {
                _ = endpoint.connect(now, socket, &transport::Target::Laminar { addr }).unwrap()
            }
        }
        Self { endpoint, now, conn: None, message_count: 0 }
    }

    /// Takes datagrams, greets a new peer, and returns all that it then has to send.
    fn step(&mut self, datagrams: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let (Self { endpoint, now, conn, message_count }, mut outbox) = (self, Outbox::default());
        let mut newcomer = None;
        let note = &mut |event: Event<'_>| match event {
            Event::Connected { conn, .. } => newcomer = Some(conn),
            Event::Reliable { bytes, .. } => {
                assert!(bytes.len() <= MESSAGE_BYTES_MAX);
                *message_count += 1;
            }
            _ => {}
        };
        for bytes in datagrams {
            endpoint.handle_datagram(
                *now,
                transport::Transport::Laminar,
                path(),
                bytes,
                &mut outbox,
                note,
            );
        }
        endpoint.handle_timeout(*now, note);
        if let Some(new) = newcomer {
            *conn = newcomer;
            endpoint.send_reliable(new, b"hello");
        }
        let mut sent = Vec::new();
        loop {
            let has_more = endpoint.poll_transmit(*now, &mut outbox);
            sent.extend(outbox.datagrams().map(|(_, bytes)| bytes.to_vec()));
            outbox.clear();
            if !has_more {
                return sent;
            }
        }
    }
}

/// A server that has accepted `client`, and the datagrams that say so.
fn accept(client: &mut Side, hello: &[Vec<u8>]) -> (Side, Vec<Vec<u8>>) {
    let mut server = Side::new(true);
    let proof = client.step(&server.step(hello));
    let accepted = server.step(&proof);
    (server, accepted)
}

fn decode(input: &[u8]) -> Verdict {
    let (is_server, input) = input.split_first().ok_or("no side")?;
    let mut side = Side::new(false);
    let hello = side.step(&[]);
    if is_server % 2 == 1 {
        side = accept(&mut side, &hello).0;
    }
    for (&wait, datagram) in parts::split(input).into_iter().filter_map(<[u8]>::split_first) {
        let mut datagram = datagram.to_vec();
        if let Some(session) = datagram.get_mut(SESSION) {
            session.iter_mut().zip(&hello[0][SESSION]).for_each(|(byte, real)| *byte ^= real);
        }
        side.now += Duration::from_millis(u64::from(wait).pow(2));
        side.step(&[datagram]);
    }
    if side.message_count > 0 { Ok(()) } else { Err("no message arrived".into()) }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut client = Side::new(false);
    let hello = client.step(&[]);
    let (server, mut flight) = accept(&mut client, &hello);
    let (mut sides, mut heard) = ([client, server], [Vec::new(), Vec::new()]);
    for turn in 0..10 {
        let side = &mut sides[turn % 2];
        side.now += Duration::from_millis(64);
        match (turn, side.conn) {
            (2 | 3, Some(conn)) => {
                side.endpoint.send_reliable(conn, &[3; 70]);
                side.endpoint.send_unreliable(conn, b"latest");
            }
            (4, Some(conn)) => side.endpoint.send_reliable(conn, &[4; 1400]),
            (7, Some(conn)) => side.endpoint.close(side.now, conn, "goodbye"),
            _ => {}
        }
        let answer = side.step(&flight);
        for mut datagram in std::mem::replace(&mut flight, answer) {
            datagram[SESSION].fill(0);
            heard[turn % 2].push([vec![8], datagram].concat());
        }
    }
    (0..).zip(heard).map(|(side, parts)| [vec![side], parts::join(parts)].concat()).collect()
}
