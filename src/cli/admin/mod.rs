//! The commands that act on a running server's players and life, and RCON.

mod audit;
mod flags;
mod players;
mod rcon;
mod shutdown;

use anyhow::Result;
use serde_json::Value;

pub use self::flags::Flags;
use super::Output;
use super::remote::one_line;

#[derive(clap::Subcommand)]
pub enum Command {
    Players(players::Players),
    Broadcast(players::Broadcast),
    Kick(players::Kick),
    Shutdown(shutdown::Args),
    Audit(audit::Args),
    Rcon(rcon::Args),
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Players(args) => args.run(output),
        Command::Broadcast(args) => args.run(output),
        Command::Kick(args) => args.run(output),
        Command::Shutdown(args) => args.run(output),
        Command::Audit(args) => args.run(output),
        Command::Rcon(args) => args.run(output),
    }
}

fn word(value: &Value) -> String {
    one_line(value.as_str().unwrap_or("-"))
}

fn counted(count: &Value, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
