//! Roles, tokens, bans, OIDC, limits and TLS, on real sockets and files.

mod bans;
mod connections;
mod flags;
mod guild;
mod issuer;
mod matrix;
mod oidc;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/players.rs"]
mod players;
#[allow(dead_code, reason = "shared with the server's tests")]
#[path = "../server/process.rs"]
mod process;
mod rates;
mod realm;
mod tokens;
