//! The bounds of subscriptions and their updates.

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
