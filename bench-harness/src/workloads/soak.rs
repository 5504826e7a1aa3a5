//! Frontier for a long time, with players joining and leaving. The server's memory may grow by the
//! rows that were added, and hardly more.
//!
//! Growth is the median of the slopes between all pairs of samples (the Theil-Sen line), which a
//! quarter of the samples can be wrong without swaying. A row counts for its encoded size alone,
//! so its indexes count as growth beyond the rows.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Query};

use super::{frontier, median};
use crate::Options;
use crate::report::Report;
use crate::server::Server;

/// The measured window of a quick run, which only shows that the workload works.
const QUICK_SECONDS: u32 = 16;
const SAMPLES_MAX: u32 = 360;
/// The share of the run that is warm-up. By then the first leavers have been forgotten.
const WARMUP_SHARE: f64 = 1.0 / 3.0;
/// Rows read to find the mean size of a table's.
const ROWS_SIZED_MAX: u32 = 10_000;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The length of the run, of which the first third is warm-up [default: 30].
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=1440))]
    minutes: Option<u32>,
    #[command(flatten)]
    pub game: frontier::Args,
}

struct Sample {
    seconds: f64,
    resident_bytes: f64,
    rows: BTreeMap<String, f64>,
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let lengths =
        [args.minutes.map(|it| it * 60), options.seconds, options.quick.then_some(QUICK_SECONDS)];
    let mut lengths = lengths.into_iter().flatten();
    let seconds = lengths.next().unwrap_or(30 * 60);
    ensure!(lengths.next().is_none(), "give only one of --minutes, --seconds and --quick");
    let options = Options { seconds: Some(seconds), ..options.clone() };
    let mut server = frontier::start(&args.game, &options)?;
    server.call("set_forget_after", &json!([seconds.div_ceil(6).max(30)]))?;
    let stay_seconds = (seconds / 15).clamp(8, 120);
    let scenario = format!("warmup_seconds = 0\n[churn]\nstay_seconds = {stay_seconds}");
    let mut samples = Vec::new();
    let mut report = frontier::play(&args.game, &server, &options, &scenario, |end| {
        sample_until(&server, end, seconds).map(|taken| samples = taken)
    })?;
    samples.retain(|sample| sample.seconds >= f64::from(seconds) * WARMUP_SHARE);
    ensure!(samples.len() >= 2, "the run was too short to sample its memory");
    let mut row_bytes = BTreeMap::new();
    let mut owner = Client::connect(
        &server.info.target(Transport::Quic)?,
        server.world,
        Some(&server.owner_token),
    )?;
    for (table, rows) in &samples[0].rows {
        if samples.iter().any(|sample| sample.rows.get(table) != Some(rows)) {
            row_bytes.insert(table.clone(), mean_row_bytes(&mut owner, table)?);
        }
    }
    drop(owner);
    report_growth(&mut report, &samples, &row_bytes);
    frontier::audit(&mut server, &mut report)?;
    Ok(report)
}

fn sample_until(server: &Server, end: Instant, seconds: u32) -> Result<Vec<Sample>> {
    let (start, count) = (Instant::now(), SAMPLES_MAX.min(2 * seconds));
    let mut samples = Vec::new();
    for at in 1..=count {
        frontier::sleep_until(start + end.saturating_duration_since(start) * at / count)?;
        let resident_bytes = server.process.resident_bytes()? as f64;
        let mut world = server.request("GET", "/v1/worlds/frontier", &[])?;
        let rows: BTreeMap<String, f64> = serde_json::from_value(world["rows"].take())?;
        let elapsed = start.elapsed().as_secs_f64();
        if at % count.div_ceil(30) == 0 {
            let (megabytes, rows) = (resident_bytes / 1e6, rows.values().sum::<f64>());
            eprintln!("soak: {elapsed:.0} of {seconds} s, {megabytes:.1} MB resident, {rows} rows");
        }
        samples.push(Sample { seconds: elapsed, resident_bytes, rows });
    }
    Ok(samples)
}

