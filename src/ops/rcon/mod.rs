//! Source RCON, the remote console of many game servers: its packets, and a client.

mod client;
mod packet;

pub use client::{Client, RconError};
pub use packet::{BadPacket, Packet};
