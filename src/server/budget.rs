//! The memory budget: how much the process uses, and what is refused because of that.
//!
//! One thread reads the use and sets the level. Everyone else only loads atomics. Between two
//! readings the executors report what they have added, so fast growth is not missed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use bytesize::ByteSize;

use super::lifecycle::Shared;
use super::{Refusal, ServerError};
use crate::limits::{
    CALL_SHARE_OF_BUDGET, MEMORY_BUDGET_BYTES_MIN, MEMORY_FULL_PERCENT, MEMORY_HYSTERESIS_PERCENT,
    MEMORY_SAMPLE_MS, MEMORY_TIGHT_PERCENT, PURGE_KIB_MIN,
};
use crate::ops::host::{MemoryLimit, OwnMemory, memory_available_bytes};
use crate::txn::{Room, SHORT_OF_MEMORY};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Normal,
    /// New players and new work are refused.
    Tight,
    /// So is all growth.
    Full,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Normal, Self::Tight, Self::Full];

    pub fn name(self) -> &'static str {
        ["normal", "tight", "full"][self as usize]
    }

    fn after(self, used_bytes: u64, limit_bytes: u64) -> Self {
        let is_in = |level, percent| {
            let slack = if self >= level { MEMORY_HYSTERESIS_PERCENT } else { 0 };
            used_bytes >= limit_bytes / 100 * (percent - slack)
        };
        match (is_in(Self::Full, MEMORY_FULL_PERCENT), is_in(Self::Tight, MEMORY_TIGHT_PERCENT)) {
            (true, _) => Self::Full,
            (_, true) => Self::Tight,
            _ => Self::Normal,
        }
    }
}

/// The default has no limit.
#[derive(Default)]
pub(super) struct MemoryBudget {
    pub limit_bytes: Option<u64>,
    used_bytes: AtomicU64,
    /// What has been added to tables since that was read.
    grown_bytes: AtomicU64,
    level: AtomicU8,
}

impl MemoryBudget {
    pub fn new(limit: Option<MemoryLimit>) -> Result<Self, ServerError> {
        let Some(limit) = limit else { return Ok(Self::default()) };
        let unmeasurable = "cannot measure memory (--memory-budget off serves without)";
        let measured = OwnMemory::read().and_then(|_| limit.bytes());
        let bytes = measured.map_err(ServerError::io(unmeasurable))?;
        if bytes < MEMORY_BUDGET_BYTES_MIN {
            let least = MemoryLimit::Bytes(MEMORY_BUDGET_BYTES_MIN);
            let why = format!("a memory budget of {limit} is too small; the least is {least}");
            return Err(ServerError::Setting(why));
        }
        if let Some(available_bytes) = memory_available_bytes().ok().filter(|&it| it < bytes) {
            tracing::warn!(
                budget_bytes = bytes,
                available_bytes,
                "the memory budget is more than the host allows, so the kernel may kill the server"
            );
        }
        Ok(Self { limit_bytes: Some(bytes), ..Self::default() })
    }

    pub fn level(&self) -> Level {
        Level::ALL[usize::from(self.level.load(Relaxed))]
    }

    /// What calls may take now.
    pub fn room(&self) -> Room {
        let Some(limit) = self.limit_bytes else { return Room::default() };
        let used = self.used_bytes.load(Relaxed) + self.grown_bytes.load(Relaxed);
        let free = if self.level() == Level::Full { 0 } else { limit.saturating_sub(used) };
        let call_bytes = free.max(limit / CALL_SHARE_OF_BUDGET) as usize;
        Room { growth_bytes: free as usize, call_bytes }
    }

    pub fn note_growth(&self, bytes: usize) {
        if bytes > 0 {
            self.grown_bytes.fetch_add(bytes as u64, Relaxed);
        }
    }

    /// Refuses `what`, such as `new players`, unless memory is plentiful.
    pub fn admit(&self, what: &str) -> Result<(), Refusal> {
        if self.level() == Level::Normal { Ok(()) } else { Err(Refusal::short_of_memory(what)) }
    }

