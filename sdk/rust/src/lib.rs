//! The Rust client for Worldkeep, with a local cache.
//!
//! A game uses [`Game`], with the code that `worldkeep generate` writes: a typed cache, callbacks,
//! reconnecting, interpolation and prediction. The README shows how. [`Replica`] is the same logic
//! without sockets or a clock.
//!
//! Tools that have no generated code use [`Client`], which is one bare connection. [`Session`] is
//! its logic, for programs that put many connections on one [`Node`](transport::Node).
//!
//! ```no_run
//! use std::time::Duration;
//! use worldkeep_client::{Client, Event, Query, Target, Trust};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let trust = Trust::Pinned(std::env::var("FINGERPRINT")?.parse()?);
//! let target = Target::Quic { addr: "127.0.0.1:7700".parse()?, trust };
//! let mut client = Client::connect(&target, "bank", None)?;
//!
//! let accounts = client.subscribe(Query::Table("account".into()));
//! let richest = client.subscribe(Query::sql("SELECT id FROM account ORDER BY balance DESC LIMIT 3"));
//! client.call("transfer", &(0u32, 1u32, 25i64))?;
//! loop {
//!     for event in client.poll(Duration::from_millis(16))? {
//!         if let Event::Committed { .. } = event {
//!             let rows: Vec<(u32, i64)> = client.view(accounts).unwrap().rows("account")?;
//!             println!("{rows:?}");
//!         }
//!         if let Some(view) = client.view(richest) {
//!             println!("{:?}", view.results::<u32>()?);
//!         }
//!     }
//! }
//! # }
//! ```

mod bindings;
mod cache;
mod client;
mod error;
mod event;
mod game;
mod latest;
mod limits;
mod predict;
mod reading;
mod replica;
mod session;
mod view;

pub use bindings::{Around, Bindings, EventRow, GridRow, Row, TableRow};
pub use cache::{Ordered, RowChange, Table, Unique};
pub use client::Client;
pub use error::Error;
pub use event::{Announcement, Change, Event};
pub use game::{Game, GameBuilder, TokenFile, TokenStore};
pub use replica::{
    Call, CallResult, CallbackId, LinkAction, News, Outcome, Replica, Status, Subscription, Ticket,
};
pub use session::Session;
pub use view::{Entity, View};
pub use worldkeep_module::host::Module;
pub use worldkeep_module::{Key, Prefix};
pub use worldkeep_net::transport;
pub use worldkeep_net::transport::{Target, Trust};
pub use worldkeep_net::wire::{Area, CallId, Focus, Handle, Query, Receipt, Reply, ViewId};
pub use worldkeep_schema::{Bytes, Data, Duration, Identity, Timestamp, TxnId};

/// What generated code refers to. It may change in any release.
#[doc(hidden)]
pub mod generated {
    pub use worldkeep_schema::{DecodeError, Field, IndexKind, Reader, Type, Variant};

    pub use crate::bindings::{Argument, Indexes, Signature};
    pub use crate::cache::{Cache, Ordered, Shape, Unique, Unique as Primary};
    pub use crate::replica::Caller;
}
