//! What one sampled player sees of the others, and how late.
//!
//! Nearness comes from where players really are, not from the cache or the server's tiers. Each
//! input of a near player is *owed* to the observer until it holds that position or a later one.
//! An input that never arrives is recorded with the time that was spent waiting for it.
//!
//! A player that leaves the game, or sight, may have steps on the way that nobody can credit to it.
//! Those count only for as long as it was in sight.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Spot;
use super::schedule::{PERIOD, Schedule, TRAIL_ROUNDS, Trails};
use super::tally::Tallies;

/// The neighbours that are promised every tick.
pub(crate) const NEAR_COUNT: usize = 50;
/// How long the steps of a player that has gone out of sight may still arrive, and be timed.
const PARTING_WAIT: Duration = Duration::from_secs(1);

/// The observer and one other player.
#[derive(Debug, Clone, Default)]
struct Pair {
    /// The rounds whose inputs are owed, oldest first.
    owed: VecDeque<u32>,
    /// The last round in which the player was near.
    near_round: Option<u32>,
    /// Since when the player has been out of sight, if it is and still owes something.
    parted_at: Option<Instant>,
    /// Both cover the measured window only.
    updates: u32,
    updated_at: Option<Instant>,
}

/// The worst that any pair fared in the measured window.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Worst {
    pub updates_min: Option<u32>,
    pub gap_max: Duration,
    /// Summed over the pairs.
    pub inputs_unseen: u64,
}

impl Worst {
    pub fn add(&mut self, other: Self) {
        self.updates_min = self.updates_min.into_iter().chain(other.updates_min).min();
        self.gap_max = self.gap_max.max(other.gap_max);
        self.inputs_unseen += other.inputs_unseen;
    }
}

#[derive(Debug)]
pub(crate) struct Observer {
    player: usize,
    schedule: Schedule,
    near_count: usize,
    sight_m: f32,
    round: u32,
    pairs: Vec<Pair>,
    distances: Vec<(f32, usize)>,
    worst: Worst,
}

impl Observer {
    pub fn new(player: usize, schedule: Schedule) -> Self {
        let pairs = vec![Pair::default(); schedule.players];
        let (near_count, sight_m) = (NEAR_COUNT, f32::INFINITY);
        let (round, distances, worst) = Default::default();
        Self { player, schedule, near_count, sight_m, round, pairs, distances, worst }
    }

    /// Is owed only the steps of the nearest `near_count`, and none from beyond `sight_m`.
    pub fn within(self, near_count: usize, sight_m: f32) -> Self {
        Self { near_count, sight_m, ..self }
    }

    /// Decides whose inputs of `round` are owed. Call it before any of them is seen.
    pub fn open_round(&mut self, round: u32, now: Instant, trails: &Trails, tallies: &mut Tallies) {
        self.round = round;
        let (here, space) = (trails.last(self.player), trails.space(self.player));
        self.distances.clear();
        for other in 0..self.pairs.len() {
            let pair = &mut self.pairs[other];
            while pair.owed.pop_front_if(|round| trails.rested(other, *round)).is_some() {}
            let distance_m2 = trails.last(other).distance_squared_m2(here);
            let shares_space = space.is_some() && trails.space(other) == space;
            if other != self.player && shares_space && distance_m2 <= self.sight_m.powi(2) {
                self.distances.push((distance_m2, other));
                pair.parted_at = None;
            } else if !pair.owed.is_empty()
                && now - *pair.parted_at.get_or_insert(now) >= PARTING_WAIT
            {
                self.lost(other, now, trails, tallies);
            }
        }
        if self.distances.len() > self.near_count {
            self.distances.select_nth_unstable_by_key(self.near_count, |near| near.0.to_bits());
            self.distances.truncate(self.near_count);
        }
        for at in 0..self.distances.len() {
            let mover = self.distances[at].1;
            self.pairs[mover].near_round = Some(round);
            self.pairs[mover].owed.push_back(round);
            if self.pairs[mover].owed.len() > TRAIL_ROUNDS as usize {
                let oldest = self.pairs[mover].owed[0];
                self.worst.inputs_unseen += self.discharge(mover, oldest, now, trails, tallies);
            }
        }
        let pair_seconds = self.distances.len() as f64 * PERIOD.as_secs_f64();
        tallies.note(round, |tally| tally.near_pair_seconds += pair_seconds);
    }

    /// Notes that the last round is over.
    pub fn close_rounds(&mut self) {
        self.round += 1;
    }

