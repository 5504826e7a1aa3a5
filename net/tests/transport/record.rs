//! What one side of a test has seen. Recording checks the order of events on every connection.

use std::collections::{HashMap, HashSet};

use worldkeep_net::transport::{ConnId, Event};

#[derive(Default)]
pub struct Record {
    pub connected: Vec<ConnId>,
    pub reliable: Vec<Vec<u8>>,
    pub unreliable: Vec<Vec<u8>>,
    pub closed: HashMap<ConnId, String>,
    open: HashSet<ConnId>,
}

impl Record {
    pub fn note(&mut self, event: Event<'_>) {
        match event {
            Event::Connected { conn, .. } => {
                assert!(!self.closed.contains_key(&conn) && self.open.insert(conn), "id reused");
                self.connected.push(conn);
            }
            Event::Reliable { conn, bytes } => {
                assert!(self.open.contains(&conn), "a message outside its connection");
                self.reliable.push(bytes.to_vec());
            }
            Event::Unreliable { conn, bytes } => {
                assert!(self.open.contains(&conn), "a message outside its connection");
                self.unreliable.push(bytes.to_vec());
            }
            Event::Closed { conn, reason } => {
                self.open.remove(&conn);
                assert!(self.closed.insert(conn, reason).is_none(), "closed twice");
            }
        }
    }
}

/// Bytes that depend on `seed` at every position.
pub fn message(seed: usize, length: usize) -> Vec<u8> {
    let mut state = seed as u64;
    let next = |_| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 56) as u8
    };
    (0..length).map(next).collect()
}
