//! The adaptive executor against its own serial path, with no network and no disk.
//!
//! Both run the same batches in short alternating rounds, so that a change in the host's speed
//! falls on both. A speed-up is the median of the rounds' ratios. Both must end in the same rows.

mod rules;

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use load_bot::transfer::draw_pairs;
use worldkeep::store::Version;
use worldkeep::txn::{Batch, Executor, Strategy};
use worldkeep_module::{Data, Identity};

use super::median;
use crate::profile::Profile;
use crate::report::Report;
use crate::{Options, process};

const ACCOUNTS: u32 = 100_000;
const OPENING_BALANCE: i64 = 1_000_000_000_000;
const BATCH_CALLS: usize = 2048;
const ZIPF: f64 = 1.5;
/// How long a computing reducer computes.
const COMPUTE_TIME: Duration = Duration::from_micros(20);
/// Batches in a round, chosen so that a round takes about a tenth of a second.
const COMPUTE_BATCHES: usize = 3;
const TRANSFER_BATCHES: usize = 200;
/// Coprime with `ACCOUNTS`, so that its multiples are distinct accounts all over the table.
const DISJOINT_STRIDE: u32 = 7919;
const ROUNDS_MIN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The size of the worker pool [default: one for each core].
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run(args: &Args, options: &Options) -> Result<Report> {
    let threads = args.threads.map_or(0, usize::from);
    // As in the server, the committer is one of the pool's threads.
    let _pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build()?;
    let mut report = Report::default();
    report.set("threads", rayon::current_num_threads());
    report.set("batch_calls", BATCH_CALLS);

    let rounds = calibrate();
    report.set("compute_us", time_churn(rounds).as_secs_f64() * 1e6);
    let pairs = draw_pairs(ACCOUNTS, ZIPF, TRANSFER_BATCHES * BATCH_CALLS, 1)?;
    let computed = COMPUTE_BATCHES * BATCH_CALLS;
    let disjoint = (0..computed as u32).map(|at| (at * DISJOINT_STRIDE % ACCOUNTS, rounds));
    let transfers = pairs.iter().zip((1..=100i64).cycle()).map(|(pair, by)| (pair.0, pair.1, by));
    let contended = pairs[..computed].iter().map(|&(from, to)| (from, to, rounds));
    let cases = [
        ("disjoint", batches("compute", disjoint)?),
        ("contended", batches("transfer", transfers)?),
        ("contended_compute", batches("compute_and_transfer", contended)?),
    ];

    let time_each = Duration::from_secs(options.measured_seconds().into()) / cases.len() as u32;
    let profile = options.profile.as_deref().map(|file| Profile::start(file, std::process::id()));
    let profile = profile.transpose()?;
    for (name, batches) in &cases {
        eprintln!("measuring {name}");
        compare(name, batches, time_each, &mut report)?;
    }
    profile.map(Profile::finish).transpose()?;
    Ok(report)
}

/// The rounds of `churn` that take `COMPUTE_TIME` on this host.
fn calibrate() -> u32 {
    const TRIAL_ROUNDS: u32 = 100_000;
    (f64::from(TRIAL_ROUNDS) * COMPUTE_TIME.div_duration_f64(time_churn(TRIAL_ROUNDS))) as u32
}

fn time_churn(rounds: u32) -> Duration {
    let trial = |start| {
        let started = Instant::now();
        black_box(rules::churn(black_box(start), black_box(rounds)));
        started.elapsed().as_secs_f64()
    };
    Duration::from_secs_f64(median((0..501).map(trial)))
}

fn batches<T: Data>(reducer: &str, calls: impl Iterator<Item = T>) -> Result<Vec<Batch>> {
    let id = rules::module().schema().reducer_id(reducer).context("no such reducer")?;
    let (mut batches, mut encoded) = (Vec::new(), Vec::new());
    for (at, args) in calls.enumerate() {
        if at % BATCH_CALLS == 0 {
            batches.push(Batch::default());
        }
        encoded.clear();
        args.encode(&mut encoded);
        batches[at / BATCH_CALLS].push(id, Identity::default(), &encoded);
    }
    Ok(batches)
}

