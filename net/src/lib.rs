//! The Worldkeep wire protocol and its transports.

pub mod transport;
