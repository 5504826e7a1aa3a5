//! HTTP clients that dawdle, or take more than their share.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use worldkeep::limits::HTTP_CONNECTIONS_MAX;

use crate::players::*;
use crate::process::{Process, SERVE, worldkeep};
use crate::realm::{Realm, send};

fn open(realm: &Realm, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(realm.server.addresses().quic).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

/// All that the server says before it closes. The timeout only keeps a failure from hanging.
#[track_caller]
pub fn last_words(mut stream: TcpStream) -> String {
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut bytes = Vec::new();
    let end = stream.read_to_end(&mut bytes).map_err(|why| why.kind());
    assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
    String::from_utf8_lossy(&bytes).into()
}

fn head(line: &str, token: &str, body_bytes: usize) -> String {
    format!("{line} HTTP/1.1\r\nauthorization: Bearer {token}\r\ncontent-length: {body_bytes}\r\n")
}

fn impatient() -> Realm {
    Realm::with(|access| access.http_timeout = Duration::from_millis(700))
}

#[test]
fn a_connection_that_stalls_at_any_stage_is_closed() {
    let realm = impatient();
    let call = head("POST /v1/worlds/guild/call/wave", &realm.server.owner_token(), 9) + "\r\n[";
    let streams = ["", "GET /health HTTP/1.1\r\nho", "GET /health HTTP/1.1\r\n\r\n", &call];
    let [silent, cut, idle, stalled] = streams.map(|sent| open(&realm, sent)).map(last_words);
    assert_eq!(silent + &cut, "");
    assert_mentions(idle, "200 OK");
    assert_mentions(stalled, "too slowly");
}

#[test]
fn trickling_does_not_keep_a_connection_open() {
    let realm = impatient();
    let call =
        head("POST /v1/worlds/guild/call/wave", &realm.server.owner_token(), 1 << 20) + "\r\n";
    for sent in ["GET /health HTTP/1.1\r\nx: ", &call] {
        let mut stream = open(&realm, sent);
        let dropped_at = (0..20_000).find(|_| {
            std::thread::sleep(ROUND);
            stream.write_all(b" ").is_err()
        });
        assert!(dropped_at.is_some());
    }
}

#[test]
fn a_client_that_never_reads_is_dropped() {
    let realm = impatient();
    let text = ("x".repeat(1000),);
    let mut client = realm.connect("");
    (0..1000).for_each(|_| _ = client.call("confide", &text).unwrap());
    await_commits(&mut client, 1000);
    let logs = head("GET /v1/worlds/guild/logs", &realm.server.owner_token(), 0) + "\r\n";
    let mut stream = open(&realm, &logs.repeat(40));
    wait_until(|| stream.write_all(b"\r\n").is_err());
}

#[test]
fn idle_sockets_cannot_keep_the_server_full() {
    // Both ends in one process would need more than the usual 1,024 file descriptors.
    let dir = tempfile::tempdir().unwrap();
    let server =
        Process::start(worldkeep(dir.path(), &SERVE).args(["--http-timeout-ms", "700"])).unwrap();
    let connect = |_| TcpStream::connect(server.addresses.quic).unwrap();
    let _idle: Vec<_> = (0..HTTP_CONNECTIONS_MAX + 8).map(connect).collect();
    send(&server.addresses.http, "GET /health", "", "", "").ok();
}

#[test]
fn an_address_gets_only_its_share_of_connections() {
    let realm = Realm::with(|access| {
        (access.tcp_per_address, access.http_timeout) =
            ("2".parse().unwrap(), Duration::from_secs(600));
    });
    let held = [open(&realm, ""), open(&realm, "")];
    realm.send("GET /health", "", "").refused(429, "the limit is 2 (--tcp-per-address)");
    drop(held);
    wait_until(|| realm.send("GET /health", "", "").status == 200);
}

#[test]
fn a_request_begun_before_a_revocation_cannot_be_finished_after_it() {
    let realm = Realm::new();
    let body = r#"{"role": "owner"}"#;
    let start = head("POST /v1/tokens", &realm.server.owner_token(), body.len());
    let mut stream = open(&realm, &(start + "expect: 100-continue\r\nconnection: close\r\n\r\n"));
    let mut go_on = [0; 25];
    stream.read_exact(&mut go_on).unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
    realm.as_owner("POST /v1/owner-token", Value::Null).ok();
    stream.write_all(body.as_bytes()).unwrap();
    assert_mentions(last_words(stream), "revoked");
    assert_eq!(realm.as_owner("GET /v1/tokens", Value::Null).ok().to_string(), "[]");
}
