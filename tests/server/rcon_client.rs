//! The RCON client against stand-ins with the habits of other games' servers.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use worldkeep::ops::rcon::{Client, Packet, RconError};

/// Longer than any test may run, so a client that waited for it would be noticed.
const PATIENCE: Duration = Duration::from_secs(3600);
const NAMES: &str = "name,playeruid\nさくら,1\nZoë,2\n";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Game {
    Source,
    Minecraft,
    Palworld,
    /// Repeats ids, and ignores the marker.
    Terse,
}

fn long_text() -> String {
    "résumé ".repeat(3000)
}

fn stand_in(game: Game) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || play(game, listener.accept().unwrap().0));
    address
}

fn play(game: Game, mut stream: TcpStream) -> Option<()> {
    let mut input = Vec::new();
    loop {
        let Some(asked) = Packet::take(&mut input, 4096).unwrap() else {
            let mut buffer = [0; 4096];
            let read = stream.read(&mut buffer).ok().filter(|&read| read > 0)?;
            input.extend(&buffer[..read]);
            continue;
        };
        if game == Game::Minecraft && !input.is_empty() {
            return None;
        }
        let id = if game == Game::Palworld { 0 } else { asked.id };
        let response = |body: &[u8]| Packet::new(id, Packet::RESPONSE, body).encode();
        let sized = |size: usize| {
            [&(size as i32 + 10).to_le_bytes()[..], &response(NAMES.as_bytes())[4..]].concat()
        };
        let answer = match (asked.kind, game, &asked.body[..]) {
            (Packet::LOGIN, _, password) => {
                let id = if password == b"secret" { id } else { -1 };
                let before = if game == Game::Source { response(b"") } else { Vec::new() };
                [before, Packet::new(id, Packet::LOGIN_REPLY, "").encode()].concat()
            }
            (Packet::RESPONSE, Game::Source, _) => {
                [response(b""), response(&[0, 1, 0, 0])].concat()
            }
            (Packet::RESPONSE, Game::Minecraft, _) => response(b"Unknown request 0"),
            (Packet::RESPONSE, ..) | (.., b"hang") => continue,
            (.., b"exit") => return None,
            (.., b"stop") => return stream.write_all(&response(b"Stopping")).ok(),
            (.., b"garbage") => b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(),
            (.., b"undersized") => sized(NAMES.chars().count()),
            (.., b"oversized") => sized(NAMES.len() + 7),
            (.., b"unended") => sized(NAMES.len() + 7)[..12 + NAMES.len()].to_vec(),
            (_, Game::Palworld, b"long") => response(long_text().as_bytes()),
            (.., b"long") => long_text().as_bytes().chunks(4096).flat_map(response).collect(),
            (.., other) => response(other),
        };
        // Packets do not arrive whole.
        answer.chunks(1000).try_for_each(|piece| stream.write_all(piece)).ok()?;
    }
}

fn client(game: Game) -> Client {
    Client::connect(&stand_in(game), "secret", PATIENCE).unwrap()
}

#[test]
fn each_command_gets_its_own_whole_output() {
    for game in [Game::Source, Game::Minecraft, Game::Palworld] {
        let mut client = client(game);
        for _ in 0..3 {
            assert_eq!(client.command("list").unwrap(), "list", "{game:?}");
            assert_eq!(client.command("long").unwrap(), long_text(), "{game:?}");
            assert_eq!(client.command("").unwrap(), "", "{game:?}");
        }
        assert_eq!(client.command("stop").unwrap(), "Stopping", "{game:?}");
    }
}

#[test]
fn a_server_that_marks_no_end_is_understood() {
    assert_eq!(client(Game::Terse).command("list").unwrap(), "list");
}

#[test]
fn a_wrong_size_for_text_that_is_not_ascii_is_forgiven() {
    let mut client = client(Game::Palworld);
    for fault in ["undersized", "oversized", "unended"] {
        assert_eq!(client.command(fault).unwrap(), NAMES, "{fault}");
        assert_eq!(client.command("Info").unwrap(), "Info", "after {fault}");
    }
}

#[test]
fn each_failure_has_its_own_error() {
    for game in [Game::Source, Game::Minecraft, Game::Palworld] {
        let refused = Client::connect(&stand_in(game), "guess", PATIENCE);
        assert!(matches!(refused, Err(RconError::WrongPassword)), "{game:?}: {refused:?}");
    }
    let mut leaving = client(Game::Palworld);
    assert!(matches!(leaving.command("exit"), Err(RconError::Closed)));
    assert!(matches!(leaving.command("Info"), Err(RconError::Io(_))), "that one was never sent");
    assert!(matches!(client(Game::Source).command("garbage"), Err(RconError::Protocol(_))));
    let hung = Client::connect(&stand_in(Game::Source), "secret", Duration::from_millis(300))
        .and_then(|mut client| client.command("hang"));
    assert!(matches!(hung, Err(RconError::TimedOut)));
}
