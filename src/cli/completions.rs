//! `worldkeep completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Output};

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(Args { shell }: &Args, output: Output) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut Cli::command(), "worldkeep", &mut script);
    let script = String::from_utf8(script)?;
    output.print(&script.as_str().into(), script.trim_end())
}
