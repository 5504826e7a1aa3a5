//! A save folder and its backups.

mod archive;
mod folder;
mod measure;
mod shelf;

pub use folder::{Folder, Inventory, Patterns};
pub use measure::Measure;
pub use shelf::{Backup, Kind, Shelf};
