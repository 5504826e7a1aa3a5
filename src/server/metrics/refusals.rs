//! Counting what the server turns down, by what it was and why.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::server::Refusal;
use crate::txn::SHORT_OF_MEMORY;

/// What was turned down.
#[derive(Clone, Copy)]
pub(in crate::server) enum Asked {
    /// An HTTP request.
    Request,
    /// A game connection, at its start or later.
    Connection,
    /// A call on one, before it reached its world.
    Call,
    Subscription,
}

const ASKED: [&str; 4] = ["request", "connection", "call", "subscription"];

#[derive(Clone, Copy)]
pub(in crate::server) enum Ground {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    Conflict,
    Failed,
    Unavailable,
    RateLimit,
    Overloaded,
    Memory,
}

const GROUNDS: [&str; 10] = [
    "invalid",
    "unauthenticated",
    "forbidden",
    "not_found",
    "conflict",
    "failed",
    "unavailable",
    "rate_limit",
    "overloaded",
    "memory",
];

impl Refusal {
    pub(in crate::server) fn ground(&self) -> Ground {
        match self {
            Self::Invalid(_) => Ground::Invalid,
            Self::Unauthenticated(_) => Ground::Unauthenticated,
            Self::Forbidden(_) => Ground::Forbidden,
            Self::NotFound(_) => Ground::NotFound,
            Self::Conflict(_) => Ground::Conflict,
            Self::Failed(_) => Ground::Failed,
            Self::Limited { .. } => Ground::RateLimit,
            Self::Overloaded => Ground::Overloaded,
            Self::Unavailable(why) if why.starts_with(SHORT_OF_MEMORY) => Ground::Memory,
            Self::Unavailable(_) => Ground::Unavailable,
        }
    }
}

#[derive(Default)]
pub(in crate::server) struct Refusals([[AtomicU64; GROUNDS.len()]; ASKED.len()]);

impl Refusals {
    #[cold]
    pub fn count(&self, what: Asked, ground: Ground, times: usize) {
        self.0[what as usize][ground as usize].fetch_add(times as u64, Relaxed);
    }

    pub(super) fn each(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> {
        ASKED.into_iter().zip(&self.0).flat_map(|(what, counts)| {
            GROUNDS.into_iter().zip(counts).map(move |(why, n)| (what, why, n.load(Relaxed)))
        })
    }

    /// Logs those for want of capacity since `logged`, which it brings up to date.
    pub fn log_since(&self, logged: &mut [u64; 3]) {
        let totals = [Ground::RateLimit, Ground::Overloaded, Ground::Memory]
            .map(|ground| self.0.iter().map(|it| it[ground as usize].load(Relaxed)).sum::<u64>());
        let [rate_limit, overloaded, memory] = [0, 1, 2].map(|at| totals[at] - logged[at]);
        if std::mem::replace(logged, totals) != totals {
            let event = "refusals";
            tracing::warn!(event, rate_limit, overloaded, memory, "work is being refused");
        }
    }
}
