//! What a statement may spend, and the counting that holds it to that.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use bytesize::ByteSize;

use super::error::{Result, fault};
use crate::limits::{
    SQL_MEMORY_BYTES_DEFAULT, SQL_RESULT_BYTES_DEFAULT, SQL_RESULT_ROWS_DEFAULT,
    SQL_RULE_MEMORY_BYTES, SQL_STEPS_PER_CHECK,
};
use crate::runtime::Pace;

/// What one run of a statement may spend. The default has no deadline.
#[derive(Debug, Clone)]
pub struct Budget {
    /// When to give up.
    pub deadline: Option<Instant>,
    /// What joins, groups, sorts and a write's changes may hold at once.
    pub memory_bytes: usize,
    /// The most rows in the result.
    pub result_rows: usize,
    /// The most that the result's values may take in memory.
    pub result_bytes: usize,
    /// Whether the run keeps to a [`Pace`], so that it takes little from play.
    pub is_paced: bool,
    /// Stops the run once another thread sets it.
    pub cancel: Option<Arc<AtomicBool>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            deadline: None,
            memory_bytes: SQL_MEMORY_BYTES_DEFAULT,
            result_rows: SQL_RESULT_ROWS_DEFAULT,
            result_bytes: SQL_RESULT_BYTES_DEFAULT,
            is_paced: false,
            cancel: None,
        }
    }
}

impl Budget {
    /// Fails if the run was cancelled or its deadline has passed.
    pub fn check(&self) -> Result<()> {
        if self.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(fault!(Cancelled, "the query was cancelled"));
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(fault!(Timeout, "the query ran past its time limit; narrow it"));
        }
        Ok(())
    }
}

/// Counts one run's work and memory.
pub(crate) struct Meter<'a> {
    budget: &'a Budget,
    steps_left: usize,
    pace: Option<Pace>,
    free_bytes: Rc<Cell<usize>>,
    /// The rules' memory, or while they run, the viewer's.
    other_free_bytes: Rc<Cell<usize>>,
}

impl<'a> Meter<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        let [free_bytes, other_free_bytes] =
            [budget.memory_bytes, budget.memory_bytes.max(SQL_RULE_MEMORY_BYTES)]
                .map(|bytes| Rc::new(Cell::new(bytes)));
        Self {
            budget,
            steps_left: 0,
            pace: budget.is_paced.then(Pace::default),
            free_bytes,
            other_free_bytes,
        }
    }

    /// Changes between the viewer's memory and the rules'. If they shared it, a viewer who had
    /// nearly filled it could tell from the error whether a rule had run, and so what a hidden row holds.
    #[inline]
    pub fn swap_memory(&mut self) {
        std::mem::swap(&mut self.free_bytes, &mut self.other_free_bytes);
    }

    /// Notes work, and now and then checks the budget.
    #[inline]
    pub fn step(&mut self, steps: usize) -> Result<()> {
        if steps < self.steps_left {
            self.steps_left -= steps;
            return Ok(());
        }
        self.steps_left = SQL_STEPS_PER_CHECK;
        self.pace.iter_mut().for_each(Pace::rest);
        self.budget.check()
    }

    pub fn lease(&self) -> Lease {
        Lease { bytes: 0, limit: self.budget.memory_bytes, free_bytes: self.free_bytes.clone() }
    }
}

/// Memory that counts against the budget until this is dropped.
pub(crate) struct Lease {
    bytes: usize,
    limit: usize,
    free_bytes: Rc<Cell<usize>>,
}

impl Lease {
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let Some(free) = self.free_bytes.get().checked_sub(bytes) else {
            let limit = ByteSize(self.limit as u64);
            return Err(fault!(
                Limit,
                "the query needs more than its {limit} of memory; narrow it"
            ));
        };
        self.free_bytes.set(free);
        self.bytes += bytes;
        Ok(())
    }

    pub fn shrink(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.free_bytes.set(self.free_bytes.get() + bytes);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}
