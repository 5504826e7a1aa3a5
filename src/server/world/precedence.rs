//! Lets a network thread go first, when it shares a core with an overloaded executor.
//!
//! The kernel gives each of the two half of the core. If that is too little to read and refuse the
//! excess, calls wait at their clients for seconds. A lower priority for the executor would do the
//! same as this, but only a privileged process can take that back once the overload is over.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::thread::sched_getcpu;

use crate::limits::GIVE_WAY_MS;

/// One more than the core of a thread that has asked, or 0.
#[derive(Default)]
pub(in crate::server) struct Precedence(AtomicUsize);

impl Precedence {
    /// For a network thread that has refused calls, and has more to read.
    pub fn ask(&self) {
        self.0.store(sched_getcpu() + 1, Relaxed);
    }

    /// Pauses if a thread on this core has asked. `resumed` is when the last pause ended: the caller
    /// goes on for half as long before the next, so it is never starved.
    pub(super) fn give(&self, resumed: &mut Instant) {
        let pause = Duration::from_millis(GIVE_WAY_MS);
        if self.0.load(Relaxed) != 0
            && resumed.elapsed() >= pause / 2
            && self.0.swap(0, Relaxed) == sched_getcpu() + 1
        {
            std::thread::sleep(pause);
            *resumed = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::background::keep_to_core;

    #[test]
    fn only_a_request_from_the_same_core_gets_a_pause_and_only_one() {
        let (precedence, core) = (Precedence::default(), sched_getcpu());
        keep_to_core(core).unwrap();
        let pauses_after = |before: Instant| {
            let mut resumed = before;
            precedence.give(&mut resumed);
            resumed != before
        };
        let (now, minute) = (Instant::now(), Duration::from_secs(60));
        let earlier = now - Duration::from_millis(GIVE_WAY_MS);
        precedence.0.store(core + 2, Relaxed);
        assert!(!pauses_after(earlier), "the request is from another core");
        precedence.ask();
        assert!(!pauses_after(now + minute), "the last pause is too recent");
        assert!(pauses_after(earlier));
        assert!(!pauses_after(earlier));
    }
}
