//! What subscribers cost the transfers. They run twice, the second time with connections that each
//! watch one account by SQL.
//!
//! Nearly every account changes on every tick, so most of the cost is sending and receiving packets.
//! The rest, finding and encoding each watcher's changes, is the time of the fan-out's threads.

use anyhow::Result;
use serde_json::Value;

use super::{crowd, transfer};
use crate::Options;
use crate::report::Report;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The number of subscribers.
    #[arg(long, default_value_t = 10_000)]
    pub watchers: usize,
    #[command(flatten)]
    transfers: transfer::Args,
}

/// The fan-out's own thread and the shared workers have one name.
fn fan_out_cores(report: &Report) -> Result<f64> {
    let threads = report.get("server_cores_by_thread", Value::as_object)?;
    Ok(threads.get("fan").and_then(Value::as_f64).unwrap_or_default())
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let options = &crowd::one_of_two(options);
    let alone = transfer::run(&args.transfers, options)?;
    let watchers = format!("--watchers={}", args.watchers);
    let mut report = transfer::run_with(&args.transfers, &[&watchers], options, |_| Ok(()))?;
    let [tps, server_cores] = ["tps", "server_cores"].map(|key| alone.get(key, Value::as_f64));
    let (tps, added_cores) = (tps?, fan_out_cores(&report)? - fan_out_cores(&alone)?);
    report.set("fan_out_cores", added_cores);
    report.set("unwatched_tps", tps);
    report.set("tps_over_unwatched", report.get("tps", Value::as_f64)? / tps);
    report.set("fan_out_share_of_unwatched_cpu", added_cores / server_cores?);
    report.faults.extend(alone.faults);
    Ok(report)
}