    /// Notes that `mover` changed in the cache. `held` reads its position, and is called only if
    /// something is owed, which spares the far majority.
    pub fn saw(
        &mut self,
        mover: usize,
        now: Instant,
        held: impl FnOnce() -> Option<Spot>,
        trails: &Trails,
        tallies: &mut Tallies,
    ) {
        if mover == self.player {
            return;
        }
        let pair = &mut self.pairs[mover];
        if tallies.window.contains(&self.round) {
            let since = pair.updated_at.replace(now);
            let since = since.unwrap_or_else(|| self.schedule.due(0, tallies.window.start));
            self.worst.gap_max = self.worst.gap_max.max(now.saturating_duration_since(since));
            pair.updates += 1;
        }
        if pair.near_round == Some(self.round) {
            tallies.note(self.round, |tally| tally.near_updates += 1);
        }
        let Some(&oldest) = pair.owed.front() else { return };
        if let Some(round) = held().and_then(|spot| trails.find(mover, oldest, spot)) {
            self.discharge(mover, round, now, trails, tallies);
        }
    }

    /// Notes that `mover` has left the cache, or will no longer be looked for there. That is later
    /// news than any of its steps, so they count as seen now, or when it went out of sight.
    pub fn lost(&mut self, mover: usize, now: Instant, trails: &Trails, tallies: &mut Tallies) {
        let now = self.pairs[mover].parted_at.take().unwrap_or(now);
        if let Some(round) = trails.sent(mover).checked_sub(1) {
            self.discharge(mover, round, now, trails, tallies);
        }
        self.pairs[mover].owed.clear();
    }

    /// Gives up on what is still owed.
    pub fn finish(mut self, now: Instant, trails: &Trails, tallies: &mut Tallies) -> Worst {
        let start = self.schedule.due(0, tallies.window.start);
        let end = self.schedule.due(0, tallies.window.end);
        let player = self.player;
        for mover in (0..self.pairs.len()).filter(|&mover| mover != player) {
            if self.pairs[mover].parted_at.is_some() {
                self.lost(mover, now, trails, tallies);
            }
            let inputs_unseen = self.discharge(mover, u32::MAX, now, trails, tallies);
            let pair = &self.pairs[mover];
            let gap_max = end.saturating_duration_since(pair.updated_at.unwrap_or(start));
            self.worst.add(Worst { updates_min: Some(pair.updates), gap_max, inputs_unseen });
        }
        self.worst
    }

