//! The bounds of the store and of transactions.

// The store.

/// Rows in a page. A page of 8-byte values is then 4 KiB: cheap to copy, long enough to vectorise.
/// Part of the log's format, since a sweep logs whole pages.
pub const PAGE_ROWS: usize = 512;

/// The largest option or enum kept in its column's page. Larger ones go to the heap.
pub const INLINE_VALUE_BYTES_MAX: usize = 24;

/// The size at which a heap page is closed, and so the most that writing one string copies.
pub const HEAP_PAGE_BYTES: usize = 4096;

/// Average entries in a hash bucket: about 1 KiB to copy, and 9 bytes for each row.
pub const HASH_BUCKET_ROWS: usize = 128;

/// The inserts that a hash bucket takes between two copies. A search may read all of them.
pub const HASH_BUCKET_ROOM: usize = 16;

/// Keys in a node of an ordered index.
pub const TREE_NODE_KEYS_MAX: usize = 64;

/// Rows in a table. Slots have 32 bits, and a table may be half empty.
pub const ROWS_MAX: usize = 2_000_000_000;

/// The encoded size of a row, or of one column when it is set alone.
pub const ROW_BYTES_MAX: usize = 16 << 20;

/// The fewest pages that a sweep gives one job, so that the job outweighs handing it over.
pub const SWEEP_CHUNKS_PER_JOB_MIN: usize = 8;

/// A value in a migration's error is cut to this length, which is enough to recognise it.
pub const MIGRATION_VALUE_CHARS_SHOWN: usize = 200;

// Transactions.

/// What one call may write, or overwrite. It is held in memory and goes into one frame.
pub const TXN_BYTES_MAX: usize = 512 << 20;

/// A batch stops once its frame is this large, which keeps the frame under `FRAME_BYTES_MAX`.
pub const FRAME_BYTES_SOFT: usize = 64 << 20;

/// The rows in one frame of a load: enough to outweigh the frame, and little to hold.
pub const LOAD_PART_BYTES: usize = 1 << 20;

/// The frames that one job of a parallel replay sorts: enough to outweigh handing it over.
pub const REPLAY_JOB_BYTES: usize = 256 << 10;

/// Calls in one round of speculation, for each worker, under contention. Fewer would not
/// pay for waking the workers.
pub const WINDOW_CALLS_PER_THREAD: usize = 128;

/// What that grows to while almost nothing conflicts. A worker copies each page once for a round.
pub const WINDOW_CALLS_PER_THREAD_MAX: usize = 1024;

/// A call that fails after this long is reported, so that its caller's like calls can be shed.
pub const SLOW_FAILURE_MS: u64 = 250;

/// A reducer's error message is cut to this length.
pub const ERROR_BYTES_MAX: usize = 4096;

/// The capacity that a reused buffer keeps after an unusually large job.
pub const SCRATCH_BYTES_KEPT: usize = 1 << 20;

// Timers and module logs.

/// How late a run of a tick or repeating timer may be and still be made up for.
pub const CATCH_UP_MS: i64 = 1000;

/// The shortest period of a repeating timer.
pub const TIMER_PERIOD_MS_MIN: i64 = 1;

/// Timers fired in one batch, so that players' calls get their turn when very many are due.
pub const TIMERS_PER_BATCH_MAX: usize = 4096;

/// A line of a module's log is cut to this length, which holds a long backtrace.
pub const LOG_LINE_BYTES_MAX: usize = 16 << 10;

/// Lines and timing spans from one call. Further ones are dropped, apart from one error.
pub const LOG_LINES_PER_CALL_MAX: usize = 256;

/// How long a client may be away and still learn how its last calls went.
pub const RECEIPT_KEPT_MS: i64 = 3_600_000;

/// How far the time on a connection's receipts may lag. Moving it costs a change to an index.
pub const RECEIPT_TOUCH_MS: i64 = 60_000;

/// The changes of a call from which the executor guesses what the next will write.
pub const FORESEEN_VALUES_MAX: usize = 8;

/// How far into the arguments it looks for their rows' keys.
pub const FORESEEN_ARGS_BYTES_MAX: usize = 128;
