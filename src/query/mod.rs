//! SQL over one immutable [`Version`](crate::store::Version). `docs/sql.md` is the language.
//!
//! ```text
//! text -> syntax tree -> bound plan -> route -> rows, or changes
//!     text/          bind/         run/     run/
//! ```
//!
//! | Layer | Job |
//! |---|---|
//! | `value` | [`Value`] and [`Kind`]: order, arithmetic, casts, and the stored encoding. |
//! | `text` | Tokens, the limits on size and nesting, parameters' numbers, and [`split`]. |
//! | `bind` | Names, types and row rules. Whatever is unsupported or hidden is refused here. |
//! | `plan` | What binding gives: plain data with no names, places or viewer in it. Statements that mean the same compare equal, whoever sent them. |
//! | `run` | Chooses the join order and indexes for the version at hand, then pushes rows through them on the calling thread, within a [`Budget`]. |
//! | `live` | Keeps a select's result up to date from the difference between two versions. |
//!
//! [`Statement`] joins the layers. A write is worked out as [`Changes`], which its caller applies.
//! A caller adds relations of its own as [`VirtualTable`]s.
//!
//! ```
//! use worldkeep::query::{Context, Statement, Value, Viewer};
//! use worldkeep::store::Version;
//!
//! let version = Version::empty();
//! let context = Context::new(&version, Viewer::SERVER);
//! let statement = Statement::prepare("SELECT 6 * $1", &context)?;
//! assert_eq!(statement.query(&context, &[Value::Int(7)])?.rows, [[Value::Int(42)]]);
//! # Ok::<(), worldkeep::query::QueryError>(())
//! ```

pub(crate) mod bind;
mod budget;
mod context;
mod error;
pub(crate) mod live;
pub(crate) mod plan;
pub(crate) mod run;
mod statement;
mod text;
mod value;

pub use bind::check_rules;
pub use budget::Budget;
pub use context::{Context, Scan, Viewer, VirtualTable};
pub use error::{ErrorKind, Place, QueryError};
pub use run::{Changes, RowUpdate};
pub use statement::{Column, Parameter, Rows, Statement, Verb};
pub use text::{is_complete, split};
pub use value::{Kind, Nested, Value};
