//! Runs the forester until it is killed.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use clap::Parser;
use frontier_agent::{Report, regrow_trees};
use worldkeep_client::transport::Fingerprint;
use worldkeep_client::{Target, Trust};

/// Regrows the felled trees of a Frontier world.
#[derive(Parser)]
struct Arguments {
    /// The server's QUIC address.
    #[arg(long, default_value = "127.0.0.1:7700")]
    address: SocketAddr,
    /// The fingerprint of its certificate, which `worldkeep serve` prints.
    #[arg(long)]
    fingerprint: Fingerprint,
    /// The world.
    #[arg(long, default_value = "frontier")]
    world: String,
    /// A token from `worldkeep token create --role service`.
    #[arg(long, env = "FRONTIER_AGENT_TOKEN", hide_env_values = true)]
    token: String,
}

fn main() -> ExitCode {
    let Arguments { address, fingerprint, world, token } = Arguments::parse();
    let target = Target::Quic { addr: address, trust: Trust::Pinned(fingerprint) };
    let log = |report| match report {
        Report::Watching => eprintln!("watching the stumps of `{world}`"),
        Report::Regrown(tree) => eprintln!("regrew tree {tree}"),
        Report::Refused(tree, reason) => eprintln!("tree {tree} did not regrow: {reason}"),
        Report::Disconnected(cause) => eprintln!("{cause}; trying again"),
    };
    match regrow_trees(&target, &world, &token, &AtomicBool::new(false), log) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
