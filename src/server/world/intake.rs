//! The queue in front of a world's executor. The order of calls here is their serial order.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use triomphe::Arc;

use super::Calls;
use super::past::Checkpoint;
use super::swap::Swap;
use super::writes::Write;
use crate::limits::{
    INTAKE_BYTES_MAX, INTAKE_CALLS_MAX, INTAKE_CALLS_MIN, INTAKE_WAIT_MS, LINGER_MS,
};
use crate::server::Refusal;
use crate::server::health::lock;

#[derive(Default)]
struct State {
    /// Runs of calls with one schema. There are several only just after a publish.
    waiting: Vec<Calls>,
    /// When the waiting calls are to run, if there are any.
    run_at: Option<Instant>,
    is_urgent: bool,
    swap: Option<Swap>,
    checkpoints: Vec<Checkpoint>,
    /// Each has a thread waiting for it, and those are few.
    writes: VecDeque<Write>,
    /// The part of [`INTAKE_CALLS_MAX`] that is in hand, or that could not be run in good time.
    places_lost: usize,
    is_log_busy: bool,
    is_closed: bool,
    has_failed: bool,
    is_replay: bool,
}

impl State {
    fn depth(&self) -> (usize, usize) {
        let batches = self.waiting.iter().map(|calls| &calls.batch);
        batches.fold((0, 0), |(count, bytes), it| (count + it.len(), bytes + it.args_bytes()))
    }
}

#[derive(Default)]
pub(super) struct Intake {
    state: Mutex<State>,
    changed: Condvar,
}

/// What the executor has in hand when it asks for its next step.
pub(super) struct InHand {
    /// Whether it has results that the log has not been given.
    pub has_group: bool,
    /// Whether those are as many as it may hold.
    pub is_full: bool,
    /// Calls that did not fit the last batch.
    pub leftovers: usize,
    /// About how long a call has taken of late.
    pub call_cost: Duration,
    pub next_due: Option<Instant>,
}

pub(super) enum Step {
    /// Give the results to the log, which is idle.
    HandOver,
    /// Run these calls, and any ticks and timers that are due.
    Run(Vec<Calls>),
    /// Switch modules. No results are in hand, so the publish starts a group.
    Swap(Swap),
    /// Pass these on to the log with the next group.
    Checkpoints(Vec<Checkpoint>),
    Write(Box<Write>),
    Stop,
}

