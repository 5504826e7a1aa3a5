//! The bounds of tokens and rates. `docs/access.md` has the defaults that an operator can change.

// Tokens and bans.

/// Bytes in a token. An OIDC token that lists many groups takes a few thousand.
pub const TOKEN_BYTES_MAX: usize = 16 << 10;

/// Tokens, revocations and bans together. Each change writes all of them, some 100 bytes apiece.
pub const ACCESS_ENTRIES_MAX: usize = 250_000;

/// Bytes in a token's name.
pub const TOKEN_NAME_BYTES_MAX: usize = 64;

/// Bytes in a ban's reason, which must fit in the reason for closing a connection.
pub const BAN_REASON_BYTES_MAX: usize = 400;

/// The body of a request that makes a token or a ban.
pub const ACCESS_BODY_BYTES_MAX: usize = 16 << 10;

/// How often every connection's token is looked at, and so how long one outlives its expiry.
pub const PATROL_MS: u64 = 500;

/// Connections looked at in one round of a shard, so that a ban stalls nobody's updates.
pub const PATROL_ROUND_CONNECTIONS_MAX: usize = 1024;

// Rates.

/// Identities, and likewise addresses, whose use is remembered while they are not connected. Past
/// this they are forgotten, which forgives them, since refusing newcomers would be worse.
pub const ACCOUNTS_IDLE_MAX: usize = 262_144;

/// Reducers with a rate of their own. Each takes eight bytes for every identity.
pub const REDUCER_RATES_MAX: usize = 64;

/// A call counts as one more against its identity's rate for each this many bytes of arguments.
pub const CALL_UNIT_BYTES: usize = 4 << 10;

/// Calls of one identity refused for a reducer's rate in a second. Then it stops being read.
pub const REFUSALS_PER_S_MAX: u32 = 100;

/// The least time for which a connection over its rate is left unread, so that it is served in
/// batches and not with a wake-up for each call.
pub const THROTTLE_MS_MIN: u64 = 50;

// OIDC.

/// Issuers. Each has a thread that fetches its keys.
pub const OIDC_ISSUERS_MAX: usize = 32;

/// Tokens waiting to be checked, and likewise for one issuer's keys. More are refused.
pub const OIDC_WAITING_MAX: usize = 4096;

/// Bytes in a discovery document or a key set.
pub const OIDC_DOCUMENT_BYTES_MAX: u64 = 1 << 20;

/// Usable keys in a key set. A token that names no key is tried against all of them.
pub const OIDC_KEYS_MAX: usize = 64;

/// The time for one fetch. Two of them fit in the time that a hello may take.
pub const OIDC_FETCH_MS: u64 = 4000;

/// The least time between fetches that tokens cause, and between tries after a failure.
pub const OIDC_REFETCH_MS: u64 = 10_000;

/// How long keys stay in use while their issuer cannot be reached.
pub const OIDC_KEYS_STALE_S_MAX: u64 = 24 * 3600;

/// How far an issuer's clock may run ahead, for `nbf`. There is no such grace after `exp`.
pub const OIDC_CLOCK_SKEW_S: f64 = 60.0;

// HTTP.

/// The slowest that a body may arrive on average, once the time limit for a request has passed.
pub const HTTP_BODY_BYTES_PER_S_MIN: u32 = 16 << 10;

/// Bytes in a request's line and headers. It leaves room for the largest token.
pub const HTTP_HEAD_BYTES_MAX: usize = 64 << 10;

/// Connections past their address's limit that are kept long enough to be told so.
pub const HTTP_REFUSED_CONNECTIONS_MAX: usize = 32;
