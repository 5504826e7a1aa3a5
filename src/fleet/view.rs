//! What the hub shows its operators. `console/fleet/src/view.ts` has the same shapes.
//!
//! Times are Unix milliseconds. Whatever is in a status or an outcome was written by a host.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use worldkeep_module::Data;

use crate::supervisor::control::Status;

#[derive(Serialize, Deserialize)]
pub struct Fleet {
    pub now_ms: i64,
    /// Each with only its newest backup and alert, and its open orders.
    pub hosts: Vec<Host>,
    /// The newest.
    pub rollout: Option<Rollout>,
}

#[derive(Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub link: Link,
    pub heard_ms: Option<i64>,
    /// As it last was.
    pub status: Option<Status>,
    /// Newest first.
    pub orders: Vec<Order>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// It has never reported.
    New,
    Online,
    Offline,
    Revoked,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub id: u64,
    pub host: String,
    pub order: Value,
    pub by: String,
    pub given_ms: i64,
    pub state: OrderState,
    pub outcome: String,
}

/// It is stored, so add variants at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Data, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderState {
    Waiting,
    Running,
    Done,
    Failed,
    Interrupted,
    Expired,
    Cancelled,
    /// The host took it and has not said how it went. It may yet.
    Lost,
}

impl OrderState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }
}

/// A rolling restart.
#[derive(Serialize, Deserialize)]
pub struct Rollout {
    pub id: u64,
    pub hosts: Vec<String>,
    /// How many of them have been restarted.
    pub done: usize,
    pub by: String,
    pub started_ms: i64,
    pub state: RolloutState,
    /// Why it ended early.
    pub outcome: String,
}

/// It is stored, so add variants at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Data, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RolloutState {
    Running,
    Done,
    Failed,
    Cancelled,
}

/// The answer to an order or a rolling restart.
#[derive(Serialize, Deserialize)]
pub struct Accepted {
    /// Names the orders, or the rolling restart, in the route that follows them.
    pub batch: String,
    pub hosts: Vec<String>,
    /// Those that `all` left out, since they are offline.
    pub skipped: Vec<String>,
}
