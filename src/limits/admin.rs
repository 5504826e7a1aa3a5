//! The bounds of RCON, the admin routes and the audit log.

/// The body of a packet in a response. Source splits here, and some clients take no more.
pub const RCON_PIECE_BYTES: usize = 4096;

/// A packet that the client takes. Minecraft sends 4,096 characters, and others do not split.
pub const RCON_REPLY_PACKET_BYTES_MAX: usize = 4 << 20;

/// A whole response that the client takes: the longest result of a statement, with room to spare.
pub const RCON_REPLY_BYTES_MAX: usize = 64 << 20;

/// The silence after a short packet that ends a response, from a server that marks no end.
pub const RCON_QUIET_MS: u64 = 500;

/// The listener's password: far more than any generator makes.
pub const RCON_PASSWORD_BYTES_MAX: usize = 1024;

/// A command after login. Most clients send 4,096 bytes at most; this leaves room for long SQL.
pub const RCON_COMMAND_BYTES_MAX: usize = 64 << 10;

/// The text of a statement's result. A console is no place for more.
pub const RCON_RESULT_BYTES_MAX: usize = 1 << 20;

/// Sockets in all, logged in or not.
pub const RCON_SOCKETS_MAX: usize = 256;

/// Those that have logged in: a few panels, bots and people.
pub const RCON_SESSIONS_MAX: usize = 64;

/// One address's sockets that have yet to log in, so that it cannot take them all.
pub const RCON_LOGINS_PER_ADDRESS_MAX: u32 = 32;

/// Wrong passwords from one address in a minute: enough for slips of the hand.
pub const RCON_FAILURES_PER_MINUTE_MAX: u32 = 5;

/// Players on a page when no number is asked for.
pub const PLAYERS_PAGE_DEFAULT: usize = 1000;

/// Players on a page: under 2 MB of JSON.
pub const PLAYERS_PAGE_MAX: usize = 10_000;

/// The body of an admin request: the longest broadcast with every byte escaped.
pub const ADMIN_BODY_BYTES_MAX: usize = 32 << 10;

/// A countdown, of a week. The wire holds 49 days.
pub const COUNTDOWN_S_MAX: u64 = 7 * 86_400;

/// The seconds before a shutdown at which players are reminded of it.
pub const COUNTDOWN_MARKS_S: [u64; 11] = [86_400, 3600, 1800, 900, 600, 300, 120, 60, 30, 10, 5];

/// How long a shutdown that is due waits for admin actions in progress, its own request included.
pub const SHUTDOWN_GRACE_MS: u64 = 5000;

/// How many of a world's backups are kept in the data directory.
pub const BACKUPS_KEPT_DEFAULT: usize = 12;

/// A file of the audit log, which is read whole to answer a request.
pub const AUDIT_FILE_BYTES: u64 = 4 << 20;

/// Its files: half a million entries of the usual size.
pub const AUDIT_FILES_MAX: usize = 32;

/// An argument or an error in an entry.
pub const AUDIT_TEXT_BYTES_MAX: usize = 1024;

/// Entries queued by those who do not wait for the disk. More are counted and left out.
pub const AUDIT_QUEUED_MAX: usize = 16_384;

/// The longest that such an entry waits for its sync.
pub const AUDIT_SYNC_MS: u64 = 1000;

/// Entries a minute for failed logins and forbidden requests, so that they cannot flush the log.
pub const AUDIT_REFUSALS_PER_MINUTE_MAX: u32 = 20;

/// Entries on a page when no number is asked for.
pub const AUDIT_PAGE_DEFAULT: usize = 100;

/// Entries on a page.
pub const AUDIT_PAGE_MAX: usize = 10_000;