    /// Likewise, for what is known to need about this much.
    pub fn admit_bytes(&self, what: &str, bytes: impl FnOnce() -> usize) -> Result<(), Refusal> {
        self.admit(what)?;
        let fits = self.limit_bytes.is_none() || bytes() <= self.room().growth_bytes;
        if fits { Ok(()) } else { Err(Refusal::short_of_memory(&format!("{what} of this size"))) }
    }

    /// What is being refused, if anything. It gives no figures, since anyone may ask.
    pub fn complaint(&self) -> Option<&'static str> {
        match self.level() {
            Level::Normal => None,
            Level::Tight => Some("memory is near its budget: new players and new work are refused"),
            Level::Full => Some("memory is at its budget: growth and new players are refused"),
        }
    }

    /// Reads the use and sets the level. `shed` lets go of caches.
    fn sample(&self, shed: impl Fn()) {
        let Some(limit) = self.limit_bytes else { return };
        let (old, grown) = (self.level(), self.grown_bytes.load(Relaxed));
        let read = || OwnMemory::read().map_or(self.used_bytes.load(Relaxed), |it| it.used_bytes);
        let mut used = read();
        if old.after(used, limit) != Level::Normal {
            shed();
            // A replaced version is freed two epochs later, and an idle world moves no epoch on.
            (0..3).for_each(|_| crossbeam_epoch::pin().flush());
            return_free_memory();
            used = read();
        }
        let new = old.after(used, limit);
        self.used_bytes.store(used, Relaxed);
        self.grown_bytes.fetch_sub(grown, Relaxed);
        self.level.store(new as u8, Relaxed);
        if new != old {
            self.report(used, limit);
        }
    }

    fn report(&self, used_bytes: u64, budget_bytes: u64) {
        let (event, state) = ("memory", self.level().name());
        let use_now = format!("{} of {} in use", ByteSize(used_bytes), ByteSize(budget_bytes));
        match self.complaint() {
            Some(what) => {
                tracing::warn!(event, state, used_bytes, budget_bytes, "{what} ({use_now})")
            }
            None => tracing::info!(
                event,
                state,
                used_bytes,
                budget_bytes,
                "memory is well within its budget again ({use_now})"
            ),
        }
    }
}

/// Gives the kernel what the allocator would keep for some seconds yet, or for good.
fn return_free_memory() {
    // One live block keeps a whole huge page resident, and the kernel fills split ones up again.
    // So a process that has once been short goes on with small pages.
    _ = rustix::thread::disable_transparent_huge_pages(true);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, PURGE_KIB_MIN.into());
    mimalloc::collect(true);
}

impl Shared {
    /// Sets the level now, and starts the thread that keeps it true until the server stops.
    pub(super) fn watch_memory(self: &Arc<Self>) -> Result<JoinHandle<()>, ServerError> {
        let (shared, period) = (self.clone(), Duration::from_millis(MEMORY_SAMPLE_MS));
        let sample = |shared: &Self| {
            shared.budget.sample(|| shared.worlds.all().iter().for_each(|it| it.forget_past()));
        };
        sample(self);
        self.health.spawn("memory".into(), move || {
            while !shared.health.wait_for_stop_within(period) {
                sample(&shared);
            }
            Ok(())
        })
    }
}

impl Refusal {
    pub(super) fn short_of_memory(what: &str) -> Self {
        Self::Unavailable(format!("{SHORT_OF_MEMORY}, and is refusing {what}; try again later"))
    }

    /// Why a transaction failed. One that found no room may be tried again.
    pub(super) fn of_outcome(why: Box<str>) -> Self {
        (if why.starts_with(SHORT_OF_MEMORY) { Self::Unavailable } else { Self::Failed })(
            why.into(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Level::{Full, Normal, Tight};

    #[test]
    fn a_level_ends_lower_than_it_begins() {
        let uses = [89, 90, 85, 98, 99, 94, 93, 98, 85, 84, 89, 120, 10];
        let levels = uses.iter().scan(Normal, |level, &used| {
            *level = level.after(used, 100);
            Some(*level)
        });
        assert_eq!(
            levels.collect::<Vec<_>>(),
            [
                Normal, Tight, Tight, Tight, Full, Full, Tight, Tight, Tight, Normal, Normal, Full,
                Normal
            ]
        );
    }
}
