//! SQL subscriptions and row rules: in virtual time against the SQL engine, and over real sockets.

mod areas;
mod caps;
mod command;
mod events;
mod generator;
mod hard_cases;
#[allow(dead_code, reason = "shared with the tests of areas")]
#[path = "../interest/link.rs"]
mod link;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/players.rs"]
mod players;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/process.rs"]
mod process;
mod random_queries;
mod serving;
mod sharing;
mod stage;
mod town;
