//! Transfers at the server's capacity, and then at a multiple of it on a fixed schedule.
//!
//! Both runs end with the checks of `transfer`, so a refused call must have changed nothing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{crowd, frontier, transfer};
use crate::Options;
use crate::report::Report;

/// The calls that one client may have unanswered, which bounds the bots' memory. It is well past
/// where the server stops reading from it.
const IN_FLIGHT_MAX: &str = "--in-flight=8192";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The multiple of capacity to offer.
    #[arg(long, default_value_t = 2.0)]
    times: f64,
    /// The connections that offer it. Too few are only made to wait, and fill no queue.
    #[arg(long, default_value_t = 512)]
    clients: usize,
    #[command(flatten)]
    pub transfers: transfer::Args,
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    ensure!((0.01..=100.0).contains(&args.times), "--times is from 0.01 to 100");
    let (options, clients) = (&crowd::one_of_two(options), format!("--clients={}", args.clients));
    let full = transfer::run_with(&args.transfers, &[&clients], options, |_| Ok(()))?;
    let capacity = full.get("tps", Value::as_f64)?;

    let (rate, mut resident) = (format!("--rate={}", capacity * args.times), Vec::new());
    let flags = [&clients, &rate, IN_FLIGHT_MAX];
    let mut report = transfer::run_with(&args.transfers, &flags, options, |server| {
        let start = Instant::now();
        (0..options.measured_seconds()).try_for_each(|second| {
            frontier::sleep_until(start + Duration::from_secs(second.into()))?;
            server.process.resident_bytes().map(|bytes| resident.push(bytes))
        })
    })?;
    let by_second = report.get("committed_by_second", Value::as_array)?;
    let worst = by_second.iter().filter_map(Value::as_f64).reduce(f64::min).unwrap_or(0.0);
    report.set("capacity_tps", capacity);
    report.set("tps_over_capacity", report.get("tps", Value::as_f64)? / capacity);
    report.set("worst_second_over_capacity", worst / capacity);
    report.set("offered_over_capacity", report.get("offered_per_s", Value::as_f64)? / capacity);
    report.set("resident_bytes_by_second", resident);
    for key in ["p99_ms", "server_peak_bytes"] {
        report.set(&format!("capacity_{key}"), full.get(key, Value::as_f64)?);
    }
    report.faults.extend(full.faults);
    Ok(report)
}
