//! A limit on a run's steps. Unlike a deadline it does not depend on how busy the host is.

use super::Run;
use crate::query::Budget;
use crate::query::budget::{Lease, Meter};
use crate::query::error::{Result, fault};

/// A meter that also counts down. It starts with more than can be spent.
pub(super) struct Fuel<'a> {
    meter: Meter<'a>,
    steps: usize,
}

impl<'a> Fuel<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { meter: Meter::new(budget), steps: usize::MAX }
    }

    #[inline]
    pub fn step(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_sub(steps);
        if self.steps == 0 {
            return Err(fault!(Timeout, "the query takes too much work"));
        }
        self.meter.step(steps)
    }

    #[inline]
    pub fn swap_memory(&mut self) {
        self.meter.swap_memory();
    }

    pub fn lease(&self) -> Lease {
        self.meter.lease()
    }
}

impl Run<'_> {
    /// Makes the run fail with [`Timeout`](crate::query::ErrorKind::Timeout) after this many steps.
    pub fn refuel(&mut self, steps: usize) {
        self.meter.steps = steps;
    }

    pub fn fuel(&self) -> usize {
        self.meter.steps
    }

    /// Counts work that the caller does on the run's behalf.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.meter.step(steps)
    }
}
