//! What a world keeps on disk beside its log: snapshots, and as much of its past as is wanted.
//!
//! The log is the record, and a snapshot is a short cut into it. A full snapshot and the deltas
//! after it are a generation. Retention always keeps two generations that share no file, with the
//! log from the older on, so no one damaged snapshot can lose a world. `docs/saves.md` is the manual.

mod error;
mod files;
mod keeper;
mod moment;
mod past;
mod recover;
mod retention;
pub(crate) mod snapshot;
mod waypoints;

pub use error::{HistoryError, SnapshotFault};
pub(crate) use files::WASM_PREFIX;
pub use files::{WorldFiles, wasm_name};
pub use keeper::{Keeper, Saved};
pub use moment::{Moment, UnknownMoment, format_time};
pub use past::{Past, Step};
pub(crate) use recover::{Base, Recovered, apply_frames, recover};
pub use recover::{Opened, Progress, append_load, create_log, open};
pub use retention::Retention;
pub(crate) use waypoints::Waypoints;
