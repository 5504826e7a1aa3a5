//! The counts of a run. Those of threads and of hosts add up with nothing lost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::measure::Tally;

/// Reasons kept for each behaviour. A reason may hold a number, so there is no end to them.
const REASONS_MAX: usize = 16;
const OTHER_REASONS: &str = "(other reasons)";
/// The most points in a plot over time. Past it, neighbouring intervals are joined.
const INTERVALS_MAX: usize = 400;

/// How the calls of one behaviour went.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Count {
    /// Those acknowledged as durable.
    pub committed: u64,
    /// Those that changed nothing.
    pub refused: u64,
    /// Those with no outcome.
    pub unanswered: u64,
    /// The refusals, by reason.
    pub reasons: BTreeMap<String, u64>,
}

impl Count {
    pub(crate) fn note(&mut self, refusal: Option<&str>) {
        match refusal {
            Some(reason) => self.refuse(reason, 1),
            None => self.committed += 1,
        }
    }

    fn refuse(&mut self, reason: &str, times: u64) {
        let has_room = self.reasons.len() < REASONS_MAX || self.reasons.contains_key(reason);
        let reason = if has_room { reason } else { OTHER_REASONS };
        *self.reasons.entry(reason.into()).or_default() += times;
        self.refused += times;
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// This and the next cover the measured window, and the rest the whole run.
    pub measured: Tally,
    pub visible_unseen: u64,
    pub behaviours: BTreeMap<String, Count>,
    pub newcomers: u64,
    pub returners: u64,
    pub left: u64,
    pub dropped: u64,
    pub first_drop: Option<String>,
    pub mismatched: u64,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.measured.add(&other.measured);
        self.visible_unseen += other.visible_unseen;
        for (name, count) in &other.behaviours {
            let sum = self.behaviours.entry(name.clone()).or_default();
            sum.committed += count.committed;
            sum.unanswered += count.unanswered;
            count.reasons.iter().for_each(|(reason, &times)| sum.refuse(reason, times));
        }
        self.newcomers += other.newcomers;
        self.returners += other.returners;
        self.left += other.left;
        self.dropped += other.dropped;
        self.first_drop = self.first_drop.take().or_else(|| other.first_drop.clone());
        self.mismatched += other.mismatched;
    }
}

/// A tally for each interval of a run, in bounded memory however long that is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Timeline {
    /// An interval lasts two to this power of seconds.
    pub doublings: u8,
    pub intervals: Vec<Tally>,
}

impl Timeline {
    /// More than the longest run needs.
    pub const DOUBLINGS_MAX: u8 = 20;

    pub fn add(&mut self, second: u32, tally: &Tally) {
        while (second >> self.doublings) as usize >= INTERVALS_MAX {
            self.double();
        }
        let at = (second >> self.doublings) as usize;
        self.intervals.resize_with(self.intervals.len().max(at + 1), Tally::coarse);
        self.intervals[at].add(tally);
    }

    pub fn merge(&mut self, other: &Self) {
        while self.doublings < other.doublings {
            self.double();
        }
        other.intervals.iter().zip(0..).for_each(|(it, at)| self.add(at << other.doublings, it));
    }

    pub fn is_in_bounds(&self) -> bool {
        self.doublings <= Self::DOUBLINGS_MAX && self.intervals.len() <= INTERVALS_MAX
    }

    fn double(&mut self) {
        let join = |pair: &[Tally]| {
            let mut sum = Tally::coarse();
            pair.iter().for_each(|tally| sum.add(tally));
            sum
        };
        (self.intervals, self.doublings) =
            (self.intervals.chunks(2).map(join).collect(), self.doublings + 1);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_long_timeline_stays_bounded_and_loses_no_sample() {
        let (mut long, mut short, mut one) =
            (Timeline::default(), Timeline::default(), Tally::coarse());
        one.note_commit(Duration::from_millis(30));
        (0..1000).for_each(|second| long.add(second, &one));
        (0..6).for_each(|second| short.add(second, &one));
        short.merge(&long);
        let counts: Vec<_> = short.intervals.iter().map(|tally| tally.commit.count()).collect();
        assert_eq!((short.doublings, counts.len(), &counts[..3]), (2, 250, &[8, 6, 4][..]));
        assert_eq!(counts.iter().sum::<u64>(), 1006);
    }

    #[test]
    fn reasons_are_bounded_and_every_refusal_is_counted() {
        let mut count = Count::default();
        (0..100).for_each(|at| count.note(Some(&format!("wait {at} ms"))));
        assert_eq!((count.refused, count.reasons.values().sum::<u64>()), (100, 100));
        assert_eq!(count.reasons.len(), REASONS_MAX + 1);
    }
}
