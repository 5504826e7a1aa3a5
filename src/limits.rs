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

// Transactions.

/// What one call may write, or overwrite. It is held in memory and goes into one frame.
pub const TXN_BYTES_MAX: usize = 512 << 20;

/// A batch stops once its frame is this large, which keeps the frame under `FRAME_BYTES_MAX`.
pub const FRAME_BYTES_SOFT: usize = 64 << 20;

/// Calls in one round of speculation, for each worker. More would conflict more; fewer would not
/// pay for waking the workers.
pub const WINDOW_CALLS_PER_THREAD: usize = 128;

/// A reducer's error message is cut to this length.
pub const ERROR_BYTES_MAX: usize = 4096;

/// The capacity that a reused buffer keeps after an unusually large job.
pub const SCRATCH_BYTES_KEPT: usize = 1 << 20;
