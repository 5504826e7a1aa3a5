//! The bounds of the memory budget and of the metrics.

// The memory budget.

/// The default budget, in percent of the host or cgroup. The rest is for the kernel's buffers and
/// for the margin of [`CALL_SHARE_OF_BUDGET`].
pub const MEMORY_BUDGET_PERCENT_DEFAULT: f64 = 90.0;

/// The least budget. An idle server with one small world takes about half of it.
pub const MEMORY_BUDGET_BYTES_MIN: u64 = 32_000_000;

/// The use, in percent of the budget, from which new players and new work are refused.
pub const MEMORY_TIGHT_PERCENT: u64 = 90;

/// The use from which all growth is refused. Growth that would pass 100% is refused before it
/// happens, so a threshold there might never be reached.
pub const MEMORY_FULL_PERCENT: u64 = 99;

/// How many percent of the budget below a threshold use must fall to end its refusals.
pub const MEMORY_HYSTERESIS_PERCENT: u64 = 5;

/// The time between two readings of the memory in use. Growth in between is estimated.
pub const MEMORY_SAMPLE_MS: u64 = 100;

/// The smallest run of free memory that goes back to the kernel once memory has been short: the
/// allocator's own smallest page.
pub const PURGE_KIB_MIN: u8 = 64;

/// However little is free, a call or a query may hold one part in this many of the budget, so that
/// play and deletes go on.
pub const CALL_SHARE_OF_BUDGET: u64 = 16;

/// What a byte in a call's journal is reckoned to cost: its buffer doubles, and the log copies it.
pub const JOURNAL_COST_FACTOR: usize = 3;

/// What a row is reckoned to cost beyond its values, once for itself and once for each index.
pub const ROW_OVERHEAD_BYTES: usize = 16;

/// How long a timer that found no memory waits for its next try. Each try is a logged transaction.
pub const TIMER_RETRY_MS: i64 = 5000;

// Metrics and logs.

/// The upper bounds of a latency histogram's buckets, in microseconds.
pub const LATENCY_BUCKETS_US: [u64; 17] = [
    50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000, 10_000_000,
];

/// The tables, and the reducers, that one scrape names. The worlds share them equally, and the rest
/// of each are summed under one name.
pub const METRIC_NAMES_MAX: usize = 8192;

/// A world's tables are measured again only after this many times as long as that last took, so
/// scrapes spend at most 1% of a core on it.
pub const TABLE_MEASURE_REST_FACTOR: u32 = 100;

/// The longest such rest.
pub const TABLE_MEASURE_REST_S_MAX: u64 = 30;

/// A sync of the log that takes this long is logged.
pub const SLOW_SYNC_MS: u64 = 1000;

/// Refusals for want of capacity are logged as one line this often, never one by one.
pub const REFUSALS_LOG_PERIOD_S: u64 = 10;
