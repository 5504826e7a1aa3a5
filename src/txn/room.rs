//! Holding calls to the memory that there is.
//!
//! The executor is told its room before a batch, and reckons each call's needs from what the call
//! does and not from the allocator. An outcome thus follows from the world, the batch and the room,
//! on the serial and the parallel path alike.

use worldkeep_module::host::{Host, HostError, RowKey};
use worldkeep_schema::{ColumnId, Data, Duration, TimerId, Timestamp};

use super::transaction::Transaction;
use crate::limits::TIMER_RETRY_MS;
use crate::store::{BY_ID, TimerRow};

/// How every refusal for want of memory begins.
pub(crate) const SHORT_OF_MEMORY: &str = "the server is short of memory";

/// The memory that calls may take. The default is unlimited.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Room {
    /// What calls may add to the tables, together. One that adds nothing on balance always fits.
    pub growth_bytes: usize,
    /// What one call may hold while it runs: new rows, swept pages, and its journal.
    pub call_bytes: usize,
}

impl Default for Room {
    fn default() -> Self {
        Self { growth_bytes: usize::MAX, call_bytes: usize::MAX }
    }
}

impl Transaction<'_> {
    /// What the call has added to the tables on balance.
    #[inline]
    pub(super) fn growth_bytes(&self) -> usize {
        self.grown_bytes.max(0) as usize
    }

    /// Why a call that is within the fixed limit of size has no room, if it has none.
    #[cold]
    pub(super) fn lack_of_room(&self, has_ended_well: bool) -> Option<String> {
        let Room { growth_bytes, call_bytes } = self.room;
        let is_over = self.held_bytes() > call_bytes;
        if self.is_past_limit() {
            None
        } else if (is_over || has_ended_well) && self.growth_bytes() > growth_bytes {
            Some(format!(
                "{SHORT_OF_MEMORY}: this would grow the tables past its memory budget, so nothing \
                 was changed. Updates in place and deletes still work"
            ))
        } else {
            is_over.then(|| {
                format!(
                    "{SHORT_OF_MEMORY}: this needs more than the {} KiB that its memory budget \
                     leaves for one transaction, so nothing was changed. Split it into several",
                    call_bytes >> 10
                )
            })
        }
    }

    /// Puts off a timer that fires once. False if it repeats, and so will come again by itself.
    #[cold]
    pub(super) fn postpone(&mut self, timer: TimerId, now: Timestamp) -> Result<bool, HostError> {
        let (key, mut row) = (timer.to_bytes(), Vec::new());
        let key = RowKey { table: self.version.timers_id(), index: BY_ID, key: &key };
        let due = (now + Duration::from_millis(TIMER_RETRY_MS)).to_bytes();
        self.as_system(|this| {
            let fires_once = this.get(key, None, &mut row)?
                && TimerRow::from_bytes(&row).expect("a timer's row").2 == Duration(0);
            Ok(fires_once && this.set(key, ColumnId(1), &due)?)
        })
    }
}