impl Intake {
    fn lock_open(&self) -> Result<MutexGuard<'_, State>, Refusal> {
        Some(lock(&self.state)).filter(|state| !state.is_closed).ok_or_else(Refusal::stopping)
    }

    /// Likewise, for what needs a log, which a replay lacks.
    fn lock_logged(&self) -> Result<MutexGuard<'_, State>, Refusal> {
        Some(self.lock_open()?).filter(|state| !state.is_replay).ok_or_else(Refusal::replaying)
    }

    /// The calls that wait, and the bytes of their arguments.
    pub fn depth(&self) -> (usize, usize) {
        lock(&self.state).depth()
    }

    pub fn check_open(&self) -> Result<(), Refusal> {
        self.lock_open().map(drop)
    }

    /// Queues calls, leaving `calls` empty; or refuses them all, leaving it as it is.
    pub fn submit(&self, calls: &mut Calls, may_refuse: bool) -> Result<(), Refusal> {
        let mut state = self.lock_open()?;
        let (count, bytes) = state.depth();
        if may_refuse
            && (count + state.places_lost >= INTAKE_CALLS_MAX || bytes >= INTAKE_BYTES_MAX)
        {
            return Err(Refusal::Overloaded);
        }
        let is_sooner = state.run_at.is_none() || (calls.is_urgent && !state.is_urgent);
        if is_sooner {
            let linger = Duration::from_millis(if calls.is_urgent { 0 } else { LINGER_MS });
            (state.run_at, state.is_urgent) = (Some(Instant::now() + linger), calls.is_urgent);
        }
        match state.waiting.last_mut() {
            Some(last) if Arc::ptr_eq(&last.schema, &calls.schema) => last.append(calls),
            _ => {
                calls.since = Some(Instant::now());
                state.waiting.push(std::mem::replace(calls, Calls::new(calls.schema.clone())))
            }
        }
        drop(state);
        if is_sooner {
            self.changed.notify_one();
        }
        Ok(())
    }

    pub fn submit_swap(&self, swap: Swap) -> Result<(), Refusal> {
        self.lock_open()?.swap = Some(swap);
        self.changed.notify_one();
        Ok(())
    }

    pub fn submit_checkpoint(&self, checkpoint: Checkpoint) -> Result<(), Refusal> {
        self.lock_logged()?.checkpoints.push(checkpoint);
        self.changed.notify_one();
        Ok(())
    }

    pub fn submit_write(&self, write: Write) -> Result<(), Refusal> {
        self.lock_logged()?.writes.push_back(write);
        self.changed.notify_one();
        Ok(())
    }

    /// Waits until the executor has something to do.
    pub fn next_step(&self, in_hand: InHand) -> Step {
        let timely =
            Duration::from_millis(INTAKE_WAIT_MS).as_nanos() / in_hand.call_cost.as_nanos().max(1);
        let places = (timely as usize).clamp(INTAKE_CALLS_MIN, INTAKE_CALLS_MAX);
        let mut state = lock(&self.state);
        state.places_lost = INTAKE_CALLS_MAX - places + in_hand.leftovers;
        loop {
            if state.has_failed {
                return Step::Stop;
            }
            if in_hand.has_group && !state.is_log_busy {
                state.is_log_busy = true;
                return Step::HandOver;
            }
            if let Some(swap) = state.swap.take_if(|_| !in_hand.has_group) {
                return Step::Swap(swap);
            }
            if !state.checkpoints.is_empty() {
                return Step::Checkpoints(std::mem::take(&mut state.checkpoints));
            }
            if let Some(write) = state.writes.pop_front_if(|_| !in_hand.is_full) {
                return Step::Write(Box::new(write));
            }
            if in_hand.leftovers > 0 && !in_hand.is_full {
                return Step::Run(Vec::new());
            }
            let (now, next_due) = (Instant::now(), in_hand.next_due.filter(|_| !state.is_closed));
            let run_at =
                state.run_at.into_iter().chain(next_due).min().filter(|_| !in_hand.is_full);
            state = match run_at {
                Some(at) if at <= now => {
                    state.run_at = None;
                    return Step::Run(std::mem::take(&mut state.waiting));
                }
                Some(at) => {
                    self.changed.wait_timeout(state, at - now).expect("the intake is sound").0
                }
                None if state.is_closed && !in_hand.has_group => return Step::Stop,
                None => self.changed.wait(state).expect("the intake is sound"),
            };
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_one();
    }

    pub fn mark_as_replay(&self) {
        self.change(|state| state.is_replay = true);
    }

    pub fn note_log_idle(&self) {
        self.change(|state| state.is_log_busy = false);
    }

    pub fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    /// Ends the world at once. Waiting calls get no outcome.
    pub fn abandon(&self) {
        self.change(|state| {
            *state = State { is_closed: true, has_failed: true, ..State::default() }
        });
    }
}

#[cfg(test)]
mod tests {
    use worldkeep_schema::{Identity, Schema};

    use super::super::Ticket;
    use super::*;
    use crate::txn::Origin;

    fn taken_before_a_refusal(call_cost: Duration, leftovers: usize) -> usize {
        let (intake, mut calls) = (Intake::default(), Calls::new(Arc::new(Schema::default())));
        intake.next_step(InHand {
            has_group: true,
            is_full: false,
            leftovers,
            call_cost,
            next_due: None,
        });
        let is_taken = |_: &usize| {
            calls.push(Origin::request(Identity::SERVER), None, &[], Ticket::Server);
            intake.submit(&mut calls, true).is_ok()
        };
        (0..).take_while(is_taken).count()
    }

    #[test]
    fn as_many_calls_wait_as_can_run_in_good_time() {
        let micro = Duration::from_micros(1);
        assert_eq!(taken_before_a_refusal(Duration::ZERO, 0), INTAKE_CALLS_MAX);
        assert_eq!(taken_before_a_refusal(micro, 0), INTAKE_WAIT_MS as usize * 1000);
        assert_eq!(taken_before_a_refusal(micro, 700), INTAKE_WAIT_MS as usize * 1000 - 700);
        assert_eq!(taken_before_a_refusal(Duration::from_secs(1), 0), INTAKE_CALLS_MIN);
    }
}
