//! Turns laminar's unordered packets into an ordered stream of numbered chunks.
//!
//! Both ends hold at most one window. A chunk is confirmed only once the application has read it,
//! which is what slows a sender down. Chunk numbers wrap.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::transport::limits::{
    LAMINAR_ACK_DELAY, LAMINAR_RESEND_CHUNKS_MAX, LAMINAR_RESEND_DELAY_MAX,
    LAMINAR_ROUND_TRIP_MARGIN, LAMINAR_WINDOW_CHUNKS,
};

struct SentChunk {
    bytes: Vec<u8>,
    sent_at: Instant,
    /// Whether it waits for its first or another transmission.
    queued: bool,
}

pub(super) struct SendWindow {
    first: u32,
    chunks: VecDeque<SentChunk>,
    round_trip: Duration,
    /// Timeouts since the last confirmation.
    timeout_count: u32,
}

impl SendWindow {
    pub fn new() -> Self {
        let round_trip = Duration::from_millis(20);
        Self { first: 0, chunks: VecDeque::new(), round_trip, timeout_count: 0 }
    }

    pub fn has_room(&self) -> bool {
        self.chunks.len() < LAMINAR_WINDOW_CHUNKS
    }

    pub fn push(&mut self, now: Instant, bytes: &[u8]) {
        let chunk = SentChunk { bytes: bytes.to_vec(), sent_at: now, queued: true };
        self.chunks.push_back(chunk);
    }

    /// Yields the chunks to transmit, and counts them as sent.
    pub fn take_queued(&mut self, now: Instant) -> impl Iterator<Item = (u32, &[u8])> {
        let first = self.first;
        self.chunks.iter_mut().enumerate().filter(|(_, chunk)| chunk.queued).map(
            move |(i, chunk)| {
                (chunk.queued, chunk.sent_at) = (false, now);
                (first.wrapping_add(i as u32), &chunk.bytes[..])
            },
        )
    }

    pub fn note_round_trip(&mut self, sample: Duration) {
        let sample = sample.min(LAMINAR_RESEND_DELAY_MAX) + LAMINAR_ROUND_TRIP_MARGIN;
        self.round_trip = (self.round_trip * 3 + sample) / 4;
    }

    /// The peer has read every chunk before `next`. With `gap`, it lacks that one and has more.
    pub fn confirm(&mut self, now: Instant, next: u32, gap: bool) {
        let count = next.wrapping_sub(self.first) as usize;
        if count > self.chunks.len() {
            return;
        }
        if count > 0 {
            self.chunks.drain(..count);
            (self.first, self.timeout_count) = (next, 0);
        }
        if gap {
            self.report_lost(now, next);
        }
    }

    /// Queues a chunk again, unless it is confirmed or its last copy may still be on the way.
    pub fn report_lost(&mut self, now: Instant, number: u32) {
        if let Some(chunk) = self.chunks.get_mut(number.wrapping_sub(self.first) as usize)
            && now >= chunk.sent_at + self.round_trip
        {
            chunk.queued = true;
        }
    }

    pub fn resend_at(&self) -> Option<Instant> {
        let delay = (self.round_trip * 2 + LAMINAR_ACK_DELAY) * (1 << self.timeout_count.min(6));
        Some(self.chunks.front()?.sent_at + delay.min(LAMINAR_RESEND_DELAY_MAX))
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        if self.resend_at().is_some_and(|at| at <= now) {
            let count = if self.timeout_count == 0 { LAMINAR_RESEND_CHUNKS_MAX } else { 2 };
            for chunk in self.chunks.iter_mut().take(count) {
                chunk.queued = true;
            }
            self.timeout_count = self.timeout_count.saturating_add(1);
        }
    }
}

#[derive(Default)]
pub(super) struct ReceiveWindow {
    /// The first chunk not yet read.
    pub next: u32,
    chunks: VecDeque<Option<Vec<u8>>>,
}

impl ReceiveWindow {
    /// Returns whether the chunk was new, and the next in line.
    pub fn insert(&mut self, number: u32, bytes: &[u8]) -> bool {
        let offset = number.wrapping_sub(self.next) as usize;
        if offset >= LAMINAR_WINDOW_CHUNKS {
            return false;
        }
        let in_line = offset == self.chunks.len();
        if offset >= self.chunks.len() {
            self.chunks.resize(offset + 1, None);
        }
        self.chunks[offset].get_or_insert_with(|| bytes.to_vec());
        in_line
    }

    pub fn pop(&mut self) -> Option<Vec<u8>> {
        let bytes = self.chunks.front_mut()?.take()?;
        self.chunks.pop_front();
        self.next = self.next.wrapping_add(1);
        Some(bytes)
    }

    pub fn has_gap(&self) -> bool {
        matches!(self.chunks.front(), Some(None))
    }
}

/// Remembers the last 128 datagram serials, so that no unreliable message is delivered twice.
#[derive(Default)]
pub(super) struct SerialWindow {
    newest: u32,
    seen: u128,
}

impl SerialWindow {
    /// Returns whether `serial` is certainly new.
    pub fn insert(&mut self, serial: u32) -> bool {
        let ahead = serial.wrapping_sub(self.newest);
        if ahead.cast_signed() > 0 {
            (self.newest, self.seen) = (serial, self.seen.unbounded_shl(ahead));
        }
        let bit = 1u128.unbounded_shl(self.newest.wrapping_sub(serial));
        let new = !self.seen & bit != 0;
        self.seen |= bit;
        new
    }
}
