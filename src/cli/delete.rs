//! `worldkeep delete`.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use ureq::http::Method;

use super::Output;
use super::remote::{Remote, world_path};

/// Stop a world, disconnect its players and move its files to the server's DIR/deleted
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { world, yes, remote }: &Args, output: Output) -> Result<()> {
    if !yes {
        ensure!(std::io::stdin().is_terminal(), "pass --yes to delete world `{world}`");
        eprint!("To delete world `{world}`, type its name: ");
        let mut typed = String::new();
        std::io::stdin().read_line(&mut typed)?;
        ensure!(typed.trim() == world, "that is not its name; nothing is deleted");
    }
    let answer = remote.request(Method::DELETE, &world_path(world), Vec::new())?;
    let folder = answer["moved_to"].as_str().unwrap_or_default();
    output.print(
        &answer,
        &format!("world `{world}` is deleted; its files stay in {folder} until you remove them"),
    )
}
