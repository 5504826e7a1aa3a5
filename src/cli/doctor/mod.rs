//! `worldkeep doctor`: measures the host, judges the measurements, and says what to change.
//!
//! It takes no lock, binds no server's port and keeps no file, so it may run beside a server.

mod disk;
mod facts;
mod host;
mod judge;

use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use serde_json::json;
use worldkeep::log::IoMode;

use self::facts::{Facts, Plan};
use self::judge::{Finding, Verdict};
use super::{Output, Reported, saves};

/// Check that this host suits a server, and say what to change
#[derive(clap::Args)]
pub struct Args {
    /// The server's data directory, which need not exist yet
    #[arg(long, env = "WORLDKEEP_DATA", default_value = "worldkeep-data", value_name = "DIR")]
    data: PathBuf,
    /// How many players are to be connected at once
    #[arg(long, default_value_t = 1000, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    players: u32,
    /// How the server is to write its log: auto, uring or pwrite
    #[arg(long, env = "WORLDKEEP_IO", default_value = "auto", value_name = "MODE")]
    io: IoMode,
    #[command(flatten)]
    saves: Box<saves::Flags>,
}

pub fn run(args: Args, output: Output) -> Result<()> {
    let plan = Plan {
        data: std::path::absolute(&args.data)?,
        players: args.players.into(),
        needs_uring: args.io == IoMode::Uring,
        history_bytes: args.saves.into_saving()?.retention.bytes,
    };
    let uring = host::uring();
    let io = if uring.refusal.is_some() { IoMode::Pwrite } else { args.io };
    let facts = Facts {
        uring,
        udp: host::udp().map_err(|why| why.to_string()),
        files_max: host::files_max(),
        memory: host::memory().map_err(|why| why.to_string()),
        huge_pages: host::huge_pages(),
        clock: host::clock(),
        disk: disk::measure(&plan.data, io),
    };
    let findings = judge::judge(&facts, &plan);
    let failed = findings.iter().filter(|finding| finding.verdict == Verdict::Fail);
    let failed: Vec<_> = failed.map(|finding| finding.check).collect();
    let report = json!({ "ok": failed.is_empty(), "findings": findings, "measured": facts });
    output.print(&report, &findings.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    match failed.is_empty() {
        true => Ok(()),
        false => Err(Reported(format!("a server cannot work here: {}", failed.join(", "))).into()),
    }
}

fn describe(Finding { check, verdict, found, change }: &Finding) -> String {
    let verdict = match verdict {
        Verdict::Ok => "ok",
        Verdict::Warn => "warn",
        Verdict::Fail => "FAIL",
    };
    let changes: String = change.iter().map(|line| format!("\n{:20}> {line}", "")).collect();
    format!("{verdict:6}{check:14}{}{changes}", super::remote::printable(found))
}
