//! `worldkeep save`.

use anyhow::Result;
use bytesize::ByteSize;
use ureq::http::Method;

use crate::cli::Output;
use crate::cli::remote::{Remote, world_path};

/// Take a snapshot now, and wait until it is durable and has been read back
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { world, remote }: &Args, output: Output) -> Result<()> {
    let saved = remote.request(Method::POST, &(world_path(world) + "/save"), Vec::new())?;
    let size = ByteSize(saved["bytes"].as_u64().unwrap_or_default());
    let kind = if saved["full"] == true { "the whole world" } else { "what has changed" };
    let text = format!("world `{world}` is saved at transaction {} ({size}, {kind})", saved["txn"]);
    output.print(&saved, &text)
}
