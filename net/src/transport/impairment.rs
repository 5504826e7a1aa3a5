//! A simulated bad link. The same seed and the same datagrams give the same fate.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use super::{
    framing::SendQueue,
    limits::{IMPAIRED_DATAGRAMS_MAX, IMPAIRED_STREAM_STALL},
};

/// What a link does to each datagram. The default does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Impairment {
    /// The share that is lost, from 0 to 1.
    pub loss: f64,
    /// The share that arrives twice.
    pub duplicate: f64,
    /// The share that is held back, by up to 5 ms plus `delay`, so that later ones overtake it.
    pub reorder: f64,
    /// The time that every datagram takes, one way.
    pub delay: Duration,
    /// The most that is added to `delay`, evenly distributed.
    pub jitter: Duration,
    /// Seeds every choice.
    pub seed: u64,
}

/// Datagrams in flight on an impaired link.
#[derive(Debug)]
pub struct ImpairedLink<T> {
    fate: Fate,
    /// Keyed by arrival and then by a serial number, which keeps equal times in order.
    in_flight: BTreeMap<(Instant, u64), T>,
    serial: u64,
}

impl<T: Clone> ImpairedLink<T> {
    /// An empty link.
    pub fn new(impairment: Impairment) -> Self {
        Self { fate: Fate::new(impairment), in_flight: BTreeMap::new(), serial: 0 }
    }

    /// Changes the fate of later datagrams. Those in flight keep theirs.
    pub fn set(&mut self, impairment: Impairment) {
        self.fate = Fate::new(impairment);
    }

    /// Whether a datagram may as well bypass the link.
    pub fn is_perfect(&self) -> bool {
        self.fate.is_perfect()
    }

    /// Puts a datagram on the link.
    pub fn push(&mut self, now: Instant, datagram: T) {
        if self.fate.draw() < self.fate.impairment.loss {
            return;
        }
        if self.fate.draw() < self.fate.impairment.duplicate {
            self.schedule(now, datagram.clone());
        }
        self.schedule(now, datagram);
    }

    /// When the next datagram arrives.
    pub fn next_arrival(&self) -> Option<Instant> {
        self.in_flight.first_key_value().map(|((at, _), _)| *at)
    }

    /// Takes a datagram that has arrived.
    pub fn pop(&mut self, now: Instant) -> Option<T> {
        self.in_flight
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
            .map(|entry| entry.remove())
    }

    fn schedule(&mut self, now: Instant, datagram: T) {
        let Impairment { delay, jitter, reorder, .. } = self.fate.impairment;
        let mut at = now + delay + jitter.mul_f64(self.fate.draw());
        if self.fate.draw() < reorder {
            at += (Duration::from_millis(5) + delay).mul_f64(self.fate.draw());
        }
        if self.in_flight.len() < IMPAIRED_DATAGRAMS_MAX {
            self.serial += 1;
            self.in_flight.insert((at, self.serial), datagram);
        }
    }
}

/// One direction of a byte stream on an impaired link. A late write holds up those behind it.
#[derive(Default)]
pub(super) struct ImpairedStream {
    bytes: SendQueue,
    /// How many of the first bytes have arrived.
    arrived_bytes: usize,
    /// When each later write is due, and its length.
    writes: VecDeque<(Instant, usize)>,
}

impl ImpairedStream {
    pub fn held_bytes(&self) -> usize {
        self.bytes.waiting().len()
    }

    pub fn is_empty(&self) -> bool {
        self.held_bytes() == 0
    }

    /// Whether bytes may go round it without being spared anything or overtaking others.
    pub fn is_bypassed(&self, fate: &Fate) -> bool {
        self.is_empty() && fate.is_perfect()
    }

    pub fn push(&mut self, now: Instant, fate: &mut Fate, bytes: &[u8]) {
        if !bytes.is_empty() {
            let Impairment { delay, jitter, .. } = fate.impairment;
            self.writes.push_back((now + delay + jitter.mul_f64(fate.draw()), bytes.len()));
            self.bytes.tail().extend_from_slice(bytes);
        }
    }

    pub fn next_arrival(&self) -> Option<Instant> {
        self.writes.front().map(|(at, _)| *at)
    }

    pub fn arrived(&mut self, now: Instant, fate: &mut Fate) -> &[u8] {
        while let Some((_, length)) = self.writes.pop_front_if(|(at, _)| *at <= now) {
            match fate.draw() < fate.impairment.loss {
                true => self.writes.push_front((now + IMPAIRED_STREAM_STALL, length)),
                false => self.arrived_bytes += length,
            }
        }
        &self.bytes.waiting()[..self.arrived_bytes]
    }

    pub fn advance(&mut self, count: usize) {
        self.arrived_bytes -= count;
        self.bytes.advance(count);
    }
}

/// An impairment, and the seeded choices that it makes.
#[derive(Debug, Default)]
pub(super) struct Fate {
    impairment: Impairment,
    random_state: u64,
}

impl Fate {
    pub fn new(impairment: Impairment) -> Self {
        Self { impairment, random_state: impairment.seed }
    }

    fn is_perfect(&self) -> bool {
        Impairment { seed: 0, ..self.impairment } == Impairment::default()
    }

    /// SplitMix64, scaled to `0.0..1.0`. Written out so that a seed means the same in every build.
    fn draw(&mut self) -> f64 {
        self.random_state = self.random_state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.random_state;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }
}
