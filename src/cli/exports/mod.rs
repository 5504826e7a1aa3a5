//! The commands on worlds as text.

mod diff;
mod export;
mod flags;
mod import;

use anyhow::Result;

use super::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Export(export::Args),
    Import(import::Args),
    Diff(diff::Args),
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Export(args) => export::run(&args, output),
        Command::Import(args) => import::run(&args, output),
        Command::Diff(args) => diff::run(&args, output),
    }
}
