//! The bounds of the figures that the console shows, and of the past that is kept in memory.

/// The seconds of figures kept for each world: a quarter of an hour, in about 100 KB.
pub const FIGURE_SECONDS_MAX: usize = 900;

/// The longest latency that is told apart, in microseconds. A longer one counts as this.
pub const LATENCY_US_MAX: u64 = 600_000_000;

/// The past versions kept for one world: enough for a few people to scrub and query at once.
pub const WAYPOINTS_MAX: usize = 16;

/// Their memory. A world that is larger than this keeps one.
pub const WAYPOINT_BYTES_MAX: usize = 256 << 20;

/// How long one is kept after its last use.
pub const WAYPOINT_IDLE_S: u64 = 60;

/// Log of up to this many bytes for each of a world's rows is applied row by row. More goes in
/// parallel, which rebuilds every index that it touches.
pub const SHORT_HOP_BYTES_PER_ROW: u64 = 8;

/// The segments kept unpacked along with them: the one being read, and the next for its header.
pub const UNPACKED_SEGMENTS_MAX: usize = 2;
