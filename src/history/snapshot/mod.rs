//! Snapshots: the pages of a version's durable tables, or those changed since the snapshot before.
//!
//! Indexes are not saved. They are built again from the rows, once the log's tail has been applied.

mod catalog;
mod format;
mod ledger;
mod read;
mod write;

pub(crate) use catalog::{Catalog, Listed};
pub(super) use ledger::Ledger;
pub(crate) use read::Loaded;
pub(crate) use write::write;
