//! The commands in SQL.

use anyhow::Result;

use super::Output;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command, _: Output) -> Result<()> {
    match command {}
}
