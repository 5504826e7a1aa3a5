//! How often things are sent, and how much.

use super::Subscriber;
use crate::limits::{OVERSEER_BUDGETS, QUERY_STEPS_DEFAULT};

/// The rates and the budget of a world's updates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    /// The time between updates.
    pub tick_ms: u32,
    /// This many nearest neighbours update on every tick.
    pub near_count: usize,
    /// Ticks between updates for entities up to twice as far as those. A power of two.
    pub middle_period: u32,
    /// Ticks between updates for the rest. A power of two, so that periods nest and share bytes.
    pub far_period: u32,
    /// What one client is sent in a second. Exact state goes out regardless, and takes up to three
    /// quarters of the budget from latest-class values.
    pub bytes_per_s: u32,
    /// The steps of SQL, each a row or an operator, that a player's connection may take on a tick to
    /// keep its views up to date. It may take half as many again to open them.
    pub query_steps: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            tick_ms: 50,
            near_count: 50,
            middle_period: 4,
            far_period: 8,
            bytes_per_s: 32_000,
            query_steps: QUERY_STEPS_DEFAULT,
        }
    }
}

impl Policy {
    pub(super) fn bytes_per_tick(&self, who: Subscriber) -> i64 {
        let budgets = if who.is_owner { OVERSEER_BUDGETS } else { 1 };
        (budgets * i64::from(self.bytes_per_s) * i64::from(self.tick_ms) / 1000).max(1)
    }
}
