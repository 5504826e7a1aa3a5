//! Export, import and diff: through the library, and through the `worldkeep` program.

mod commands;
mod diffs;
mod editors;
mod folders;
#[allow(dead_code, reason = "the server's tests use the rest")]
#[path = "../server/process.rs"]
mod process;
mod refusals;
mod round_trips;
mod shop;
mod worlds;
