//! The RCON listener: its commands, its packets, its guards, and other people's clients.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use worldkeep::history::Moment;
use worldkeep::ops::DataDir;
use worldkeep::ops::rcon::{Client, Packet, RconError};
use worldkeep::server::{Playback, RconConfig, Role};
use worldkeep_client::transport::Transport;

use crate::operator::{PASSWORD, PATIENCE, announcements, rejection, site};
use crate::players::{assert_mentions, eventually};
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};
use crate::site::{Site, config};

#[track_caller]
fn expect(rcon: &mut Client, steps: &[(&str, &str)]) {
    for (command, start) in steps {
        let output = rcon.command(command).unwrap();
        assert!(output.starts_with(start), "{command:?} gave {output:?}");
    }
}

/// Sends bytes in one write, and gives every packet up to the server's close.
fn exchange(site: &Site, bytes: &[u8], hangs_up: bool) -> Vec<Packet> {
    let (mut stream, mut input) = (TcpStream::connect(site.rcon_address()).unwrap(), Vec::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes).unwrap();
    if hangs_up {
        stream.shutdown(std::net::Shutdown::Write).unwrap();
    }
    stream.read_to_end(&mut input).unwrap();
    std::iter::from_fn(|| Packet::take(&mut input, 4096).unwrap()).collect()
}

fn login() -> Vec<u8> {
    Packet::new(7, Packet::LOGIN, PASSWORD).encode()
}

