//! `worldkeep publish`.

use anyhow::Result;
use ureq::http::Method;

use super::Output;
use super::remote::{Remote, escaped};

/// Create a world that runs one of the built-in examples
#[derive(clap::Args)]
pub struct Args {
    /// The world's name
    world: String,
    /// The example: bank or plaza
    #[arg(long, value_name = "NAME")]
    example: String,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { world, example, remote }: &Args, output: Output) -> Result<()> {
    let path = format!("/v1/worlds/{}?example={}", escaped(world), escaped(example));
    let answer = remote.signed_in()?.request(Method::PUT, &path, None)?;
    let state = if answer["created"] == true { "now runs" } else { "already runs" };
    output.print(&answer, &format!("world `{world}` {state} `{example}`"))
}
