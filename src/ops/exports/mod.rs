//! Worlds as text: export, import and diff. `docs/exports.md` describes the files.
//!
//! What is written reads back bit for bit. What people and their programs make of it is read where
//! it has one meaning, and refused with its place where it has none or two.

mod cells;
mod changes;
mod csv_input;
mod diff;
mod error;
mod export;
mod folder;
mod import;
mod json_input;
mod json_output;
mod lines;
mod manifest;
mod names;
mod numerals;
mod order;
mod rows_input;
mod rows_output;
mod scalars;
mod schema_changes;
mod staging;
mod timers;

pub use changes::{Change, ChangeKind, TableDiff};
pub use diff::{CounterChange, Diff, diff};
pub use error::ExportError;
pub use export::{ExportOptions, Exported, export};
pub use folder::Format;
pub use import::{Contents, Folder};
pub use numerals::DecimalMark;
pub use rows_input::ReadOptions;
