//! Which calls the server owes a world at a given time: ticks, timers, and hooks left by a crash.
//!
//! A tick is due at each whole multiple of its period on the world's clock. It needs no stored
//! state, so neither a restart nor a publish can shift it or double it.

use std::ops::ControlFlow;

use worldkeep_schema::{
    ConnectionId, Data, Duration, Identity, ReducerId, Schema, Timestamp, Trigger,
};

use crate::limits::TIMERS_PER_BATCH_MAX;
use crate::store::{BY_DUE, KeyRange, Row, TimerRow, Version};
use crate::txn::{Batch, Cause, Origin, next_due};

struct Tick {
    reducer: ReducerId,
    period: Duration,
    due: Timestamp,
}

/// The schedule of one world under one schema.
pub struct Scheduler {
    ticks: Vec<Tick>,
}

fn visit_timers(version: &Version, mut visit: impl FnMut(Timestamp, Row<'_>) -> bool) {
    version.at(version.timers_id()).visit_range(
        BY_DUE.index(),
        &KeyRange::default(),
        false,
        |row| {
            let due = Timestamp::from_bytes(row.leaf(1)).expect("a timer's due time");
            if visit(due, row) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        },
    );
}

impl Scheduler {
    /// Starts with the ticks that come after `done`: the time up to which they have been run.
    pub fn new(schema: &Schema, done: Timestamp) -> Self {
        let ticks = schema.reducers.iter().enumerate().filter_map(|(at, def)| {
            let Trigger::Tick { period_ms } = def.trigger else { return None };
            let period = Duration::from_millis(period_ms.into());
            let due = done - Duration(done.0.rem_euclid(period.0)) + period;
            Some(Tick { reducer: ReducerId(at as u16), period, due })
        });
        Self { ticks: ticks.collect() }
    }

    /// When the next tick or timer is due.
    pub fn next_due(&self, version: &Version) -> Option<Timestamp> {
        let mut first_timer = None;
        visit_timers(version, |due, _| first_timer.replace(due).is_some());
        self.ticks.iter().map(|tick| tick.due).chain(first_timer).min()
    }

    /// Adds the calls that are due by `batch.time`.
    pub fn add_due(&mut self, version: &Version, batch: &mut Batch) {
        let now = batch.time;
        for tick in &mut self.ticks {
            // One at a time, so that a tick that overruns does not pile up more of itself.
            if tick.due <= now {
                batch.push(tick.reducer, Identity::SERVER, &[]);
                tick.due = next_due(tick.due, tick.period, now);
            }
        }
        let mut room = TIMERS_PER_BATCH_MAX;
        visit_timers(version, |due, row| {
            if due <= now {
                let (id, _, _, reducer, args): TimerRow = row.decode().expect("a timer's row");
                let origin =
                    Origin { cause: Cause::Timer(id), ..Origin::request(Identity::SERVER) };
                batch.push_from(origin, version.schema().reducer_id(&reducer), &args.0);
                room -= 1;
            }
            due <= now && room > 0
        });
    }

    /// Adds a disconnect for each connection that the world has on record, as after a restart.
    pub fn add_disconnects(version: &Version, batch: &mut Batch) {
        let hook = version.schema().triggered_by(Trigger::Disconnect).next();
        for row in version.at(version.connections_id()).rows() {
            let (connection, sender): (ConnectionId, Identity) =
                row.decode().expect("a connection's row");
            batch.push_from(Origin { sender, connection, cause: Cause::Disconnect }, hook, &[]);
        }
    }
}
