//! Every bound in the engine, with its unit and its reason.

// The commit log.

/// The unit of every disk write. It covers the sector of common drives and the alignment of direct
/// I/O, so a new write never shares a sector with an old one. Part of the log's format.
pub const BLOCK_BYTES: usize = 4096;

/// The largest payload of one frame. A frame is held in memory whole, and its length has 32 bits.
pub const FRAME_BYTES_MAX: usize = 1 << 30;

/// Appended frames go to the kernel once this much is waiting, which bounds the log's buffer.
pub const GROUP_BYTES_MAX: usize = 8 << 20;

/// The most that one system call writes, well inside the 31 bits in which io_uring reports it.
pub const WRITE_BYTES_MAX: usize = 64 << 20;

/// The smallest segment: its header, its successor mark and room for a commit and a seal.
pub const SEGMENT_BYTES_MIN: u64 = 4 * BLOCK_BYTES as u64;

/// The size of a segment that start-up has to wait for. Later ones double, so a tiny world stays
/// tiny and a busy one reaches full size in a few steps.
pub const SEGMENT_BYTES_FIRST: u64 = 1 << 20;

/// The size at which segments stop doubling: about one rotation a second at 50 MB/s, and little
/// enough for recovery to read the newest one to its end.
pub const SEGMENT_BYTES_DEFAULT: u64 = 64 << 20;

/// The largest size to which segments may be set. Recovery holds two in memory at a time.
pub const SEGMENT_BYTES_MAX: u64 = 1 << 30;

/// A spare segment is zeroed and synced in steps of this size. A commit's cache flush waits behind
/// at most one step.
pub const ZEROING_STEP_BYTES: usize = 256 << 10;

/// How long to wait for a lock before refusing. The kernel tears down a killed process's ring in
/// the background, and its files stay locked until then.
pub const LOCK_WAIT_MS: u64 = 2_000;

/// The pause between two tries for a lock, short enough not to show in a restart.
pub const LOCK_RETRY_MS: u64 = 5;

// The store.

/// Rows in a page. A page of 8-byte values is then 4 KiB: cheap to copy, long enough to vectorise.
/// Part of the log's format, since a sweep logs whole pages.
pub const PAGE_ROWS: usize = 512;

/// The largest option or enum kept in its column's page. Larger ones go to the heap.
pub const INLINE_VALUE_BYTES_MAX: usize = 24;

/// The size at which a heap page is closed, and so the most that writing one string copies.
pub const HEAP_PAGE_BYTES: usize = 4096;

/// Average entries in a hash bucket: about 1 KiB to copy for each insert, 9 bytes for each row.
pub const HASH_BUCKET_ROWS: usize = 128;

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

// Interest.

/// Subscriptions that one connection may hold.
pub const VIEWS_PER_SESSION_MAX: usize = 512;

/// Rows in a table that is subscribed to whole. They are encoded within one tick.
pub const VIEW_ROWS_MAX: usize = 1_000_000;

/// One update for one client, which is the most that a client accepts in a message.
pub const UPDATE_BYTES_MAX: usize = 64 << 20;

/// First rows of whole tables sent in one tick. Later subscriptions wait for the next tick.
pub const SNAPSHOT_BYTES_PER_TICK: usize = 32 << 20;

/// Events kept for a client that has fallen behind. It is told how many more it missed.
pub const HELD_EVENT_BYTES_MAX: usize = 256 << 10;

/// An area's leave radius, in cells. It bounds the regions that one view holds at about 1,100.
pub const AREA_RADIUS_CELLS_MAX: f32 = 128.0;

/// Different combinations of grid table and components in use at once. Each is tracked separately.
pub const GRIDS_MAX: usize = 256;

/// Cells along the side of a region, the unit in which cells are loaded and idle ones are skipped.
pub const REGION_SIDE_CELLS: i32 = 8;

/// How far, as a share of a cell, an entity may stray outside its cell before it changes cell.
pub const CELL_MARGIN: f32 = 0.25;

/// Ticks of unspent byte budget that a client can save up for a burst.
pub const BUDGET_BURST_TICKS: i64 = 4;

/// What IP, UDP and the transport add to a datagram, as charged to the byte budget.
pub const DATAGRAM_OVERHEAD_BYTES: usize = 64;

/// The most datagram bytes for one client in one tick, whatever its budget. The transport queues
/// no more.
pub const LATEST_BYTES_PER_TICK_MAX: usize = 48 << 10;

/// A datagram that is not acknowledged within this time counts as lost.
pub const DATAGRAM_TIMEOUT_MS: u32 = 600;

/// Each acknowledgement that comes after the timeout lengthens it by this much, and each that
/// comes in time takes a tick off again.
pub const PATIENCE_STEP_TICKS: u32 = 8;

/// The most by which that lengthens the timeout: two seconds at the default rate.
pub const PATIENCE_TICKS_MAX: u32 = 40;

/// Sessions in one job of the fan-out.
pub const SESSIONS_PER_JOB: usize = 512;

// The server.

/// Worlds in one process. Each has three threads.
pub const WORLDS_MAX: usize = 1024;

/// Bytes in a world's name, which is also a directory's.
pub const WORLD_NAME_BYTES_MAX: usize = 64;

