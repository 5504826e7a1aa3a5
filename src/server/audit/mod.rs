//! The audit log: who did what to the server, by which way, and how it went.
//!
//! An entry is written after its action, by one thread. A log that cannot be written stops nothing,
//! since a full disk is when an operator most needs to act; the next entry counts what was lost.

mod entry;
mod files;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::oneshot;

pub(super) use self::entry::{Actor, Entry, Via};
use self::files::Appender;
pub(super) use self::files::Selection;
use super::admin::aside;
use super::health::lock;
use super::{Refusal, ServerError};
use crate::limits::{AUDIT_QUEUED_MAX, AUDIT_REFUSALS_PER_MINUTE_MAX, AUDIT_SYNC_MS};

enum Order {
    Append(Box<Entry>),
    /// Answer once all before this is on the disk.
    Sync(oneshot::Sender<()>),
}

#[derive(Default)]
struct Counts {
    queued: AtomicUsize,
    /// Entries left out since the last that was written.
    skipped: AtomicU64,
}

pub(super) struct Audit {
    dir: PathBuf,
    /// A replay has none.
    writer: Option<(Sender<Order>, JoinHandle<()>)>,
    password: Option<String>,
    counts: Arc<Counts>,
    /// When the current minute began, and the refusals in it.
    refusals: Mutex<(Instant, u32)>,
}

impl Audit {
    /// No entry will hold `password`. Nothing is made on the disk before the first entry.
    pub fn open(data: &Path, password: Option<String>, writes: bool) -> Result<Self, ServerError> {
        let (dir, counts) = (data.join("audit"), Arc::<Counts>::default());
        let start = || {
            let ((sender, orders), dir, counts) = (mpsc::channel(), dir.clone(), counts.clone());
            let thread = std::thread::Builder::new().name("audit".into());
            thread.spawn(move || write(&dir, &orders, &counts)).map(|thread| (sender, thread))
        };
        let writer = writes.then(start).transpose();
        let writer = writer.map_err(ServerError::io("cannot start a thread"))?;
        Ok(Self { dir, writer, password, counts, refusals: Mutex::new((Instant::now(), 0)) })
    }

    /// Adds an entry, and waits until it is on the disk.
    pub async fn record(&self, entry: Entry) {
        self.queue(entry);
        self.sync().await;
    }

    /// Adds an entry without waiting, for what is frequent.
    pub fn note(&self, entry: Entry) {
        self.queue_if(self.counts.queued.load(Ordering::Relaxed) < AUDIT_QUEUED_MAX, entry);
    }

    /// Adds an entry for someone who had no right to act, unless there have been too many.
    pub fn note_refusal(&self, entry: Entry) {
        let mut minute = lock(&self.refusals);
        if minute.0.elapsed() >= Duration::from_secs(60) {
            *minute = (Instant::now(), 0);
        }
        minute.1 = minute.1.saturating_add(1);
        self.queue_if(minute.1 <= AUDIT_REFUSALS_PER_MINUTE_MAX, entry);
    }

    pub async fn read(&self, selection: Selection) -> Result<Value, Refusal> {
        self.sync().await;
        let dir = self.dir.clone();
        aside(move || selection.read(&dir)).await
    }

    fn queue_if(&self, has_room: bool, entry: Entry) {
        match has_room {
            true => self.queue(entry),
            false => _ = self.counts.skipped.fetch_add(1, Ordering::Relaxed),
        }
    }

    fn queue(&self, mut entry: Entry) {
        let Some((sender, _)) = &self.writer else { return };
        entry.censor(self.password.as_deref());
        self.counts.queued.fetch_add(1, Ordering::Relaxed);
        _ = sender.send(Order::Append(entry.into()));
    }

    async fn sync(&self) {
        let Some((sender, _)) = &self.writer else { return };
        let (reply, synced) = oneshot::channel();
        _ = sender.send(Order::Sync(reply));
        _ = synced.await;
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.writer.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

fn write(dir: &Path, orders: &Receiver<Order>, counts: &Counts) {
    let (mut appender, mut sync_at) = (Appender::new(dir), None::<Instant>);
    let mut has_complained = false;
    let mut check = |outcome: std::io::Result<()>| {
        if let (Err(why), false) = (&outcome, has_complained) {
            tracing::error!("the audit log in {} cannot be written: {why}", dir.display());
        }
        has_complained = outcome.is_err();
        outcome.is_ok()
    };
    loop {
        let first = match sync_at {
            Some(at) => orders.recv_timeout(at.saturating_duration_since(Instant::now())),
            None => orders.recv().map_err(RecvTimeoutError::from),
        };
        let is_last = matches!(first, Err(RecvTimeoutError::Disconnected));
        let mut waiters = Vec::new();
        for order in first.into_iter().chain(orders.try_iter().take(AUDIT_QUEUED_MAX)) {
            match order {
                Order::Sync(waiter) => waiters.push(waiter),
                Order::Append(entry) => {
                    counts.queued.fetch_sub(1, Ordering::Relaxed);
                    let skipped = counts.skipped.swap(0, Ordering::Relaxed);
                    if check(appender.append(|seq| entry.line(seq, skipped))) {
                        sync_at
                            .get_or_insert(Instant::now() + Duration::from_millis(AUDIT_SYNC_MS));
                    } else {
                        counts.skipped.fetch_add(skipped + 1, Ordering::Relaxed);
                    }
                }
            }
        }
        if sync_at.take_if(|at| is_last || !waiters.is_empty() || *at <= Instant::now()).is_some() {
            check(appender.sync());
        }
        waiters.into_iter().for_each(|waiter| _ = waiter.send(()));
        if is_last {
            return;
        }
    }
}
