//! Restarts after `kill -9`, each timed from starting the program until it serves. The files are in
//! the page cache, for the starts and for the plain read alike, except in the `cold` figures.

use std::fs::{self, File};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::fs::{Advice, fadvise};
use worldkeep::limits::PAGE_ROWS;

use super::median;
use super::records::{self, Args, WORLD};
use crate::Options;
use crate::report::Report;
use crate::server::Server;

const ROUNDS: usize = 3;
/// One row in each hundredth page.
pub const STRIDE: u64 = 100 * PAGE_ROWS as u64;

fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}

fn read_seconds(files: &[PathBuf]) -> Result<f64> {
    let started = Instant::now();
    let held = black_box(files.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?);
    let seconds = started.elapsed().as_secs_f64();
    drop(held);
    Ok(seconds)
}

fn evict(files: &[PathBuf]) -> Result<()> {
    files.iter().try_for_each(|file| Ok(fadvise(File::open(file)?, 0, None, Advice::DontNeed)?))
}

/// The time of a start and of its first request. The server is left running.
fn start_seconds(server: &mut Server) -> Result<f64> {
    let started = Instant::now();
    server.restart()?;
    server.request("GET", &format!("/v1/worlds/{WORLD}"), &[])?;
    Ok(started.elapsed().as_secs_f64())
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    // Only the snapshots asked for, so that the log is still whole for the last part.
    let mut server =
        records::start(options, &["--snapshot-after", "1PB", "--snapshot-every", "1d"])?;
    args.fill(&server)?;
    let saved_bytes =
        |server: &Server| records::save(server, WORLD)?["bytes"].as_f64().context("no size");
    let started = Instant::now();
    let (full_bytes, full_seconds) = (saved_bytes(&server)?, started.elapsed().as_secs_f64());
    args.touch(&server, STRIDE)?;
    let delta_bytes = saved_bytes(&server)?;

    let snapshots = server.path(&format!("data/worlds/{WORLD}/snapshots"));
    let (files, mut reads, mut starts) = (files_in(&snapshots)?, Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        server.kill()?;
        reads.push(read_seconds(&files)?);
        starts.push(start_seconds(&mut server)?);
    }
    server.kill()?;
    let cold_read = evict(&files).and_then(|()| read_seconds(&files))?;
    let cold_start = evict(&files).and_then(|()| start_seconds(&mut server))?;
    args.audit(&server, STRIDE)?;

    server.kill()?;
    fs::remove_dir_all(&snapshots)?;
    read_seconds(&files_in(&snapshots.with_file_name("log"))?)?;
    let log_only = start_seconds(&mut server)?;
    args.audit(&server, STRIDE)?;

    let (mut report, [read, start]) =
        (Report::default(), [reads, starts].map(|s| median(s.into_iter())));
    report.set("rows", args.rows);
    report.set("random_keys", args.random_keys);
    report.set("seconds", start);
    report.set("file_read_seconds", read);
    report.set("times_file_read", start / read);
    report.set("cold_seconds", cold_start);
    report.set("cold_file_read_seconds", cold_read);
    report.set("log_only_seconds", log_only);
    report.set("full_snapshot_bytes", full_bytes);
    report.set("full_snapshot_seconds", full_seconds);
    report.set("delta_share_at_1_percent_dirty", delta_bytes / full_bytes);
    report.set("file_system", server.file_system.clone());
    Ok(report)
}
