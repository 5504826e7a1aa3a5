//! Write a Worldkeep world's tables and reducers in Rust.
//!
//! A table is a struct, and a reducer is a function that runs as one transaction. A reducer may run
//! on any thread and more than once, so it keeps no state outside tables and takes its time and
//! randomness from the [`Context`].
//!
//! ```
//! use worldkeep_module::prelude::*;
//!
//! worldkeep_module::module!();
//!
//! #[table(public, grid(x, y, cell = 32.0))]
//! pub struct Monster {
//!     #[primary_key]
//!     #[auto_increment]
//!     id: u32,
//!     x: f32,
//!     y: f32,
//!     health: i32,
//! }
//!
//! #[reducer]
//! pub fn fireball(ctx: &Context, x: f32, y: f32) -> Result<()> {
//!     ensure!(x.is_finite() && y.is_finite(), "aim somewhere on the map");
//!     let monsters = ctx.db.monster();
//!     for monster in monsters.nearest(x, y, 5.0, 3) {
//!         let health = monster.health - ctx.rng.between(10, 20);
//!         if health > 0 {
//!             monsters.id().set_column(monster.id, Monster::HEALTH, health)?;
//!         } else {
//!             monsters.id().delete(monster.id);
//!         }
//!     }
//!     Ok(())
//! }
//!
//! fn main() {
//!     let rules = module();
//!     assert_eq!(rules.schema().tables[0].name, "monster");
//!     assert_eq!(rules.schema().reducers[0].name, "fireball");
//! }
//! ```

mod client_build;
mod column;
mod context;
mod error;
pub mod host;
mod key;
mod log;
mod ordered;
mod previous;
mod registry;
mod rng;
mod roles;
mod rows;
mod scratch;
mod sweep;
mod table;
mod timer;
mod unique;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

pub use column::{Column, Field};
pub use context::{Context, Db};
pub use error::{Error, Result};
pub use key::{Key, Prefix};
pub use log::Span;
pub use ordered::Ordered;
pub use previous::Previous;
pub use rng::Rng;
pub use rows::Rows;
pub use sweep::{Columns, Number, Read, Write};
pub use table::{Events, Row, Table};
pub use timer::Scheduled;
pub use unique::Unique;
pub use worldkeep_macros::{Data, reducer, table};
pub use worldkeep_schema as schema;
pub use worldkeep_schema::{Bytes, ConnectionId, Data, Duration, Identity, TimerId, Timestamp};

/// Everything a module's source needs.
pub mod prelude {
    pub use crate::{
        Bytes, ConnectionId, Context, Data, Duration, Error, Identity, Result, Rng, TimerId,
        Timestamp, bail, debug, ensure, error, field, info, reducer, warn,
    };
    pub use worldkeep_macros::table;
}

/// What the macros' output and the test kit refer to. It may change in any release.
#[doc(hidden)]
pub mod generated {
    pub use inventory::submit;

    pub use crate::client_build::{Shipped, is_one, shipped_rules};
    pub use crate::column::checked_path;
    pub use crate::context::lend;
    pub use crate::error::{Outcome, bad_arguments};
    pub use crate::registry::{Origin, ReducerEntry, Slot, TableEntry, assemble};
    pub use crate::roles::{Coordinate, Counter, coordinate_path, is_counter};
    pub use crate::rows::circle;
    pub use crate::timer::Timed;
}
