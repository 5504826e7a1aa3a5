//! Transfers in the `bank` example, as fast as the server will take them.
//!
//! The loop is closed: each client keeps a fixed number of calls in flight, and a call is due the
//! moment that an earlier one is answered. With a rate, it is open.

#[doc(hidden)]
pub mod bank;
mod keys;
mod open_loop;
mod teller;
mod watchers;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use worldkeep_client::Target;

use self::bank::{Bank, Clients, News};
pub use self::keys::{digest_term, draw_pairs};
pub use self::open_loop::Offered;
use self::teller::{Ledger, Teller, Window};
use self::watchers::Watched;
use crate::error::require;
use crate::{Error, Phase, fetch_rows, swarm};

/// Pairs drawn ahead and then repeated: enough to touch every one of 100,000 accounts.
const PAIRS: usize = 1 << 20;
const CLIENTS_MAX: usize = 100_000;
const IN_FLIGHT_MAX: usize = 65_536;
/// The wait, after the ramp, for every client to be welcomed.
const JOIN_WAIT: Duration = Duration::from_secs(20);
/// The wait for the last outcomes.
const SETTLE_WAIT: Duration = Duration::from_secs(10);
/// The same in an open loop, which leaves every queue full.
const DRAIN_WAIT: Duration = Duration::from_secs(60);
/// The longest that any thread goes without looking at the others.
const STEP: Duration = Duration::from_millis(5);

/// What to run.
#[derive(Debug, Clone)]
pub struct Config<B = Target> {
    /// The server.
    pub target: B,
    /// A world that runs the `bank` example and is seeded.
    pub world: String,
    /// How many accounts it has.
    pub accounts: u32,
    /// The skew of the choice of accounts; 0 is uniform.
    pub zipf: f64,
    /// Connections.
    pub clients: usize,
    /// The calls that each keeps in flight.
    pub in_flight: usize,
    /// Calls to offer in a second, in all, whatever the server does. `in_flight` is then a bound.
    pub rate: Option<f64>,
    /// More connections, each subscribed by SQL to one account.
    pub watchers: usize,
    /// The length of the measured window.
    pub seconds: f64,
    /// How long the load runs before it is measured.
    pub warmup_seconds: f64,
    /// The share of datagrams dropped in each direction.
    pub loss: f64,
    /// Seeds the accounts and the losses.
    pub seed: u64,
    /// The threads that run clients.
    pub threads: usize,
}

/// The result of a run. Counts and the digest include the warm-up.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Report {
    /// Connections.
    pub clients: usize,
    /// The calls that each kept in flight.
    pub in_flight: usize,
    /// The skew of the choice of accounts.
    pub zipf: f64,
    /// The length of the measured window.
    pub seconds: f64,
    /// Commits acknowledged in the window, in a second.
    pub tps: f64,
    /// From a call to its outcome, for every call that was in flight during the window.
    pub p50_ms: f64,
    /// The same at the 99th percentile.
    pub p99_ms: f64,
    /// The same at worst.
    pub max_ms: f64,
    /// Transfers acknowledged as durable.
    pub committed: u64,
    /// Transfers refused.
    pub failed: u64,
    /// Transfers with no outcome. Each counts with the time that was spent waiting for it.
    pub unanswered: u64,
    /// The reason for one refused transfer.
    pub first_failure: Option<String>,
    /// The sum of [`digest_term`] over both sides of every committed transfer, in hex.
    pub digest: String,
    /// Connections that each watched one account.
    pub watchers: usize,
    /// The updates that they got in the window, in all, in a second.
    pub watcher_updates_per_s: f64,
    /// The size of those messages, without the transport's own bytes.
    pub watcher_bytes_per_s: f64,
    /// Watchers whose copy did not end as the server's row.
    pub mismatched_watchers: usize,
    /// With a rate, what was offered and refused. Such refusals are not among the failed.
    #[serde(flatten)]
    pub offered: Option<Offered>,
}

