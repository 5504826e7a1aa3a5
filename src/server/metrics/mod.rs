//! What `GET /metrics` says. `docs/monitoring.md` lists the figures.
//!
//! A scrape runs beside the HTTP thread, one at a time. It copies counters under short locks and
//! measures tables on a published version, so nothing that plays waits for it.

mod process;
mod refusals;
mod text;
mod worlds;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use worldkeep_net::transport::Transport;
use worldkeep_schema::Timestamp;

pub(super) use self::refusals::{Asked, Ground, Refusals};
pub(super) use self::text::Buckets;
use self::text::Text;
pub(super) use self::worlds::Measured;
use super::Refusal;
use super::budget::Level;
use super::lifecycle::Shared;
use crate::runtime::Clock;

const TRANSPORTS: [Transport; 3] = [Transport::Quic, Transport::Laminar, Transport::WebSocket];

/// The figures that belong to no one world.
pub(super) struct Metrics {
    /// Whether anyone may read them.
    pub is_public: bool,
    pub refusals: Refusals,
    connections: [AtomicI64; TRANSPORTS.len()],
    started: Timestamp,
    turn: Arc<tokio::sync::Mutex<()>>,
}

fn seconds(time: Timestamp) -> f64 {
    time.0 as f64 / 1e6
}

impl Metrics {
    pub fn new(is_public: bool) -> Self {
        let (refusals, connections, turn) = Default::default();
        Self { is_public, refusals, connections, started: Clock::system(), turn }
    }

    pub fn note_connections(&self, transport: Transport, change: i64) {
        self.connections[transport as usize].fetch_add(change, Relaxed);
    }
}

impl Shared {
    pub(super) async fn scrape(self: Arc<Self>) -> Result<String, Refusal> {
        let turn = self.metrics.turn.clone().lock_owned().await;
        let written = tokio::task::spawn_blocking(move || {
            let (mut text, _turn) = (Text::default(), turn);
            self.write_server(&mut text);
            process::write(&mut text, seconds(self.metrics.started));
            worlds::write(&mut text, &self.worlds.all());
            text.out
        });
        written.await.map_err(|why| Refusal::Unavailable(why.to_string()))
    }

    fn write_server(&self, text: &mut Text) {
        text.family("worldkeep_build_info", "Always 1, with the program's version.")
            .sample(&[("version", env!("CARGO_PKG_VERSION")), ("arch", std::env::consts::ARCH)], 1);
        text.family("worldkeep_players", "Open game connections.");
        for transport in TRANSPORTS {
            let count = self.metrics.connections[transport as usize].load(Relaxed);
            text.sample(&[("transport", &transport.to_string())], count);
        }
        text.family("worldkeep_refusals_total", "What the server has turned down.");
        for (what, cause, count) in self.metrics.refusals.each() {
            text.sample(&[("what", what), ("cause", cause)], count);
        }
        text.family("worldkeep_memory_budget_bytes", "The memory budget, unless it is off.")
            .only(self.budget.limit_bytes);
        text.family("worldkeep_memory_state", "1 for the state that the budget is in.");
        let now = self.budget.level();
        for level in Level::ALL {
            text.sample(&[("state", level.name())], u8::from(level == now));
        }
        text.family(
            "worldkeep_shard_queue_deliveries",
            "Batches that a network thread is to send.",
        );
        for (shard, inbox) in self.inboxes.iter().enumerate() {
            text.sample(&[("shard", &shard.to_string())], inbox.depth());
        }
        text.family("worldkeep_sql_statements", "SQL requests that are running or waiting.");
        for (lane, count) in self.queries.depths() {
            text.sample(&[("lane", lane)], count);
        }
        text.family("worldkeep_stopped_worlds", "Worlds that could not be opened.")
            .only(Some(self.worlds.stopped().len()));
    }
}
