//! The Rust client for Worldkeep, with a local cache.
//!
//! [`Client`] is one connection for a game loop. [`Session`] is the same logic without sockets or a
//! clock, for programs that put many connections on one [`Node`](transport::Node).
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

mod client;
mod error;
mod event;
mod latest;
mod reading;
mod session;
mod view;

pub use client::Client;
pub use error::Error;
pub use event::{Change, Event};
pub use session::Session;
pub use view::{Entity, View};
pub use worldkeep_net::transport;
pub use worldkeep_net::transport::{Target, Trust};
pub use worldkeep_net::wire::{Area, CallId, Focus, Handle, Query, Receipt, Reply, ViewId};
pub use worldkeep_schema::{Data, Identity, Timestamp, TxnId};