impl Report {
    /// What was wrong, as opposed to slow. Empty after a correct run.
    pub fn faults(&self) -> Vec<String> {
        let counts = [(self.failed, "failed"), (self.unanswered, "got no answer")];
        let faults = counts.iter().filter(|fault| fault.0 > 0);
        let stale = self.mismatched_watchers;
        let stale = (stale > 0).then(|| format!("{stale} watchers ended with the wrong balance"));
        faults.map(|(count, what)| format!("{count} transfers {what}")).chain(stale).collect()
    }
}

/// What the threads share.
struct Stage<'a, B> {
    config: &'a Config<B>,
    pairs: Vec<(u32, u32)>,
    opened: Instant,
    clients_welcomed: AtomicUsize,
    window: OnceLock<Window>,
    clients_answered: AtomicUsize,
    watchers_ready: AtomicUsize,
    /// Each account's balance once the transfers have ended, by id.
    balances: OnceLock<Vec<(u32, i64)>>,
    watchers_matched: AtomicUsize,
    is_over: AtomicBool,
}

/// Runs transfers, and calls `progress` at the start of each phase.
///
/// # Errors
///
/// If a setting is out of range, or a client cannot connect or loses its connection.
pub fn run(config: &Config<impl Bank>, progress: impl FnMut(Phase)) -> Result<Report, Error> {
    let &Config { clients, in_flight, watchers, zipf, seconds, threads, .. } = config;
    swarm::check_settings(threads, config.loss, config.warmup_seconds, Some(seconds))?;
    require((1..=CLIENTS_MAX).contains(&clients), format!("use 1 to {CLIENTS_MAX} clients"))?;
    require(watchers <= CLIENTS_MAX, format!("use at most {CLIENTS_MAX} watchers"))?;
    let rule = format!("keep 1 to {IN_FLIGHT_MAX} calls in flight");
    require((1..=IN_FLIGHT_MAX).contains(&in_flight), rule)?;
    let is_sane = config.rate.is_none_or(|rate| (1.0..=1e10).contains(&rate));
    require(is_sane, "offer 1 to 10,000,000,000 calls a second")?;
    let stage = &Stage {
        config,
        pairs: draw_pairs(config.accounts, zipf, PAIRS, config.seed)?,
        opened: Instant::now(),
        clients_welcomed: AtomicUsize::new(0),
        window: OnceLock::new(),
        clients_answered: AtomicUsize::new(0),
        watchers_ready: AtomicUsize::new(0),
        balances: OnceLock::new(),
        watchers_matched: AtomicUsize::new(0),
        is_over: AtomicBool::new(false),
    };
    let (play, watch) = (|share| play(stage, share), |share| watchers::watch(stage, share));
    let mut watched: Vec<Watched> = Vec::new();
    let lead = || {
        let lead = || lead(stage, progress);
        swarm::run_threads(watchers, threads, &stage.is_over, watch, lead).map(|all| watched = all)
    };
    let mut all = Ledger::default();
    swarm::run_threads(clients, threads, &stage.is_over, play, lead)?
        .into_iter()
        .for_each(|ledger| all.add(ledger));
    Ok(Report {
        clients,
        in_flight,
        zipf,
        seconds,
        tps: all.committed_in_window as f64 / seconds,
        p50_ms: all.latency.percentile_ms(50.0),
        p99_ms: all.latency.percentile_ms(99.0),
        max_ms: all.latency.percentile_ms(100.0),
        committed: all.committed,
        failed: all.failed,
        unanswered: all.unanswered,
        first_failure: all.first_failure,
        digest: format!("{:016x}", all.digest),
        watchers,
        watcher_updates_per_s: watched.iter().map(|w| w.updates).sum::<u64>() as f64 / seconds,
        watcher_bytes_per_s: watched.iter().map(|w| w.bytes).sum::<u64>() as f64 / seconds,
        mismatched_watchers: watchers - stage.watchers_matched.load(Relaxed),
        offered: all.offers.zip(config.rate).map(|(offers, rate)| offers.report(rate, seconds)),
    })
}

