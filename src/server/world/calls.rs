//! Admitted calls, with where their outcomes go and the schema that their ids refer to.

use std::collections::VecDeque;
use std::time::Instant;

use tokio::sync::oneshot;
use triomphe::Arc;
use worldkeep_net::transport::ConnId;
use worldkeep_net::wire::{CallId, Reply};
use worldkeep_schema::{Identity, ReducerId, Schema, Trigger};

use crate::server::Role;
use crate::server::binding::Binding;
use crate::txn::{Batch, Cause, Origin, Outcome};

/// Where a call's outcome goes.
pub(in crate::server) enum Ticket {
    Player {
        shard: u16,
        reply: Reply,
        conn: ConnId,
        call: CallId,
    },
    Waiter(oneshot::Sender<Outcome>),
    /// Nobody waits; a failure goes to the module's log.
    Server,
}

impl Ticket {
    /// Whether it is a player's call that is answered apart from any update.
    #[inline]
    pub fn is_prompt(&self) -> bool {
        matches!(self, Self::Player { reply: Reply::AtOnce, .. })
    }
}

/// A batch, and a ticket for each of its calls.
pub(in crate::server) struct Calls {
    pub schema: Arc<Schema>,
    pub batch: Batch,
    pub tickets: VecDeque<Ticket>,
    /// Whether some outcome is wanted before the next update.
    pub is_urgent: bool,
    /// Whether some ticket is not [prompt](Ticket::is_prompt).
    pub is_mixed: bool,
    /// When the intake took the first of them.
    pub since: Option<Instant>,
}

impl Calls {
    pub fn new(schema: Arc<Schema>) -> Self {
        Self {
            schema,
            batch: Batch::default(),
            tickets: VecDeque::new(),
            is_urgent: false,
            is_mixed: false,
            since: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty()
    }

    #[inline]
    pub fn push(
        &mut self,
        origin: Origin,
        reducer: Option<ReducerId>,
        args: &[u8],
        ticket: Ticket,
    ) {
        self.is_urgent |= !matches!(ticket, Ticket::Player { reply: Reply::WithUpdate, .. });
        self.batch.push_from(origin, reducer, args);
        self.is_mixed |= !ticket.is_prompt();
        self.tickets.push_back(ticket);
    }

    /// Adds a connect or a disconnect, with the schema's hook for it if there is one.
    pub fn push_hook(&mut self, origin: Origin, ticket: Ticket) {
        let trigger =
            if origin.cause == Cause::Connect { Trigger::Connect } else { Trigger::Disconnect };
        let hook = self.schema.triggered_by(trigger).next();
        self.push(origin, hook, &[], ticket);
    }

    /// Moves every call of `later`, which has the same schema, to the end of these.
    pub fn append(&mut self, later: &mut Self) {
        if self.is_empty() {
            return std::mem::swap(self, later);
        }
        self.is_urgent |= std::mem::take(&mut later.is_urgent);
        self.is_mixed |= std::mem::take(&mut later.is_mixed);
        self.batch.append(&mut later.batch);
        self.tickets.append(&mut later.tickets);
    }

    /// Like `append`, for calls that were admitted before a publish. Returns those that the new
    /// module cannot take, which have not run.
    pub fn append_rebound(&mut self, older: Self) -> Vec<(Ticket, Outcome)> {
        let (mut refused, mut scratch, schema) = (Vec::new(), Vec::new(), self.schema.clone());
        for (at, ticket) in older.tickets.into_iter().enumerate() {
            let (origin, reducer, args) = older.batch.call(at);
            let (true, Some(reducer)) = (origin.cause.is_request(), reducer) else {
                self.push_hook(origin, ticket);
                continue;
            };
            let def = &older.schema.reducers[reducer.index()];
            let bound =
                Binding::new(&schema, &def.name, Role::of(origin.sender), Some(&def.params));
            match bound
                .and_then(|bound| Ok((bound.reducer, bound.args(&schema, args, &mut scratch)?)))
            {
                Ok((reducer, args)) => self.push(origin, Some(reducer), args, ticket),
                Err(why) => refused.push((ticket, Err(why.to_string().into()))),
            }
        }
        refused
    }

    /// Removes the requests that some senders have made of some reducers. One endless loop then
    /// costs the world one time limit, however often it was asked for.
    pub fn shed(&mut self, culprits: &[(Identity, Option<ReducerId>)]) -> Vec<(Ticket, Outcome)> {
        let emptied = Self { since: self.since, ..Self::new(self.schema.clone()) };
        let (all, mut refused) = (std::mem::replace(self, emptied), Vec::new());
        for (at, ticket) in all.tickets.into_iter().enumerate() {
            let (origin, reducer, args) = all.batch.call(at);
            if origin.cause.is_request() && culprits.contains(&(origin.sender, reducer)) {
                let why = "not run, since your last call of this reducer was slow and failed";
                refused.push((ticket, Err(why.into())));
            } else {
                self.push(origin, reducer, args, ticket);
            }
        }
        refused
    }

    /// Removes the first calls, and returns their tickets.
    pub fn take_first(&mut self, count: usize) -> Vec<Ticket> {
        self.batch.remove_first(count);
        self.is_urgent &= !self.batch.is_empty();
        self.is_mixed &= !self.batch.is_empty();
        self.tickets.drain(..count).collect()
    }
}
