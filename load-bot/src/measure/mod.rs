//! What every workload measures with: a fixed schedule of inputs, observers who time how late
//! their neighbours' steps arrive, and tallies.

mod latency;
mod observer;
mod schedule;
mod tally;

pub(crate) use self::latency::Latency;
pub(crate) use self::observer::{NEAR_COUNT, Observer, Worst};
pub(crate) use self::schedule::{PERIOD, Schedule, Trails, Turns, rounds_in};
pub use self::tally::Figures;
pub(crate) use self::tally::{Flow, Tallies, Tally};

/// How finely steps are told apart. It is also the wire quantum of the plaza's positions.
const QUANTUM_M: f32 = 1.0 / 64.0;

/// A position in whole quanta, which is all that a client can know of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Spot(pub i32, pub i32);

impl Spot {
    pub fn at(x: f32, y: f32) -> Self {
        Self((x / QUANTUM_M).round_ties_even() as i32, (y / QUANTUM_M).round_ties_even() as i32)
    }

    pub fn distance_squared_m2(self, other: Self) -> f32 {
        let (dx, dy) = (self.0 as f32 - other.0 as f32, self.1 as f32 - other.1 as f32);
        (dx * dx + dy * dy) * (QUANTUM_M * QUANTUM_M)
    }
}
