//! Every bound of the fleet, with its unit and its reason.

use std::time::Duration;

/// How often a host reports, and so how long the hub holds a report open for an order.
pub const REPORT_PERIOD: Duration = Duration::from_secs(2);
/// A host that has missed five reports is offline.
pub const SILENCE_MAX: Duration = Duration::from_secs(10);
/// A whole exchange with the hub, on a slow link. Also how long a connection to the hub may idle.
pub const EXCHANGE_TIME_MAX: Duration = Duration::from_secs(15);
/// Then a connection is closed, so one that never reads its answers does not keep its place.
pub const CONNECTION_AGE_MAX: Duration = Duration::from_secs(300);
/// The least time between two reports, so that no hub can keep a host busy.
pub const REPORT_GAP_MIN: Duration = Duration::from_millis(50);
/// The longest wait between tries while the hub is down. Hosts are back this soon after it is.
pub const RETRY_GAP_MAX: Duration = Duration::from_secs(15);
/// The wait after a refusal, which may still end: the hub may be restored from a backup.
pub const REFUSED_GAP: Duration = Duration::from_secs(60);

/// A report with every list and text at its bound, all of it escaped.
pub const REPORT_BYTES_MAX: usize = 512 << 10;
/// The hub's answer is one order at most.
pub const ANSWER_BYTES_MAX: u64 = 16 << 10;
/// An operator's request may name every host.
pub const REQUEST_BYTES_MAX: usize = 128 << 10;
/// A request's head holds little but a token.
pub const HEAD_BYTES_MAX: usize = 16 << 10;
/// A connection for every host, and as many again for those that have not yet timed out.
pub const CONNECTIONS_MAX: u32 = 4 * HOSTS_MAX;
/// Every host may be behind one router.
pub const CONNECTIONS_PER_ADDRESS_MAX: u32 = HOSTS_MAX + 100;
/// Changes that wait for the disk at once. They share its syncs.
pub const CALLS_AT_ONCE_MAX: usize = 16;

/// The page and `fleet hosts` list them all in one answer.
pub const HOSTS_MAX: u32 = 1000;
/// As long as one part of a DNS name.
pub const HOST_NAME_BYTES_MAX: usize = 63;
/// A file's name, a threshold, a profile or an order's key.
pub const WORD_BYTES_MAX: usize = 255;
/// An alert or an outcome. Longer ones are cut.
pub const SENTENCE_BYTES_MAX: usize = 1000;
/// More than any game shows on one line, and it fits an RCON packet.
pub const BROADCAST_BYTES_MAX: usize = 500;
/// Several days of hourly backups.
pub const BACKUPS_SHOWN_MAX: usize = 100;
/// More than a crash loop raises.
pub const ALERTS_SHOWN_MAX: usize = 50;

/// A host takes one order at a time, and a longer queue would expire.
pub const OPEN_ORDERS_PER_HOST_MAX: usize = 10;
/// The world's log has the older ones for as long as it is kept.
pub const ORDERS_KEPT_PER_HOST: usize = 30;
/// Likewise.
pub const ROLLOUTS_KEPT: usize = 20;
/// Orders that a host remembers, so as not to repeat one for a hub that was restored. It needs
/// those of the last `--order-ttl`, since older ones have expired.
pub const KEYS_REMEMBERED: usize = 1000;
/// A hub that starts up does not go on with a rolling restart that has stood still this long.
pub const ROLLOUT_PAUSE_MAX: Duration = Duration::from_secs(3600);

/// A host's state is saved when it changes in more than its figures, but no more often than this.
pub const SAVE_GAP_MIN: Duration = Duration::from_secs(10);
/// And this often if only its figures change.
pub const SAVE_GAP_MAX: Duration = Duration::from_secs(300);
/// The history that the hub's world keeps.
pub const HISTORY_BYTES_MAX: u64 = 256 << 20;
