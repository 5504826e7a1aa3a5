//! A game server with the faults that make restarts dangerous. It leaks memory, answers an order to
//! save before it has saved, saves slowly and in place, exits at once when told to, and makes a new
//! world without a word if it cannot read its save.
//!
//! It speaks RCON as Palworld or Minecraft does, or Palworld's REST API. It runs as a process of its
//! own: this test program, started again at `play`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread::{sleep, spawn};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGTERM, SIGUSR1};

pub const PASSWORD: &str = "hunter2";
pub const SAVE: &str = "save/Level.sav";
const PIECES: u32 = 10;

/// Read from `game.json` at each start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Habits {
    pub address: String,
    /// `palworld`, `palworld-rcon`, `minecraft`, or `signals`, which saves on TERM and USR1.
    pub dialect: String,
    pub save_ms: u64,
    /// Between its answer and its first write.
    pub save_delay_ms: u64,
    pub leak_mb_per_s: usize,
    pub ignores_exit: bool,
    pub ignores_term: bool,
}

static SAVES_WANTED: AtomicU32 = AtomicU32::new(0);
static IS_WRITING: AtomicBool = AtomicBool::new(false);
static IS_DEAF: AtomicBool = AtomicBool::new(false);

fn event(text: &str) {
    let mut log = File::options().append(true).create(true).open("events").unwrap();
    log.write_all(format!("{text}\n").as_bytes()).unwrap();
}

/// A world's name and coins, if its save is whole.
pub fn parse(save: &str) -> Option<(String, u64)> {
    let (name, coins) = save.strip_suffix("END\n")?.lines().next()?.split_once(' ')?;
    Some((name.into(), coins.parse().ok()?))
}

/// A test gives an order by making a file of that name.
fn is_told(order: &str) -> bool {
    fs::remove_file(order).is_ok()
}

fn write_save(habits: &Habits, (name, coins): &(String, u64)) {
    IS_WRITING.store(true, SeqCst);
    event("save begins");
    let mut file = File::create(SAVE).unwrap();
    writeln!(file, "{name} {coins}").unwrap();
    for piece in 0..PIECES {
        sleep(Duration::from_millis(habits.save_ms) / PIECES);
        if piece == 8 && is_told("crash in mid-write") {
            std::process::exit(3);
        }
        if piece == 5 && fs::exists("stall").unwrap() {
            event("save stalls");
            while fs::exists("stall").unwrap() {
                sleep(Duration::from_millis(10));
            }
        }
        file.write_all(&[b'.'; 2000]).unwrap();
    }
    if !fs::exists("spoil").unwrap() {
        file.write_all(b"END\n").unwrap();
    }
    if fs::exists("disk full").unwrap() {
        file.set_len(0).unwrap();
    }
    drop(file);
    event("save ends");
    IS_WRITING.store(false, SeqCst);
}

fn exit(how: &str, is_ignored: bool) {
    let when = if IS_WRITING.load(SeqCst) { " IN MID-WRITE" } else { "" };
    event(&format!("{how}{when}"));
    if !is_ignored {
        std::process::exit(0);
    }
}

#[test]
#[ignore = "the game that the other tests start"]
fn play() {
    let Ok(habits) = fs::read("game.json") else { return };
    let habits: Habits = serde_json::from_slice(&habits).unwrap();
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGUSR1, SIGHUP]).unwrap();
    fs::create_dir_all("save").unwrap();
    let loaded = fs::read_to_string(SAVE).ok().and_then(|save| parse(&save));
    let (name, coins) = loaded.unwrap_or((format!("{:016x}", fastrand::u64(..)), 0));
    // Each run earns a coin, which is only in memory until a save.
    let world = (name, coins + 1);
    event(&format!("start {} {} {}", world.0, world.1, std::process::id()));
    let (listener, served) = (TcpListener::bind(&habits.address).unwrap(), habits.clone());
    spawn(move || {
        for stream in listener.incoming().flatten().filter(|_| !IS_DEAF.load(SeqCst)) {
            let habits = served.clone();
            spawn(move || {
                if habits.dialect == "palworld" {
                    rest(stream, &habits)
                } else {
                    rcon(stream, &habits)
                }
            });
        }
    });
    let (saver, saved) = (habits.clone(), world.clone());
    spawn(move || {
        loop {
            if SAVES_WANTED.swap(0, SeqCst) > 0 || is_told("autosave") {
                sleep(Duration::from_millis(saver.save_delay_ms));
                write_save(&saver, &saved);
            }
            sleep(Duration::from_millis(2));
        }
    });
    let mut leaked = Vec::new();
    // Bounded, in case a test dies and leaves it behind.
    for _ in 0..30_000 {
        sleep(Duration::from_millis(10));
        if leaked.len() * habits.leak_mb_per_s < 30_000 {
            leaked.push(vec![1u8; habits.leak_mb_per_s * 10_000]);
        }
        for signal in signals.pending() {
            match signal {
                SIGHUP => exit("HUP", true),
                SIGUSR1 => _ = SAVES_WANTED.fetch_add(1, SeqCst),
                _ if habits.dialect == "signals" && !IS_WRITING.load(SeqCst) => {
                    write_save(&habits, &world);
                    exit("TERM", habits.ignores_term);
                }
                _ => exit("TERM", habits.ignores_term),
            }
        }
        IS_DEAF.fetch_or(is_told("hang"), SeqCst);
        if is_told("crash") {
            std::process::exit(3);
        }
    }
}

