//! The bounds of RCON, the admin routes and the audit log.

/// The body of a packet in a response. Source splits here, and some clients take no more.
pub const RCON_PIECE_BYTES: usize = 4096;

/// A packet that the client takes. Minecraft sends 4,096 characters, and others do not split.
pub const RCON_REPLY_PACKET_BYTES_MAX: usize = 4 << 20;

/// A whole response that the client takes: the longest result of a statement, with room to spare.
pub const RCON_REPLY_BYTES_MAX: usize = 64 << 20;

/// The silence after a short packet that ends a response, from a server that marks no end.
pub const RCON_QUIET_MS: u64 = 500;
