//! The server on real sockets and files: in this process, and as the `worldkeep` program.

mod admin;
mod audit;
mod breaches;
mod calls;
mod commands;
mod console;
mod crashes;
mod durability;
mod editions;
mod gated_disk;
mod http;
mod lobby;
mod notifying;
mod operator;
mod players;
mod process;
mod rcon;
mod rcon_client;
mod resuming;
mod sandboxed;
mod scrubbing;
mod site;
mod subscriptions;
mod swaps;
mod tally;
mod websocket;
