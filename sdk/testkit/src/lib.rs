//! Run a module's reducers under plain `cargo test`, with a virtual clock.
//!
//! The store, the executor and the scheduler are the server's own sources, compiled in here without
//! the sandbox, the disk or the network. The same calls and seed always give the same world.
//!
//! ```
//! use worldkeep_module::prelude::*;
//! use worldkeep_testkit::{TestWorld, player};
//!
//! worldkeep_module::module!();
//!
//! #[table]
//! struct Torch {
//!     #[primary_key]
//!     bearer: Identity,
//! }
//!
//! #[reducer]
//! fn light(ctx: &Context, seconds: u32) -> Result<()> {
//!     ctx.db.torch().insert(Torch { bearer: ctx.sender })?;
//!     ctx.after(Duration::from_secs(seconds.into()), burn_out, (ctx.sender,))?;
//!     Ok(())
//! }
//!
//! #[reducer(scheduled)]
//! fn burn_out(ctx: &Context, bearer: Identity) {
//!     ctx.db.torch().bearer().delete(bearer);
//! }
//!
//! fn main() -> Result<()> {
//!     let mut world = TestWorld::new(module());
//!     world.call(player(1), "light", (60u32,))?;
//!     world.advance(Duration::from_secs(59))?;
//!     assert!(world.read(|db| db.torch().bearer().find(player(1))).is_some());
//!     world.advance(Duration::from_secs(1))?;
//!     assert_eq!(world.rows::<Torch>(), []);
//!     Ok(())
//! }
//! ```
#![cfg(not(test))]

#[allow(dead_code, reason = "the server uses the rest")]
#[path = "../../../src/limits/mod.rs"]
mod limits;
#[allow(dead_code, reason = "the server uses the rest")]
#[path = "../../../src/runtime/scheduler.rs"]
mod scheduler;
#[allow(dead_code, unused_imports, reason = "the server uses the rest")]
#[path = "../../../src/store/mod.rs"]
mod store;
#[allow(dead_code, unused_imports, reason = "the server uses the rest")]
#[path = "../../../src/txn/mod.rs"]
mod txn;

mod admission;
mod probe;
mod world;

pub use admission::{OWNER, player};
pub use txn::LogLine;
pub use world::TestWorld;
pub use worldkeep_module::host::Level;
