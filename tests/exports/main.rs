//! Export, import and diff: through the library, and through the `worldkeep` program.

mod diffs;
mod editors;
mod folders;
mod refusals;
mod round_trips;
mod shop;
mod worlds;
