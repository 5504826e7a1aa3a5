//! `worldkeep supervise`, with real processes: a stand-in game that is hard on its save, shell
//! scripts, and Worldkeep itself.

mod backups;
mod crashes;
mod fleet;
mod host;
mod killed;
mod native;
#[expect(dead_code, reason = "the server's tests use the rest")]
#[path = "../server/process.rs"]
mod process;
mod processes;
mod profiles;
mod restarts;
mod stand_in;
