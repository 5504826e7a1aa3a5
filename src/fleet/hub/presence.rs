//! What each host last said. It is kept in memory, and saved only now and then.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::rules::Report;
use crate::fleet::limits::{SAVE_GAP_MAX, SAVE_GAP_MIN, SILENCE_MAX};
use crate::supervisor::control::Status;
use crate::times::now_ms;

/// Few supervisors can share a token by mistake.
const RUNS_REMEMBERED: usize = 8;

pub struct Heard {
    pub status: Status,
    pub time_ms: i64,
    /// `None` if it has not reported to this run of the hub.
    at: Option<Instant>,
    /// The runs of its supervisor, the present one last.
    runs: Vec<String>,
    saved: Option<Instant>,
    /// Whether more than its figures has changed since it was saved.
    has_news: bool,
}

impl Heard {
    pub fn is_online(&self) -> bool {
        self.at.is_some_and(|at| at.elapsed() < SILENCE_MAX)
    }

    fn is_due(&self, is_stopping: bool) -> bool {
        let gap = if self.has_news || !self.is_online() { SAVE_GAP_MIN } else { SAVE_GAP_MAX };
        self.at > self.saved && (is_stopping || self.saved.is_none_or(|at| at.elapsed() >= gap))
    }
}

pub struct Presence {
    hosts: Mutex<BTreeMap<String, Heard>>,
    started: Instant,
}

impl Presence {
    pub fn new(saved: Vec<Report>) -> Self {
        let hosts = saved.into_iter().filter_map(|Report { host, heard, status }| {
            let (status, time_ms) = (serde_json::from_str(&status).ok()?, heard.0 / 1000);
            let runs = Vec::new();
            Some((host, Heard { status, time_ms, at: None, runs, saved: None, has_news: false }))
        });
        Self { hosts: Mutex::new(hosts.collect()), started: Instant::now() }
    }

    pub fn hosts(&self) -> MutexGuard<'_, BTreeMap<String, Heard>> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a report. Of two supervisors with one token, only the later one is listened to.
    pub fn hear(&self, host: &str, run: &str, status: Status) -> Result<(), String> {
        let mut hosts = self.hosts();
        let (mut runs, mut saved, mut has_news) = (Vec::new(), None, true);
        if let Some(old) = hosts.get_mut(host) {
            if old.is_online() && old.runs.iter().rev().skip(1).any(|earlier| earlier == run) {
                return Err(format!("another supervisor is using the token of `{host}`"));
            }
            (old.status.memory_bytes, old.status.players) = (status.memory_bytes, status.players);
            (runs, saved) = (std::mem::take(&mut old.runs), old.saved);
            has_news = old.has_news || old.status != status;
        }
        runs.retain(|earlier| earlier != run);
        runs.push(run.into());
        runs.drain(..runs.len().saturating_sub(RUNS_REMEMBERED));
        let (time_ms, at) = (now_ms(), Some(Instant::now()));
        hosts.insert(host.into(), Heard { status, time_ms, at, runs, saved, has_news });
        Ok(())
    }

    /// How long the hub has been up without hearing from the host.
    pub fn silence(&self, host: &str) -> Duration {
        self.hosts().get(host).and_then(|heard| heard.at).unwrap_or(self.started).elapsed()
    }

    /// The rows to save now, which count as saved from here on.
    pub fn take_due(&self, is_stopping: bool) -> Vec<Value> {
        let mut hosts = self.hosts();
        let due = hosts.iter_mut().filter(|(_, heard)| heard.is_due(is_stopping));
        due.map(|(host, heard)| {
            (heard.saved, heard.has_news) = (Some(Instant::now()), false);
            json!([host, heard.time_ms * 1000, json!(heard.status).to_string()])
        })
        .collect()
    }
}