/// Calls waiting for a world's executor. Further calls are refused, so overload shows at once.
pub const INTAKE_CALLS_MAX: usize = 262_144;

/// The arguments of the calls waiting for a world's executor.
pub const INTAKE_BYTES_MAX: usize = 64 << 20;

/// How long calls wait for company when none of their outcomes is wanted before the next update.
/// It turns thousands of tiny commits a second into a few hundred.
pub const LINGER_MS: u64 = 4;

/// How far the executor runs ahead of the disk, in calls and in bytes.
pub const RUN_AHEAD_CALLS_MAX: usize = 131_072;
/// See [`RUN_AHEAD_CALLS_MAX`].
pub const RUN_AHEAD_BYTES_MAX: usize = 32 << 20;

/// Committed events waiting for the next update. The log thread waits when there are more.
pub const PENDING_EVENT_BYTES_MAX: usize = 32 << 20;

/// The quiet time after which the log is sealed.
pub const SEAL_IDLE_MS: u64 = 250;

/// A batch stops at the first call that ends after this long, so that ticks, publishes and answers
/// do not wait for a long queue of slow calls.
pub const BATCH_MS: u64 = 50;

/// Answers that one round of a connection's requests may cause.
pub const ANSWER_BYTES_MAX: usize = 32 << 20;

/// HTTP connections open at once. More wait, so that they cannot use up the log's file descriptors.
pub const HTTP_CONNECTIONS_MAX: usize = 512;

/// The server stops reading from a connection with this many calls unanswered.
pub const CALLS_IN_FLIGHT_PAUSE: u32 = 2048;

/// Calls past this many unanswered are refused. It is more than a full window and a message of the
/// smallest calls, which take three bytes.
pub const CALLS_IN_FLIGHT_MAX: u32 = 131_072;

/// Subscriptions, unsubscriptions and acknowledgements from one connection in a second.
pub const CONTROLS_PER_S_MAX: u32 = 4096;

/// A connection's reliable backlog at which its updates pause. They resume when it is empty.
pub const BACKLOG_PAUSE_BYTES: usize = 64 << 10;

/// The backlog at which the server also stops reading requests, whose answers would add to it.
pub const BACKLOG_STOP_READING_BYTES: usize = 4 << 20;

/// How often backlogs are looked at while some connection has one.
pub const BACKLOG_CHECK_MS: u64 = 10;

/// How long a connection may take to say hello.
pub const HELLO_TIMEOUT_MS: u64 = 10_000;

/// Updates are handed to the kernel after this many connections, so the first need not wait for
/// the last.
pub const FLUSH_EVERY_CONNECTIONS: usize = 64;

/// How long a stopping server waits for clients to hear of it.
pub const GOODBYE_MS: u64 = 500;

/// The body of an HTTP call.
pub const HTTP_BODY_BYTES_MAX: usize = 4 << 20;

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

// WebAssembly modules.

/// A module's file. One with hundreds of tables and reducers takes a few MiB.
pub const WASM_BYTES_MAX: usize = 64 << 20;

/// The JSON of a module's schema, or of one row type.
pub const WASM_SCHEMA_BYTES_MAX: usize = 16 << 20;

/// The thread's stack that an instance may use. A reducer and its sweep's kernel can be on one
/// thread, and both must fit in 2 MiB together with the engine's own frames.
pub const WASM_STACK_BYTES_MAX: usize = 384 << 10;

/// Entries in a module's function table, each of which costs every instance a word.
pub const WASM_TABLE_ENTRIES_MAX: usize = 1 << 20;

/// The step in which a call's time is counted.
pub const WASM_CLOCK_TICK_MS: u64 = 10;

/// The time that an instance has to start or to describe itself, unless a call has more.
pub const WASM_START_MS: u64 = 2000;

/// An instance that has grown by more is replaced after its call, since its memory cannot shrink.
pub const WASM_GROWTH_BYTES_KEPT: usize = 64 << 20;

/// Threads of a world that have an instance to themselves. Further ones share.
pub const WASM_WORKERS_MAX: usize = 256;

/// Instances kept for threads whose own is busy, as it is when its reducer sweeps.
pub const WASM_SPARE_INSTANCES_MAX: usize = 16;

/// The parameter of a sweep, which is copied for every page.
pub const WASM_KERNEL_PARAMETER_BYTES_MAX: usize = 64 << 10;

/// Frames in the backtrace of a failed call.
pub const WASM_BACKTRACE_FRAMES_MAX: usize = 64;

/// Compiled modules kept on disk. Those unused for longest go first.
pub const WASM_CACHE_FILES_MAX: usize = 256;

/// The record of a call's operations that `catch_state` keeps. A call that needs more is unchecked.
pub const WASM_TAPE_BYTES_MAX: usize = 16 << 20;

// Publishing.

/// The body of a publish. The runtime has its own limit for a module.
pub const PUBLISH_BYTES_MAX: usize = 128 << 20;

/// The names and signatures that one connection may declare, which the server keeps.
pub const DECLARED_BYTES_MAX: usize = 1 << 20;

/// Requests kept for a connection while its connect hook runs. Reading pauses meanwhile.
pub const HELD_REQUEST_BYTES_MAX: usize = 4 << 20;

/// How much of a module's log is kept, in memory. Older lines are dropped.
pub const MODULE_LOG_BYTES_MAX: usize = 4 << 20;
