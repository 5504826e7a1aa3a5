//! The world of plain rows that several workloads share.

use anyhow::{Result, ensure};
use clap::ArgAction;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use worldkeep_client::transport::Transport;

use crate::modules::Backend;
use crate::server::Server;
use crate::{Options, process};

pub const WORLD: &str = "records";
pub const ROWS_PER_CALL: u64 = 50_000;

#[derive(clap::Args, Clone, Copy)]
pub struct Args {
    /// The number of rows.
    #[arg(long, default_value_t = 10_000_000, value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    pub rows: u64,
    /// Their keys: 0, 1, 2 and so on, or random 64-bit numbers.
    #[arg(long = "keys", value_name = "KIND", default_value = "dense", action = ArgAction::Set)]
    #[arg(value_parser = PossibleValuesParser::new(["dense", "random"]).map(|kind| kind == "random"))]
    pub random_keys: bool,
}

/// A server whose one world is empty.
pub fn start(options: &Options, flags: &'static [&'static str]) -> Result<Server> {
    ensure!(
        options.backend == Backend::Wasm,
        "this workload's module is not linked into the server"
    );
    Server::start_with(options, WORLD, Transport::Quic, flags)
}

pub fn save(server: &Server, world: &str) -> Result<Value> {
    server.request("POST", &format!("/v1/worlds/{world}/save"), &[])
}

impl Args {
    fn call(self, server: &Server, reducer: &str, [a, b]: [u64; 2]) -> Result<()> {
        let args = json!([a, b, !self.random_keys]).to_string();
        server
            .request("POST", &format!("/v1/worlds/{WORLD}/call/{reducer}"), args.as_bytes())
            .map(drop)
    }

    pub fn fill(self, server: &Server) -> Result<()> {
        eprintln!("inserting {} rows", self.rows);
        (0..self.rows).step_by(ROWS_PER_CALL as usize).try_for_each(|first| {
            process::fail_if_interrupted()?;
            self.call(server, "fill", [first, ROWS_PER_CALL.min(self.rows - first)])
        })
    }

    /// Changes each `stride`th row.
    pub fn touch(self, server: &Server, stride: u64) -> Result<()> {
        self.call(server, "touch", [self.rows, stride])
    }

    /// Fails unless the rows are right. `stride` is that of the one touch, or 0.
    pub fn audit(self, server: &Server, stride: u64) -> Result<()> {
        self.call(server, "audit", [self.rows, stride])
    }
}
