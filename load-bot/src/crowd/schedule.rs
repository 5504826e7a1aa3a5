//! When each input is due, and where it went.
//!
//! Every player has one input in each *round*. Its time follows from the two numbers alone, so
//! nothing that the server or the bots do can move it, and a stall on either side shows as latency.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::plaza::Spot;

/// The length of a round.
pub(super) const PERIOD: Duration = Duration::from_millis(50);
/// Inputs remembered for each player: 12.8 s.
pub(super) const TRAIL_ROUNDS: u32 = 256;

/// The rounds that cover `seconds`.
pub(super) fn rounds_in(seconds: f64) -> u32 {
    (seconds / PERIOD.as_secs_f64()).round() as u32
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Schedule {
    pub start: Instant,
    pub players: usize,
}

impl Schedule {
    /// Players are spread evenly over the round, in the order of their numbers.
    pub fn due(self, player: usize, round: u32) -> Instant {
        let period_ns = PERIOD.as_nanos() as u64;
        let offset_ns = period_ns * player as u64 / self.players as u64;
        self.start + Duration::from_nanos(period_ns * u64::from(round) + offset_ns)
    }

    pub fn delay(self, player: usize, round: u32, now: Instant) -> Duration {
        now.saturating_duration_since(self.due(player, round))
    }

    pub fn round_at(self, now: Instant) -> u32 {
        (now.saturating_duration_since(self.start).as_nanos() / PERIOD.as_nanos()) as u32
    }
}

/// Goes round and round one thread's players, giving each turn once however late it is asked for.
#[derive(Debug)]
pub(super) struct Turns {
    pub schedule: Schedule,
    share: Range<usize>,
    player: usize,
    round: u32,
}

impl Turns {
    pub fn new(schedule: Schedule, share: Range<usize>) -> Self {
        Self { schedule, player: share.start, round: 0, share }
    }

    /// The next player and round, if due.
    pub fn next_due(&mut self, now: Instant) -> Option<(usize, u32)> {
        let turn = (self.player, self.round);
        if self.schedule.due(self.player, self.round) > now {
            return None;
        }
        self.player += 1;
        if self.player == self.share.end {
            (self.player, self.round) = (self.share.start, self.round + 1);
        }
        Some(turn)
    }
}

/// Every player's recent inputs. A player's own thread writes them, and any thread reads.
#[derive(Debug)]
pub(super) struct Trails {
    joined_at: Vec<Spot>,
    sent: Vec<AtomicU32>,
    /// Round by round, so that sending writes memory in order.
    spots: Vec<AtomicU64>,
}

impl Trails {
    pub fn new(joined_at: Vec<Spot>) -> Self {
        let sent = joined_at.iter().map(|_| AtomicU32::new(0)).collect();
        let spots = (0..joined_at.len() * TRAIL_ROUNDS as usize).map(|_| AtomicU64::new(0));
        Self { sent, spots: spots.collect(), joined_at }
    }

    pub fn players(&self) -> usize {
        self.sent.len()
    }

    /// How many inputs a player has sent.
    pub fn sent(&self, player: usize) -> u32 {
        self.sent[player].load(Ordering::Acquire)
    }

    pub fn push(&self, player: usize, spot: Spot) {
        let round = self.sent(player);
        let bits = u64::from(spot.0 as u32) << 32 | u64::from(spot.1 as u32);
        self.slot(player, round).store(bits, Ordering::Relaxed);
        self.sent[player].store(round + 1, Ordering::Release);
    }

    /// Where a player last asked to be.
    pub fn last(&self, player: usize) -> Spot {
        let round = self.sent(player).checked_sub(1);
        round.map_or(self.joined_at[player], |round| self.spot(player, round))
    }

    /// The first remembered round, from `round_min` on, in which a player stepped to `spot`.
    pub fn find(&self, player: usize, round_min: u32, spot: Spot) -> Option<u32> {
        let sent = self.sent(player);
        let mut rounds = round_min.max(sent.saturating_sub(TRAIL_ROUNDS))..sent;
        rounds.find(|&round| self.spot(player, round) == spot)
    }

    fn spot(&self, player: usize, round: u32) -> Spot {
        let bits = self.slot(player, round).load(Ordering::Relaxed);
        Spot((bits >> 32) as i32, bits as i32)
    }

    fn slot(&self, player: usize, round: u32) -> &AtomicU64 {
        &self.spots[(round % TRAIL_ROUNDS) as usize * self.players() + player]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_sender_skips_no_input_and_the_stall_shows_as_latency() {
        let schedule = Schedule { start: Instant::now(), players: 2 };
        let mut turns = Turns::new(schedule, 0..2);
        let now = schedule.start + Duration::from_millis(110);
        let delays_ms: Vec<_> = std::iter::from_fn(|| turns.next_due(now))
            .map(|(player, round)| schedule.delay(player, round, now).as_millis())
            .collect();
        assert_eq!(delays_ms, [110, 85, 60, 35, 10]);
    }

    #[test]
    fn a_trail_finds_recent_inputs_and_forgets_old_ones() {
        let trails = Trails::new(vec![Spot(9, 9); 2]);
        (0..300).for_each(|round| trails.push(1, Spot(round, -round)));
        assert_eq!((trails.last(0), trails.last(1)), (Spot(9, 9), Spot(299, -299)));
        assert_eq!(trails.find(1, 0, Spot(280, -280)), Some(280));
        assert_eq!(trails.find(1, 281, Spot(280, -280)), None);
        assert_eq!(trails.find(1, 0, Spot(3, -3)), None);
    }
}
