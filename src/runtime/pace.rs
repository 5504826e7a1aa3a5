//! Slowing work that can wait, so that it leaves the processor idle most of the time.
//!
//! Low priority is not enough. A core that is always busy shares its caches, and often its execution
//! units, with the threads of play, and the kernel stops moving them to it.

use std::time::{Duration, Instant};

use crate::limits::{PACE_BURST_MS, PACE_REST_MS};

/// Holds one thread's work to short bursts.
#[derive(Debug)]
pub struct Pace {
    burst_ends: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self { burst_ends: Instant::now() + Duration::from_millis(PACE_BURST_MS) }
    }
}

impl Pace {
    /// Sleeps if the burst is over. Call it at least every few milliseconds of work.
    pub fn rest(&mut self) {
        if Instant::now() >= self.burst_ends {
            std::thread::sleep(Duration::from_millis(PACE_REST_MS));
            *self = Self::default();
        }
    }
}
