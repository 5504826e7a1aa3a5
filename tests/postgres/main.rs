//! The Postgres listener, as `psql`, the `postgres` crate and Python's drivers use it.

mod access;
mod catalog;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/editions.rs"]
mod editions;
#[allow(dead_code, reason = "shared with the tests of access")]
#[path = "../access/guild.rs"]
mod guild;
#[allow(dead_code, reason = "shared with the tests of access")]
#[path = "../access/issuer.rs"]
mod issuer;
mod keep;
mod limits;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/players.rs"]
mod players;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/process.rs"]
mod process;
mod raw;
#[allow(dead_code, reason = "shared with the tests of access")]
#[path = "../access/realm.rs"]
mod realm;
mod serving;
mod sessions;
mod types;
