//! The processes that a supervisor starts: the server's tree, and short commands.

pub mod errand;
mod procfs;
mod tree;

pub use procfs::{FileId, find_with_variable, is_ignored};
pub use tree::{End, Record, Tree, files_written_by_anyone};
