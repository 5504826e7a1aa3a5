//! What operators do with saved worlds: back up, restore, verify, repair, export and look back.

pub mod backup;
mod commit_log;
mod data_dir;
mod error;
pub mod exports;
pub mod host;
mod image;
mod names;
pub(crate) mod private;
pub mod rcon;
mod repair;
mod rotation;
mod stored;
pub mod travel;
mod verify;

pub use commit_log::{LogTable, LookBack};
pub use data_dir::DataDir;
pub(crate) use data_dir::{DRAFT_DIR, WorldDirs, check_name};
pub use error::OpsError;
pub use image::Image;
pub use repair::{Loss, Repair, Repaired};
pub use rotation::BackupSchedule;
pub use stored::StoredWorld;
pub use verify::{Depth, Verdict};
