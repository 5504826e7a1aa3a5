//! Transfers at a fixed rate, whatever the server does, to show how it bears more than it can take.
//!
//! A refusal for overload is an answer like any other here, and is timed apart from the commits.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Stage;
use super::bank::{Clients, News, Transfer};
use super::teller::{Ledger, Teller, Window};
use crate::Error;
use crate::measure::Latency;

/// Calls that a client sends together, as many as the closed loop has in flight by default.
const BURST_CALLS: usize = 40;
/// The most bursts between polls.
const BURSTS_MAX: usize = 64;
const SLICE: Duration = Duration::from_millis(1);

/// Whether a call was turned away unrun, by the server's own words.
pub(super) fn is_refusal(reason: &str) -> bool {
    reason.starts_with("the server is overloaded")
}

/// What one thread offered in the window, and what was refused.
#[derive(Debug, Default)]
pub(super) struct Offers {
    pub refusals: Latency,
    /// For each second: calls sent, committed and refused.
    seconds: Vec<[u64; 3]>,
}

/// What became of calls offered at a fixed rate.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Offered {
    /// Calls due in a second.
    pub scheduled_per_s: f64,
    /// Calls sent in a second. It is less if the bots fell behind, or a client had its most in flight.
    pub offered_per_s: f64,
    /// Calls refused for overload, in a second.
    pub refused_per_s: f64,
    /// From a refused call's place on the schedule to its refusal.
    pub refusal_p50_ms: f64,
    /// The same at the 99th percentile.
    pub refusal_p99_ms: f64,
    /// Calls sent in each second of the window.
    pub offered_by_second: Vec<u64>,
    /// Commits acknowledged in each.
    pub committed_by_second: Vec<u64>,
    /// Refusals in each.
    pub refused_by_second: Vec<u64>,
}

impl Offers {
    fn count(&mut self, second: usize, counts: [u64; 3]) {
        self.seconds.resize(self.seconds.len().max(second + 1), [0; 3]);
        self.seconds[second].iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }

    pub fn add(&mut self, other: Self) {
        self.refusals.add(&other.refusals);
        other.seconds.into_iter().enumerate().for_each(|(at, counts)| self.count(at, counts));
    }

    pub fn report(&self, scheduled_per_s: f64, seconds: f64) -> Offered {
        let [offered, committed, refused] =
            [0, 1, 2].map(|kind| Vec::from_iter(self.seconds.iter().map(|counts| counts[kind])));
        Offered {
            scheduled_per_s,
            offered_per_s: offered.iter().sum::<u64>() as f64 / seconds,
            refused_per_s: refused.iter().sum::<u64>() as f64 / seconds,
            refusal_p50_ms: self.refusals.percentile_ms(50.0),
            refusal_p99_ms: self.refusals.percentile_ms(99.0),
            offered_by_second: offered,
            committed_by_second: committed,
            refused_by_second: refused,
        }
    }
}

/// Sends this thread's share of `rate` until the window ends, and waits for the outcomes.
pub(super) fn offer<B>(
    (stage, share): (&Stage<'_, B>, Range<usize>),
    (rate, window): (f64, &Window),
    mut clients: impl Clients,
    mut transfers: impl Iterator<Item = Transfer>,
) -> Result<Ledger, Error> {
    let config = stage.config;
    let gap_seconds = (BURST_CALLS * config.clients) as f64 / (rate * share.len() as f64);
    let mut tellers = Vec::from_iter(share.map(|_| Teller::default()));
    let mut ledger = Ledger { offers: Some(Offers::default()), ..Ledger::default() };
    let (start, mut burst) = (Instant::now(), 0);
    while !stage.is_over.load(Relaxed) {
        let (now, mut sent, mut wait) = (Instant::now(), 0, Duration::ZERO);
        for _ in 0..BURSTS_MAX {
            let due = start + Duration::from_secs_f64(gap_seconds * burst as f64);
            if due > now || now >= window.end {
                wait = SLICE;
                break;
            }
            let at = burst % tellers.len();
            let room = BURST_CALLS.min(config.in_flight - tellers[at].in_flight());
            for transfer in transfers.by_ref().take(room) {
                clients.transfer(at, transfer)?;
                tellers[at].sent(transfer, due);
            }
            clients.send(at, now)?;
            (burst, sent) = (burst + 1, sent + room as u64);
        }
        let (committed, mut refused) = (ledger.committed, 0);
        clients.poll(now, wait, |at, now, news| {
            let News::Answered(call, outcome) = news else { return Ok(()) };
            refused += u64::from(outcome.as_ref().is_err_and(|reason| is_refusal(reason)));
            tellers[at].answered(call, outcome, now, window, &mut ledger)
        })?;
        if let Some(offers) = ledger.offers.as_mut().filter(|_| window.contains(&now)) {
            let second = (now - window.start).as_secs() as usize;
            offers.count(second, [sent, ledger.committed - committed, refused]);
        }
        if now >= window.end {
            let closed = tellers.iter_mut().map(|teller| usize::from(teller.close())).sum();
            stage.clients_answered.fetch_add(closed, Relaxed);
        }
    }
    let now = Instant::now();
    tellers.into_iter().for_each(|teller| teller.give_up(now, &mut ledger));
    Ok(ledger)
}
