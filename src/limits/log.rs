//! The bounds of the commit log.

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

/// Snapshots and packed segments are written and synced in steps of this size, for the same reason
/// as a spare is.
pub const DRAFT_STEP_BYTES: usize = 1 << 20;

/// The zstd level of packed segments and backups. It must keep up with a busy log on a spare core.
pub const ZSTD_LEVEL: i32 = 1;
