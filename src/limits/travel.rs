//! The bounds of `history` and `replay`.

/// The transactions in one answer, unless more are asked for: about a screenful.
pub const HISTORY_ENTRIES_DEFAULT: usize = 20;

/// The most that may be asked for. Further ones are reached with `from` or `to`.
pub const HISTORY_ENTRIES_MAX: usize = 100_000;

/// The encoded arguments and rows behind one answer, which is held in memory as JSON.
pub const HISTORY_BYTES_MAX: usize = 8 << 20;

/// How long a server reads history for one request. It then answers with what it has.
pub const HISTORY_S_MAX: u64 = 60;

/// A walk asks whether to go on once in this many transactions.
pub const HISTORY_CHECK_TXNS: u64 = 64;

/// The longest wait between two paced transactions, so that a night with the server off is skipped.
pub const REPLAY_PAUSE_S_MAX: u64 = 5;

/// The least time between two versions that a replay shows. Each costs a copy of the pages written.
pub const REPLAY_SHOW_MS: u64 = 2;
