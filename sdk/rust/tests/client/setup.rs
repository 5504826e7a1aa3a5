//! Addresses, the token's file, and the manual's example.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use worldkeep_client::{Error, TokenFile, TokenStore};

use crate::generated::rules::Game;

#[test]
fn a_bad_address_says_what_is_wrong() {
    let pinned = format!("ws://127.0.0.1:1#{}", "ab".repeat(32));
    for (address, cause) in [
        ("127.0.0.1:1", "start it with quic://"),
        ("ftp://127.0.0.1:1", "start it with quic://"),
        ("quic://127.0.0.1:1", "add `#` and the fingerprint"),
        ("quic://127.0.0.1:1#abc", "hex"),
        ("laminar://127.0.0.1", "no port"),
        ("ws://127.0.0.1:99999", "`99999` is no port"),
        ("ws://127.0.0.1:1/v1/connect", "only a host and a port"),
        (&pinned, "not encrypted"),
    ] {
        let error = Game::connect(address, "w").err().unwrap().to_string();
        assert!(error.contains(address) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_wait_for_a_server_that_never_answers_times_out() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut game = Game::connect(&format!("ws://{}", mute.local_addr().unwrap()), "w").unwrap();
    game.poll();
    let waited = game.wait_until(Duration::from_millis(20), |game| game.identity().is_some());
    assert!(matches!(waited, Err(Error::TimedOut(_))), "{waited:?}");
}

#[test]
fn a_token_file_is_private_and_its_errors_name_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut file = TokenFile(folder.path().join("saves/token"));
    assert_eq!(file.load().unwrap(), None);
    file.save("secret").unwrap();
    assert_eq!(file.load().unwrap().as_deref(), Some("secret"));
    assert_eq!(file.0.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let unreadable = Game::builder("w").token_file(folder.path()).connect("ws://127.0.0.1:1");
    assert!(unreadable.err().unwrap().to_string().contains(folder.path().to_str().unwrap()));
}

#[test]
fn the_manual_shows_the_example_that_is_compiled() {
    assert!(include_str!("../../README.md").contains(include_str!("../../examples/plaza/main.rs")));
}
