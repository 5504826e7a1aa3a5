//! The messages that clients and servers exchange. `docs/protocol.md` draws them.
//!
//! A reliable message holds any number of [`Request`]s or [`Notice`]s, one after another. A server
//! datagram holds latest-class values, and a client datagram is an [`Ack`] of those. Decoding
//! never panics, and never allocates more than the input's size.

mod latest;
mod notice;
mod query;
mod request;

pub use latest::{Ack, Block, DatagramHead, Lane, LaneKind, Section, put_block, put_view};
pub use notice::{Notice, Receipt};
pub use query::{Area, Focus, Query};
pub use request::{Reply, Request, Resume};

/// The protocol version that this build speaks.
pub const VERSION: u32 = 1;

/// The largest encoded arguments of one call.
pub const ARGS_BYTES_MAX: usize = 512 << 10;

/// The longest text of an announcement: a page, where a banner is a line or two.
pub const ANNOUNCEMENT_BYTES_MAX: usize = 4 << 10;

/// The largest encoded query. A server keeps it for as long as its view is open.
pub const QUERY_BYTES_MAX: usize = 16 << 10;

/// The most parameters of one SQL query.
pub const QUERY_PARAMETERS_MAX: usize = 256;

/// The most tables in one area: the grid's table and its components.
pub const AREA_TABLES_MAX: usize = 64;

/// The most latest-class values that one entity of an area has, so that a mask fits one word.
pub const AREA_LANES_MAX: usize = 64;

/// The most entities in one block of a datagram.
pub const BLOCK_ENTITIES_MAX: usize = 128;

/// A server gives a dropped entity's handle to no other for this many ticks. A client that is less
/// far behind can therefore apply a datagram that has overtaken the reliable stream.
pub const HANDLE_REST_TICKS: u32 = 1024;

/// A client sends a call with a receipt only while its number is less than this far past the oldest
/// one that is unanswered. The server remembers no more.
pub const RECEIPT_WINDOW_CALLS: u32 = 256;

/// Names a call on one connection: the first is 0, the next 1, and so on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// Names a subscription on one connection. The client chooses it, and never uses one twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ViewId(pub u32);

/// Names an entity, or a row, within one view for as long as it is in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub u32);
