//! One deadline for each connection, in a heap that is re-armed lazily.
//!
//! Nearly every packet moves a deadline later, and that costs one store. The heap always holds an
//! entry no later than each deadline; an early entry is moved when it reaches the top.

use std::{cmp::Reverse, collections::BinaryHeap, time::Instant};

#[derive(Clone, Copy)]
struct Timer {
    due: Instant,
    /// The time of the one heap entry that counts. Others for this connection are stale.
    armed: Instant,
}

#[derive(Default)]
pub(super) struct Timers {
    timers: Vec<Option<Timer>>,
    heap: BinaryHeap<Reverse<(Instant, usize)>>,
}

impl Timers {
    pub fn set(&mut self, index: usize, due: Instant) {
        if self.timers.len() <= index {
            self.timers.resize(index + 1, None);
        }
        match &mut self.timers[index] {
            Some(timer) if timer.armed <= due => timer.due = due,
            timer => {
                *timer = Some(Timer { due, armed: due });
                self.heap.push(Reverse((due, index)));
                self.shed_stale_entries();
            }
        }
    }

    pub fn cancel(&mut self, index: usize) {
        if let Some(timer) = self.timers.get_mut(index) {
            *timer = None;
        }
    }

    /// The earliest deadline.
    pub fn next(&mut self) -> Option<Instant> {
        loop {
            let Reverse((at, index)) = *self.heap.peek()?;
            match &mut self.timers[index] {
                Some(timer) if timer.armed == at && timer.due == at => return Some(at),
                Some(timer) if timer.armed == at => {
                    timer.armed = timer.due;
                    *self.heap.peek_mut()? = Reverse((timer.due, index));
                }
                _ => drop(self.heap.pop()),
            }
        }
    }

    /// Takes one connection whose deadline has come.
    pub fn pop_due(&mut self, now: Instant) -> Option<usize> {
        self.next().filter(|at| *at <= now)?;
        let Reverse((_, index)) = self.heap.pop()?;
        self.timers[index] = None;
        Some(index)
    }

    /// Keeps the heap within a constant factor of the number of connections.
    fn shed_stale_entries(&mut self) {
        if self.heap.len() > 4 * self.timers.len() + 64 {
            let live = self.timers.iter().enumerate();
            self.heap = live.filter_map(|(i, timer)| Some(Reverse(((*timer)?.armed, i)))).collect();
        }
    }
}
