//! Calls from when they are made until their results: in order, and each run at most once.
//!
//! A call is sent again only when the server has said that it had no effect.

use std::any::TypeId;
use std::collections::{BTreeMap, VecDeque};

use crate::bindings::Signature;
use crate::{CallId, Receipt, Reply, Session, TxnId};

/// Names a call for the life of a client. Later calls have greater ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(crate) u64);

/// How a call went.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It ran once and is durable, and the cache shows it. The transaction is its own or later.
    Committed(TxnId),
    /// It changed nothing. The reason is the reducer's error, or the server's.
    Failed(String),
    /// It may or may not have run. See `docs/clients.md` for when.
    Unknown,
}

/// A call and how it went.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallResult {
    /// The call.
    pub ticket: Ticket,
    /// The reducer's name.
    pub reducer: &'static str,
    /// How it went.
    pub outcome: Outcome,
}

#[derive(Debug)]
pub(crate) struct Pending {
    pub ticket: Ticket,
    pub signature: Signature,
    pub args: Vec<u8>,
    pub is_input: bool,
}

impl Pending {
    pub fn end(self, outcome: Outcome) -> CallResult {
        CallResult { ticket: self.ticket, reducer: self.signature.name, outcome }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Calls {
    pub waiting: VecDeque<Pending>,
    sent: BTreeMap<CallId, Pending>,
    /// Those sent on an earlier connection, until the server tells of them.
    lost: BTreeMap<CallId, Pending>,
    /// Results that wait for the cache to show them.
    pub answered: Vec<CallResult>,
}

pub(crate) const LINK_DOWN: &str = "the link to the server is down";
pub(crate) const ENDED: &str = "the client is closed, or was turned away";

impl Calls {
    /// Sends what a welcomed session has room for.
    pub fn send(&mut self, session: &mut Session) {
        while self.lost.is_empty()
            && let Some(call) =
                self.waiting.pop_front_if(|call| call.is_input || session.has_room_for_receipt())
        {
            let Signature { name, params } = call.signature;
            let number = session.reducer_number(name, TypeId::of::<Signature>(), params);
            let id = session.call_encoded(number, &call.args, Reply::WithUpdate, !call.is_input);
            self.sent.insert(id, call);
        }
    }

    pub fn answer(&mut self, id: CallId, outcome: Outcome) {
        self.answered.extend(self.sent.remove(&id).map(|call| call.end(outcome)));
    }

    /// Returns the results of the inputs, which are not worth asking about or keeping.
    pub fn lose_link(&mut self) -> Vec<CallResult> {
        let mut results = Vec::new();
        for (id, call) in std::mem::take(&mut self.sent) {
            match call.is_input {
                true => results.push(call.end(Outcome::Unknown)),
                false => _ = self.lost.insert(id, call),
            }
        }
        for call in std::mem::take(&mut self.waiting) {
            match call.is_input {
                true => results.push(call.end(Outcome::Failed(LINK_DOWN.into()))),
                false => self.waiting.push_back(call),
            }
        }
        results
    }

    pub fn settle(&mut self, txn: TxnId, receipts: Vec<(CallId, Receipt)>) {
        let mut again = VecDeque::new();
        for (id, receipt) in receipts {
            let Some(call) = self.lost.remove(&id) else { continue };
            let outcome = match receipt {
                Receipt::NotRun => {
                    again.push_back(call);
                    continue;
                }
                Receipt::Committed => Outcome::Committed(txn),
                Receipt::Failed => {
                    Outcome::Failed("it failed, and its reason was lost with the link".into())
                }
                Receipt::Unknown => Outcome::Unknown,
            };
            self.answered.push(call.end(outcome));
        }
        again.append(&mut self.waiting);
        self.waiting = again;
    }

    /// Gives every call that has no result yet the last that it will get.
    pub fn end(&mut self) -> Vec<CallResult> {
        let Self { waiting, sent, lost, mut answered } = std::mem::take(self);
        let under_way = lost.into_values().chain(sent.into_values());
        answered.extend(under_way.map(|call| call.end(Outcome::Unknown)));
        answered.extend(waiting.into_iter().map(|call| call.end(Outcome::Failed(ENDED.into()))));
        answered
    }
}
