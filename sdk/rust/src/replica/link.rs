//! When to open a connection, and when to give one up.

use std::fmt;
use std::time::Instant;

use worldkeep_module::Rng;

use crate::limits::{RETRY_WAIT_MAX, RETRY_WAIT_MIN, SILENCE_MAX};

/// How a client stands with its server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The first try is under way.
    Connecting,
    /// The server has welcomed the client.
    Connected,
    /// The link was lost or could not be made, for this reason. The client keeps trying.
    Reconnecting(String),
    /// The server has turned the client away, for this reason. The client tries no more.
    Rejected(String),
    /// The game has closed the client.
    Closed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connecting => f.write_str("connecting"),
            Self::Connected => f.write_str("connected"),
            Self::Reconnecting(reason) => write!(f, "reconnecting ({reason})"),
            Self::Rejected(reason) => write!(f, "rejected ({reason})"),
            Self::Closed => f.write_str("closed"),
        }
    }
}

/// What a [`Replica`](crate::Replica) asks of whoever holds its socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LinkAction {
    /// Start a connection. Report its end, also if it fails at once.
    Open,
    /// End the connection, and report nothing more of it.
    Close,
}

#[derive(Debug, Clone, Copy)]
enum Phase {
    Waiting { until: Instant },
    Open { heard: Instant },
    Ended,
}

#[derive(Debug)]
pub(crate) struct Link {
    pub status: Status,
    phase: Phase,
    must_close: bool,
    failures: u32,
    jitter: Rng,
}

impl Link {
    pub fn new(now: Instant, seed: u64) -> Self {
        let (status, phase) = (Status::Connecting, Phase::Waiting { until: now });
        Self { status, phase, must_close: false, failures: 0, jitter: Rng::new(seed) }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open { .. })
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }

    pub fn hear(&mut self, now: Instant) {
        if let Phase::Open { heard } = &mut self.phase {
            *heard = now;
        }
    }

    pub fn is_silent(&self, now: Instant) -> bool {
        matches!(self.phase, Phase::Open { heard } if now >= heard + SILENCE_MAX)
    }

    pub fn welcome(&mut self) {
        (self.status, self.failures) = (Status::Connected, 0);
    }

    /// Makes the next wait the longest.
    pub fn distrust(&mut self) {
        self.failures = u32::MAX;
    }

    pub fn lose(&mut self, now: Instant, reason: &str) {
        let wait = RETRY_WAIT_MIN.saturating_mul(1 << self.failures.min(16)).min(RETRY_WAIT_MAX);
        // A server's players all lose it at once, and should not all come back at once.
        let until = now + wait.mul_f32(1.0 - self.jitter.fraction() / 2.0);
        self.failures = self.failures.saturating_add(1);
        self.enter(Phase::Waiting { until }, Status::Reconnecting(reason.into()));
    }

    pub fn end(&mut self, status: Status) {
        self.enter(Phase::Ended, status);
    }

    fn enter(&mut self, phase: Phase, status: Status) {
        self.must_close |= self.is_open();
        (self.phase, self.status) = (phase, status);
    }

    /// Whether requests can still be sent: those made before a close go out ahead of it.
    pub fn can_send(&self) -> bool {
        self.is_open() || self.must_close && self.status == Status::Closed
    }

    pub fn poll_action(&mut self, now: Instant) -> Option<LinkAction> {
        match self.phase {
            _ if std::mem::take(&mut self.must_close) => Some(LinkAction::Close),
            Phase::Waiting { until } if until <= now => {
                self.phase = Phase::Open { heard: now };
                Some(LinkAction::Open)
            }
            _ => None,
        }
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        match self.phase {
            Phase::Waiting { until } => Some(until),
            Phase::Open { heard } => Some(heard + SILENCE_MAX),
            Phase::Ended => None,
        }
    }
}
