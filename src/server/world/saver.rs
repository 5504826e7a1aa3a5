//! The thread that writes a world's snapshots and backups and trims its history, at low priority.
//!
//! It works on versions, so play never waits for it. If it fails, commits are as safe as before, but
//! the log grows and the disk is in doubt, so health fails until a snapshot succeeds.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use worldkeep_schema::{Timestamp, TxnId};

use super::World;
use crate::history::{Keeper, Retention, Saved};
use crate::limits::{
    EXPIRY_PERIOD_S, KEEPER_POLL_MS, SAVE_RETRY_S, SNAPSHOT_LOG_BYTES_DEFAULT,
    SNAPSHOT_PERIOD_S_DEFAULT,
};
use crate::log::{Log, Mark};
use crate::ops::{BackupSchedule, Image};
use crate::runtime::Clock;
use crate::server::Refusal;
use crate::server::background::yield_to_play;
use crate::server::health::lock;

/// When worlds are saved, and what is kept.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Saving {
    /// A world that has changed gets a snapshot this often.
    pub snapshot_every: Duration,
    /// And after this much log, or as much as its last snapshot took if that is more.
    pub snapshot_log_bytes: u64,
    /// How much history is kept.
    pub retention: Retention,
    /// Where older history goes, instead of being deleted.
    pub archive: Option<PathBuf>,
    /// Backups that the server takes by itself.
    pub backups: Option<BackupSchedule>,
}

impl Default for Saving {
    fn default() -> Self {
        Self {
            snapshot_every: Duration::from_secs(SNAPSHOT_PERIOD_S_DEFAULT),
            snapshot_log_bytes: SNAPSHOT_LOG_BYTES_DEFAULT,
            retention: Retention::default(),
            archive: None,
            backups: None,
        }
    }
}

/// How a world's saving is going.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct SaveStatus {
    /// The newest snapshot.
    pub snapshot: Option<Saved>,
    /// Why the last try at one failed.
    pub snapshot_error: Option<String>,
    /// When the server last took a backup, in microseconds since the Unix epoch.
    pub backup_time: Option<i64>,
    /// Why the last try at one failed.
    pub backup_error: Option<String>,
}

pub(in crate::server) struct Scheduled {
    pub schedule: BackupSchedule,
    pub taken: Vec<(Timestamp, PathBuf)>,
}

struct State {
    /// The start of the segment in use.
    live: Mark,
    requests: Vec<SyncSender<Result<Saved, String>>>,
    is_closed: bool,
    /// The sealed log of a world that has stopped in good order.
    sealed: Option<Log>,
    status: SaveStatus,
    backups: Option<BackupSchedule>,
}

/// What the saver shares with the world's other threads.
pub(super) struct Desk {
    state: Mutex<State>,
    changed: Condvar,
    /// Held while a backup is taken, since taking one clears away any that is half written.
    backing_up: Mutex<()>,
}

impl Desk {
    pub fn new(live: Mark, snapshot: Option<Saved>) -> Self {
        let status = SaveStatus { snapshot, ..SaveStatus::default() };
        let (requests, sealed, backups) = Default::default();
        let state = State { live, requests, is_closed: false, sealed, status, backups };
        Self { state: Mutex::new(state), changed: Condvar::new(), backing_up: Mutex::default() }
    }

    pub fn note_segment(&self, live: Mark) {
        lock(&self.state).live = live;
    }

    /// Ends the saver. Given the log, it first saves the world once more.
    pub fn close(&self, sealed: Option<Log>) {
        let mut state = lock(&self.state);
        (state.is_closed, state.sealed) = (true, state.sealed.take().or(sealed));
        self.changed.notify_one();
    }
}

impl World {
    /// Takes a snapshot, unless the newest has every acknowledged transaction. It returns once that
    /// is durable and has been read back.
    pub fn save(&self) -> Result<Saved, Refusal> {
        let (reply, answer) = sync_channel(1);
        match &mut *lock(&self.desk.state) {
            state if state.is_closed => return Err(Refusal::stopping()),
            state => state.requests.push(reply),
        }
        self.desk.changed.notify_one();
        answer.recv().map_err(|_| Refusal::stopping())?.map_err(Refusal::Unavailable)
    }

    /// How its saving is going.
    pub fn save_status(&self) -> SaveStatus {
        lock(&self.desk.state).status.clone()
    }

