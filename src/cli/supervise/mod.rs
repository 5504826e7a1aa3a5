//! `worldkeep supervise`, and the commands that go with it.

mod backups;
mod orders;
mod places;
mod run;

use anyhow::Result;

use super::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Supervise(Box<run::Args>),
    Supervisor(orders::Args),
    Backups(backups::Args),
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Supervise(args) => run::run(*args),
        Command::Supervisor(args) => orders::run(args, output),
        Command::Backups(args) => backups::run(args, output),
    }
}
