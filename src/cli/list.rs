//! `worldkeep list`.

use anyhow::Result;
use serde_json::Value;
use ureq::http::Method;

use super::Output;
use super::publish::short_name;
use super::remote::{Remote, printable};

/// List a server's worlds
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { remote }: &Args, output: Output) -> Result<()> {
    let worlds = remote.request(Method::GET, "/v1/worlds", Vec::new())?;
    let line = |world: &Value| {
        let (name, module) =
            (world["world"].as_str().unwrap_or_default(), short_name(&world["module"]));
        match world["stopped"].as_str() {
            Some(why) => format!("{name:<24} stopped: {}", printable(why)),
            None => format!("{name:<24} {module:<22} transaction {}", world["txn"]),
        }
    };
    let lines: Vec<_> = worlds.as_array().into_iter().flatten().map(line).collect();
    output.print(&worlds, &if lines.is_empty() { "no worlds".into() } else { lines.join("\n") })
}
