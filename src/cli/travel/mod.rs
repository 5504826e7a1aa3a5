//! The commands on the past.

mod history;
mod replay;
mod show;
mod text;

use anyhow::Result;

use super::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    History(Box<history::Args>),
    Replay(Box<replay::Args>),
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::History(args) => history::run(*args, output),
        Command::Replay(args) => replay::run(*args, output),
    }
}
