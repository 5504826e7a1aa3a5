//! Tables as copy-on-write column pages, and immutable versions over them.
//!
//! Cloning a [`Version`] or a [`Table`] copies a pointer or two. A write copies the path to the
//! page it touches unless that path is already private, so a batch copies each page at most once,
//! and two versions differ only where their pointers differ.

mod bucket;
mod chunk;
mod columns;
mod diff;
mod edit;
mod grid;
mod heap;
mod loose;
mod memory;
mod migration;
mod ordered;
mod page;
mod published;
mod reindex;
mod saved;
mod shape;
mod side_index;
mod sweep;
mod system;
mod table;
mod trie;
mod unique;
mod version;

pub(crate) use chunk::{Chunk, Mask};
pub(crate) use columns::{Pages, Slots};
pub(crate) use diff::{ChunkChange, RowChange};
pub(crate) use grid::{Cell, CellRect, Point};
pub(crate) use loose::{Loose, Share};
pub use migration::{MigrationError, Step};
pub(crate) use ordered::{KeyRange, KeySet};
pub(crate) use published::Published;
pub(crate) use shape::{IndexRole, Key, Parts, Shape, leaf_count};
pub(crate) use side_index::SideIndex;
pub(crate) use sweep::Swept;
pub(crate) use system::{BY_DUE, BY_ID, BY_TOUCHED, TimerRow};
pub use table::{Row, Table};
pub(crate) use table::{RowId, append_value};
pub use version::Version;
