//! Lets a crowd of dialled connections start their handshakes a few at a time.
//!
//! Thousands at once would queue at the server for so long that they measure a round trip of
//! seconds, and then one lost packet outlasts the handshake timeout.

use std::{collections::VecDeque, time::Instant};

use super::{ConnId, limits::DIALLED_HANDSHAKES_MAX};

#[derive(Default)]
pub(super) struct DialQueue {
    waiting: VecDeque<(ConnId, Instant)>,
    started_count: usize,
    last_success: Option<Instant>,
}

impl DialQueue {
    pub fn push(&mut self, now: Instant, conn: ConnId) {
        self.waiting.push_back((conn, now));
    }

    /// Takes a connection that may start, and the time from which its timeout counts. Waiting
    /// counts unless others succeed meanwhile, so a dead server fails the whole crowd together.
    pub fn pop(&mut self) -> Option<(ConnId, Instant)> {
        if self.started_count >= DIALLED_HANDSHAKES_MAX {
            return None;
        }
        let (conn, dialled_at) = self.waiting.pop_front()?;
        self.started_count += 1;
        Some((conn, self.last_success.map_or(dialled_at, |at| at.max(dialled_at))))
    }

    /// Must follow each `pop` once.
    pub fn finish(&mut self, succeeded_at: Option<Instant>) {
        self.started_count -= 1;
        self.last_success = succeeded_at.or(self.last_success);
    }
}
