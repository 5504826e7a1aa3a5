//! Orders from the same machine, over a socket in the state folder, which only its owner can enter.
//!
//! A connection carries one line of JSON each way. `null` asks for the status.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::RwLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use worldkeep::limits::{GAME_ANSWER_BYTES_MAX, GAME_ANSWER_TIME_MAX};

use super::control::{Control, Order};

/// Held by each thread that owes an answer.
static ANSWERING: RwLock<()> = RwLock::new(());

/// Waits a moment for the last answers to leave, before the process ends.
pub fn finish() {
    let began = Instant::now();
    while ANSWERING.try_write().is_err() && began.elapsed() < GAME_ANSWER_TIME_MAX {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Through the open folder, since the path of a socket may have only 107 bytes.
fn at_socket<T>(dir: &Path, open: impl FnOnce(&str) -> std::io::Result<T>) -> std::io::Result<T> {
    let dir = File::open(dir)?;
    open(&format!("/proc/self/fd/{}/control", dir.as_raw_fd()))
}

fn read_line(stream: &UnixStream) -> Result<Value> {
    let mut line = String::new();
    BufReader::new(stream.take(GAME_ANSWER_BYTES_MAX as u64)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// The caller holds the folder's lock.
pub(super) fn listen(dir: &Path, control: Control) -> Result<()> {
    let listener = at_socket(dir, |path| {
        _ = std::fs::remove_file(path);
        let listener = UnixListener::bind(path)?;
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o600)).map(|()| listener)
    });
    let listener =
        listener.with_context(|| format!("cannot make a socket in {}", dir.display()))?;
    let accept = move || {
        for stream in listener.incoming().flatten() {
            let control = control.clone();
            _ = std::thread::Builder::new().spawn(move || answer(&stream, &control));
        }
    };
    std::thread::Builder::new().name("control".into()).spawn(accept)?;
    Ok(())
}

fn answer(mut stream: &UnixStream, control: &Control) -> Result<()> {
    stream.set_read_timeout(Some(GAME_ANSWER_TIME_MAX))?;
    let (line, _answering) = (read_line(stream)?, ANSWERING.read());
    let answer = match serde_json::from_value::<Option<Order>>(line) {
        Ok(None) => json!(control.status()),
        Ok(Some(order)) => match control.order(order) {
            Ok(done) => json!({ "done": done }),
            Err(why) => json!({ "error": why }),
        },
        Err(why) => json!({ "error": why.to_string() }),
    };
    Ok(writeln!(stream, "{answer}")?)
}

/// Gives an order and waits for it, or with none, gets the status.
pub fn ask(dir: &Path, order: Option<&Order>) -> Result<Value> {
    let mut stream = at_socket(dir, |path| UnixStream::connect(path))
        .with_context(|| format!("no supervisor is running with its state in {}", dir.display()))?;
    writeln!(stream, "{}", json!(order))?;
    let answer = read_line(&stream).context("the supervisor ended before it answered")?;
    match answer["error"].as_str() {
        Some(why) => Err(anyhow::Error::msg(why.to_owned())),
        None => Ok(answer),
    }
}
