//! What a supervisor shows of itself, and all that it can be told to do.
//!
//! No order carries a command or a path, so whoever gives orders cannot make the host run anything.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

/// Where a supervisor is in its work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The server has been started, and is not yet healthy.
    #[default]
    Starting,
    Running,
    CountingDown,
    Saving,
    Stopping,
    BackingUp,
    Restoring,
    /// Waiting to start the server again after a crash.
    BackingOff,
    /// The server is down and will stay so, for [`Status::halted_for`].
    Halted,
}

impl Phase {
    pub fn words(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::CountingDown => "counting down",
            Self::Saving => "saving",
            Self::Stopping => "stopping",
            Self::BackingUp => "backing up",
            Self::Restoring => "restoring",
            Self::BackingOff => "backing off",
            Self::Halted => "halted",
        }
    }
}

/// When a restart is due, and how it goes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thresholds {
    /// As `--memory-limit` takes it, such as `8GB`, `80%` or `off`.
    pub memory_limit: Option<String>,
    /// As `--restart-every` takes it, such as `6h` or `off`.
    pub restart_every: Option<String>,
    /// As `--countdown` takes it, such as `60s`.
    pub countdown: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupSummary {
    pub name: String,
    pub time_ms: i64,
    pub bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    pub time_ms: i64,
    /// A word for programs, such as `crash` or `bad_save`.
    pub kind: String,
    pub text: String,
}

/// Times are Unix milliseconds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub phase: Phase,
    pub halted_for: Option<String>,
    pub profile: String,
    /// When the running server was started.
    pub started_ms: Option<i64>,
    pub restarts: u64,
    /// Of the whole process tree.
    pub memory_bytes: u64,
    pub memory_limit_bytes: Option<u64>,
    /// If the profile can count them.
    pub players: Option<u64>,
    /// Those in force, all three present.
    pub thresholds: Thresholds,
    /// The newest, newest first.
    pub backups: Vec<BackupSummary>,
    /// Likewise.
    pub alerts: Vec<Alert>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
pub enum Order {
    Broadcast {
        text: String,
    },
    /// A backup now, with the server up.
    Backup,
    /// Stops the server as a restart does, puts back one of [`Status::backups`], and starts it.
    Restore {
        backup: String,
    },
    /// A planned restart, or a start if it is halted. It ends when the server is healthy again.
    Restart,
    /// Changes those that are present. The change outlives the supervisor.
    SetThresholds {
        thresholds: Thresholds,
    },
}

/// A sentence on what was done, or on why it was not.
pub type Outcome = Result<String, String>;

pub(super) struct Request {
    pub order: Order,
    pub reply: SyncSender<Outcome>,
}

/// A handle on a supervisor, for any thread.
#[derive(Clone)]
pub struct Control {
    status: Arc<Mutex<Status>>,
    requests: SyncSender<Request>,
}

impl Control {
    pub(super) fn new() -> (Self, Receiver<Request>) {
        let (requests, received) = mpsc::sync_channel(0);
        (Self { status: Arc::default(), requests }, received)
    }

    pub fn status(&self) -> Status {
        self.update(|status| status.clone())
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        change(&mut self.status.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Waits until the order has been carried out, which for a restart can take many minutes.
    pub fn order(&self, order: Order) -> Outcome {
        let (reply, outcome) = mpsc::sync_channel(1);
        let sent = self.requests.send(Request { order, reply }).ok();
        sent.and_then(|()| outcome.recv().ok()).unwrap_or(Err("the supervisor is stopping".into()))
    }
}
