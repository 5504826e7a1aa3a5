//! Carries opaque messages by QUIC, laminar or WebSocket.
//!
//! A *reliable* message arrives once and in order. An *unreliable* one fits a datagram and arrives
//! at most once, in any order. [`Endpoint`] holds the logic and touches no UDP socket or clock;
//! [`Node`] runs one on real sockets. `docs/transports.md` has the byte layouts and the limits.

mod certificate;
mod datagram;
mod dial_queue;
mod endpoint;
mod error;
mod framing;
mod impairment;
mod laminar;
mod limits;
mod node;
mod protocol;
mod quic;
mod slot;
mod sockets;
#[allow(unsafe_code)]
mod syscall;
mod timers;
mod trust;
pub mod websocket;

use std::{fmt, net::SocketAddr, str::FromStr};

pub use certificate::{Certificate, Fingerprint};
pub use datagram::{Outbox, Path, SocketId};
pub use endpoint::Endpoint;
pub use error::Error;
pub use impairment::{ImpairedLink, Impairment};
pub use limits::{Limits, REASON_BYTES_MAX, UNRELIABLE_BYTES_MAX};
pub use node::{Node, Waker};
pub use sockets::Traffic;
pub use trust::Trust;

/// The protocol under a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transport {
    /// Encrypted and congestion-controlled, for the internet.
    Quic,
    /// Unencrypted, for trusted networks.
    Laminar,
    /// Over TCP, with or without TLS, for browsers and for networks that block UDP.
    WebSocket,
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Quic => "quic",
            Self::Laminar => "laminar",
            Self::WebSocket => "websocket",
        })
    }
}

impl FromStr for Transport {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "quic" => Ok(Self::Quic),
            "laminar" => Ok(Self::Laminar),
            "websocket" => Ok(Self::WebSocket),
            _ => Err(Error::Config(format!(
                "unknown transport {text:?}: use quic, laminar or websocket"
            ))),
        }
    }
}

/// Names one connection of one [`Node`], and never a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnId {
    index: u32,
    generation: u32,
}

impl ConnId {
    /// A small number for slabs. Another connection may take it after this one's `Closed` event.
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// Packs the id into an integer.
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.index)
    }

    /// Undoes [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// Something that happened on a connection.
#[derive(Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// The handshake is done. Comes before any message.
    Connected {
        /// The connection.
        conn: ConnId,
        /// The peer's address during the handshake.
        peer: SocketAddr,
    },
    /// The next reliable message.
    Reliable {
        /// The connection.
        conn: ConnId,
        /// The whole message.
        bytes: &'a [u8],
    },
    /// An unreliable message.
    Unreliable {
        /// The connection.
        conn: ConnId,
        /// The whole message.
        bytes: &'a [u8],
    },
    /// The last event of every connection that was dialled or reported as connected.
    Closed {
        /// The connection.
        conn: ConnId,
        /// What either side passed to `close`, or what went wrong.
        reason: String,
    },
}

/// What a server listens on.
#[derive(Clone, Debug)]
pub struct Listen {
    /// The QUIC address and the certificate to show there.
    pub quic: Option<(SocketAddr, Certificate)>,
    /// The laminar address.
    pub laminar: Option<SocketAddr>,
    /// The bounds of each shard.
    pub limits: Limits,
}

/// A server to connect to.
#[derive(Clone, Debug)]
pub enum Target {
    /// A QUIC server.
    Quic {
        /// Its address.
        addr: SocketAddr,
        /// How to check its certificate.
        trust: Trust,
    },
    /// A laminar server.
    Laminar {
        /// Its address.
        addr: SocketAddr,
    },
    /// A server's HTTP port, or a proxy in front of it.
    WebSocket {
        /// Its address.
        addr: SocketAddr,
        /// The `Host` header: a name or an address, with or without a port.
        host: String,
        /// How to check its certificate. `None` is `ws://`, with no encryption.
        trust: Option<Trust>,
    },
}

impl Target {
    /// The server's address.
    pub fn addr(&self) -> SocketAddr {
        match self {
            Self::Quic { addr, .. } | Self::Laminar { addr } | Self::WebSocket { addr, .. } => {
                *addr
            }
        }
    }

    /// The protocol that the server speaks.
    pub fn transport(&self) -> Transport {
        match self {
            Self::Quic { .. } => Transport::Quic,
            Self::Laminar { .. } => Transport::Laminar,
            Self::WebSocket { .. } => Transport::WebSocket,
        }
    }
}
