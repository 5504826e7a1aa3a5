//! `worldkeep rollback`.

use anyhow::Result;
use ureq::http::Method;

use super::Output;
use super::publish::Care;
use super::remote::{Remote, world_path};

/// Return a world to the module it ran before, keeping its present data
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    #[command(flatten)]
    care: Care,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { world, care, remote }: &Args, output: Output) -> Result<()> {
    let path = format!("{}/rollback{}", world_path(world), care.query());
    let report = remote.request(Method::POST, &path, Vec::new())?;
    output.print(&report, &care.describe(world, &report))
}
