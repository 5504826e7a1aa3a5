//! What operators do to a running server, each written once for HTTP and for RCON.
//!
//! Requests are the JSON bodies of `docs/rcon.md`, and so are the answers. The listener has checked
//! the caller's permission, and writes the audit log.

mod countdown;
mod errand;
mod players;
mod saving;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde_json::{Value, json};
use tokio::sync::RwLock;

pub(super) use self::countdown::Countdowns;
pub(super) use self::errand::{Errand, Presence};
pub(super) use self::players::Page;
use super::audit::Audit;
use super::lifecycle::Shared;
use super::{Config, Refusal, ServerError};
use crate::limits::BACKUPS_KEPT_DEFAULT;
use crate::ops::BackupSchedule;

/// The state behind those actions.
pub(super) struct Admin {
    pub audit: Arc<Audit>,
    pub countdowns: Countdowns,
    /// Read from the start of an action until it is on record. A shutdown waits to write.
    pub in_progress: RwLock<()>,
    backups: BackupSchedule,
    started: Instant,
}

impl Admin {
    pub fn new(config: &Config, is_replay: bool) -> Result<Self, ServerError> {
        let in_data = || BackupSchedule {
            dir: config.data.join("backups"),
            every: std::time::Duration::MAX,
            keep: NonZeroUsize::new(BACKUPS_KEPT_DEFAULT).expect("not zero"),
        };
        let password = config.rcon.as_ref().map(|rcon| rcon.password.clone());
        Ok(Self {
            audit: Audit::open(&config.data, password, !is_replay)?.into(),
            countdowns: Countdowns::default(),
            in_progress: RwLock::default(),
            backups: config.saving.backups.clone().unwrap_or_else(in_data),
            started: Instant::now(),
        })
    }
}

/// Runs work that waits for a compiler or a disk, away from the thread that serves requests.
pub(super) async fn aside(
    work: impl FnOnce() -> Result<Value, Refusal> + Send + 'static,
) -> Result<Value, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|why| Refusal::Unavailable(why.to_string()))?
}

impl Shared {
    pub(super) fn info(&self) -> Value {
        let worlds = self.worlds.all().into_iter().map(|world| {
            let (version, players) = (world.version(), world.stats().players);
            let (module, txn) = (version.module(), version.txn().0);
            json!({ "world": world.name(), "module": module, "txn": txn, "players": players })
        });
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "uptime_s": self.admin.started.elapsed().as_secs(),
            "players": self.players.load(Ordering::Relaxed),
            "worlds": worlds.collect::<Vec<_>>(),
            "stopped": self.worlds.stopped(),
            "shutdown": self.admin.countdowns.show_shutdown(),
            "replay": self.is_replay,
        })
    }
}
