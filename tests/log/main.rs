//! The commit log, through its public interface.

mod crashes;
mod files;
mod format;
mod history;
mod lock;
mod recovery;
#[expect(dead_code, reason = "the tests of saves use the rest")]
mod sim_disk;
