//! The bounds of the server.

// The server.

/// Worlds in one process. Each has three threads.
pub const WORLDS_MAX: usize = 1024;

/// Bytes in a world's name, which is also a directory's.
pub const WORLD_NAME_BYTES_MAX: usize = 64;

/// Calls waiting for a world's executor. Further calls are refused, so overload shows at once.
pub const INTAKE_CALLS_MAX: usize = 262_144;

/// Fewer wait if running them would take longer than this, at the recent cost of a call.
pub const INTAKE_WAIT_MS: u64 = 50;

/// So many may wait whatever they cost, so that one connection or one slow call turns nobody away.
pub const INTAKE_CALLS_MIN: usize = 32_768;

/// How long an overloaded executor leaves its core to a network thread that is behind.
pub const GIVE_WAY_MS: u64 = 4;

/// The log bytes at which a batch ends early, if handing it over takes no version. They hold some
/// 400 small transactions, which run in about the time of a fast disk's sync.
pub const SLICE_BYTES: usize = 24 << 10;

/// Log bytes that a reader may have to apply to the last version.
pub const UNVERSIONED_BYTES_MAX: usize = 512 << 10;

/// How long those may have taken to run. Applying them takes less.
pub const UNVERSIONED_MS_MAX: u64 = 15;

/// The groups that those may be in.
pub const UNVERSIONED_GROUPS_MAX: usize = 256;

/// The arguments of the calls waiting for a world's executor.
pub const INTAKE_BYTES_MAX: usize = 64 << 20;

/// How long calls wait for company when none of their outcomes is wanted before the next update.
/// It turns thousands of tiny commits a second into a few hundred.
pub const LINGER_MS: u64 = 4;

/// How far the executor runs ahead of the disk, in calls and in bytes.
pub const RUN_AHEAD_CALLS_MAX: usize = 131_072;
/// See [`RUN_AHEAD_CALLS_MAX`].
pub const RUN_AHEAD_BYTES_MAX: usize = 32 << 20;

/// Committed events waiting for the next update. The log thread waits when there are more.
pub const PENDING_EVENT_BYTES_MAX: usize = 32 << 20;

/// The quiet time after which the log is sealed.
pub const SEAL_IDLE_MS: u64 = 250;

/// A batch stops at the first call that ends after this long, so that ticks, publishes and answers
/// do not wait for a long queue of slow calls.
pub const BATCH_MS: u64 = 50;

/// Answers that one round of a connection's requests may cause.
pub const ANSWER_BYTES_MAX: usize = 32 << 20;

/// HTTP connections open at once. More wait, so that they cannot use up the log's file descriptors.
pub const HTTP_CONNECTIONS_MAX: usize = 512;

/// File descriptors that WebSockets may not take: those of HTTP and Postgres connections, logs and
/// saves. Under a limit too low for that, WebSockets get an eighth of it.
pub const FILES_KEPT_FROM_WEBSOCKETS: u64 = 4_096;

/// The server stops reading from a connection with this many calls unanswered.
pub const CALLS_IN_FLIGHT_PAUSE: u32 = 2048;

/// Calls past this many unanswered are refused. It is more than a full window and a message of the
/// smallest calls, which take three bytes.
pub const CALLS_IN_FLIGHT_MAX: u32 = 131_072;

/// Subscriptions, unsubscriptions and acknowledgements from one connection in a second.
pub const CONTROLS_PER_S_MAX: u32 = 4096;

/// A connection's reliable backlog at which its updates pause. They resume when it is empty.
pub const BACKLOG_PAUSE_BYTES: usize = 64 << 10;

/// The backlog at which the server also stops reading requests, whose answers would add to it.
pub const BACKLOG_STOP_READING_BYTES: usize = 4 << 20;

/// How often backlogs are looked at while some connection has one.
pub const BACKLOG_CHECK_MS: u64 = 10;

/// How long a connection may take to say hello.
pub const HELLO_TIMEOUT_MS: u64 = 10_000;

/// Updates are handed to the kernel after this many connections, so the first need not wait for
/// the last.
pub const FLUSH_EVERY_CONNECTIONS: usize = 64;

/// How long a stopping server waits for clients to hear of it.
pub const GOODBYE_MS: u64 = 500;

/// Objects in the JSON of a call. Each takes some 600 bytes once parsed.
pub const HTTP_JSON_OBJECTS_MAX: usize = 65_536;

/// The body of an HTTP call.
pub const HTTP_BODY_BYTES_MAX: usize = 4 << 20;

// Publishing.

/// The body of a publish. The runtime has its own limit for a module.
pub const PUBLISH_BYTES_MAX: usize = 128 << 20;

/// The names and signatures that one connection may declare, which the server keeps.
pub const DECLARED_BYTES_MAX: usize = 1 << 20;

/// Requests kept for a connection while its connect hook runs. Reading pauses meanwhile.
pub const HELD_REQUEST_BYTES_MAX: usize = 4 << 20;

/// How much of a module's log is kept, in memory. Older lines are dropped.
pub const MODULE_LOG_BYTES_MAX: usize = 4 << 20;

// Running SQL.

/// Statements that may wait for a turn, in each lane.
pub const QUERIES_WAITING_MAX: usize = 256;

/// The stack of a statement's thread: twice what the deepest that is allowed can use.
pub const QUERY_STACK_BYTES: usize = 4 << 20;

/// Rows in a player's result.
pub const PLAYER_RESULT_ROWS_MAX: usize = 100_000;

/// Players' results that are waiting to be read, in all. Past it their queries are refused.
pub const PLAYER_UNREAD_BYTES_MAX: usize = 256 << 20;

/// A player's request to run SQL: the longest text, escaped, and its parameters.
pub const PLAYER_SQL_BODY_BYTES_MAX: usize = 256 << 10;

/// How long the executor may spend working out a write, while calls wait.
pub const SQL_WRITE_MS_MAX: u64 = 10_000;

/// The rows, or transactions, that a scan of the commit log hands over at once.
pub const LOG_SCAN_BATCH_ROWS: usize = 1024;

/// How often such a scan looks at its budget while it waits.
pub const LOG_SCAN_CHECK_MS: u64 = 20;

/// How long a player's query that is over its rate waits for its refusal, so that asking again at
/// once costs the server little.
pub const QUERY_REFUSAL_DELAY_MS: u64 = 250;

// Work beside play.

/// How long a backup, or a player's query, runs before it rests.
pub const PACE_BURST_MS: u64 = 2;

/// How long it then rests, which leaves it a sixth of a core.
pub const PACE_REST_MS: u64 = 10;
