//! The WebSocket route. What every transport must do is tested with the others.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use plaza::Position;
use worldkeep::log::{FileDisk, IoMode};
use worldkeep::server::Config;
use worldkeep_client::transport::{Certificate, Limits, Node, Transport};
use worldkeep_client::{Client, Event, Target, ViewId};
use worldkeep_net::wire::{Request, VERSION};

use crate::players::*;
use crate::process::{Process, SERVE};
use crate::site::Site;
use crate::subscriptions::{by_entity, join};

const UPGRADE: &str = "connection: keep-alive, Upgrade\r\nupgrade: WebSocket\r\n\
    sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
const OURS: &str = "sec-websocket-protocol: worldkeep.1\r\n";

fn site(module: &str, adjust: impl FnOnce(&mut Config)) -> Site {
    Site::with(module, Arc::new(FileDisk::new(IoMode::Auto).unwrap()), adjust)
}

/// A client that writes its own bytes.
struct Raw {
    stream: BufReader<TcpStream>,
    head: String,
}

impl Raw {
    /// `frames` leave in the same write as the request.
    fn ask(addr: SocketAddr, headers: &str, frames: &[u8]) -> Self {
        let mut stream = TcpStream::connect(addr).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let request = format!("GET /v1/connect HTTP/1.1\r\nhost: x\r\n{headers}\r\n");
        stream.write_all(&[request.as_bytes(), frames].concat()).unwrap();
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head).unwrap() > 2 {}
        Self { stream, head }
    }

    fn open(site: &Site, headers: &str, frames: &[u8]) -> Self {
        let headers = format!("{UPGRADE}{OURS}{headers}");
        let raw = Self::ask(site.server.addresses().quic, &headers, frames);
        assert_mentions(&raw.head, "101 Switching");
        raw
    }

    fn error(mut self, status: &str) -> String {
        assert_mentions(&self.head, status);
        let body = serde_json::Deserializer::from_reader(&mut self.stream).into_iter().next();
        let body: serde_json::Value = body.unwrap().unwrap();
        body["error"].as_str().unwrap().into()
    }

    /// The next binary message, with its class.
    fn message(&mut self) -> Vec<u8> {
        let mut take = |count| {
            let mut bytes = vec![0; count];
            self.stream.read_exact(&mut bytes).unwrap();
            bytes
        };
        loop {
            let head = take(2);
            let length = match head[1] {
                126 => u16::from_be_bytes(take(2).try_into().unwrap()),
                short => short.into(),
            };
            let payload = take(length.into());
            if head[0] == 0x82 {
                return payload;
            }
        }
    }

    fn goodbye(&mut self) -> String {
        let last = std::iter::repeat_with(|| self.message()).find(|message| message[0] == 2);
        String::from_utf8(last.unwrap().split_off(1)).unwrap()
    }
}

/// A short frame under a mask of zeroes.
fn frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    [&[first_byte, 0x80 | payload.len() as u8, 0, 0, 0, 0], payload].concat()
}

fn hello(world: &str) -> Vec<u8> {
    let mut message = vec![0];
    Request::Hello { version: VERSION, world, token: "", resume: None }.encode(&mut message);
    frame(0x82, &message)
}

fn positions(client: &Client, view: ViewId) -> Option<Vec<Position>> {
    Some(by_entity(client.view(view)?.rows("position").unwrap()))
}

#[test]
fn an_area_moves_by_datagrams_until_the_server_stops_with_and_without_tls() {
    let keys = tempfile::tempdir().unwrap();
    Certificate::load_or_create(keys.path()).unwrap();
    let pem = keys.path().join("certificate.pem");
    for is_secure in [false, true] {
        let site = site("plaza", |config| {
            (config.access.tls, config.certificate) = (is_secure, Some((pem.clone(), pem.clone())));
        });
        let target = site.target(Transport::WebSocket);
        assert!(matches!(target, Target::WebSocket { trust, .. } if trust.is_some() == is_secure));
        let addresses = serde_json::to_value(site.server.addresses()).unwrap();
        let told: load_bot::ServerInfo = serde_json::from_value(addresses).unwrap();
        let mut watcher = site.guest(Transport::WebSocket, "plaza");
        let mut walker =
            Client::connect(&told.target(Transport::WebSocket).unwrap(), "plaza", None).unwrap();
        let view = join(&mut watcher);
        commit(&mut walker, "join", ("Bo".to_owned(), 0f32, 0f32));
        for step in 1..=5 {
            commit(&mut walker, "walk", (step as f32, 0f32));
            eventually(|| {
                watcher.poll(ROUND).unwrap();
                positions(&watcher, view)?.iter().find(|row| row.x == step as f32).map(drop)
            });
        }
        assert!(watcher.latest_updates() > 0);
        site.server.stop().unwrap();
        assert_mentions(eventually(|| watcher.poll(ROUND).err()), "the server is stopping");
    }
}

