//! Running SQL for callers, whichever listener they came by.
//!
//! Each statement gets a thread of low priority and a version, so it holds up neither commits nor
//! updates. Players take turns on a few such threads, and other roles and operators have their own.

mod job;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, oneshot};

pub(super) use self::job::{Job, Reply, SqlError};
use super::audit::{Actor, Via};
use super::background::yield_to_play;
use super::lifecycle::Shared;
use super::{Pass, Permission, Refusal, Role};
use crate::history::Moment;
use crate::limits::{
    PLAYER_RESULT_ROWS_MAX, PLAYER_UNREAD_BYTES_MAX, QUERIES_WAITING_MAX, QUERY_REFUSAL_DELAY_MS,
    QUERY_STACK_BYTES,
};
use crate::query::{Budget, Context, ErrorKind, QueryError};
use crate::txn::SHORT_OF_MEMORY;

/// What one statement may spend.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct QueryLimits {
    /// A player's time, waiting for a turn included.
    pub player_time: Duration,
    /// A player's memory for joins, groups and sorts, and as much again for the result.
    pub player_memory_bytes: usize,
    /// The time of any other role.
    pub staff_time: Duration,
    /// Its memory, likewise.
    pub staff_memory_bytes: usize,
}

impl Default for QueryLimits {
    fn default() -> Self {
        Self {
            player_time: Duration::from_secs(1),
            player_memory_bytes: 32 << 20,
            staff_time: Duration::from_secs(60),
            staff_memory_bytes: 1 << 30,
        }
    }
}

/// Turns to run, and places to wait for one.
struct Lane {
    running: Arc<Semaphore>,
    admitted: Semaphore,
    places: usize,
}

impl Lane {
    fn new(threads: usize) -> Self {
        Self {
            running: Arc::new(Semaphore::new(threads)),
            admitted: Semaphore::new(threads + QUERIES_WAITING_MAX),
            places: threads + QUERIES_WAITING_MAX,
        }
    }
}

pub(super) struct Queries {
    limits: QueryLimits,
    players: Lane,
    /// Services and read-only tokens.
    staff: Lane,
    /// The owner and admins.
    operators: Lane,
    /// Bytes of players' results that may wait to be read.
    pub unread: Arc<Semaphore>,
}

impl Queries {
    pub fn new(limits: QueryLimits) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            limits,
            players: Lane::new(cores.div_ceil(4)),
            operators: Lane::new(2),
            unread: Arc::new(Semaphore::new(
                PLAYER_UNREAD_BYTES_MAX.max(limits.player_memory_bytes),
            )),
            staff: Lane::new(cores.div_ceil(2).max(4)),
        }
    }

    /// How many requests each lane is running or holding.
    pub fn depths(&self) -> [(&'static str, usize); 3] {
        [("players", &self.players), ("staff", &self.staff), ("operators", &self.operators)]
            .map(|(name, lane)| (name, lane.places - lane.admitted.available_permits()))
    }

    fn lane_and_budget(&self, role: Role) -> (&Lane, Budget) {
        let (
            QueryLimits { player_time, player_memory_bytes, staff_time, staff_memory_bytes },
            usual,
        ) = (self.limits, Budget::default());
        let (lane, time, bytes, result_rows) = match role {
            Role::Player => {
                (&self.players, player_time, player_memory_bytes, PLAYER_RESULT_ROWS_MAX)
            }
            Role::Owner | Role::Admin => {
                (&self.operators, staff_time, staff_memory_bytes, usual.result_rows)
            }
            _ => (&self.staff, staff_time, staff_memory_bytes, usual.result_rows),
        };
        let deadline = Some(Instant::now() + time);
        (lane, Budget { deadline, memory_bytes: bytes, result_bytes: bytes, result_rows, ..usual })
    }
}

/// Who wants to run SQL on what.
pub(super) struct Request<'a> {
    pub pass: &'a Pass,
    pub world: &'a str,
    pub at: Moment,
    /// Stops the statement once set. It is set if the request is dropped unanswered.
    pub cancel: Arc<AtomicBool>,
    pub via: Via,
}

struct CancelOnDrop(Option<Arc<AtomicBool>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }
}

/// Whether a statement stopped at a limit of this many bytes.
fn is_about(error: &QueryError, bytes: usize) -> bool {
    let limit = bytesize::ByteSize(bytes as u64).to_string();
    error.kind() == ErrorKind::Limit && error.to_string().contains(&limit)
}

impl Shared {
    /// Holds a request to its caller's role, rate and budget, and runs `work` on a thread of its own.
    pub(super) async fn run_sql<R: Send + 'static>(
        &self,
        Request { pass, world, at, cancel, via }: Request<'_>,
        work: impl FnOnce(&Job, &Context<'_>) -> Result<R, SqlError> + Send + 'static,
    ) -> Result<R, SqlError> {
        let caller = pass.caller();
        caller.role.require(if at == Moment::Latest {
            Permission::ReadPublic
        } else {
            Permission::ReadEverything
        })?;
        let (world, place) = (self.worlds.get(world)?, self.gate.begin_query(pass));
        if place.is_err() {
            tokio::time::sleep(Duration::from_millis(QUERY_REFUSAL_DELAY_MS)).await;
        }
        let place = place?;
        let (lane, mut budget) = self.queries.lane_and_budget(caller.role);
        let _admitted = lane.admitted.try_acquire().map_err(|_| Refusal::Overloaded)?;
        let deadline = budget.deadline.expect("every budget has one").into();
        let turn = tokio::time::timeout_at(deadline, lane.running.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Refusal::Overloaded)?;

        budget.is_paced = caller.role == Role::Player && self.players.load(Ordering::Relaxed) > 0;
        // A statement may have half of its share for its work, and half for its result.
        let room_bytes = self.budget.room().call_bytes / 2;
        let is_cramped = room_bytes < budget.memory_bytes;
        budget.memory_bytes = budget.memory_bytes.min(room_bytes);
        budget.result_bytes = budget.result_bytes.min(room_bytes);
        budget.cancel = Some(cancel.clone());
        let (mut guard, (reply, answer)) = (CancelOnDrop(Some(cancel)), oneshot::channel());
        // RCON puts every command on record by itself.
        let witness = (via != Via::Rcon && caller.role.may(Permission::WriteSql))
            .then(|| (self.admin.audit.clone(), Actor::new(&self.gate, pass, via)));
        let run = move || {
            yield_to_play();
            let outcome = Job { world, caller, at, witness }.run(budget, work);
            drop((place, turn));
            _ = reply.send(outcome);
        };
        let thread = std::thread::Builder::new().name("query".into()).stack_size(QUERY_STACK_BYTES);
        thread
            .spawn(run)
            .map_err(|why| Refusal::Unavailable(format!("cannot start a thread: {why}")))?;
        let outcome = answer.await;
        guard.0 = None;
        let outcome = outcome.map_err(|_| {
            Refusal::Unavailable("the query panicked, which is a bug in Worldkeep".into())
        })?;
        outcome.map_err(|error| match error {
            SqlError::Query(error) if is_cramped && is_about(&error, room_bytes) => {
                Refusal::Unavailable(format!("{SHORT_OF_MEMORY}: {error}")).into()
            }
            other => other,
        })
    }
}
