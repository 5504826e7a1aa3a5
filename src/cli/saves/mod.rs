//! The commands that save, check and bring back worlds.

mod backup;
mod flags;
mod fork;
mod repair;
mod restore;
mod rewind;
mod save;
mod stopped;
mod verify;

use anyhow::Result;

pub use self::flags::Flags;
pub use self::stopped::{Place, Stopped};
use super::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Save(save::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Verify(verify::Args),
    Repair(repair::Args),
    Rewind(rewind::Args),
    Fork(fork::Args),
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Save(args) => save::run(&args, output),
        Command::Backup(args) => backup::run(&args, output),
        Command::Restore(args) => restore::run(&args, output),
        Command::Verify(args) => verify::run(&args, output),
        Command::Repair(args) => repair::run(&args, output),
        Command::Rewind(args) => rewind::run(&args, output),
        Command::Fork(args) => fork::run(&args, output),
    }
}
