//! What a host and the hub say to each other. Neither trusts the other, so each checks what it gets.
//!
//! There is one exchange: the host posts a [`Report`], and the [`Answer`] may hold an order.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::limits::{
    ALERTS_SHOWN_MAX, BACKUPS_SHOWN_MAX, BROADCAST_BYTES_MAX, SENTENCE_BYTES_MAX, WORD_BYTES_MAX,
};
use crate::supervisor::control::{Order, Status, Thresholds};

/// Raised by any change that an older reader would get wrong. New fields and orders need none.
pub const VERSION: u64 = 1;
pub const REPORT_PATH: &str = "/v1/fleet/report";

/// The most that a JavaScript number holds exactly.
const FIGURE_MAX: u64 = (1 << 53) - 1;
/// In the year 9999.
const TIME_MS_MAX: i64 = 253_400_000_000_000;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub version: u64,
    /// Random, and new each time that the supervisor starts.
    pub run: String,
    pub status: Status,
    /// The last order that the host was given.
    pub order: Option<Taken>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Taken {
    pub key: String,
    /// `None` while it runs.
    pub ending: Option<Ending>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done(String),
    Failed(String),
    /// The supervisor stopped in the middle of it.
    Interrupted,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub version: u64,
    pub order: Option<Given>,
}

#[derive(Serialize, Deserialize)]
pub struct Given {
    /// Names the order for ever, even if the hub's data is restored or made afresh.
    pub key: String,
    /// For [`read_order`], so that an unknown order can be refused by its key.
    pub order: Value,
}

/// Reads a message, unless it is of another version.
pub fn read<T: for<'a> Deserialize<'a>>(bytes: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Head {
        version: u64,
    }
    let invalid = |why| clipped(format!("not a fleet message: {why}"), SENTENCE_BYTES_MAX);
    match serde_json::from_slice(bytes).map_err(invalid)? {
        Head { version: VERSION } => serde_json::from_slice(bytes).map_err(invalid),
        Head { version } => Err(format!(
            "got version {version} of the fleet's protocol instead of {VERSION}; upgrade whichever of the hub and the host is older"
        )),
    }
}

/// An order with nothing in it but what its kind takes.
pub fn read_order(given: &Value) -> Result<Order, String> {
    if !given.is_object() {
        return Err(r#"an order is an object such as {"do": "backup"}"#.into());
    }
    let order = Order::deserialize(given).map_err(|why| format!("not a known order: {why}"))?;
    if let Some(field) = extra_field(given, &json!(order)) {
        return Err(format!("the order has an unknown field {field:?}"));
    }
    match &order {
        // A second line could be a command at the game's console.
        Order::Broadcast { text } => check_line("a broadcast", text, BROADCAST_BYTES_MAX)?,
        Order::Restore { backup } => {
            check_line("a backup's name", backup, WORD_BYTES_MAX)?;
            if backup.contains(['/', '\\']) || backup.starts_with('.') {
                return Err("a backup is given by its name, and not by a path".into());
            }
        }
        Order::SetThresholds { thresholds } => {
            let Thresholds { memory_limit, restart_every, countdown } = thresholds;
            if *thresholds == Thresholds::default() {
                return Err("give at least one threshold".into());
            }
            for text in [memory_limit, restart_every, countdown].into_iter().flatten() {
                check_line("a threshold", text, WORD_BYTES_MAX)?;
            }
        }
        Order::Backup | Order::Restart => {}
    }
    Ok(order)
}

fn extra_field<'a>(given: &'a Value, known: &Value) -> Option<&'a str> {
    given.as_object()?.iter().find_map(|(name, value)| match known.get(name) {
        Some(known) => extra_field(value, known),
        None => Some(name.as_str()),
    })
}

pub fn check_line(what: &str, text: &str, bytes_max: usize) -> Result<(), String> {
    if text.trim().is_empty() || text.len() > bytes_max || text.contains(char::is_control) {
        return Err(format!("{what} must be one line of 1 to {bytes_max} bytes"));
    }
    Ok(())
}

fn clip(text: &mut String, bytes_max: usize) {
    if text.len() > bytes_max {
        text.truncate(text.floor_char_boundary(bytes_max - '…'.len_utf8()));
        text.push('…');
    }
}

pub fn clipped(mut text: String, bytes_max: usize) -> String {
    clip(&mut text, bytes_max);
    text
}

/// The status with each list, text and number cut to its bound.
pub fn bounded(mut status: Status) -> Status {
    status.backups.truncate(BACKUPS_SHOWN_MAX);
    status.alerts.truncate(ALERTS_SHOWN_MAX);
    let Thresholds { memory_limit, restart_every, countdown } = &mut status.thresholds;
    let mut words: Vec<_> =
        [memory_limit, restart_every, countdown].into_iter().flatten().collect();
    words.push(&mut status.profile);
    let mut sentences = Vec::from_iter(&mut status.halted_for);
    let mut times = Vec::from_iter(&mut status.started_ms);
    let mut figures = vec![&mut status.restarts, &mut status.memory_bytes];
    figures.extend([&mut status.memory_limit_bytes, &mut status.players].into_iter().flatten());
    for backup in &mut status.backups {
        words.push(&mut backup.name);
        times.push(&mut backup.time_ms);
        figures.push(&mut backup.bytes);
    }
    for alert in &mut status.alerts {
        words.push(&mut alert.kind);
        sentences.push(&mut alert.text);
        times.push(&mut alert.time_ms);
    }
    words.into_iter().for_each(|word| clip(word, WORD_BYTES_MAX));
    sentences.into_iter().for_each(|sentence| clip(sentence, SENTENCE_BYTES_MAX));
    times.into_iter().for_each(|time| *time = (*time).clamp(0, TIME_MS_MAX));
    figures.into_iter().for_each(|figure| *figure = (*figure).min(FIGURE_MAX));
    status
}

/// 128 random bits, in hexadecimal.
pub fn random_word() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    hex::encode(bytes)
}
