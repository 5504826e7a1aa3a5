//! Taking over from a connection that a client has lost, and telling how its last calls went.
//!
//! The old connection is closed first, and its calls reach the world before anything of the new
//! one's. Once those are durable, its receipts can change no more.

use std::sync::Mutex;

use foldhash::HashMap;
use worldkeep_net::transport::ConnId;
use worldkeep_net::wire::{Notice, RECEIPT_WINDOW_CALLS, Receipt, Resume};
use worldkeep_schema::{ConnectionId, Data, Duration, Identity, Timestamp};

use crate::limits::RECEIPT_KEPT_MS;
use crate::server::Refusal;
use crate::server::health::lock;
use crate::store::Version;
use crate::txn::{Receipts, WINDOW_CALLS};

const _: () = assert!(RECEIPT_WINDOW_CALLS as u64 == WINDOW_CALLS);

/// Where a connection is. Anyone can make one up, so it acts only on the maker's own connections.
#[derive(Debug, Clone, Copy)]
pub(in crate::server) struct Key {
    pub connection: ConnectionId,
    pub shard: u16,
    pub conn: ConnId,
}

impl Key {
    pub fn to_bytes(self) -> Vec<u8> {
        (self.connection, self.shard, self.conn.to_bits()).to_bytes()
    }
}

/// A player, and a connection of theirs that another has resumed.
pub(super) type Legacy = (Identity, ConnectionId);

/// The open connection that last resumed each lost one. If its welcome never arrived, the client
/// knows no key for it, and comes back with the older key again.
#[derive(Default)]
pub(in crate::server) struct Heirs(Mutex<HashMap<Legacy, (u16, ConnId)>>);

impl Heirs {
    /// Returns the heir before this one.
    pub(super) fn add(&self, legacy: Legacy, heir: (u16, ConnId)) -> Option<Key> {
        let (shard, conn) = lock(&self.0).insert(legacy, heir)?;
        Some(Key { connection: legacy.1, shard, conn })
    }

    pub(super) fn remove(&self, legacy: Legacy, heir: (u16, ConnId)) {
        let mut heirs = lock(&self.0);
        if heirs.get(&legacy) == Some(&heir) {
            heirs.remove(&legacy);
        }
    }
}

/// What a hello has asked about an earlier connection.
pub(super) struct Resuming {
    pub old: Key,
    first: u64,
    count: u32,
    sent_after: Timestamp,
}

impl Resuming {
    pub fn new(Resume { key, first, count, sent_after }: Resume<'_>) -> Result<Self, Refusal> {
        let (connection, shard, bits) = Data::from_bytes(key)
            .map_err(|_| Refusal::Invalid("the key to resume with is from no welcome".into()))?;
        let old = Key { connection, shard, conn: ConnId::from_bits(bits) };
        Ok(Self { old, first, count, sent_after })
    }

    pub fn answer(&self, version: &Version, who: Identity, now: Timestamp, out: &mut Vec<u8>) {
        let known = Receipts::of(version, self.old.connection);
        let may_have_expired = self.sent_after < now - Duration::from_millis(RECEIPT_KEPT_MS);
        let receipt = |number| match known {
            None if may_have_expired => Receipt::Unknown,
            None => Receipt::NotRun,
            Some((sender, _)) if sender != who => Receipt::Unknown,
            Some((_, receipts)) if number >= receipts.next => Receipt::NotRun,
            Some((_, receipts)) => match receipts.has_failed(number) {
                Some(false) => Receipt::Committed,
                Some(true) => Receipt::Failed,
                None => Receipt::Unknown,
            },
        };
        let numbers = (0..self.count).map(|at| self.first.saturating_add(at.into()));
        let receipts: Vec<_> = numbers.map(|number| receipt(number) as u8).collect();
        Notice::Receipts(version.txn(), &receipts).encode(out);
    }
}