#[test]
fn each_command_acts_in_any_case_and_spelling() {
    let site = site(|_| ());
    let (mut rcon, mut player) = (site.rcon(), site.guest(Transport::Quic, "lobby"));
    let who = player.identity().unwrap();
    expect(
        &mut rcon,
        &[
            ("HELP", "help\ninfo"),
            ("/Info", "Worldkeep 0."),
            ("players", &format!("1 player\n{who}  lobby  player  127.0.0.1")),
            ("ShowPlayers", &format!("name,playeruid,steamid\n{who},")),
            ("Broadcast  good   morning ", "sent to 1 player"),
            ("broadcast --world LOBBY \"in quotes\"", "sent to 1 player"),
            (r#"call jot 18446744073709551615 "a \u001b[2J\n" true [1, 2]"#, "committed at"),
            ("CALL Lobby jot 7 007 false []", "committed at"),
            (
                "sql SELECT * FROM note ORDER BY id",
                "id | text | pinned | tags\n7 | 007 | false | []\n\
             18446744073709551615 | a \\u{1b}[2J\\n | true | [1,2]\n(2 rows)",
            ),
            ("Save", "lobby: saved at transaction"),
            ("backup lobby", "lobby: backed up in"),
            ("Shutdown 3000 back at noon", "shutting down in 3000 s"),
            ("shutdown CANCEL", "the shutdown is cancelled"),
            ("ban 192.0.2.0/24 --for 12h too loud", "banned 192.0.2.0/24 until"),
            ("bans", "192.0.2.0/24 until"),
            ("UnBanPlayer 192.0.2.0/24", "the ban of 192.0.2.0/24 is lifted"),
        ],
    );
    let heard = announcements(&mut player, 4).into_iter().map(|it| it.text);
    assert!(heard.take(3).eq(["good   morning", "in quotes", "back at noon"]));
    expect(&mut rcon, &[(&format!("KickPlayer {who} go home"), "kicked 1 connection")]);
    assert_mentions(rejection(&mut player), "go home");
    let mut other = site.guest(Transport::Quic, "lobby");
    expect(&mut rcon, &[(&format!("BanPlayer {}", other.identity().unwrap()), "banned")]);
    assert_mentions(rejection(&mut other), "banned");
    expect(&mut rcon, &[("DoExit", "shutting down in 0 s")]);
    site.server.wait().unwrap();
    let log = fs::read_to_string(site.dir.path().join("audit/000000000001.jsonl")).unwrap();
    assert_mentions(log.lines().last().unwrap(), r#""action":"shutdown""#);
}

#[test]
fn a_bad_command_is_told_why_and_the_session_goes_on() {
    let site = site(|_| ());
    site.server.publish("bank", "bank").unwrap();
    expect(
        &mut site.rcon(),
        &[
            ("dance", "error: there is no command `dance`"),
            ("sql SELECT 1", "error: name a world first: bank, lobby"),
            ("sql bank SELEC", "error: "),
            ("sql bank DELETE FROM account", "error: only the owner may change rows"),
            ("kick", "error: TARGET is missing"),
            ("ban ::1 --for", "error: the value of --for is missing"),
            ("shutdown soon", "error: `soon` is not a number of seconds"),
            ("shutdown 99999999999", "error: `seconds` must be from 0 to"),
            ("backup /somewhere/else", "error: there is no world"),
            ("backup bank here", "error: `here` is one word too many"),
            ("call bank seed [1", "error: argument 1 is not JSON"),
            ("call bank seed 1", "error: the arguments of `seed`"),
            ("call bank seed 100000 1000000", "committed"),
            ("sql bank SELECT * FROM account", "error: the result is past RCON's limit"),
            ("sql bank SELECT count(*) AS n FROM account", "n\n100000\n"),
        ],
    );
}

#[test]
fn the_role_decides_what_the_password_allows() {
    for (role, write, broadcast) in
        [(Role::Owner, "0 rows changed", "sent"), (Role::ReadOnly, "error: only", "error: only")]
    {
        let site = site(|config| config.rcon.as_mut().unwrap().role = role);
        let steps = [("players", "0"), ("sql DELETE FROM note", write), ("say hi", broadcast)];
        expect(&mut site.rcon(), &steps);
    }
}

#[test]
fn a_replay_answers_questions_and_changes_nothing() {
    let Site { server, dir } = Site::new("bank");
    server.stop().unwrap();
    let data = DataDir::lock(dir.path(), None).unwrap();
    let (world, mut config) = (data.world("bank").unwrap(), config(dir.path()));
    config.rcon = Some(RconConfig::new(config.listen, PASSWORD));
    config.rcon.as_mut().unwrap().role = Role::Owner;
    let version = world.version_at(Moment::Latest).unwrap();
    let playback = Playback::start(config, ("bank", world.past().files()), &version).unwrap();
    let address = playback.addresses().rcon.unwrap().to_string();
    let mut rcon = Client::connect(&address, PASSWORD, PATIENCE).unwrap();
    expect(&mut rcon, &[("info", "Worldkeep"), ("sql SELECT 1 AS n", "n\n1")]);
    for command in ["save", "backup", "ban ::1", "stop", "call seed 1 1", "sql DELETE FROM account"]
    {
        expect(&mut rcon, &[(command, "error: this is a replay")]);
    }
    assert!(!dir.path().join("audit").exists() && !dir.path().join("backups").exists());
}

#[test]
fn packets_are_answered_as_clients_expect() {
    let site = site(|_| ());
    let select = |bytes: usize| format!("sql SELECT '{}' AS t", "x".repeat(bytes - 10));
    let asked = [
        Packet::new(1, Packet::COMMAND, ""),
        Packet::new(2, Packet::RESPONSE, ""),
        Packet::new(3, 100, ""),
        Packet::new(4, Packet::COMMAND, [0xff]),
        Packet::new(5, Packet::COMMAND, select(9000)),
        Packet::new(6, Packet::COMMAND, select(4096)),
    ];
    let answers = exchange(&site, &[login(), asked.map(|it| it.encode()).concat()].concat(), true);
    let (short, long) = answers.split_at(5);
    assert_eq!(
        short,
        [
            Packet::new(7, Packet::LOGIN_REPLY, ""),
            Packet::new(1, Packet::RESPONSE, ""),
            Packet::new(2, Packet::RESPONSE, ""),
            Packet::new(3, Packet::RESPONSE, "Unknown request 64"),
            Packet::new(4, Packet::RESPONSE, "error: the command is not UTF-8"),
        ]
    );
    let shapes: Vec<_> = long.iter().map(|packet| (packet.id, packet.body.len())).collect();
    assert_eq!(shapes, [(5, 4096), (5, 4096), (5, 808), (6, 4096), (6, 1)]);
}

#[test]
fn a_connection_that_breaks_the_rules_or_dawdles_is_closed() {
    let site = site(|config| config.access.http_timeout = Duration::from_secs(2));
    let unasked = Packet::new(1, Packet::COMMAND, PASSWORD).encode();
    assert_eq!(exchange(&site, &unasked, false), [Packet::new(-1, Packet::LOGIN_REPLY, "")]);
    for size in [i32::MIN, -1, 9, 2000, i32::MAX] {
        assert_eq!(exchange(&site, &size.to_le_bytes(), false), [], "{size}");
    }
    let long = Packet::new(8, Packet::COMMAND, vec![b'x'; 70_000]).encode();
    let answers = exchange(&site, &[&login(), &long[..100]].concat(), false);
    assert_mentions(String::from_utf8_lossy(&answers[1].body), "claims a size of 70010");
    let mut idle = site.rcon();
    assert_eq!(exchange(&site, &login()[..13], false), []);
    expect(&mut idle, &[("info", "Worldkeep")]);
}

#[test]
fn wrong_passwords_are_throttled_and_sessions_bounded() {
    let site = site(|_| ());
    let log_in = |password| Client::connect(&site.rcon_address(), password, PATIENCE);
    let mut seated: Vec<_> = (0..64).map(|_| site.rcon()).collect();
    assert_mentions(log_in(PASSWORD).unwrap_err(), "64 are logged in already");
    seated.pop();
    eventually(|| log_in(PASSWORD).ok());
    for guess in ["", "correct", "correct hörse ", "CORRECT HÖRSE", "x"] {
        assert!(matches!(log_in(guess), Err(RconError::WrongPassword)), "{guess:?}");
    }
    assert_mentions(log_in(PASSWORD).unwrap_err(), "too many wrong passwords");
    expect(
        &mut seated[0],
        &[("ban 127.0.0.1", "banned"), ("info", "error: this address is banned")],
    );
}

const PYTHON: &str = r#"
import asyncio, sys
from rcon.exceptions import WrongPassword
from rcon.source import Client, rcon

port, password = int(sys.argv[1]), sys.argv[2]
with Client("127.0.0.1", port, passwd=password, timeout=120) as client:
    for text in ["short", "é" * 6000, "x" * 4086, "again"]:
        output = client.run("sql", f"SELECT '{text}' AS t")
        assert output.rstrip() == f"t\n{text}\n(1 row)", output
print(asyncio.run(rcon("players", host="127.0.0.1", port=port, passwd=password)))
try:
    Client("127.0.0.1", port, passwd="guess").__enter__()
except WrongPassword:
    print("refused")
"#;

#[test]
fn debians_clients_are_served() {
    let site = site(|config| config.rcon.as_mut().unwrap().password = "swordfish".into());
    let port = site.server.addresses().rcon.unwrap().port().to_string();
    let python =
        Ended::of(Command::new("/usr/bin/python3").args(["-c", PYTHON, &port, "swordfish"]));
    assert_eq!(python.stdout, "0 players\nrefused\n", "{python:?}");
    let server = format!("swordfish@127.0.0.1:{port}");
    let rconclt = Ended::of(Command::new("rconclt").args([&server, "save", "lobby"]));
    assert!(rconclt.stdout.starts_with("lobby: saved at transaction"), "{rconclt:?}");
}

#[test]
fn the_program_serves_rcon_and_is_its_client() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, mut serve) = (dir.path(), worldkeep(dir.path(), &SERVE));
    let refused = Process::start(serve.args(["--rcon", "127.0.0.1:0"])).map(drop).unwrap_err();
    assert_mentions(refused.stderr, "RCON needs a password: set WORLDKEEP_RCON_PASSWORD");
    let server = Process::start(serve.env("WORLDKEEP_RCON_PASSWORD", PASSWORD)).unwrap();
    server.open_bank(dir, 2);
    fs::write(dir.join("secret"), format!("\u{feff}{PASSWORD}\r\n")).unwrap();
    let address = server.addresses.rcon.unwrap().to_string();
    let client = || worldkeep(dir, &["rcon", "--address", &address, "--password-file", "secret"]);

    let one = Ended::of(client().args(["sql", "SELECT", "-1 AS n, 'a\u{202e}b' AS t"]));
    assert_eq!((one.code, &*one.stdout), (Some(0), "n | t\n-1 | a\\u{202e}b\n(1 row)\n"));
    fs::write(dir.join("script"), "players\r\n\nsave nowhere\nshutdown\n").unwrap();
    let script = Ended::of(client().stdin(fs::File::open(dir.join("script")).unwrap()));
    assert_eq!((script.code, &*script.stdout), (Some(1), "0 players\n"));
    assert_eq!(script.stderr, "error: there is no world `nowhere`\n");
    let mut guess = worldkeep(dir, &["rcon", "--address", &address, "info"]);
    assert_mentions(Ended::of(guess.env("WORLDKEEP_RCON_PASSWORD", "x")).stderr, "is wrong");

    let (token, mut player) = (owner_token(dir), server.connect("bank", None));
    let (run, who) =
        (|args: &[&str]| server.run(dir, Some(&token), args).stdout, player.identity());
    assert_mentions(run(&["players"]), &format!("{}  bank", who.unwrap()));
    assert_eq!(run(&["broadcast", "\u{1b}[2J", "hi"]), "sent to 1 player\n");
    assert_eq!(announcements(&mut player, 1)[0].text, "\u{1b}[2J hi");
    assert_eq!(run(&["kick", "127.0.0.1"]), "kicked 1 connection\n");
    let audit = run(&["audit", "--action", "broadcast"]);
    assert_mentions(audit, r#"owner by http from 127.0.0.1  broadcast text="\u001b[2J hi"  ok"#);
    assert_mentions(run(&["shutdown"]), "shutting down in 0 s");
    crate::players::wait_until(|| server.stderr().contains("every log is sealed"));
}