/// Passes on the server's bytes only as the test allows, and the client's at once.
fn narrow_link(
    server: SocketAddr,
) -> (SocketAddr, mpsc::Sender<u64>, std::thread::JoinHandle<u64>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (addr, (allow, allowances)) = (listener.local_addr().unwrap(), mpsc::channel());
    let link = std::thread::spawn(move || {
        let (near, far) = (listener.accept().unwrap().0, TcpStream::connect(server).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                _ = std::io::copy(&mut &near, &mut &far);
                _ = far.shutdown(Shutdown::Both);
            });
            let pass = |bytes| {
                let (mut allowed, mut buffer, mut passed) = ((&far).take(bytes), [0; 8192], 0);
                while let Ok(count @ 1..) = allowed.read(&mut buffer) {
                    _ = (&near).write_all(&buffer[..count]);
                    passed += count as u64;
                }
                passed
            };
            allowances.into_iter().map(pass).sum()
        })
    });
    (addr, allow, link)
}

#[test]
fn a_reader_at_a_tenth_of_the_rate_stays_connected_and_converges_on_a_bounded_backlog() {
    const ROUNDS: u64 = 200;
    const SHOUTS_EACH: u64 = 200;
    const SHOUT_BYTES: u64 = 280;
    let site = Site::new("plaza");
    let (addr, allow, link) = narrow_link(site.server.addresses().quic);
    allow.send(10_000).unwrap();
    let node = Node::dialer(Limits { idle_timeout: Duration::from_secs(600), ..Limits::client() });
    let target = Target::WebSocket { addr, host: "localhost".into(), trust: None };
    let mut slow = Client::connect_on(node.unwrap(), &target, "plaza", None).unwrap();
    let (view, _) = (join(&mut slow), watch(&mut slow, "shout"));
    let mut loud = site.guest(Transport::WebSocket, "plaza");
    commit(&mut loud, "join", ("Bo".to_owned(), 0f32, 0f32));
    let (mut heard, mut missed) = (0, 0);
    let mut listen = |slow: &mut Client| {
        for event in slow.poll(ROUND).unwrap() {
            match event {
                Event::Emitted { .. } => heard += 1,
                Event::EventsMissed { count, .. } => missed += count,
                _ => {}
            }
        }
        heard + missed
    };
    let text = ("a".repeat(SHOUT_BYTES as usize),);
    for round in 0..ROUNDS {
        (0..SHOUTS_EACH).for_each(|_| _ = loud.call("shout", &text).unwrap());
        loud.call("walk", &(round as f32 / 2.0, 0f32)).unwrap();
        await_commits(&mut loud, SHOUTS_EACH as usize + 1);
        allow.send(SHOUTS_EACH * SHOUT_BYTES / 10).unwrap();
        listen(&mut slow);
    }
    allow.send(u64::MAX).unwrap();
    let stored = by_entity(site.rows("plaza", "position"));
    eventually(|| {
        let has_all = listen(&mut slow) == ROUNDS * SHOUTS_EACH;
        (has_all && positions(&slow, view)? == stored).then_some(())
    });
    drop((slow, allow));
    // Whatever the server had kept for it came through the link in the end.
    let (passed, produced) = (link.join().unwrap(), ROUNDS * SHOUTS_EACH * SHOUT_BYTES);
    println!("{passed} of {produced} bytes passed");
    assert!(passed < produced / 2, "{passed} of {produced} bytes passed");
}

