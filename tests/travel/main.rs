//! `history` and `replay`, on real files, the real program and real clients.

mod annals;
mod commands;
mod game;
mod history;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/players.rs"]
mod players;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/process.rs"]
mod process;
mod replay;
mod watching;
