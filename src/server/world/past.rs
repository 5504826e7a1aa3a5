//! Reading the history of a world that is being served.
//!
//! Only closed segments are read, so reading up to the present first has the log start a new one.
//! That costs commits a few syncs, and readers therefore share one such checkpoint a second.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use worldkeep_schema::Timestamp;

use super::World;
use crate::history::{Moment, Past};
use crate::limits::READERS_CHECKPOINT_MS;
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

/// The last checkpoint that a reader asked for.
#[derive(Clone, Copy)]
pub(super) struct Readable {
    mark: Mark,
    /// The world's time at the mark.
    time: Timestamp,
    taken: Instant,
}

impl World {
    /// Runs `look` at low priority on the world's history, which reaches at least to `until` or else
    /// to the present.
    pub fn look_back<R: Send>(
        &self,
        until: Moment,
        look: impl FnOnce(&Past) -> R + Send,
    ) -> Result<R, Refusal> {
        let present = self.version().txn().0;
        let reaches = |Readable { mark, time, .. }: &Readable| match until {
            _ if mark.last_txn() >= present => true,
            Moment::Txn(txn) => txn.0 <= mark.last_txn(),
            Moment::Time(wanted) => wanted < *time,
            _ => false,
        };
        let mut readable = lock(&self.readable);
        let mark = match *readable {
            Some(known) if reaches(&known) => known.mark,
            last => {
                let gap = Duration::from_millis(READERS_CHECKPOINT_MS);
                last.inspect(|last| std::thread::sleep(gap.saturating_sub(last.taken.elapsed())));
                let (version, mark) = self.checkpoint(0)?;
                readable.insert(Readable { mark, time: version.time(), taken: Instant::now() }).mark
            }
        };
        drop(readable);
        Ok(in_background(|| look(&Past::until(self.files.clone(), mark))))
    }

    /// The world at a moment. At any but the latest it has only its durable rows.
    pub fn version_at(&self, moment: Moment) -> Result<Version, Refusal> {
        match moment {
            Moment::Latest => Ok(self.version()),
            _ => Ok(self.look_back(moment, |past| past.version_at(moment))??),
        }
    }

    pub(super) fn checkpoint(&self, after: u64) -> Result<(Version, Mark), Refusal> {
        let (reply, answer) = sync_channel(1);
        self.intake.submit_checkpoint(Checkpoint { after, reply })?;
        answer.recv().map_err(|_| Refusal::stopping())
    }
}
