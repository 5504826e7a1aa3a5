//! The commit log, through its public interface.

mod crashes;
mod files;
mod format;
mod history;
mod lock;
mod recovery;
mod sim_disk;
