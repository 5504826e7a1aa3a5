//! The module that the hub's world runs. Its tables are private, and only the hub calls it.

mod hosts;
mod orders;
mod rollouts;

use worldkeep_module::prelude::*;

use crate::fleet::view::{OrderState, RolloutState};

worldkeep_module::module!();

#[table]
pub struct Host {
    #[primary_key]
    pub name: String,
    /// `None` once it is revoked.
    pub token_sha256: Option<String>,
    pub added_by: String,
    pub added: Timestamp,
}

/// A host's last known state.
#[table]
pub struct Report {
    #[primary_key]
    pub host: String,
    pub heard: Timestamp,
    /// JSON.
    pub status: String,
}

#[table(name = "host_order")]
pub struct HostOrder {
    #[primary_key]
    #[auto_increment]
    pub id: u64,
    /// Random, and shared by the orders that were given together. It is the key that the host
    /// remembers, since a restored world would use an `id` again.
    pub batch: String,
    #[index]
    pub host: String,
    /// JSON.
    pub body: String,
    pub given_by: String,
    pub given: Timestamp,
    pub expires: Timestamp,
    /// The run of the supervisor that it was sent to.
    pub run: String,
    pub state: OrderState,
    pub outcome: String,
}

/// A rolling restart. While it runs, `hosts[done]` has an open order of its batch.
#[table]
pub struct Rollout {
    #[primary_key]
    #[auto_increment]
    pub id: u64,
    #[unique]
    pub batch: String,
    pub hosts: Vec<String>,
    pub done: u32,
    pub given_by: String,
    pub started: Timestamp,
    /// When it last gave an order.
    pub moved: Timestamp,
    pub order_ttl: Duration,
    pub state: RolloutState,
    pub outcome: String,
}
