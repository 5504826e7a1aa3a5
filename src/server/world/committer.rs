//! The executor's thread. It runs ahead of the disk, and hands the log a group whenever it is idle.
//!
//! A version is taken only at a hand-over. Until then the executor's pages stay private, so a page
//! is copied once for each sync however many batches touch it.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::{Instant, SystemTime};

use worldkeep_schema::{Identity, Timestamp};

use super::intake::{InHand, Step};
use super::{Calls, Ticket, World};
use crate::limits::{RUN_AHEAD_BYTES_MAX, RUN_AHEAD_CALLS_MAX};
use crate::runtime::Ticks;
use crate::server::identity::random;
use crate::store::Version;
use crate::txn::{Batch, Committed, Executor, ExecutorStats};

/// Batches that become durable together, and the world after them.
pub(super) struct Group {
    pub batches: Vec<(Committed, Vec<Ticket>)>,
    pub version: Version,
    pub stats: ExecutorStats,
}

pub(super) struct Committer {
    pub world: Arc<World>,
    pub executor: Executor,
    pub groups: SyncSender<Group>,
}

/// Gives a batch the time and a seed that no player can foresee.
pub(super) fn stamp(batch: &mut Batch) {
    let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    batch.time = Timestamp(since_epoch.as_micros() as i64);
    batch.seed = u64::from_le_bytes(random());
}

impl Committer {
    pub fn run(mut self) -> Result<(), String> {
        let mut ticks = Ticks::new(self.executor.version().schema(), Instant::now());
        let (mut calls, mut batches) = (Calls::default(), Vec::new());
        let (mut held_calls, mut held_bytes) = (0, 0);
        loop {
            let in_hand = InHand {
                has_group: !batches.is_empty(),
                is_full: held_calls >= RUN_AHEAD_CALLS_MAX || held_bytes >= RUN_AHEAD_BYTES_MAX,
                next_tick: ticks.next_due(),
            };
            match self.world.intake.next_step(&mut calls, in_hand) {
                Step::Run => {
                    ticks.take_due(Instant::now(), |reducer| {
                        calls.push(reducer, Identity::SERVER, &[], Ticket::Tick(reducer));
                    });
                    stamp(&mut calls.batch);
                    let committed = self.executor.run(&calls.batch);
                    let tickets = calls.take_first(committed.outcomes.len());
                    held_calls += tickets.len();
                    held_bytes += committed.frame.len() + committed.events.0.len();
                    batches.push((committed, tickets));
                }
                Step::HandOver => {
                    (held_calls, held_bytes) = (0, 0);
                    let (version, stats) = (self.executor.version().clone(), self.executor.stats());
                    let group = Group { batches: std::mem::take(&mut batches), version, stats };
                    if self.groups.send(group).is_err() {
                        // The log has failed, and has said why.
                        return Ok(());
                    }
                }
                Step::Stop => return Ok(()),
            }
        }
    }
}
