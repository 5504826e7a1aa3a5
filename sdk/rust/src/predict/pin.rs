//! Exact subscriptions to the single rows that predictions move.
//!
//! An area's values are rounded, and can arrive before or after the result of the call that made
//! them. A prediction on top of those would apply a move twice, or not at all.

use std::time::Instant;

use serde_json::Value;
use worldkeep_schema::{Reader, Type, json};

use super::proof::has_whole_table;
use super::{Bound, Wait};
use crate::cache::{Holder, Rank, RowId, Shape, Stored};
use crate::limits::{PIN_TIME, PINS_MAX};
use crate::replica::State;
use crate::{Handle, Query, Subscription, Ticket};

#[derive(Debug)]
pub(crate) struct Pin {
    pub table: usize,
    pub row: RowId,
    /// The call that it was made for.
    pub first_call: Ticket,
    until: Instant,
}

impl Pin {
    /// Holds the row as it was before that call, until the subscription is ready.
    pub fn frozen(subscription: Subscription) -> Holder {
        Holder { rank: Rank::Frozen, subscription, handle: Handle(0), part: 0 }
    }
}

impl State {
    /// Makes sure that the server sends each of these rows exactly.
    pub(super) fn pin(
        &mut self,
        rows: Vec<(&Bound, &RowId, &Stored)>,
        call: Ticket,
    ) -> Result<(), Wait> {
        let (until, mut wanted) = (self.now + PIN_TIME, Vec::new());
        for (bound, id, row) in rows {
            let store = &self.cache.stores[bound.table];
            let mut pins = self.feeds.values_mut().filter_map(|feed| feed.pin.as_mut());
            if let Some(pin) = pins.find(|pin| (pin.table, &pin.row) == (bound.table, id)) {
                pin.until = until;
            } else if !store.holders(id).any(|(holder, _)| holder.rank == Rank::Exact)
                && !has_whole_table(&self.feeds, &store.shape)
            {
                let pin = Pin { table: bound.table, row: id.clone(), first_call: call, until };
                wanted.extend(select_one(&store.shape, row).map(|query| (query, pin)));
            }
        }
        if wanted.len() + self.feeds.values().filter(|feed| feed.pin.is_some()).count() > PINS_MAX {
            return Err(format!("predictions would move more than {PINS_MAX} rows of areas").into());
        }
        for (query, pin) in wanted {
            let (table, id) = (pin.table, pin.row.clone());
            let holder = Pin::frozen(self.subscribe(query, Some(pin)));
            let store = &mut self.cache.stores[table];
            if let Some(row) = store.base(&id).cloned() {
                store.hold(&id, holder, row);
            }
        }
        Ok(())
    }

    pub fn expire_pins(&mut self) {
        let is_over = |pin: &Pin| pin.until <= self.now;
        let over = self.feeds.iter().filter(|(_, feed)| feed.pin.as_ref().is_some_and(is_over));
        let over: Vec<_> = over.map(|(&id, _)| id).collect();
        if over.is_empty() {
            return;
        }
        // Calls that are still unanswered renew the pins that they need.
        self.rebase(|_| {});
        let is_over = |id: &Subscription| {
            self.feeds[id].pin.as_ref().is_some_and(|pin| pin.until <= self.now)
        };
        let over: Vec<_> = over.into_iter().filter(is_over).collect();
        self.rebase(|state| over.into_iter().for_each(|id| state.remove_feed(id)));
    }
}

/// The SELECT of the row with this one's primary key. Names hold only letters, digits and `_`.
fn select_one(shape: &Shape, row: &Stored) -> Option<Query> {
    let (mut conditions, mut parameters) = (Vec::new(), Vec::new());
    let columns = &shape.def.indexes[shape.primary()?].columns;
    for at in columns.iter().flat_map(|id| shape.layout.columns[id.index()].clone()) {
        let leaf = &shape.layout.leaves[at];
        let value =
            json::decode(&leaf.ty, &mut Reader::new(&row.bytes[shape.leaf(at, row)])).ok()?;
        let mut ty = &leaf.ty;
        while let Type::Option(inner) = ty {
            ty = inner;
        }
        let test = match value {
            Value::Null => "IS NULL".into(),
            // Only as a literal does a number serve for these.
            micros if matches!(ty, Type::Timestamp | Type::Duration) => format!("= {micros}"),
            value => {
                parameters.push(value.as_str().map_or_else(|| value.to_string(), String::from));
                format!("= ${}", parameters.len())
            }
        };
        conditions.push(format!("t.\"{}\" {test}", leaf.path.replace('.', "\".\"")));
    }
    let text = format!("SELECT * FROM \"{}\" t WHERE {}", shape.def.name, conditions.join(" AND "));
    Some(Query::Sql { text, parameters })
}
