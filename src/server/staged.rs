//! What a shard's connections have asked of one world since the last hand-over.

use std::sync::Arc;

use slab::Slab;

use super::world::{Calls, Control, Ticket, Traffic};
use super::{Refusal, World};
use crate::interest::SessionId;

pub(super) struct Staged {
    pub world: Arc<World>,
    /// The shard's connections to the world.
    pub players: usize,
    /// The world's count of publishes, as of the schema that the calls are admitted under.
    pub publishes: u64,
    pub calls: Calls,
    /// Disconnects, which are taken even under overload.
    pub departures: Calls,
    pub controls: Vec<(SessionId, Control)>,
    pub scratch: Vec<u8>,
    pub traffic: Traffic,
}

impl Staged {
    /// Counts one more connection to a world, and returns the world's key.
    pub fn enter(all: &mut Slab<Self>, world: Arc<World>) -> usize {
        let known = all.iter().find(|(_, staged)| Arc::ptr_eq(&staged.world, &world));
        let key = known.map(|(key, _)| key).unwrap_or_else(|| {
            let (publishes, schema) = world.schema();
            let (calls, departures) = (Calls::new(schema.clone()), Calls::new(schema));
            all.insert(Self {
                world,
                players: 0,
                publishes,
                calls,
                departures,
                controls: Vec::new(),
                scratch: Vec::new(),
                traffic: Traffic::default(),
            })
        });
        all[key].players += 1;
        all[key].traffic.players += 1;
        key
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.departures.is_empty() && self.controls.is_empty()
    }

    /// Admits further calls under the newest schema, unless some are already staged.
    #[inline]
    pub fn follow_publishes(&mut self) {
        if self.publishes != self.world.publishes()
            && self.calls.is_empty()
            && self.departures.is_empty()
        {
            let schema;
            (self.publishes, schema) = self.world.schema();
            (self.calls.schema, self.departures.schema) = (schema.clone(), schema);
        }
    }

    /// Gives everything to the world. Returns the calls that it would not take, and why.
    pub fn hand_over(&mut self) -> Option<(Vec<Ticket>, Refusal)> {
        self.world.meter.note_traffic(std::mem::take(&mut self.traffic));
        // Controls go first: an outcome must find its session in the fan-out.
        if !self.controls.is_empty() {
            self.world.control(&mut self.controls);
        }
        let submit = |calls: &mut Calls, may_refuse| {
            let refusal =
                (!calls.is_empty()).then(|| self.world.submit(calls, may_refuse).err())??;
            Some((calls.take_first(calls.tickets.len()), refusal))
        };
        let refused = submit(&mut self.calls, true);
        // A world that is stopping runs these hooks when it next starts.
        submit(&mut self.departures, false);
        refused
    }
}