fn lead(stage: &Stage<'_, impl Bank>, mut progress: impl FnMut(Phase)) -> Result<(), Error> {
    let Config { clients, watchers, warmup_seconds, seconds, .. } = *stage.config;
    let mut pass = |phase, deadline: Instant, is_done: &dyn Fn() -> bool| {
        progress(phase);
        while Instant::now() < deadline && !is_done() {
            if stage.is_over.load(Relaxed) {
                return Err(Error::Stopped);
            }
            std::thread::sleep(STEP.min(deadline.saturating_duration_since(Instant::now())));
        }
        Ok(())
    };
    let deadline = stage.opened + swarm::ramp_time(clients + watchers) + JOIN_WAIT;
    let have_joined = || {
        stage.clients_welcomed.load(Relaxed) + stage.watchers_ready.load(Relaxed)
            == clients + watchers
    };
    pass(Phase::Joining, deadline, &have_joined)?;
    if !have_joined() {
        return Err(Error::TimedOut("waiting for the clients to be welcomed".into()));
    }
    let start = Instant::now() + Duration::from_secs_f64(warmup_seconds);
    let window = stage.window.get_or_init(|| start..start + Duration::from_secs_f64(seconds));
    pass(Phase::WarmingUp, window.start, &|| false)?;
    pass(Phase::Measuring, window.end, &|| false)?;
    let are_answered = || stage.clients_answered.load(Relaxed) == clients;
    let wait = if stage.config.rate.is_some() { DRAIN_WAIT } else { SETTLE_WAIT };
    pass(Phase::Settling, window.end + wait, &are_answered)?;
    if watchers > 0 {
        let mut balances =
            fetch_rows(stage.config.target.watched()?, &stage.config.world, None, "account")?;
        balances.sort_unstable();
        stage.balances.get_or_init(|| balances);
    }
    let all_match = || stage.watchers_matched.load(Relaxed) == watchers;
    pass(Phase::Settling, Instant::now() + SETTLE_WAIT, &all_match)
}

fn play<B: Bank>(stage: &Stage<'_, B>, share: std::ops::Range<usize>) -> Result<Ledger, Error> {
    let config = stage.config;
    let mut clients = B::clients(config, share.clone())?;
    let (mut ledger, mut dialled) = (Ledger::default(), 0);
    let window = loop {
        match stage.window.get() {
            Some(window) => break window,
            None if stage.is_over.load(Relaxed) => return Ok(ledger),
            None => {}
        }
        let now = Instant::now();
        for _ in swarm::due_to_dial(share.clone(), dialled, now - stage.opened) {
            clients.dial()?;
            dialled += 1;
        }
        clients.poll(now, STEP, |_, _, news| {
            stage.clients_welcomed.fetch_add(usize::from(matches!(news, News::Welcomed)), Relaxed);
            Ok(())
        })?;
    };

    // Each thread starts at its own place in the table.
    let start = share.start * PAIRS / config.clients;
    let mut pairs = stage.pairs.iter().cycle().skip(start).zip((1..=100).cycle());
    if let Some(rate) = config.rate {
        let transfers = pairs.map(|(&(from, to), amount)| (from, to, amount));
        return open_loop::offer((stage, share), (rate, window), clients, transfers);
    }
    let mut tellers: Vec<_> = share.map(|_| Teller::default()).collect();
    let mut heard: Vec<_> = (0..tellers.len()).map(|at| (at, Instant::now())).collect();
    while !stage.is_over.load(Relaxed) {
        for (at, due) in heard.drain(..) {
            let teller = &mut tellers[at];
            if due < window.end {
                let room = config.in_flight - teller.in_flight();
                for (&(from, to), amount) in pairs.by_ref().take(room) {
                    let transfer = (from, to, amount);
                    clients.transfer(at, transfer)?;
                    teller.sent(transfer, due);
                }
                clients.send(at, due)?;
            } else if teller.close() {
                stage.clients_answered.fetch_add(1, Relaxed);
            }
        }
        clients.poll(Instant::now(), STEP, |at, now, news| {
            if let News::Answered(call, outcome) = news {
                tellers[at].answered(call, outcome, now, window, &mut ledger)?;
                if heard.last().is_none_or(|last| last.0 != at) {
                    heard.push((at, now));
                }
            }
            Ok(())
        })?;
    }
    let now = Instant::now();
    tellers.into_iter().for_each(|teller| teller.give_up(now, &mut ledger));
    Ok(ledger)
}
