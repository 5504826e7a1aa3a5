//! The Worldkeep wire protocol and its transports.
//!
//! [`wire`] gives messages their meaning and does no I/O. [`transport`] carries them and does not
//! look inside.

pub mod transport;
pub mod wire;