#[test]
fn a_bad_frame_costs_its_sender_the_connection_and_says_why() {
    let site = Site::new("bank");
    site.seed("bank", 2);
    let mut bystander = site.guest(Transport::WebSocket, "bank");
    let endless = [&[0x82, 0xff][..], &[0xff; 8], &[0; 4]].concat();
    let long_datagram = [&[0x82, 0xfe, 5, 0, 0, 0, 0, 0][..], &[1; 0x500]].concat();
    let half = [&[0x02, 0xff][..], &600_000u64.to_be_bytes(), &[0; 600_004]].concat();
    let two_halves = [&half[..], &[0x80], &half[1..14]].concat();
    for (frames, cause) in [
        (frame(0x81, b"hello"), "binary, not text"),
        (frame(0x82, b""), "is empty"),
        (frame(0x82, b"\x07"), "no message class 7"),
        (vec![0x82, 1, 0], "must mask"),
        (frame(0xc2, b"\0"), "reserved bit"),
        (frame(0x83, b"\0"), "opcode"),
        (frame(0x80, b"\0"), "out of order"),
        (frame(0x09, b""), "control frame is split"),
        (endless, "over the limit of 1048576"),
        (two_halves, "over the limit of 1048576"),
        (long_datagram, "over the limit of 1150"),
    ] {
        let mut raw = Raw::open(&site, "", &hello("bank"));
        assert_eq!(raw.message()[0], 0, "the welcome");
        raw.stream.get_mut().write_all(&frames).unwrap();
        assert_mentions(raw.goodbye(), cause);
        let mut rest = Vec::new();
        raw.stream.read_to_end(&mut rest).unwrap();
        assert_eq!(rest[0], 0x88, "a close frame follows");
        commit(&mut bystander, "transfer", (0u32, 1u32, 1i64));
    }
}

#[test]
fn a_request_that_is_no_upgrade_to_our_subprotocol_is_told_what_to_send() {
    let site = Site::new("bank");
    for (headers, cause) in [
        (String::new(), "this route is a WebSocket"),
        (UPGRADE.into(), "only the subprotocol `worldkeep.1`"),
        (UPGRADE.to_owned() + &OURS.replace('1', "2"), "only the subprotocol `worldkeep.1`"),
        (UPGRADE.replace("13", "8") + OURS, "Sec-WebSocket-Version: 13"),
    ] {
        assert_mentions(Raw::ask(site.server.addresses().quic, &headers, &[]).error("400"), cause);
    }
}

#[test]
fn a_websocket_counts_as_a_game_connection_of_the_forwarded_address_until_it_half_closes() {
    let site = site("bank", |config| {
        config.access.trusted_proxies = vec!["127.0.0.1".parse().unwrap()];
        config.access.connections_per_address = "1".parse().unwrap();
    });
    let from =
        |address| Raw::open(&site, &format!("x-forwarded-for: {address}\r\n"), &hello("bank"));
    let mut seated = ["192.0.2.1", "192.0.2.2"].map(from);
    seated.iter_mut().for_each(|raw| assert_eq!(raw.message()[0], 0));
    assert_mentions(from("192.0.2.1").goodbye(), "--connections-per-address");
    seated[0].stream.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_mentions(seated[0].goodbye(), "closed its socket");
    site.server.stop().unwrap();
    assert_mentions(seated[1].goodbye(), "the server is stopping");
}

#[test]
fn a_websocket_gives_up_its_http_place_and_outlives_the_http_timeout() {
    let timeout = Duration::from_millis(700);
    let site = site("bank", |config| {
        config.access.tcp_per_address = "1".parse().unwrap();
        config.access.http_timeout = timeout;
    });
    site.seed("bank", 2);
    let mut clients = [(); 3].map(|()| site.guest(Transport::WebSocket, "bank"));
    let start = Instant::now();
    wait_until(|| start.elapsed() > timeout);
    clients.iter_mut().for_each(|client| _ = commit(client, "transfer", (0u32, 1u32, 1i64)));
}

#[test]
fn the_limit_on_open_files_is_raised_and_part_of_it_is_kept_from_websockets() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"ulimit -Sn 100 && ulimit -Hn 320 && exec "$0" "$@""#]);
    command.arg(env!("CARGO_BIN_EXE_worldkeep")).args(SERVE).env_clear().current_dir(dir.path());
    let server = Process::start(&mut command).unwrap();
    let ask = || Raw::ask(server.addresses.quic, &format!("{UPGRADE}{OURS}"), &[]);
    let held: Vec<_> = (0..320 / 8).map(|_| ask()).collect();
    held.iter().for_each(|raw| assert_mentions(&raw.head, "101 Switching"));
    assert_mentions(ask().error("503"), "may open 320 files");
    server.open_bank(dir.path(), 2);
    drop(held);
    wait_until(|| ask().head.contains("101 Switching"));
}
