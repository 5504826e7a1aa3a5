//! Running batches of calls so that the outcome is that of running them one by one.
//!
//! There is one implementation of the database operations, and it writes in place with an undo
//! journal. The serial path runs it on the world. The parallel path runs it on each worker's own
//! clone of the world, noting what was read, and then one committer goes through the calls in
//! order, applying the effects of those whose reads still hold and running the others again.

mod batch;
mod changes;
mod checks;
mod conflicts;
mod edit;
mod effects;
mod entries;
mod executor;
mod foresight;
mod frame;
mod ledger;
mod load;
mod operations;
mod planner;
mod previous;
mod publish;
mod receipts;
mod replay;
mod rerun;
mod room;
mod select;
mod speculate;
mod system;
mod tracking;
mod transaction;

pub use batch::{Batch, Cause, Committed, Events, LogLine, Origin, Outcome};
pub use changes::{Change, ChangeCount, Changes, Description, Values};
pub(crate) use changes::{leaves_of, next_json, row_json};
pub(crate) use edit::Edit;
pub(crate) use entries::time_of;
pub use entries::{Act, Entries, Entry, FrameError, Recorded, apply_frame};
pub use executor::{Executor, ExecutorStats, ReducerStats};
pub use frame::schema_frame;
pub(crate) use frame::{counters, set_counters};
pub use load::{load_end, load_parts};
pub use planner::Strategy;
pub use publish::{Publish, PublishError};
pub(crate) use receipts::{Receipts, WINDOW_CALLS};
pub use replay::Replayer;
pub(crate) use rerun::Rerun;
pub use room::Room;
pub(crate) use room::SHORT_OF_MEMORY;
pub(crate) use system::next_due;
