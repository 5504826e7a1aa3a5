//! `worldkeep top`: a server's metrics, read once a second and shown as rates.

mod sample;
mod scrape;
mod screen;
mod view;

use std::io::{IsTerminal, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use ureq::http::Method;

use self::sample::Sample;
use self::scrape::{Interval, Scrape};
use self::screen::Screen;
use self::view::Style;
use super::remote::{Remote, one_line};
use super::{Output, signals};

const PERIOD: Duration = Duration::from_secs(1);
/// After this long without a sample the screen says that its figures are old.
const STALE_AFTER: Duration = Duration::from_secs(4);
/// How long one sample may take, when there is to be only one.
const PATIENCE: Duration = Duration::from_secs(30);
/// Several times the longest text that a server's limit on names allows.
const SCRAPE_BYTES_MAX: u64 = 64 << 20;
/// The lines of a sample that is printed.
const PRINTED_LINES_MAX: usize = 60;

/// Watch a server's players, memory, calls, latencies and tables
#[derive(clap::Args)]
pub struct Args {
    /// Print one sample and exit, as it does when not on a terminal
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    remote: Remote,
}

fn scrape(remote: &Remote) -> Result<Scrape> {
    let (body, mut text) = (remote.stream(Method::GET, "/metrics", Vec::new())?, String::new());
    let at = Instant::now();
    body.take(SCRAPE_BYTES_MAX).read_to_string(&mut text).context("cannot read the metrics")?;
    Scrape::parse(&text, at)
        .with_context(|| format!("{} did not answer as a Worldkeep server does", remote.server))
}

/// Samples come from a thread of their own, so that a server that hangs does not hang the keys.
fn samples(remote: Remote) -> Result<Receiver<Result<Sample>>> {
    let ((sender, samples), mut last) = (sync_channel(1), None::<Scrape>);
    let started = |scrape: &Scrape| scrape.get("process_start_time_seconds", &[]);
    std::thread::Builder::new().name("scrape".into()).spawn(move || {
        loop {
            let next = Instant::now() + PERIOD;
            let sample = scrape(&remote).map(|new| {
                let old = last.take().filter(|old| started(old) == started(&new));
                let new = &*last.insert(new);
                Some(Sample::of(&Interval { old: &old?, new }))
            });
            if sample.transpose().is_some_and(|sample| sender.send(sample).is_err()) {
                return;
            }
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
        }
    })?;
    Ok(samples)
}

pub fn run(Args { once, remote }: Args, output: Output) -> Result<()> {
    let (server, samples) = (remote.server.clone(), samples(remote)?);
    let first = samples.recv_timeout(PATIENCE);
    let sample = first.ok().with_context(|| format!("no answer from a server at {server}"))??;
    if once || output.json || !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        let lines = view::lines(&sample, PRINTED_LINES_MAX);
        let lines: Vec<_> = lines.iter().map(|line| one_line(&line.1)).collect();
        return output.print(&json!(sample), &lines.join("\n"));
    }
    watch(&server, sample, &samples)
}

fn watch(server: &str, mut sample: Sample, samples: &Receiver<Result<Sample>>) -> Result<()> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    let stop = is_stopped.clone();
    signals::on_stop(move || stop.store(true, Ordering::Relaxed))?;
    let mut screen = Screen::take_over().context("cannot use the terminal")?;
    let (mut sampled, mut failure) = (Instant::now(), None);
    while !is_stopped.load(Ordering::Relaxed) && !screen.is_asked_to_quit()? {
        match samples.try_recv() {
            Ok(Ok(new)) => (sample, sampled, failure) = (new, Instant::now(), None),
            Ok(Err(why)) => failure = Some(format!("{why:#}")),
            Err(_) => {}
        }
        let age = sampled.elapsed();
        let why = failure.as_deref().or((age > STALE_AFTER).then_some("no answer yet"));
        let title = match why {
            Some(why) => (Style::Alarm, format!("{} s old, trying again: {why}", age.as_secs())),
            None => (Style::Plain, format!("{server}   latencies are p50/p99   q quits")),
        };
        let mut lines = view::lines(&sample, screen.size().1 - 1);
        lines.insert(0, title);
        screen.draw(&lines)?;
    }
    Ok(())
}
