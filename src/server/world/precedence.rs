//! Lets a network thread go first, when it shares a core with an overloaded executor.
//!
//! The kernel gives each of the two half of the core. If that is too little to read and refuse the
//! excess, calls wait at their clients for seconds. A lower priority for the executor would do the
//! same as this, but only a privileged process can take that back once the overload is over.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::thread::sched_getcpu;

use crate::limits::GIVE_WAY_MS;

/// A bit for each core on which a thread has asked.
#[derive(Default)]
pub(in crate::server) struct Precedence(AtomicU64);

impl Precedence {
    /// For a network thread that has refused calls, and has more to read.
    pub fn ask(&self) {
        self.0.fetch_or(bit_of(sched_getcpu()), Relaxed);
    }

    /// Pauses if a thread on this core has asked. `resumed` is when the last pause ended: the caller
    /// goes on for half as long before the next, so it is never starved.
    pub(super) fn give(&self, resumed: &mut Instant) {
        let pause = Duration::from_millis(GIVE_WAY_MS);
        if self.0.load(Relaxed) != 0
            && resumed.elapsed() >= pause / 2
            && self.0.swap(0, Relaxed) & bit_of(sched_getcpu()) != 0
        {
            std::thread::sleep(pause);
            *resumed = Instant::now();
        }
    }
}

/// Cores past the 64th have none, since a host so large seldom makes two busy threads share one.
fn bit_of(core: usize) -> u64 {
    1u64.checked_shl(core as u32).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::background::keep_to_core;

    fn first_core() -> usize {
        let allowed = rustix::thread::sched_getaffinity(None).unwrap();
        (0..64).find(|&core| allowed.is_set(core)).expect("one of the first 64 cores may be used")
    }

    #[test]
    fn only_a_request_from_the_same_core_gets_a_pause_and_only_one() {
        let (precedence, core) = (Precedence::default(), first_core());
        keep_to_core(core).unwrap();
        let pauses_after = |before: Instant| {
            let mut resumed = before;
            precedence.give(&mut resumed);
            resumed != before
        };
        let (now, minute) = (Instant::now(), Duration::from_secs(60));
        let earlier = now - Duration::from_millis(GIVE_WAY_MS);
        precedence.0.store(!bit_of(core), Relaxed);
        assert!(!pauses_after(earlier), "the request is from another core");
        precedence.ask();
        assert!(!pauses_after(now + minute), "the last pause is too recent");
        assert!(pauses_after(earlier));
        assert!(!pauses_after(earlier));
    }
}
