//! The queue in front of a world's executor. The order of calls here is their serial order.

use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use worldkeep_net::transport::ConnId;
use worldkeep_net::wire::{CallId, Reply};
use worldkeep_schema::{Identity, ReducerId};

use crate::limits::{INTAKE_BYTES_MAX, INTAKE_CALLS_MAX, LINGER_MS};
use crate::server::Refusal;
use crate::server::health::lock;
use crate::txn::{Batch, Outcome};

/// Where a call's outcome goes.
pub(in crate::server) enum Ticket {
    Player { shard: u16, reply: Reply, conn: ConnId, call: CallId },
    Waiter(oneshot::Sender<Outcome>),
    Tick(ReducerId),
}

/// A batch, and a ticket for each of its calls.
#[derive(Default)]
pub(in crate::server) struct Calls {
    pub batch: Batch,
    pub tickets: Vec<Ticket>,
    /// Whether some outcome is wanted before the next update.
    is_urgent: bool,
}

impl Calls {
    #[inline]
    pub fn push(&mut self, reducer: ReducerId, sender: Identity, args: &[u8], ticket: Ticket) {
        self.is_urgent |= !matches!(ticket, Ticket::Player { reply: Reply::WithUpdate, .. });
        self.batch.push(reducer, sender, args);
        self.tickets.push(ticket);
    }

    /// Moves every call of `later` to the end of these.
    fn append(&mut self, later: &mut Self) {
        if self.tickets.is_empty() {
            return std::mem::swap(self, later);
        }
        self.is_urgent |= std::mem::take(&mut later.is_urgent);
        self.batch.append(&mut later.batch);
        self.tickets.append(&mut later.tickets);
    }

    /// Removes the first calls, and returns their tickets.
    pub fn take_first(&mut self, count: usize) -> Vec<Ticket> {
        self.batch.remove_first(count);
        self.is_urgent &= !self.batch.is_empty();
        self.tickets.drain(..count).collect()
    }
}

#[derive(Default)]
struct State {
    waiting: Calls,
    /// When the waiting calls are to run, if there are any.
    run_at: Option<Instant>,
    is_log_busy: bool,
    is_closed: bool,
    has_failed: bool,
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
    pub next_tick: Option<Instant>,
}

pub(super) enum Step {
    /// Give the results to the log, which is idle.
    HandOver,
    /// Run the calls, and any ticks that are due.
    Run,
    Stop,
}

impl Intake {
    pub fn submit(&self, calls: &mut Calls) -> Result<(), Refusal> {
        let mut state = lock(&self.state);
        if state.is_closed {
            return Err(Refusal::Unavailable("the server is stopping".into()));
        }
        let waiting = &state.waiting.batch;
        if waiting.len() >= INTAKE_CALLS_MAX || waiting.args_bytes() >= INTAKE_BYTES_MAX {
            return Err(Refusal::Overloaded);
        }
        let is_sooner = state.run_at.is_none() || (calls.is_urgent && !state.waiting.is_urgent);
        if is_sooner {
            let linger = Duration::from_millis(if calls.is_urgent { 0 } else { LINGER_MS });
            state.run_at = Some(Instant::now() + linger);
        }
        state.waiting.append(calls);
        drop(state);
        if is_sooner {
            self.changed.notify_one();
        }
        Ok(())
    }

    /// Waits until the executor has something to do. For [`Step::Run`] it adds to `calls`.
    pub fn next_step(&self, calls: &mut Calls, in_hand: InHand) -> Step {
        let mut state = lock(&self.state);
        loop {
            if state.has_failed {
                return Step::Stop;
            }
            if in_hand.has_group && !state.is_log_busy {
                state.is_log_busy = true;
                return Step::HandOver;
            }
            let now = Instant::now();
            if !in_hand.is_full && !calls.tickets.is_empty() {
                return Step::Run;
            }
            let next_tick = in_hand.next_tick.filter(|_| !state.is_closed);
            let run_at =
                state.run_at.into_iter().chain(next_tick).min().filter(|_| !in_hand.is_full);
            state = match run_at {
                Some(at) if at <= now => {
                    state.run_at = None;
                    calls.append(&mut state.waiting);
                    return Step::Run;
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
