//! One client's transfers in flight, and the account of how each ended.

use std::collections::VecDeque;
use std::time::Instant;

use worldkeep_client::CallId;

use super::bank::Transfer;
use super::keys::digest_term;
use super::open_loop::{Offers, is_refusal};
use crate::Error;
use crate::measure::Latency;

/// The measured time.
pub(super) type Window = std::ops::Range<Instant>;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub latency: Latency,
    pub committed_in_window: u64,
    pub committed: u64,
    pub failed: u64,
    pub unanswered: u64,
    pub first_failure: Option<String>,
    pub digest: u64,
    /// There in an open loop.
    pub offers: Option<Offers>,
}

impl Ledger {
    pub fn add(&mut self, other: Self) {
        self.latency.add(&other.latency);
        self.committed_in_window += other.committed_in_window;
        self.committed += other.committed;
        self.failed += other.failed;
        self.unanswered += other.unanswered;
        self.first_failure = self.first_failure.take().or(other.first_failure);
        self.digest = self.digest.wrapping_add(other.digest);
        other.offers.into_iter().for_each(|offers| self.offers.get_or_insert_default().add(offers));
    }
}

#[derive(Debug, Default)]
pub(super) struct Teller {
    /// The calls from `oldest` on. One that was answered out of turn leaves a hole.
    calls: VecDeque<Option<(Transfer, Instant)>>,
    oldest: u64,
    in_flight: usize,
    is_closed: bool,
}

impl Teller {
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// Notes the connection's next call.
    #[inline]
    pub fn sent(&mut self, transfer: Transfer, due: Instant) {
        self.calls.push_back(Some((transfer, due)));
        self.in_flight += 1;
    }

    #[inline]
    pub fn answered(
        &mut self,
        call: CallId,
        outcome: Result<(), String>,
        now: Instant,
        window: &Window,
        ledger: &mut Ledger,
    ) -> Result<(), Error> {
        let slot = self.calls.get_mut(call.0.wrapping_sub(self.oldest) as usize);
        let ((from, to, amount), due) =
            slot.and_then(Option::take).ok_or(Error::StrayOutcome(call.0))?;
        while self.calls.pop_front_if(|slot| slot.is_none()).is_some() {
            self.oldest += 1;
        }
        self.in_flight -= 1;
        if let (Some(offers), Err(reason)) = (&mut ledger.offers, &outcome)
            && is_refusal(reason)
        {
            if now >= window.start {
                offers.refusals.record(now - due);
            }
            return Ok(());
        }
        if now >= window.start {
            ledger.latency.record(now - due);
        }
        match outcome {
            Ok(()) => {
                ledger.committed += 1;
                ledger.committed_in_window += u64::from(window.contains(&now));
                let change = digest_term(from, -amount).wrapping_add(digest_term(to, amount));
                ledger.digest = ledger.digest.wrapping_add(change);
            }
            Err(reason) => {
                ledger.failed += 1;
                ledger.first_failure.get_or_insert(reason);
            }
        }
        Ok(())
    }

    /// True once: the first time that it is asked with nothing in flight.
    pub fn close(&mut self) -> bool {
        self.in_flight == 0 && !std::mem::replace(&mut self.is_closed, true)
    }

    /// Records each unanswered call with the time that was spent waiting for it.
    pub fn give_up(self, now: Instant, ledger: &mut Ledger) {
        for (_, due) in self.calls.into_iter().flatten() {
            ledger.latency.record(now - due);
            ledger.unanswered += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_commits_in_the_window_make_the_rate_and_no_call_is_forgotten() {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let (window, mut teller, mut ledger) =
            (at(10)..at(20), Teller::default(), Ledger::default());
        (0..5).for_each(|call| teller.sent((0, 1, 1 << call), start));
        for (call, outcome, ms) in
            [(0, Ok(()), 5), (2, Err("poor".into()), 11), (1, Ok(()), 12), (3, Ok(()), 25)]
        {
            teller.answered(CallId(call), outcome, at(ms), &window, &mut ledger).unwrap();
        }
        assert!(teller.answered(CallId(1), Ok(()), at(30), &window, &mut ledger).is_err());
        assert!(!teller.close());
        teller.give_up(at(400), &mut ledger);

        let Ledger { committed, committed_in_window, failed, unanswered, .. } = ledger;
        assert_eq!((committed, committed_in_window, failed, unanswered), (3, 1, 1, 1));
        assert_eq!(ledger.latency.percentile_ms(99.0) as u32, 400);
        assert_eq!(ledger.digest, digest_term(0, -11).wrapping_add(digest_term(1, 11)));
    }

    #[test]
    fn only_an_open_loop_excuses_a_refusal_and_only_for_overload() {
        let failed_and_timed = |offers, reason: &str| {
            let (now, mut teller) = (Instant::now(), Teller::default());
            let mut ledger = Ledger { offers, ..Ledger::default() };
            teller.sent((0, 1, 1), now);
            teller.answered(CallId(0), Err(reason.into()), now, &(now..now), &mut ledger).unwrap();
            (ledger.failed, ledger.offers.map(|offers| offers.refusals.count()))
        };
        let overloaded = "the server is overloaded; try again shortly";
        assert_eq!(failed_and_timed(Some(Offers::default()), overloaded), (0, Some(1)));
        assert_eq!(failed_and_timed(Some(Offers::default()), "poor"), (1, Some(0)));
        assert_eq!(failed_and_timed(None, overloaded), (1, None));
    }
}