fn seeded(strategy: Strategy) -> Result<Executor> {
    let module = rules::module();
    let mut executor = Executor::new(Version::new(module.schema().clone())?, module, strategy);
    play(&mut executor, &batches("seed", [(ACCOUNTS, OPENING_BALANCE)].into_iter())?)?;
    Ok(executor)
}

/// Runs a round and returns its seconds.
fn play(executor: &mut Executor, batches: &[Batch]) -> Result<f64> {
    let started = Instant::now();
    for batch in batches {
        // The server's readers hold the last version, which makes each batch copy its pages.
        let held = executor.version().clone();
        let committed = executor.run(batch).txn_count as usize;
        ensure!(committed == batch.len(), "{committed} of {} calls committed", batch.len());
        drop(held);
    }
    Ok(started.elapsed().as_secs_f64())
}

fn compare(name: &str, batches: &[Batch], time: Duration, report: &mut Report) -> Result<()> {
    let (mut serial, mut adaptive) = (seeded(Strategy::Serial)?, seeded(Strategy::Adaptive)?);
    // An untimed round warms the caches and lets the planner learn the reducer's cost.
    play(&mut serial, batches)?;
    play(&mut adaptive, batches)?;
    let (before, deadline, mut rounds) = (adaptive.stats(), Instant::now() + time, Vec::new());
    while rounds.len() < ROUNDS_MIN || Instant::now() < deadline {
        process::fail_if_interrupted()?;
        rounds.push(if rounds.len() % 2 == 0 {
            (play(&mut serial, batches)?, play(&mut adaptive, batches)?)
        } else {
            let adaptive_seconds = play(&mut adaptive, batches)?;
            (play(&mut serial, batches)?, adaptive_seconds)
        });
    }

    let (after, calls) = (adaptive.stats(), batches.iter().map(Batch::len).sum::<usize>() as f64);
    let speculated = (after.speculated - before.speculated) as f64;
    let mut set = |key: &str, value: f64| report.set(&format!("{key}_{name}"), value);
    set("speedup", median(rounds.iter().map(|(serial, adaptive)| serial / adaptive)));
    set("serial_us", median(rounds.iter().map(|round| round.0)) * 1e6 / calls);
    set("adaptive_us", median(rounds.iter().map(|round| round.1)) * 1e6 / calls);
    set("speculated_share", speculated / (after.calls - before.calls) as f64);
    set("abort_share", (after.aborted - before.aborted) as f64 / speculated);
    let shared = (after.speculation_time - before.speculation_time).as_secs_f64();
    let serial_part = (after.validation_time - before.validation_time).as_secs_f64();
    set("validation_us", serial_part * 1e6 / speculated);
    set("validation_share", serial_part / (serial_part + shared));
    let fault = format!("{name}: the adaptive and serial paths ended in different rows");
    report.check(rows(&serial)? == rows(&adaptive)?, fault);
    Ok(())
}

fn rows(executor: &Executor) -> Result<Vec<(u32, i64, u64)>> {
    let table = executor.version().table_named("account").context("no table of accounts")?;
    let mut rows = table.rows().map(|row| row.decode()).collect::<Result<Vec<_>, _>>()?;
    rows.sort_unstable();
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_calls_in_another_order_end_in_different_rows() {
        let after = |strategy, calls: [(u32, u32, u32); 2]| {
            let mut executor = seeded(strategy).unwrap();
            play(&mut executor, &batches("compute_and_transfer", calls.into_iter()).unwrap())
                .unwrap();
            rows(&executor).unwrap()
        };
        let (first, second) = ((0, 1, 10), (1, 0, 10));
        let expected = after(Strategy::Serial, [first, second]);
        assert!(expected == after(Strategy::Parallel, [first, second]));
        assert!(expected != after(Strategy::Serial, [second, first]));
    }

    #[test]
    fn a_failed_call_spoils_the_round() {
        let overdraft = batches("transfer", [(0u32, 1u32, i64::MAX)].into_iter()).unwrap();
        assert!(play(&mut seeded(Strategy::Serial).unwrap(), &overdraft).is_err());
    }
}
