//! The server's time, from the quickest of the last round trips.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::Timestamp;
use crate::limits::{FIRST_PING_PERIOD, FIRST_PINGS, PING_PERIOD, ROUND_TRIPS_KEPT};

/// The server's time was `told` half a round trip before `at`.
#[derive(Debug, Clone, Copy)]
struct Sample {
    round_trip: Duration,
    at: Instant,
    told: Timestamp,
}

#[derive(Debug)]
pub(crate) struct Clock {
    /// A ping's number is when it was sent, in microseconds since this.
    origin: Instant,
    /// It stands in until the first pong.
    welcome: Option<Sample>,
    samples: VecDeque<Sample>,
    pings: u64,
    pub ping_due: Option<Instant>,
    time: Option<Timestamp>,
}

fn span(duration: Duration) -> crate::Duration {
    crate::Duration(duration.as_micros().try_into().unwrap_or(i64::MAX))
}

impl Clock {
    pub fn new(origin: Instant) -> Self {
        let (welcome, samples, pings, ping_due, time) = Default::default();
        Self { origin, welcome, samples, pings, ping_due, time }
    }

    pub fn handle_welcome(&mut self, now: Instant, told: Timestamp) {
        self.welcome = Some(Sample { round_trip: Duration::ZERO, at: now, told });
        (self.pings, self.ping_due) = (0, Some(now));
        self.samples.clear();
        self.advance(now);
    }

    /// The number of a ping to send, if one is due.
    pub fn poll_ping(&mut self, now: Instant) -> Option<u64> {
        self.ping_due.filter(|due| *due <= now)?;
        self.pings += 1;
        let period = if self.pings < FIRST_PINGS { FIRST_PING_PERIOD } else { PING_PERIOD };
        self.ping_due = Some(now + period);
        Some(now.saturating_duration_since(self.origin).as_micros() as u64)
    }

    pub fn handle_pong(&mut self, now: Instant, number: u64, told: Timestamp) {
        let age = now.saturating_duration_since(self.origin);
        let Some(round_trip) = age.checked_sub(Duration::from_micros(number)) else { return };
        if self.samples.len() == ROUND_TRIPS_KEPT {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample { round_trip, at: now, told });
        self.advance(now);
    }

    fn quickest(&self) -> Option<Sample> {
        self.samples.iter().min_by_key(|sample| sample.round_trip).copied()
    }

    pub fn advance(&mut self, now: Instant) {
        let estimate = self.quickest().or(self.welcome).map(|Sample { round_trip, at, told }| {
            told + span(round_trip / 2 + now.saturating_duration_since(at))
        });
        self.time = self.time.max(estimate);
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.quickest().map(|sample| sample.round_trip)
    }

    /// When a call made now will reach the server.
    pub fn arrival(&self) -> Option<Timestamp> {
        Some(self.time? + span(self.round_trip().unwrap_or_default() / 2))
    }
}
