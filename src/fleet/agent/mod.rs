//! The part of a supervisor that reports to a hub and takes its orders.
//!
//! It has threads of its own and touches the supervisor only through [`Control`], so nothing that
//! the hub does, or fails to do, holds the supervisor up.

mod journal;
mod link;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use self::journal::Journal;
use self::link::{Link, Trouble};
use super::limits::{
    REFUSED_GAP, REPORT_GAP_MIN, REPORT_PERIOD, RETRY_GAP_MAX, SENTENCE_BYTES_MAX,
};
use super::protocol::{Ending, Given, Report, VERSION, bounded, clipped, random_word, read_order};
use crate::supervisor::control::{Control, Outcome};

const TOKEN_VARIABLE: &str = "WORLDKEEP_FLEET_TOKEN";
const RETRY_GAP_FIRST: Duration = Duration::from_millis(250);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Fleet")]
#[group(id = "fleet_flags")]
pub struct Flags {
    /// Report to this hub and take its orders; the token is in WORLDKEEP_FLEET_TOKEN, or in a file
    #[arg(long, env = "WORLDKEEP_FLEET", value_name = "URL")]
    pub fleet: Option<String>,
    /// A file with the token from `worldkeep fleet add`; a new one there needs no restart
    #[arg(long, env = "WORLDKEEP_FLEET_TOKEN_FILE", value_name = "FILE")]
    fleet_token_file: Option<PathBuf>,
    /// PEM certificates to trust for an https hub [default: the public authorities]
    #[arg(long, env = "WORLDKEEP_FLEET_CA", value_name = "FILE")]
    fleet_ca: Option<PathBuf>,
    /// Allow plain HTTP to a hub that is not on loopback: for trusted networks only
    #[arg(long, env = "WORLDKEEP_FLEET_PLAIN_HTTP")]
    fleet_plain_http: bool,
}

/// Starts to report, if the flags name a hub. Only a mistake in them is an error.
pub fn start(flags: &Flags, control: Control, state_dir: &Path) -> Result<()> {
    let Some(url) = &flags.fleet else { return Ok(()) };
    let link = Link::new(url, flags)?;
    let journal = Journal::open(state_dir);
    let agent = Agent { link, journal, control, run: random_word(), running: None };
    let thread = thread::Builder::new().name("fleet".into());
    thread.spawn(move || agent.run()).map(drop).context("cannot start the fleet's thread")
}

struct Agent {
    link: Link,
    journal: Journal,
    control: Control,
    run: String,
    /// Gives the outcome of the order that is being carried out.
    running: Option<Receiver<Outcome>>,
}

impl Agent {
    fn run(mut self) {
        let (mut was, mut retry_gap) = (None, RETRY_GAP_FIRST);
        loop {
            let began = Instant::now();
            let answer = self.link.exchange(&Report {
                version: VERSION,
                run: self.run.clone(),
                status: bounded(self.control.status()),
                order: self.journal.last().cloned(),
            });
            let now = Some(answer.as_ref().err().map(std::mem::discriminant));
            if std::mem::replace(&mut was, now) != now {
                self.link.announce(answer.as_ref().err());
            }
            if answer.is_ok() {
                retry_gap = RETRY_GAP_FIRST;
            }
            let gap = match answer {
                Ok(Some(given)) if self.running.is_none() => {
                    self.take(given);
                    REPORT_GAP_MIN
                }
                Ok(_) => REPORT_PERIOD,
                Err(Trouble::Refused(_)) => REFUSED_GAP,
                Err(Trouble::Away(_) | Trouble::Odd(_)) => {
                    retry_gap = RETRY_GAP_MAX.min(2 * retry_gap);
                    // Hosts that lost the hub together do not all come back together.
                    let share = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
                    began.elapsed() + retry_gap.mul_f64(1.0 - share / 2.0)
                }
            };
            // Even after a slow exchange it rests a moment, to hear of an order's end.
            self.rest_until((began + gap).max(Instant::now() + REPORT_GAP_MIN));
        }
    }

    /// Or until there is news: an order has ended, or there is a new token.
    fn rest_until(&mut self, end: Instant) {
        while let Some(left) = end.checked_duration_since(Instant::now())
            && !self.link.take_new_token()
        {
            let nap = left.min(REPORT_PERIOD / 2);
            let outcome = match self.running.as_ref().map(|running| running.recv_timeout(nap)) {
                Some(Ok(outcome)) => outcome,
                Some(Err(RecvTimeoutError::Disconnected)) => Err("its thread failed".into()),
                Some(Err(RecvTimeoutError::Timeout)) => continue,
                None => {
                    thread::sleep(nap);
                    continue;
                }
            };
            self.running = None;
            return self.end(outcome);
        }
    }

    fn take(&mut self, Given { key, order }: Given) {
        if self.journal.recall(&key) {
            return;
        }
        let noted = self.journal.begin(key).map_err(|why| format!("not carried out: {why:#}"));
        let started = noted.and_then(|()| read_order(&order)).and_then(|order| {
            tracing::info!("the hub orders {order:?}");
            let ((reply, outcome), control) = (mpsc::sync_channel(1), self.control.clone());
            let thread = thread::Builder::new().name("fleet order".into());
            let thread = thread.spawn(move || _ = reply.send(control.order(order)));
            thread.map(|_| outcome).map_err(|why| format!("cannot start a thread: {why}"))
        });
        match started {
            Ok(outcome) => self.running = Some(outcome),
            Err(why) => self.end(Err(why)),
        }
    }

    fn end(&mut self, outcome: Outcome) {
        let ending = match outcome {
            Ok(what) => Ending::Done(clipped(what, SENTENCE_BYTES_MAX)),
            Err(why) => {
                let why = clipped(why, SENTENCE_BYTES_MAX);
                tracing::warn!("the hub's order failed: {why:?}");
                Ending::Failed(why)
            }
        };
        if let Err(why) = self.journal.end(ending) {
            tracing::warn!("{why:#}");
        }
    }
}
