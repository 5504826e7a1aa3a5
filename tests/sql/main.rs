//! SQL as callers reach it: the route, writes, the past, the commit log, the command and its shell.

mod command;
mod commit_log;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/editions.rs"]
mod editions;
#[allow(dead_code, reason = "shared with the tests of access")]
#[path = "../access/guild.rs"]
mod guild;
mod market;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/players.rs"]
mod players;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/process.rs"]
mod process;
#[allow(dead_code, reason = "shared with the tests of access")]
#[path = "../access/realm.rs"]
mod realm;
mod route;
mod writes;
