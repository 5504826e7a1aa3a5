//! Reading the history of a world that is being served. It asks nothing of the log's thread.

use std::sync::mpsc::{SyncSender, sync_channel};

use worldkeep_schema::TableKind;

use super::World;
use crate::history::{Moment, Past};
use crate::log::Mark;
use crate::server::Refusal;
use crate::server::background::in_background;
use crate::server::health::lock;
use crate::store::Version;

/// A request to the log's thread to start a segment, and for the world at that point.
pub(super) struct Checkpoint {
    /// See [`Log::checkpoint`](crate::log::Log::checkpoint).
    pub after: u64,
    pub reply: SyncSender<(Version, Mark)>,
}

impl World {
    /// Runs `look` at low priority on the world's history, which has every transaction that has
    /// been acknowledged so far.
    pub fn look_back<R: Send>(&self, look: impl FnOnce(&Past) -> R + Send) -> Result<R, Refusal> {
        let tip = lock(&self.tip).ok_or_else(Refusal::replaying)?;
        self.budget.admit("reads of the past")?;
        Ok(in_background(|| look(&Past::until(self.files.clone(), tip, self.waypoints.clone()))))
    }

    /// The world at a moment. At any but the latest it has only its durable rows.
    pub fn version_at(&self, moment: Moment) -> Result<Version, Refusal> {
        match moment {
            Moment::Latest => Ok(self.version()),
            _ => Ok(self.look_back(|past| past.version_at(moment))??),
        }
    }

    /// Lets go of the past versions that are kept to make reading faster.
    pub(in crate::server) fn forget_past(&self) {
        self.waypoints.expire_after(std::time::Duration::ZERO);
    }

    /// Refuses `what` unless there is memory for a second copy of the world.
    pub(in crate::server) fn admit_copy(&self, what: &str) -> Result<(), Refusal> {
        self.budget.admit_bytes(what, || self.durable_bytes())
    }

    /// Likewise for a past version, which can have the memory of those that are kept.
    pub(in crate::server) fn admit_past(&self) -> Result<(), Refusal> {
        let bytes = || self.durable_bytes().saturating_sub(self.waypoints.largest_bytes());
        self.budget.admit_bytes("reads of the past", bytes)
    }

    fn durable_bytes(&self) -> usize {
        let version = self.version();
        let durable = version.tables().filter(|(_, table)| table.def().kind == TableKind::Durable);
        durable.map(|(_, table)| table.memory().total()).sum()
    }

    pub(super) fn checkpoint(&self, after: u64) -> Result<(Version, Mark), Refusal> {
        let (reply, answer) = sync_channel(1);
        self.intake.submit_checkpoint(Checkpoint { after, reply })?;
        answer.recv().map_err(|_| Refusal::stopping())
    }
}
