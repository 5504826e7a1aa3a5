//! Cancel requests, which come on a connection of their own and name a session by its key.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::server::health::lock;
use crate::server::identity::random;

/// The protocol's process number and secret. Both are random, so a guess must match 63 bits.
pub(super) type Key = (i32, i32);

#[derive(Default)]
pub(super) struct Cancels(Mutex<HashMap<Key, Arc<AtomicBool>>>);

/// A session's key, which works until this is dropped.
pub(super) struct Cancellable {
    pub key: Key,
    pub flag: Arc<AtomicBool>,
    all: Arc<Cancels>,
}

impl Cancels {
    pub fn enrol(self: &Arc<Self>) -> Cancellable {
        let key = (i32::from_le_bytes(random()) & i32::MAX, i32::from_le_bytes(random()));
        let flag = Arc::<AtomicBool>::default();
        lock(&self.0).insert(key, flag.clone());
        Cancellable { key, flag, all: self.clone() }
    }

    pub fn cancel(&self, key: Key) {
        if let Some(flag) = lock(&self.0).get(&key) {
            flag.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        lock(&self.all.0).remove(&self.key);
    }
}
