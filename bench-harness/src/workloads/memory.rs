//! What rows cost in the server's resident memory, with its saves running as they do by default.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::records::{self, Args};
use crate::process::Running;
use crate::report::Report;
use crate::{Options, process};

/// The server compresses its log after the last call, and the allocator returns memory lazily.
const SETTLED_FOR: Duration = Duration::from_millis(1500);
const SETTLE_WAIT: Duration = Duration::from_secs(10);

/// Resident memory, once the server has been idle for a while.
pub fn settled_bytes(server: &Running) -> Result<u64> {
    let (deadline, mut cpu_seconds) = (Instant::now() + SETTLE_WAIT, server.cpu_seconds()?);
    loop {
        std::thread::sleep(SETTLED_FOR);
        process::fail_if_interrupted()?;
        let before = std::mem::replace(&mut cpu_seconds, server.cpu_seconds()?);
        if cpu_seconds - before < 0.05 || Instant::now() >= deadline {
            return server.resident_bytes();
        }
    }
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let mut server = records::start(options, &[])?;
    let empty = settled_bytes(&server.process)?;
    args.fill(&server)?;
    records::save(&server, records::WORLD)?;
    let filled = settled_bytes(&server.process)?;
    server.crash_and_restart()?;
    let restarted = settled_bytes(&server.process)?;
    args.audit(&server, 0)?;

    let (mut report, per_row) = (Report::default(), |bytes: u64| bytes as f64 / args.rows as f64);
    report.set("rows", args.rows);
    report.set("random_keys", args.random_keys);
    report.set("bytes_per_row", per_row(filled));
    report.set("bytes_per_row_after_restart", per_row(restarted));
    report.set("bytes_per_added_row", per_row(filled.saturating_sub(empty)));
    report.set("resident_bytes", filled);
    report.set("empty_server_bytes", empty);
    Ok(report)
}