/// `None` is no answer.
fn command(text: &str, habits: &Habits) -> Option<String> {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    let save = |answer| (SAVES_WANTED.fetch_add(1, SeqCst), answer).1;
    let answer = match (habits.dialect == "minecraft", word) {
        (false, "Info") => "Welcome to Pal Server[v0.1] Stand-in",
        (false, "ShowPlayers") => "name,playeruid,steamid\nAnn,1,1\nBo,2,2\nCy,3,3\n",
        (false, "Save") => save("Complete Save"),
        (false, "Broadcast") => {
            event(&format!("broadcast {}", rest.split(' ').next().unwrap()));
            "Broadcasted"
        }
        (true, "list") => "There are §c3§6 of a max of 20 players online: Ann, Bo, Cy",
        (true, "save-all") => save("Saving the game (this may take a moment!)Saved the game"),
        (true, "save-off" | "save-on") => (event(word), "").1,
        (true, "tellraw") => {
            let message: serde_json::Value =
                serde_json::from_str(rest.strip_prefix("@a ")?).unwrap();
            (event(&format!("broadcast {}", message["text"].as_str()?)), "").1
        }
        (false, "Shutdown" | "DoExit") | (true, "stop") => {
            return (exit("exit", habits.ignores_exit), None).1;
        }
        _ => (event(&format!("UNKNOWN {text}")), "Unknown command").1,
    };
    Some(answer.into())
}

fn rcon(mut stream: TcpStream, habits: &Habits) -> Option<()> {
    let mut is_signed_in = false;
    while !IS_DEAF.load(SeqCst) {
        let mut head = [0; 12];
        stream.read_exact(&mut head).ok()?;
        let [size, id, kind]: [i32; 3] = bytemuck::cast(head);
        let mut body = vec![0; size as usize - 8];
        stream.read_exact(&mut body).ok()?;
        let text = String::from_utf8_lossy(&body[..body.len() - 2]);
        let is_minecraft = habits.dialect == "minecraft";
        let (id, kind, answer) = match kind {
            3 => {
                is_signed_in = text == PASSWORD;
                (if is_signed_in { id } else { -1 }, 2, String::new())
            }
            2 if is_signed_in => (if is_minecraft { id } else { 0 }, 0, command(&text, habits)?),
            _ if is_minecraft => (id, 0, "Unknown request 0".into()),
            _ => continue,
        };
        let head = [answer.len() as i32 + 10, id, kind];
        stream.write_all(&[bytemuck::bytes_of(&head), answer.as_bytes(), &[0, 0]].concat()).ok()?;
    }
    None
}

pub struct HttpRequest {
    /// The method and the path.
    pub line: String,
    pub authorization: String,
    pub body: serde_json::Value,
}

pub fn read_http(stream: &TcpStream) -> Option<HttpRequest> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let header = |name: &str| {
        let pairs = head.iter().filter_map(|line| line.split_once(": "));
        pairs.into_iter().find(|pair| pair.0.eq_ignore_ascii_case(name)).map_or("", |pair| pair.1)
    };
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some(HttpRequest {
        line: head.first()?.rsplit_once(' ')?.0.into(),
        authorization: header("authorization").into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

pub fn write_http(mut stream: &TcpStream, status: u16, body: &str) {
    let head =
        format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close", body.len());
    _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
}

fn rest(stream: TcpStream, habits: &Habits) -> Option<()> {
    let HttpRequest { line, authorization, body } = read_http(&stream)?;
    let (status, answer) = match line.as_str() {
        // admin:hunter2
        _ if authorization != "Basic YWRtaW46aHVudGVyMg==" => (401, "Unauthorized"),
        "GET /v1/api/info" => (200, r#"{"version": "v0.1", "servername": "Stand-in"}"#),
        "GET /v1/api/metrics" => (200, r#"{"serverfps": 60, "currentplayernum": 3}"#),
        "POST /v1/api/announce" => {
            (event(&format!("broadcast {}", body["message"].as_str()?)), (200, "")).1
        }
        "POST /v1/api/save" => (SAVES_WANTED.fetch_add(1, SeqCst), (200, "")).1,
        "POST /v1/api/shutdown" if body["waittime"].is_u64() => (200, ""),
        _ => (event(&format!("UNKNOWN {line}")), (400, "")).1,
    };
    write_http(&stream, status, answer);
    if status == 200 && line.ends_with("shutdown") {
        exit("exit", habits.ignores_exit);
    }
    Some(())
}
