//! A world's time. It follows the system's clock forwards; when that is set back, it carries on at
//! the same pace, so that timers neither stall nor fire twice.

use std::time::{Instant, SystemTime};

use worldkeep_schema::{Duration, Timestamp};

pub(crate) struct Clock {
    /// A time, and when it was.
    base: (Timestamp, Instant),
}

impl Clock {
    /// A clock that is never before `earliest`.
    pub fn after(earliest: Timestamp) -> Self {
        Self { base: (earliest, Instant::now()) }
    }

    /// The system's time, which may go back.
    pub fn system() -> Timestamp {
        let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
        Timestamp(since_epoch.unwrap_or_default().as_micros() as i64)
    }

    pub fn now(&mut self) -> Timestamp {
        self.read(Self::system(), Instant::now())
    }

    fn read(&mut self, system: Timestamp, instant: Instant) -> Timestamp {
        let steady = self.base.0 + Duration((instant - self.base.1).as_micros() as i64);
        if system > steady {
            self.base = (system, instant);
        }
        steady.max(system)
    }

    /// When it will be `time`; `None` if that is too far off to say.
    pub fn instant_of(&mut self, time: Timestamp) -> Option<Instant> {
        let wait = (time - self.now()).0.max(0);
        Instant::now().checked_add(std::time::Duration::from_micros(wait as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_jumps_forwards_with_the_system_and_keeps_its_pace_when_that_is_set_back() {
        let mut clock = Clock::after(Timestamp(5_000_000));
        let start = clock.base.1;
        let mut read = |system, seconds| {
            clock.read(Timestamp(system), start + std::time::Duration::from_secs(seconds)).0
        };
        assert_eq!(read(0, 1), 6_000_000);
        assert_eq!(read(100_000_000, 2), 100_000_000);
        assert_eq!(read(40_000_000, 3), 101_000_000);
    }
}
