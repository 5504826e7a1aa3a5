//! The commands and flags on who may do what.

mod ban;
mod flags;
mod token;

use anyhow::Result;
use serde_json::Value;

pub use self::flags::Flags;
use super::Output;
use super::remote::printable;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make, list and revoke tokens
    #[command(subcommand)]
    Token(token::Command),
    Ban(ban::Ban),
    Unban(ban::Unban),
    Bans(ban::Bans),
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Token(command) => token::run(command, output),
        Command::Ban(args) => args.run(output),
        Command::Unban(args) => args.run(output),
        Command::Bans(args) => args.run(output),
    }
}

fn text(value: &Value) -> String {
    printable(value.as_str().unwrap_or_default())
}

/// How long a token or a ban lasts.
fn term(entry: &Value) -> String {
    let end = entry["expires"].as_i64().and_then(|end| jiff::Timestamp::from_microsecond(end).ok());
    end.map_or("with no end".into(), |end| format!("until {end:.0}"))
}

fn print_list(output: Output, list: &Value, none: &str, line: fn(&Value) -> String) -> Result<()> {
    let entries = list.as_array().into_iter().flatten();
    let lines: Vec<_> = entries.map(|entry| line(entry).trim_end().to_owned()).collect();
    output.print(list, &if lines.is_empty() { none.into() } else { lines.join("\n") })
}
