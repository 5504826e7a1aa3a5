//! The bounds of snapshots, retention and backups.

/// The log after which a snapshot is due, unless the last snapshot was larger. It bounds the tail
/// that a start replays.
pub const SNAPSHOT_LOG_BYTES_DEFAULT: u64 = 64 << 20;

/// The time after which a world that has changed is due a snapshot.
pub const SNAPSHOT_PERIOD_S_DEFAULT: u64 = 300;

/// A full snapshot and its deltas. A start maps them all.
pub const SNAPSHOT_CHAIN_FILES_MAX: usize = 64;

/// How far back history is kept: long enough to notice a fault over a weekend and go back before it.
pub const KEEP_DAYS_DEFAULT: u64 = 7;

/// How much history is kept for one world, beyond what recovery may need.
pub const KEEP_BYTES_DEFAULT: u64 = 2 << 30;

/// How often a world's keeper looks for work.
pub const KEEPER_POLL_MS: u64 = 500;

/// How often it applies retention, when no snapshot has made it do so sooner.
pub const EXPIRY_PERIOD_S: u64 = 600;

/// The pause after a snapshot or a scheduled backup has failed.
pub const SAVE_RETRY_S: u64 = 10;

/// The niceness of threads that save, compress or read the past, so that play comes first.
pub const BACKGROUND_NICENESS: i32 = 15;

/// The least time between two lines on the progress of a replay.
pub const PROGRESS_PERIOD_MS: u64 = 1000;

/// One record of a backup, which is held in memory: a module, a schema or some rows.
pub const BACKUP_RECORD_BYTES_MAX: usize = 1 << 30;

/// A backup goes over HTTP in pieces of this size.
pub const BACKUP_PIECE_BYTES: usize = 64 << 10;

/// How many of those may wait for a slow client.
pub const BACKUP_PIECES_QUEUED_MAX: usize = 4;