    /// The schedule, if it has one, and the backups on it with their times, oldest first.
    pub(in crate::server) fn scheduled_backups(&self) -> Result<Option<Scheduled>, Refusal> {
        let (schedule, log_id) = {
            let state = lock(&self.desk.state);
            (state.backups.clone(), state.live.log_id())
        };
        let Some(schedule) = schedule else { return Ok(None) };
        Ok(Some(Scheduled { taken: schedule.list((&self.name, log_id))?.0, schedule }))
    }

    /// Takes a backup into a schedule's folder, and rotates the older ones there.
    pub(in crate::server) fn back_up(&self, schedule: &BackupSchedule) -> Result<PathBuf, Refusal> {
        let _alone = lock(&self.desk.backing_up);
        let (log_id, now) = (lock(&self.desk.state).live.log_id(), wall_time());
        let check = || match lock(&self.desk.state).is_closed {
            true => Err(io::Error::other("the world is stopping")),
            false => Ok(()),
        };
        let image = self.image()?;
        let path = schedule.take((&self.name, log_id), &image, now, &check)?;
        self.note_backup(&image, now, Some(&path));
        let status = &mut lock(&self.desk.state).status;
        (status.backup_time, status.backup_error) = (Some(now.0), None);
        Ok(path)
    }

    /// The newest acknowledged state, with its modules: what a backup holds.
    pub fn image(&self) -> Result<Image, Refusal> {
        Ok(Image::gather(self.version(), &self.files)?)
    }
}

pub(super) struct Saver {
    world: Arc<World>,
    keeper: Keeper,
    saving: Saving,
    /// When a changed world is next due a snapshot, by the clock and by the log's running total.
    snapshot_at: Instant,
    snapshot_at_log_bytes: u64,
    expire_at: Instant,
    backup_at: Instant,
    /// The first segment that may still have to be packed.
    unpacked: u64,
}

/// However the thread ends, nobody may be left waiting for it.
impl Drop for Saver {
    fn drop(&mut self) {
        let mut state = lock(&self.world.desk.state);
        (state.is_closed, state.requests) = (true, Vec::new());
    }
}

fn wall_time() -> Timestamp {
    Clock::system()
}

impl Saver {
    /// `replayed_bytes` is the log since the last snapshot, or `u64::MAX` to take one at once.
    pub fn new(world: Arc<World>, keeper: Keeper, saving: Saving, replayed_bytes: u64) -> Self {
        let now = Instant::now();
        lock(&world.desk.state).backups = saving.backups.clone();
        Self {
            snapshot_at: now + saving.snapshot_every,
            snapshot_at_log_bytes: saving.snapshot_log_bytes.saturating_sub(replayed_bytes),
            expire_at: now,
            backup_at: now,
            unpacked: 0,
            world,
            keeper,
            saving,
        }
    }

    pub fn run(mut self) -> Result<(), String> {
        yield_to_play();
        let (world, mut pause) = (self.world.clone(), Duration::from_millis(KEEPER_POLL_MS));
        loop {
            let is_idle = |state: &mut State| state.requests.is_empty() && !state.is_closed;
            let woken =
                world.desk.changed.wait_timeout_while(lock(&world.desk.state), pause, is_idle);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            let (requests, live) = (std::mem::take(&mut state.requests), state.live);
            let (is_closed, mut sealed) = (state.is_closed, state.sealed.take());
            drop(state);
            if sealed.is_some() || !is_closed && (!requests.is_empty() || self.is_snapshot_due()) {
                let saved = self.snapshot(sealed.as_mut());
                requests.into_iter().for_each(|reply| _ = reply.send(saved.clone()));
            }
            if is_closed {
                return Ok(());
            }
            pause = Duration::from_millis(if self.tidy(&live) { 0 } else { KEEPER_POLL_MS });
            self.back_up_if_due();
            world.waypoints.expire();
            // The allocator returns freed memory only when it is next used, which an idle world never does.
            mimalloc::collect(false);
        }
    }

    fn is_snapshot_due(&self) -> bool {
        Instant::now() >= self.snapshot_at
            || self.world.stats().log_bytes >= self.snapshot_at_log_bytes
    }

