//! The bounds of the Postgres listener.

/// Connections that have signed in: several pools of the usual ten or twenty.
pub const POSTGRES_SESSIONS_MAX: usize = 128;

/// How many of those may be players', so that guests cannot lock an operator out.
pub const POSTGRES_PLAYER_SESSIONS_MAX: usize = 96;

/// Sockets in all. The rest are signing in or cancelling, which must work when sessions are full.
pub const POSTGRES_SOCKETS_MAX: usize = 256;

/// Sockets kept open only to tell an address that it has too many. More are closed unanswered.
pub const POSTGRES_REFUSED_SOCKETS_MAX: usize = 32;

/// A message before sign-in: the longest token, and room to spare.
pub const POSTGRES_GREETING_BYTES_MAX: usize = super::TOKEN_BYTES_MAX + 1024;

/// A player's message: the longest statement, and as much again.
pub const POSTGRES_PLAYER_MESSAGE_BYTES_MAX: usize = 2 * super::PLAYER_SQL_BYTES_MAX;

/// Any other role's message: the longest statement, with the types of 65,535 parameters.
pub const POSTGRES_MESSAGE_BYTES_MAX: usize = super::SQL_BYTES_MAX + (512 << 10);

/// Such a role's parameters for one statement: the longest value, in hexadecimal.
pub const POSTGRES_BIND_BYTES_MAX: usize = 2 * super::SQL_TEXT_VALUE_BYTES_MAX;

/// Prepared statements on a connection. Drivers cache from 100 to 512.
pub const POSTGRES_STATEMENTS_MAX: usize = 1024;

/// Portals on a connection. A driver keeps one for each open cursor.
pub const POSTGRES_PORTALS_MAX: usize = 64;

/// What a player's statements, portals and unfetched rows may take on one connection.
pub const POSTGRES_PLAYER_HELD_BYTES_MAX: usize = 8 << 20;

/// The same for any other role: a million rows of 256 bytes.
pub const POSTGRES_HELD_BYTES_MAX: usize = 256 << 20;

/// Savepoints in a transaction block. Each keeps a copy of the settings.
pub const POSTGRES_SAVEPOINTS_MAX: usize = 64;

/// A setting's value, or a savepoint's name. Postgres cuts names at 63.
pub const POSTGRES_SETTING_BYTES_MAX: usize = 256;

/// Tokens in an argument of a catalog function. The longest that psql sends has 20.
pub const POSTGRES_ARGUMENT_TOKENS_MAX: usize = 64;

/// Groups of four digits before or after the point of a binary `numeric`. An `f64` needs 81.
pub const POSTGRES_NUMERIC_WEIGHT_MAX: u16 = 100;

/// Output is sent in pieces of this size, and the client must take each within the HTTP timeout.
pub const POSTGRES_PIECE_BYTES: usize = 64 << 10;

/// The time between looks at whether a connection's token still holds.
pub const POSTGRES_PASS_CHECK_MS: u64 = 250;
