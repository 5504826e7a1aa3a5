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

/// Sessions in one job of the fan-out. A multiple of 64.
pub const SESSIONS_PER_JOB: usize = 512;

/// The default of `Policy::query_steps`. A step is a row or an operator, so this is some 3 ms.
pub const QUERY_STEPS_DEFAULT: u32 = 200_000;

/// How many times a player's steps a subscriber gets who may read every table.
pub const TRUSTED_STEPS_FACTOR: usize = 8;

/// Each further connection that shares a view or a plan adds one part in this many of its steps.
pub const SHARERS_PER_SHARE: usize = 64;

/// Shares of steps that all upkeep may take in a tick, and the most that sharing adds up to. Past
/// that, each connection gets one part in [`CROWDED_SHARE_PARTS`], which light views do not notice.
pub const UPKEEP_SHARES_PER_TICK: usize = 8;

/// See [`UPKEEP_SHARES_PER_TICK`].
pub const CROWDED_SHARE_PARTS: usize = 16;

/// Shares of steps that planning and evaluating afresh may take in a tick. The rest waits.
pub const OPENING_SHARES_PER_TICK: usize = 4;

/// Shares of steps that one evaluation afresh may take in all, spread over twice as many ticks.
pub const EVALUATION_SHARES_MAX: usize = 100;

/// Times in a row that changes may outrun a view's evaluation before the view is refused.
pub const EVALUATION_RESTARTS_MAX: u8 = 8;

/// Ticks for which a connection's updates wait for one of its views: 10 s at the default rate.
pub const HELD_TICKS_MAX: u32 = 200;

/// Rows that a SQL view may keep: its result, or for an aggregate the rows that go into it.
pub const LIVE_ROWS_MAX: usize = 250_000;

/// Memory of one SQL view. Its first rows then fit one update.
pub const LIVE_VIEW_BYTES_MAX: usize = 48 << 20;

/// Memory of one connection's SQL views. A shared view counts in full for each who holds it.
pub const LIVE_SESSION_BYTES_MAX: usize = 96 << 20;

/// Memory of all SQL views of one wave of subscribers. Past it the largest are refused.
pub const LIVE_BYTES_MAX: usize = 512 << 20;

/// Expressions in a subscription, rules included, times its uses of tables. Planning it costs that.
pub const LIVE_PLAN_WEIGHT_MAX: usize = 20_000;

/// Branches of OR and items of IN that are each followed to their own subscribers.
pub const LIVE_ALTERNATIVES_MAX: usize = 32;

/// Rows that a view with LIMIT keeps beyond twice that, to replace those that drop out.
pub const WINDOW_SPARE_ROWS: usize = 64;

/// The largest table on which subscriptions build an index that the module did not declare.
pub const SIDE_INDEX_ROWS_MAX: usize = 500_000;

/// Memory of all such indexes of one wave of subscribers.
pub const SIDE_INDEX_BYTES_MAX: usize = 128 << 20;

/// Views that must differ only in a key before an index on it is cheaper than a scan for each.
pub const SIDE_INDEX_VIEWS_MIN: usize = 4;

/// The fan-out thread's stack: the 2 MiB that SQL may need, and as much again.
pub const FANOUT_STACK_BYTES: usize = 4 << 20;

/// How many players' budgets for updates go to one who may read everything. The console and agents
/// watch a whole crowd, not the part of it around one player.
pub const OVERSEER_BUDGETS: i64 = 8;
