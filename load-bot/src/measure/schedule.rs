//! When each input is due, and where it went.
//!
//! Every player has one input in each *round*. Its time follows from the two numbers alone, so
//! nothing that the server or the bots do can move it, and a stall on either side shows as latency.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::Spot;

/// The length of a round.
pub(crate) const PERIOD: Duration = Duration::from_millis(50);
/// Inputs remembered for each player: 12.8 s.
pub(crate) const TRAIL_ROUNDS: u32 = 256;

/// In a trail, a round with no step. As a space, none: the player is not in the world.
const NONE: u64 = 1 << 63 | 1 << 31;

/// The rounds that cover `seconds`.
pub(crate) fn rounds_in(seconds: f64) -> u32 {
    (seconds / PERIOD.as_secs_f64()).round() as u32
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Schedule {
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
pub(crate) struct Turns {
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
pub(crate) struct Trails {
    /// Each player's space and spot, as of now.
    places: Vec<[AtomicU64; 2]>,
    sent: Vec<AtomicU32>,
    /// Round by round, so that sending writes memory in order.
    spots: Vec<AtomicU64>,
}

impl Trails {
    pub fn new(joined_at: Vec<Spot>) -> Self {
        let sent = joined_at.iter().map(|_| AtomicU32::new(0)).collect();
        let spots = (0..joined_at.len() * TRAIL_ROUNDS as usize).map(|_| AtomicU64::new(0));
        let places = joined_at.iter().map(|&at| [0, pack(at)].map(AtomicU64::new)).collect();
        Self { sent, spots: spots.collect(), places }
    }

    pub fn players(&self) -> usize {
        self.sent.len()
    }

    /// How many inputs a player has sent.
    pub fn sent(&self, player: usize) -> u32 {
        self.sent[player].load(Ordering::Acquire)
    }

    /// Notes the step of a player's next round.
    pub fn push(&self, player: usize, spot: Spot) {
        self.places[player][1].store(pack(spot), Ordering::Relaxed);
        self.push_bits(player, pack(spot));
    }

    /// Notes that a player takes no step in its next round.
    pub fn push_rest(&self, player: usize) {
        self.push_bits(player, NONE);
    }

    fn push_bits(&self, player: usize, bits: u64) {
        let round = self.sent(player);
        self.slot(player, round).store(bits, Ordering::Relaxed);
        self.sent[player].store(round + 1, Ordering::Release);
    }

    /// Takes back a step that nobody can see, since the server refused it.
    pub fn cancel(&self, player: usize, round: u32) {
        if self.remembered(player).contains(&round) {
            self.slot(player, round).store(NONE, Ordering::Relaxed);
        }
    }

    /// Whether a round is known to have had no step.
    pub fn rested(&self, player: usize, round: u32) -> bool {
        self.remembered(player).contains(&round)
            && self.slot(player, round).load(Ordering::Relaxed) == NONE
    }

    /// Puts a player in a space, or out of the world, without a step.
    pub fn place(&self, player: usize, place: Option<(u64, Spot)>) {
        let (space, spot) = place.unwrap_or((NONE, Spot(0, 0)));
        self.places[player][0].store(space, Ordering::Relaxed);
        self.places[player][1].store(pack(spot), Ordering::Relaxed);
    }

    /// The space of a player that is in the world.
    pub fn space(&self, player: usize) -> Option<u64> {
        Some(self.places[player][0].load(Ordering::Relaxed)).filter(|&space| space != NONE)
    }

    /// Where a player last asked to be.
    pub fn last(&self, player: usize) -> Spot {
        let bits = self.places[player][1].load(Ordering::Relaxed);
        Spot((bits >> 32) as i32, bits as i32)
    }

    /// The first remembered round, from `round_min` on, in which a player stepped to `spot`.
    pub fn find(&self, player: usize, round_min: u32, spot: Spot) -> Option<u32> {
        let rounds = self.remembered(player);
        (round_min.max(rounds.start)..rounds.end)
            .find(|&round| self.slot(player, round).load(Ordering::Relaxed) == pack(spot))
    }

    fn remembered(&self, player: usize) -> Range<u32> {
        let sent = self.sent(player);
        sent.saturating_sub(TRAIL_ROUNDS)..sent
    }

    fn slot(&self, player: usize, round: u32) -> &AtomicU64 {
        &self.spots[(round % TRAIL_ROUNDS) as usize * self.players() + player]
    }
}

fn pack(spot: Spot) -> u64 {
    u64::from(spot.0 as u32) << 32 | u64::from(spot.1 as u32)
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
