//! Who sees what, and the bytes that tell them. No sockets and no clock: [`Interest::tick`] takes
//! a version and gives messages.
//!
//! Each tick diffs the last version against the new one, once. Every cell, table and SQL view
//! encodes its changes once, and a subscriber's message is those bytes joined, so the cost follows
//! changes plus bytes sent. A subscriber that falls behind is sent nothing, and later one diff.

mod accounts;
mod area;
mod cell;
mod entity;
mod flights;
mod grid;
mod latest;
mod live;
mod parcel;
mod plan;
mod policy;
mod roster;
mod ruled;
mod session;
mod sight;
mod sources;
mod table;
mod tick;
mod view;

pub use parcel::{Message, Parcel};
pub use policy::Policy;
pub use tick::{Interest, SessionId, Subscriber, Work};
