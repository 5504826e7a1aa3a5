//! What the endpoint keeps for one connection, whichever protocol carries it.
//!
//! A connection moves through the phases in the order written, and may skip any but `Draining`.

use std::time::Instant;

use super::{
    ConnId, Transport,
    framing::{FrameReader, SendQueue},
};

pub(super) enum Phase {
    Vacant,
    /// Dialled, and silent until the dial queue lets it start.
    Queued,
    Handshake {
        until: Instant,
    },
    Open,
    /// The goodbye is queued behind the last message. The peer ends the connection on reading it.
    Lingering {
        until: Instant,
        reason: String,
    },
    /// To be ended at the next chance to report it.
    Condemned {
        reason: String,
    },
    /// `Closed` is reported, and the protocol still answers late packets.
    Draining,
}

pub(super) struct Slot {
    pub id: ConnId,
    pub transport: Transport,
    pub phase: Phase,
    /// Whether the application knows the id.
    pub known: bool,
    /// Whether it holds one of the dial queue's places.
    pub dialling: bool,
    pub paused: bool,
    pub in_dirty: bool,
    pub in_ready: bool,
    pub queue: SendQueue,
    pub reader: FrameReader,
}

impl Slot {
    pub fn new(id: ConnId, transport: Transport, phase: Phase) -> Self {
        Self {
            id,
            transport,
            known: matches!(phase, Phase::Queued),
            phase,
            dialling: false,
            paused: false,
            in_dirty: false,
            in_ready: false,
            queue: SendQueue::default(),
            reader: FrameReader::default(),
        }
    }

    /// Whether the application may still act on it.
    pub fn is_usable(&self) -> bool {
        matches!(self.phase, Phase::Queued | Phase::Handshake { .. } | Phase::Open)
    }
}
