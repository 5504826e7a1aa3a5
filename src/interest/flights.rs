//! Datagrams on their way, and what each was meant to deliver.

use std::collections::VecDeque;

use worldkeep_net::wire::{Ack, ViewId};

use super::grid::CellId;
use crate::limits::{PATIENCE_STEP_TICKS, PATIENCE_TICKS_MAX};

/// A cell's values after some tick, carried at least in part by one datagram.
#[derive(Clone, Copy)]
pub(super) struct Cargo {
    pub view: ViewId,
    pub cell: CellId,
    pub since_tick: u32,
}

struct Flight {
    tick: u32,
    cargo: usize,
}

#[derive(Default)]
pub(super) struct Flights {
    /// The sequence number of the last datagram sent. The flights lead up to it with no gaps.
    pub last_sequence: u64,
    flights: VecDeque<Flight>,
    cargo: VecDeque<Cargo>,
    lost: Vec<Cargo>,
    /// Added to the timeout. Without it a link slower than that would be sent the same for ever.
    patience_ticks: u32,
    newest_acked: u64,
}

impl Flights {
    pub fn open(&mut self, tick: u32) -> u64 {
        self.flights.push_back(Flight { tick, cargo: 0 });
        self.last_sequence += 1;
        self.last_sequence
    }

    #[inline]
    pub fn load(&mut self, cargo: Cargo) {
        self.flights.back_mut().expect("a datagram is open").cargo += 1;
        self.cargo.push_back(cargo);
    }

    /// Whether some datagram may yet time out.
    pub fn is_waiting(&self) -> bool {
        !self.flights.is_empty()
    }

    /// Ends the oldest flights for as long as `arrived` says how they ended.
    fn land(&mut self, arrived: impl Fn(u64, u32) -> Option<bool>) {
        while let Some(&Flight { tick, cargo }) = self.flights.front() {
            let sequence = self.last_sequence + 1 - self.flights.len() as u64;
            let Some(arrived) = arrived(sequence, tick) else { return };
            self.flights.pop_front();
            let cargo = self.cargo.drain(..cargo);
            if !arrived {
                self.lost.extend(cargo);
            }
        }
    }

    /// A client drops a datagram that comes after a newer one, so a gap is a loss for certain.
    pub fn handle_ack(&mut self, ack: Ack) {
        if ack.newest > self.newest_acked {
            self.newest_acked = ack.newest;
            let has_expired = ack.newest <= self.last_sequence - self.flights.len() as u64;
            self.patience_ticks = match has_expired {
                true => (self.patience_ticks + PATIENCE_STEP_TICKS).min(PATIENCE_TICKS_MAX),
                false => self.patience_ticks.saturating_sub(1),
            };
        }
        self.land(|sequence, _| (sequence <= ack.newest).then(|| ack.covers(sequence)));
    }

    /// What must be sent again, counting as lost whatever left well before `expired_tick`.
    pub fn take_lost(&mut self, expired_tick: u32) -> Vec<Cargo> {
        let expired_tick = expired_tick.saturating_sub(self.patience_ticks);
        self.land(|_, tick| (tick < expired_tick).then_some(false));
        std::mem::take(&mut self.lost)
    }
}
