//! The commit log, through its public interface.

mod crashes;
mod files;
mod history;
mod lock;
mod recovery;
mod sim_disk;
