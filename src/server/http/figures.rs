//! The routes that give a world's figures, and the clock that closes each second of them.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde_json::json;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use worldkeep_schema::Timestamp;

use super::extract::{Allowed, Path, Query};
use super::{After, Answer, Server, aside};
use crate::limits::REFUSALS_LOG_PERIOD_S;
use crate::ops::host::OwnMemory;
use crate::runtime::Clock;
use crate::server::access::to;
use crate::server::lifecycle::Shared;

/// Runs for as long as the server does.
pub(super) async fn keep_time(shared: Arc<Shared>) {
    let second = Duration::from_secs(1);
    let mut clock = interval_at(Instant::now() + second, second);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut refusals_logged = Default::default();
    for count in 1u64.. {
        clock.tick().await;
        if count.is_multiple_of(REFUSALS_LOG_PERIOD_S) {
            shared.metrics.refusals.log_since(&mut refusals_logged);
        }
        let (time, memory_bytes) = (Clock::system(), resident_bytes());
        shared.worlds.all().iter().for_each(|world| world.close_second(time, memory_bytes));
    }
}

fn resident_bytes() -> Option<u64> {
    Some(OwnMemory::read().ok()?.resident_bytes)
}

pub(super) async fn figures(
    State(shared): Server,
    _: Allowed<to::ReadEverything>,
    Path(name): Path<String>,
    Query(After { after }): Query<After>,
) -> Answer {
    let world = shared.worlds.get(&name)?;
    Ok(Json(json!({
        "totals": world.stats(),
        "reducers": world.meter.reducers(),
        "seconds": world.meter.seconds_after(Timestamp(after)),
    })))
}

pub(super) async fn memory(
    State(shared): Server,
    who: Allowed<to::ReadEverything>,
    Path(name): Path<String>,
) -> Answer {
    let (version, place) =
        (shared.worlds.get(&name)?.version(), shared.gate.begin_query(&who.pass)?);
    aside(move || {
        let _place = place;
        let tables = version.tables().map(|(_, table)| {
            let memory = table.memory();
            json!({
                "name": table.def().name,
                "rows": table.len(),
                "row_bytes": memory.row_bytes,
                "index_bytes": memory.index_bytes,
            })
        });
        Ok(json!({ "process_bytes": resident_bytes(), "tables": tables.collect::<Vec<_>>() }))
    })
    .await
}
