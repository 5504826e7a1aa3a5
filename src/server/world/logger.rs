//! The log's thread: make a group durable, then, and only then, let anyone learn of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use worldkeep_net::wire::Reply;

use super::committer::{After, Group, HandOver};
use super::meter::Released;
use super::open::append;
use super::past::Checkpoint;
use super::{Control, Ticket, World};
use crate::interest::SessionId;
use crate::limits::{SEAL_IDLE_MS, SLOW_SYNC_MS};
use crate::log::{Log, WriteError};
use crate::server::Durability;
use crate::server::health::lock;
use crate::server::inbox::{Delivery, Inbox};
use crate::txn::{Events, Outcome};

pub(super) struct Logger {
    pub world: Arc<World>,
    pub log: Log,
    pub durability: Durability,
    pub inboxes: Arc<[Inbox]>,
}

/// However this thread ends, the world's others must not wait for it.
struct CloseOnDrop(Arc<World>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.intake.abandon();
        self.0.mailbox.close();
        self.0.desk.close(None);
    }
}

impl Logger {
    pub fn run(mut self, groups: &Receiver<HandOver>) -> Result<(), String> {
        let _guard = CloseOnDrop(self.world.clone());
        self.serve(groups)
            .map_err(|why| format!("world `{}` cannot be saved: {why}", self.world.name))?;
        self.world.desk.close(Some(self.log));
        Ok(())
    }

    fn serve(&mut self, groups: &Receiver<HandOver>) -> Result<(), WriteError> {
        // When acknowledged frames must be synced, and when the log is to be sealed.
        let mut sync_at: Option<Instant> = None;
        let mut seal_at = Some(Instant::now());
        let mut segment = self.log.mark();
        loop {
            if std::mem::replace(&mut segment, self.log.mark()) != segment {
                self.note_tip();
                self.world.desk.note_segment(segment);
            }
            let received = match sync_at.into_iter().chain(seal_at).min() {
                Some(at) => groups.recv_timeout(at.saturating_duration_since(Instant::now())),
                None => groups.recv().map_err(RecvTimeoutError::from),
            };
            let now = Instant::now();
            match received {
                Ok(mut handed) => {
                    let checkpoints = std::mem::take(&mut handed.0.checkpoints);
                    let group = &handed.0;
                    group.batches.iter().try_for_each(|batch| append(&mut self.log, &batch.0))?;
                    match self.durability {
                        Durability::Async { window }
                            if group.swap.is_none() && sync_at.is_none_or(|at| now < at) =>
                        {
                            self.log.write()?;
                            sync_at.get_or_insert(now + window);
                        }
                        _ => {
                            self.commit()?;
                            sync_at = None;
                        }
                    }
                    if group.batches.iter().any(|batch| !batch.0.frame.is_empty()) {
                        seal_at = Some(now + Duration::from_millis(SEAL_IDLE_MS));
                    }
                    self.release(handed);
                    for Checkpoint { after, reply } in checkpoints {
                        _ = reply.send((self.world.version(), self.log.checkpoint(after)?));
                    }
                    self.world.intake.note_log_idle();
                    // A replaced version is freed two epochs later. Left to the next groups, its
                    // pages would stay beside their copies, and leave holes in the heap.
                    (0..2).for_each(|_| crossbeam_epoch::pin().flush());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.log.seal(),
            }
            if seal_at.take_if(|at| *at <= now).is_some() {
                self.log.seal()?;
            }
            if sync_at.take_if(|at| *at <= now).is_some() {
                self.commit()?;
            }
        }
    }

    fn commit(&mut self) -> Result<(), WriteError> {
        let (started, syncs) = (Instant::now(), self.log.stats().syncs);
        self.log.commit()?;
        if self.log.stats().syncs > syncs {
            let (world, took) = (&self.world.name, started.elapsed());
            self.world.meter.note_sync(took);
            if let ms @ SLOW_SYNC_MS.. = took.as_millis() as u64 {
                tracing::warn!(event = "slow_sync", world, ms, "the disk is slow, and calls wait");
            }
        }
        Ok(())
    }

    fn note_tip(&self) {
        *lock(&self.world.tip) = Some(self.log.tip());
    }

    // `perf/stages` finds it in a profile.
    #[inline(never)]
    fn release(&mut self, (Group { batches, waits, refused, swap, .. }, after, counted): HandOver) {
        let run: usize = batches.iter().map(|batch| batch.1.len()).sum();
        self.world.meter.unsynced_calls.fetch_sub(run, Ordering::Relaxed);
        let calls = refused.len() + run;
        let mut at_once: Vec<_> =
            self.inboxes.iter().map(|_| Vec::with_capacity(calls / self.inboxes.len())).collect();
        let (mut with_update, mut waiters, mut events, mut failed) =
            (Vec::new(), Vec::new(), Events::default(), 0);
        let mut route = |(ticket, outcome): (Ticket, Outcome)| {
            failed += u64::from(outcome.is_err());
            match ticket {
                Ticket::Player { shard, reply: Reply::AtOnce, conn, call } => {
                    at_once[usize::from(shard)].push((conn, call, outcome));
                }
                Ticket::Player { shard, conn, call, .. } => {
                    let session = SessionId { group: shard.into(), key: conn.to_bits() };
                    with_update.push((session, Control::Outcome(call, outcome)));
                }
                Ticket::Waiter(waiter) => waiters.push((waiter, outcome)),
                Ticket::Server => {}
            }
        };
        let time = match &after {
            After::Version(version) => version.time(),
            After::Frames(_, time) => *time,
        };
        let mut frames = Vec::new();
        for (committed, tickets) in batches {
            frames.extend(Some(committed.frame).filter(|frame| !frame.is_empty()));
            events.extend(&committed.events);
            self.world.add_logs(time, committed.logs);
            tickets.into_iter().zip(committed.outcomes).for_each(&mut route);
        }
        refused.into_iter().for_each(route);
        let (calls, log) = (calls as u64, self.log.stats());
        self.world.meter.note_group(Released { calls, failed, waits: &waits, counted, log });
        self.note_tip();
        let has_swapped = matches!(swap, Some((_, Ok(_))));
        let state = match after {
            After::Version(version) => version.into(),
            After::Frames(txn, time) => {
                self.world.published.load().followed_by(frames, (txn, time))
            }
        };
        // Published first, so that whoever gets an outcome can read its effects.
        self.world.mailbox.publish(
            &self.world.published,
            (state, has_swapped),
            &events,
            &mut with_update,
        );
        // A publisher or a waiter that has gone away needs no answer.
        if let Some((reply, outcome)) = swap {
            self.world.publishes.fetch_add(has_swapped.into(), Ordering::Release);
            _ = reply.send(outcome);
        }
        waiters.into_iter().for_each(|(waiter, outcome)| _ = waiter.send(outcome));
        for (inbox, outcomes) in self.inboxes.iter().zip(at_once) {
            if !outcomes.is_empty() {
                inbox.deliver(Delivery::Outcomes(outcomes));
            }
        }
    }
}