fn mean_row_bytes(owner: &mut Client, table: &str) -> Result<f64> {
    let id = owner.subscribe(Query::Table(table.into()));
    let deadline = Instant::now() + Duration::from_secs(20);
    while !owner.view(id).is_some_and(|view| view.is_ready()) && Instant::now() < deadline {
        owner.poll(Duration::from_millis(50))?;
    }
    let view = owner.view(id).with_context(|| format!("cannot read the table `{table}`"))?;
    let (mut rows, mut bytes) = (0u32, 0);
    for entity in view.entities().take(ROWS_SIZED_MAX as usize) {
        (rows, bytes) = (rows + 1, bytes + entity.row_bytes(table)?.map_or(0, |row| row.len()));
    }
    owner.unsubscribe(id);
    Ok(bytes as f64 / f64::from(rows.max(1)))
}

/// A value at the first sample and its growth by the last, both read from the fitted line.
fn trend(samples: &[Sample], value: impl Fn(&Sample) -> f64) -> (f64, f64) {
    let points: Vec<_> =
        samples.iter().map(|it| (it.seconds - samples[0].seconds, value(it))).collect();
    let pairs = points
        .iter()
        .enumerate()
        .flat_map(|(at, one)| points[..at].iter().map(move |it| (it, one)));
    let slope = median(pairs.map(|(earlier, later)| (later.1 - earlier.1) / (later.0 - earlier.0)));
    (median(points.iter().map(|it| it.1 - slope * it.0)), slope * points[points.len() - 1].0)
}

fn report_growth(report: &mut Report, samples: &[Sample], row_bytes: &BTreeMap<String, f64>) {
    let (resident, growth) = trend(samples, |sample| sample.resident_bytes);
    let added =
        |table: &String| trend(samples, |it| it.rows.get(table).copied().unwrap_or(0.0)).1.round();
    let by_table: BTreeMap<_, _> = row_bytes.keys().map(|table| (table, added(table))).collect();
    let bytes_added: f64 = by_table.iter().map(|(&table, rows)| rows * row_bytes[table]).sum();
    let peak = samples.iter().map(|sample| sample.resident_bytes).fold(0.0, f64::max);
    report.set("memory_samples", samples.len());
    report.set("resident_bytes_after_warmup", resident as u64);
    report.set("resident_bytes_peak", peak as u64);
    report.set("growth_bytes", growth as i64);
    report.set("growth_percent", 100.0 * growth / resident);
    report.set("rows_added", by_table.values().sum::<f64>() as i64);
    report.set("rows_added_by_table", json!(by_table));
    report.set("rows_added_bytes", bytes_added as i64);
    report.set("growth_beyond_rows_percent", 100.0 * (growth - bytes_added) / resident);
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Over 100 s, 1,000 rows of 50 bytes are added to a megabyte.
    fn beyond_rows_percent(leak_bytes_per_s: f64, spikes: &[u32]) -> f64 {
        let sample = |at: u32| {
            let (seconds, spike) = (f64::from(at), if spikes.contains(&at) { 9e6 } else { 0.0 });
            let resident_bytes = 1e6 + (500.0 + leak_bytes_per_s) * seconds + spike;
            Sample { seconds, resident_bytes, rows: [("t".into(), 10.0 * seconds)].into() }
        };
        let (mut report, samples) = (Report::default(), Vec::from_iter((0..=100).map(sample)));
        report_growth(&mut report, &samples, &[("t".into(), 50.0)].into());
        report.get("growth_beyond_rows_percent", Value::as_f64).unwrap()
    }

    #[test]
    fn a_leak_shows_and_neither_rows_nor_spikes_pass_for_one() {
        assert_eq!(beyond_rows_percent(0.0, &[]), 0.0);
        assert_eq!(beyond_rows_percent(0.0, &[98, 99, 100]), 0.0);
        assert_eq!(beyond_rows_percent(300.0, &[0, 50]), 3.0);
    }
}
