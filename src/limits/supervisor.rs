//! Bounds on what a supervisor reads, keeps and waits for.

use std::time::Duration;

/// Files and folders in a save. A Minecraft world with years of players has some tens of thousands.
pub const SAVE_ENTRIES_MAX: usize = 2_000_000;

/// Files whose sizes are remembered one by one. The largest are kept.
pub const SAVE_FILES_MEASURED_MAX: usize = 1024;

/// Bytes kept of a game's answer or a command's output, which are only searched and quoted.
pub const GAME_ANSWER_BYTES_MAX: usize = 1 << 20;

/// The wait for any answer from a game but that to a save.
pub const GAME_ANSWER_TIME_MAX: Duration = Duration::from_secs(10);

/// Bytes in a broadcast. Minecraft drops an RCON command of more than about 1,400.
pub const SUPERVISOR_BROADCAST_BYTES_MAX: usize = 1000;

/// Alerts that wait for a slow webhook. Later ones are only logged.
pub const ALERTS_QUEUED_MAX: usize = 256;

/// Alerts in a supervisor's status.
pub const ALERTS_SHOWN_MAX: usize = 20;

/// Backups in a supervisor's status.
pub const BACKUPS_SHOWN_MAX: usize = 50;

/// The longest wait before a server that has crashed is started again.
pub const BACKOFF_MAX: Duration = Duration::from_secs(60);