    /// Records the owed inputs up to `round_max`, and returns how many of them were measured.
    fn discharge(
        &mut self,
        mover: usize,
        round_max: u32,
        now: Instant,
        trails: &Trails,
        tallies: &mut Tallies,
    ) -> u64 {
        let mut measured = 0;
        while let Some(round) = self.pairs[mover].owed.pop_front_if(|round| *round <= round_max) {
            if trails.rested(mover, round) {
                continue;
            }
            let delay = self.schedule.delay(mover, round, now);
            tallies.note(round, |tally| tally.visible.record(delay));
            measured += u64::from(tallies.window.contains(&round));
        }
        measured
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Player 1 watches the others, who stand in a line and step sideways in every round.
    struct Scene {
        observer: Observer,
        trails: Trails,
        tallies: Tallies,
    }

    fn spot(player: usize, round: u32) -> Spot {
        Spot(player as i32 * 1000, round as i32 + 1)
    }

    impl Scene {
        fn new(players: usize, rounds: u32) -> Self {
            Self {
                observer: Observer::new(1, Schedule { start: Instant::now(), players }),
                trails: Trails::new((0..players).map(|at| Spot(at as i32 * 1000, 0)).collect()),
                tallies: Tallies { window: 0..rounds, ..Tallies::default() },
            }
        }

        fn at(&self, ms: u32) -> Instant {
            self.observer.schedule.start + Duration::from_millis(ms.into())
        }

        fn play(&mut self, round: u32) {
            self.observer.open_round(round, self.at(round * 50), &self.trails, &mut self.tallies);
            (0..self.trails.players()).for_each(|at| self.trails.push(at, spot(at, round)));
        }

        fn see(&mut self, mover: usize, round: u32, ms: u32) {
            let held = || Some(spot(mover, round));
            self.observer.saw(mover, self.at(ms), held, &self.trails, &mut self.tallies);
        }

        fn finish(mut self, ms: u32) -> (Worst, Tallies) {
            let now = self.at(ms);
            (self.observer.finish(now, &self.trails, &mut self.tallies), self.tallies)
        }
    }

    fn visible_ms(tallies: &Tallies, percent: f64) -> u32 {
        tallies.measured.visible.percentile_ms(percent) as u32
    }

    #[test]
    fn a_superseded_input_counts_until_a_later_one_is_seen() {
        let mut scene = Scene::new(2, 4);
        (0..4).for_each(|round| scene.play(round));
        scene.see(0, 2, 160);
        assert_eq!(scene.tallies.measured.visible.count(), 3);
        assert_eq!([0.0, 50.0, 100.0].map(|at| visible_ms(&scene.tallies, at)), [60, 110, 160]);
    }

    #[test]
    fn a_stale_or_unknown_position_pays_no_debt() {
        let mut scene = Scene::new(2, 2);
        scene.play(0);
        scene.see(0, 0, 10);
        scene.play(1);
        scene.see(0, 0, 60);
        scene.see(0, 77, 70);
        let (worst, tallies) = scene.finish(450);
        assert_eq!((worst.inputs_unseen, visible_ms(&tallies, 100.0)), (1, 400));
    }

    #[test]
    fn a_stalled_server_shows_in_the_latency_the_rate_and_the_gap() {
        let mut scene = Scene::new(2, 20);
        for round in 0..20 {
            scene.play(round);
            if !(5..13).contains(&round) {
                scene.see(0, round, round * 50 + 10);
            }
        }
        let (worst, tallies) = scene.finish(2000);
        assert_eq!((tallies.measured.visible.count(), visible_ms(&tallies, 99.0)), (20, 410));
        assert_eq!(tallies.measured.figures(1.0).near_hz.round(), 12.0);
        assert_eq!((worst.updates_min, worst.gap_max.as_millis()), (Some(12), 450));
    }

    #[test]
    fn only_the_nearest_are_owed_but_a_silent_far_player_is_the_slowest() {
        let mut scene = Scene::new(60, 1);
        scene.play(0);
        (0..59).for_each(|mover| scene.see(mover, 0, 49));
        let (worst, tallies) = scene.finish(500);
        assert_eq!((tallies.measured.visible.count(), tallies.measured.near_updates), (50, 50));
        assert_eq!((worst.inputs_unseen, worst.updates_min), (0, Some(0)));
    }

    #[test]
    fn nothing_is_owed_for_a_rest_a_refused_step_or_a_step_in_another_space() {
        let mut scene = Scene::new(4, 1);
        scene.trails.place(3, Some((7, spot(3, 0))));
        scene.observer.open_round(0, scene.at(0), &scene.trails, &mut scene.tallies);
        scene.trails.push_rest(0);
        (1..4).for_each(|at| scene.trails.push(at, spot(at, 0)));
        scene.trails.cancel(2, 0);
        let (worst, tallies) = scene.finish(900);
        assert_eq!((worst.inputs_unseen, tallies.measured.visible.count()), (0, 0));
    }

    #[test]
    fn a_step_counts_until_it_is_seen_or_else_only_while_its_player_was_in_sight() {
        let worst_ms = |seen_at_ms: Option<u32>| {
            let mut scene = Scene::new(2, 600);
            (0..6).for_each(|round| scene.play(round));
            scene.trails.place(0, Some((7, spot(0, 5))));
            for round in 6..600 {
                let now = scene.at(round * 50);
                scene.observer.open_round(round, now, &scene.trails, &mut scene.tallies);
                (0..2).for_each(|at| scene.trails.push_rest(at));
                seen_at_ms
                    .into_iter()
                    .filter(|ms| ms / 50 == round)
                    .for_each(|ms| scene.see(0, 5, ms));
            }
            let (worst, tallies) = scene.finish(30_000);
            assert_eq!((worst.inputs_unseen, tallies.measured.visible.count()), (0, 6));
            visible_ms(&tallies, 100.0)
        };
        assert_eq!((worst_ms(None), worst_ms(Some(410))), (300, 410));
    }

    #[test]
    fn debts_are_bounded_and_none_is_forgotten() {
        let mut scene = Scene::new(2, 400);
        (0..400).for_each(|round| scene.play(round));
        assert_eq!(scene.observer.pairs[0].owed.len(), TRAIL_ROUNDS as usize);
        let (worst, tallies) = scene.finish(20_000);
        assert_eq!((worst.inputs_unseen, tallies.measured.visible.count()), (400, 400));
    }
}
