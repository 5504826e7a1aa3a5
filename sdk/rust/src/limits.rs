//! The game client's bounds and periods, each with its reason.

use std::time::Duration;

/// Calls that may wait for the link, or for room in the window of receipts.
pub const WAITING_CALLS_MAX: usize = 4096;
/// The silence after which a link is lost: four pings' worth.
pub const SILENCE_MAX: Duration = Duration::from_secs(8);
/// Bytes that count as news although they complete no message. Keep-alives add up to far fewer.
pub const PROGRESS_BYTES_MIN: u64 = 4 << 10;
/// The wait before the first try to reconnect. It doubles with each failure.
pub const RETRY_WAIT_MIN: Duration = Duration::from_millis(100);
/// The longest such wait, so that players are back soon after their server is.
pub const RETRY_WAIT_MAX: Duration = Duration::from_secs(5);
/// How long closing waits for the server to hear of it.
pub const GOODBYE_WAIT: Duration = Duration::from_millis(100);
/// Reads of the socket in one poll, so that a flood cannot hold up a frame for ever.
pub const POLL_ROUNDS_MAX: usize = 64;

/// The time between pings.
pub const PING_PERIOD: Duration = Duration::from_secs(2);
/// The time between a connection's first pings, which set the clock.
pub const FIRST_PING_PERIOD: Duration = Duration::from_millis(100);
/// How many pings are sent that quickly.
pub const FIRST_PINGS: u64 = 4;
/// The round trips of which the quickest sets the clock.
pub const ROUND_TRIPS_KEPT: usize = 8;

/// Seconds of arrivals of which the earliest places the ticks. A busy server's ticks slip.
pub const ARRIVALS_KEPT_S: f64 = 2.0;
/// How much faster or slower than real time the ticks may pass while they are moved.
pub const TIMELINE_SLEW: f64 = 0.05;
/// Seconds of error past which the ticks are moved at once.
pub const TIMELINE_ERROR_S_MAX: f64 = 0.25;
/// How much faster or slower a row may move while its delay changes.
pub const DELAY_SLEW: f64 = 0.5;
/// A longer gap between a row's updates is a rest. Far entities come every 8 ticks.
pub const UPDATE_GAP_TICKS_MAX: u32 = 16;
/// The updates kept for a row: enough for the longest delay, at one on each tick.
pub const TRACK_SAMPLES_MAX: usize = 24;

/// How long a predicted row stays subscribed to exactly.
pub const PIN_TIME: Duration = Duration::from_secs(10);
/// Rows subscribed to in that way, each of which takes one of a connection's 512 views.
pub const PINS_MAX: usize = 64;
/// Seeds that must agree before a call is predicted. A coin toss passes once in 128 times.
pub const PREDICTION_SEEDS: u64 = 8;