    fn snapshot(&mut self, sealed: Option<&mut Log>) -> Result<Saved, String> {
        let (world, log_bytes) = (self.world.clone(), self.world.stats().log_bytes);
        let has_all = |saved: &Saved| TxnId(saved.txn) == world.version().txn();
        let attempt = || -> Result<Saved, Option<String>> {
            if let Some(saved) = self.keeper.newest().filter(has_all) {
                return Ok(saved);
            }
            let started = Instant::now();
            let after = self.keeper.last_sequence().map_err(|why| why.to_string())?;
            let (version, mark) = match sealed {
                Some(log) => {
                    (world.version(), log.checkpoint(after).map_err(|why| why.to_string())?)
                }
                None => world.checkpoint(after).map_err(|_| None)?,
            };
            let version = version.without_indexes();
            let saved = self.keeper.snapshot(&version, &mark).map_err(|why| why.to_string())?;
            tracing::info!(
                event = "snapshot",
                world = world.name,
                txn = saved.txn,
                bytes = saved.bytes,
                ms = started.elapsed().as_millis() as u64,
                "world `{}` is saved in {}",
                world.name,
                saved.file.display()
            );
            self.expire_at = Instant::now();
            Ok(saved)
        };
        match { attempt }() {
            Ok(saved) => {
                self.snapshot_at = Instant::now() + self.saving.snapshot_every;
                self.snapshot_at_log_bytes =
                    log_bytes.saturating_add(self.saving.snapshot_log_bytes.max(saved.bytes));
                let status = &mut lock(&world.desk.state).status;
                (status.snapshot, status.snapshot_error) = (Some(saved.clone()), None);
                Ok(saved)
            }
            Err(None) => Err(Refusal::stopping().to_string()),
            Err(Some(why)) => {
                let why = format!("world `{}` cannot write a snapshot: {why}", world.name);
                let (event, name) = ("snapshot_failed", &world.name);
                tracing::error!(
                    event,
                    world = name,
                    "{why}. Every acknowledged call is in its log"
                );
                self.snapshot_at = Instant::now() + Duration::from_secs(SAVE_RETRY_S);
                self.snapshot_at_log_bytes = u64::MAX;
                lock(&world.desk.state).status.snapshot_error = Some(why.clone());
                Err(why)
            }
        }
    }

    /// Does one step of packing, or applies retention. True if there may be more to do.
    fn tidy(&mut self, live: &Mark) -> bool {
        let name = &self.world.name;
        let is_expiry_due = Instant::now() >= self.expire_at;
        if self.unpacked < live.sequence() || is_expiry_due {
            match self.keeper.pack_one(live) {
                Ok(true) if !is_expiry_due => return true,
                Ok(true) => {}
                Ok(false) => self.unpacked = live.sequence(),
                Err(why) => {
                    tracing::error!(world = name, "world `{name}` cannot compress its log: {why}");
                    self.unpacked = live.sequence();
                }
            }
        }
        // Retention does not wait for packing to catch up, which on a busy host it may never do.
        if is_expiry_due {
            self.expire_at = Instant::now() + Duration::from_secs(EXPIRY_PERIOD_S);
            if let Err(why) = self.keeper.expire(self.saving.retention, wall_time()) {
                tracing::error!(world = name, "world `{name}` cannot trim its history: {why}");
            }
        }
        self.unpacked < live.sequence()
    }

    fn back_up_if_due(&mut self) {
        let Some(schedule) =
            self.saving.backups.as_ref().filter(|_| Instant::now() >= self.backup_at)
        else {
            return;
        };
        let (world, now) = (&*self.world, wall_time());
        let known_as = (&*world.name, lock(&world.desk.state).live.log_id());
        let age = |taken: Timestamp| Duration::from_micros((now - taken).0.unsigned_abs());
        let attempt = || -> Result<Timestamp, Box<dyn std::error::Error>> {
            if let Some(taken) =
                schedule.last_taken(known_as, now)?.filter(|&at| age(at) < schedule.every)
            {
                return Ok(taken);
            }
            world.back_up(schedule)?;
            Ok(now)
        };
        let (started, outcome) = (Instant::now(), attempt());
        let status = &mut lock(&world.desk.state).status;
        match outcome {
            Ok(taken) => {
                self.backup_at = started + schedule.every.saturating_sub(age(taken));
                (status.backup_time, status.backup_error) = (Some(taken.0), None);
            }
            Err(why) => {
                let (event, world) = ("backup_failed", &world.name);
                tracing::error!(event, world, "world `{world}` cannot be backed up: {why}");
                self.backup_at = Instant::now() + Duration::from_secs(SAVE_RETRY_S);
                status.backup_error = Some(why.to_string());
            }
        }
    }
}
