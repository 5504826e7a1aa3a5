//! What worlds hand a network shard to send.
//!
//! It is bounded by its senders: outcomes by the calls in flight, and parcels because a world skips
//! its tick while the last one's are still here.

use std::sync::{Arc, Mutex};

use worldkeep_net::transport::websocket::Upgraded;
use worldkeep_net::transport::{ConnId, Waker};
use worldkeep_net::wire::CallId;
use worldkeep_schema::Identity;

use super::admin::Errand;
use super::connection::Key;
use super::health::lock;
use super::{Pass, Refusal, World};
use crate::interest::Parcel;
use crate::txn::Outcome;

pub(super) enum Delivery {
    Outcomes(Vec<(ConnId, CallId, Outcome)>),
    /// With a reference that the world counts to know when its parcels have gone.
    Parcel(Parcel, #[expect(dead_code, reason = "held for its count")] Arc<()>),
    /// An issuer's token has been checked.
    SignedIn(ConnId, Box<Result<Pass, Refusal>>),
    /// Close this connection if it is this identity's, and then tell the one that takes over.
    Supersede {
        old: Key,
        who: Identity,
        new: (u16, ConnId),
    },
    /// The connection that this one takes over from has handed in its last call.
    Superseded(ConnId),
    /// A new connection, from the HTTP listener.
    WebSocket(Box<Upgraded>),
    /// An operator waits for this.
    Errand(Box<Errand>),
    /// Close every connection to this world.
    Deleted(Arc<World>),
    /// Close every connection for this reason, and end.
    Stop(String),
}

pub(super) struct Inbox {
    deliveries: Mutex<Vec<Delivery>>,
    waker: Waker,
}

impl Inbox {
    pub fn new(waker: Waker) -> Self {
        Self { deliveries: Mutex::default(), waker }
    }

    pub fn deliver(&self, delivery: Delivery) {
        lock(&self.deliveries).push(delivery);
        self.waker.wake();
    }

    pub fn depth(&self) -> usize {
        lock(&self.deliveries).len()
    }

    pub fn take(&self) -> Vec<Delivery> {
        std::mem::take(&mut lock(&self.deliveries))
    }
}
