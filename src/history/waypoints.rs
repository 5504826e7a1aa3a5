//! A few past versions of a running world, from which a reader goes forward in place of a snapshot.
//!
//! History never changes, so none of them goes stale. Each lies between two frames of the log.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use worldkeep_schema::{Timestamp, TxnId};

use super::Moment;
use crate::limits::{WAYPOINT_BYTES_MAX, WAYPOINT_IDLE_S, WAYPOINTS_MAX};
use crate::log::Unpacked;
use crate::store::Version;

#[derive(Clone)]
pub(super) struct Waypoint {
    pub version: Version,
    /// Whether the next frame is known to be the first of a segment.
    pub ends_segment: bool,
    /// Pages that it shares with others count in full.
    bytes: usize,
    used: Instant,
}

#[derive(Default)]
pub(crate) struct Waypoints {
    /// The one used last is at the end.
    kept: Mutex<Vec<Waypoint>>,
    pub(super) unpacked: Unpacked,
    /// The world's first transaction.
    pub(super) beginning: OnceLock<(TxnId, Timestamp)>,
}

impl Waypoints {
    fn lock(&self) -> MutexGuard<'_, Vec<Waypoint>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lock().is_empty()
    }

    pub fn largest_bytes(&self) -> usize {
        self.lock().iter().map(|it| it.bytes).max().unwrap_or(0)
    }

    /// The latest one from `least` up to `moment`.
    pub(super) fn nearest(&self, least: TxnId, moment: Moment) -> Option<Waypoint> {
        let mut kept = self.lock();
        let fits = |v: &Version| v.txn() >= least && moment.includes(v.txn(), v.time());
        let fitting = (0..kept.len()).filter(|&at| fits(&kept[at].version));
        let at = fitting.max_by_key(|&at| kept[at].version.txn())?;
        kept[at].used = Instant::now();
        kept[at..].rotate_left(1);
        kept.last().cloned()
    }

    /// Keeps a version, unless it has no module yet or is in the middle of a load.
    pub(super) fn keep(&self, version: &Version, ends_segment: bool) {
        let is_known = |kept: &[Waypoint]| kept.iter().any(|it| it.version.txn() == version.txn());
        if version.module().is_none() || version.staged.is_some() || is_known(&self.lock()) {
            return;
        }
        let bytes = version.tables().map(|(_, table)| table.memory().total()).sum();
        let mut kept = self.lock();
        kept.push(Waypoint { version: version.clone(), ends_segment, bytes, used: Instant::now() });
        let is_over = |kept: &[Waypoint]| {
            kept.len() > WAYPOINTS_MAX
                || kept.len() > 1
                    && kept.iter().map(|it| it.bytes).sum::<usize>() > WAYPOINT_BYTES_MAX
        };
        let surplus = (0..kept.len()).take_while(|&at| is_over(&kept[at..])).count();
        // Freed after the lock is released.
        let _dropped: Vec<_> = kept.drain(..surplus).collect();
        drop(kept);
    }

    /// Lets go of those that nobody has used lately.
    pub fn expire(&self) {
        self.expire_after(Duration::from_secs(WAYPOINT_IDLE_S));
    }

    pub fn expire_after(&self, idle: Duration) {
        let is_idle = |it: &mut Waypoint| it.used.elapsed() >= idle;
        let _dropped: Vec<_> = self.lock().extract_if(.., is_idle).collect();
        if self.is_empty() {
            self.unpacked.clear();
        }
    }
}
