//! One thread's bots: they join, walk on the schedule, and at the end check their caches.
//!
//! All work for a bot happens in its turn or when a message for it arrives, never in a scan.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use foldhash::HashMap;
use worldkeep_client::Identity;

use super::Stage;
use super::plaza::{Rows, Walker};
use super::venue::{Listener, Players, Sight, Venue};
use crate::Error;
use crate::measure::{Flow, Observer, Schedule, Spot, Tallies, Tally, Turns, Worst};
use crate::swarm::{self, BURST_TURNS_MAX};

/// Rounds between readings of the traffic for the live figures.
const LIVE_ROUNDS: u32 = 5;

/// What one thread measured.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub measured: Tally,
    pub worst: Worst,
    pub rounds_measured: u32,
    pub committed: u64,
    pub failed: u64,
    pub first_failure: Option<String>,
}

struct Bot {
    walker: Walker,
    answered: u32,
    /// The size of the view when it was last searched for the whole crowd.
    entities_checked: usize,
    sees_everyone: bool,
    has_converged: bool,
    watch: Option<Box<Watch>>,
}

struct Watch {
    observer: Observer,
    /// `None` for a player that is not one of this run's bots.
    movers: HashMap<u32, Option<u32>>,
}

/// Everything but the connections, so that it can be borrowed while they are polled.
struct Troop<'a, V> {
    stage: &'a Stage<'a, V>,
    share: Range<usize>,
    dialled: usize,
    bots: Vec<Bot>,
    watchers: Vec<usize>,
    turns: Turns,
    has_started: bool,
    /// The rounds begun so far.
    rounds: u32,
    has_stopped: bool,
    /// The next round for the observers, while there is one.
    unopened_round: Option<u32>,
    flow_read: Flow,
    tallies: Tallies,
    outcome: Outcome,
}

/// Runs the players in `share` until the stage says that it is over.
pub(super) fn run<V: Venue>(stage: &Stage<'_, V>, share: Range<usize>) -> Result<Outcome, Error> {
    let mut players = V::players(stage.config, share.clone())?;
    let mut troop = Troop::new(stage, share.clone());
    while !stage.is_over.load(Relaxed) {
        let now = Instant::now();
        if !troop.has_started {
            for player in swarm::due_to_dial(share.clone(), troop.dialled, now - stage.opened) {
                let Walker { x, y, .. } = stage.walkers[player];
                players.join(player, format!("bot-{player}"), x, y)?;
                troop.dialled += 1;
            }
            stage.schedule.get().into_iter().for_each(|&at| troop.start(at, &mut players));
        }
        troop.advance_observers(now);
        let mut turns = 0;
        while turns < BURST_TURNS_MAX
            && let Some((player, round)) = troop.turns.next_due(now)
        {
            troop.take_turn(player, round, now, &mut players)?;
            turns += 1;
        }
        let messages = players.poll(now, &mut troop)?;
        swarm::rest_if_idle(now, turns, messages);
    }
    Ok(troop.finish(Instant::now()))
}

impl<'a, V> Troop<'a, V> {
    fn new(stage: &'a Stage<'a, V>, share: Range<usize>) -> Self {
        let bot = |walker: &Walker| Bot {
            walker: walker.clone(),
            answered: 0,
            entities_checked: 0,
            sees_everyone: false,
            has_converged: false,
            watch: None,
        };
        // Until the walk starts, turns only carry acknowledgements and look at the views.
        let idle = Schedule { start: stage.opened, players: stage.config.players };
        Self {
            stage,
            bots: stage.walkers[share.clone()].iter().map(bot).collect(),
            watchers: Vec::new(),
            turns: Turns::new(idle, share.clone()),
            share,
            dialled: 0,
            has_started: false,
            rounds: 0,
            has_stopped: false,
            unopened_round: None,
            flow_read: Flow::default(),
            tallies: Tallies { window: stage.first_round..u32::MAX, ..Tallies::default() },
            outcome: Outcome::default(),
        }
    }

    fn start(&mut self, schedule: Schedule, players: &mut impl Players) {
        (self.turns, self.has_started) = (Turns::new(schedule, self.share.clone()), true);
        self.unopened_round = Some(0);
        let observers = self.stage.config.observers.min(schedule.players);
        let sample = (0..observers).map(|at| (2 * at + 1) * schedule.players / (2 * observers));
        for player in sample.filter(|player| self.share.contains(player)) {
            let (at, observer) = (player - self.share.start, Observer::new(player, schedule));
            self.bots[at].watch = Some(Box::new(Watch { observer, movers: HashMap::default() }));
            players.watch(at);
            self.watchers.push(at);
        }
    }

    fn take_turn(
        &mut self,
        player: usize,
        round: u32,
        now: Instant,
        players: &mut impl Players,
    ) -> Result<(), Error> {
        let (at, stage) = (player - self.share.start, self.stage);
        if at == 0 && self.has_started && !self.has_stopped {
            self.begin_round(round, now, players);
        }
        let Some(bot) = self.bots[..self.dialled].get_mut(at) else { return Ok(()) };
        if !self.has_started {
            if !bot.sees_everyone
                && sees_everyone(stage, players.cache(at), &mut bot.entities_checked)
            {
                bot.sees_everyone = true;
                stage.views_complete.fetch_add(1, Relaxed);
            }
        } else if !self.has_stopped {
            bot.walker.step(stage.square);
            stage.trails.push(player, bot.walker.spot());
            players.walk(at, bot.walker.x, bot.walker.y)?;
        } else if !bot.has_converged
            && let (Some(census), Some((_, rows))) = (stage.census.get(), players.cache(at))
            && census.agrees(rows, bot.walker.spot())
        {
            bot.has_converged = true;
            stage.views_converged.fetch_add(1, Relaxed);
        }
        players.send(at, now)
    }

    fn begin_round(&mut self, round: u32, now: Instant, players: &impl Players) {
        let stage = self.stage;
        self.has_stopped = round >= stage.end_round.load(Relaxed);
        if self.has_stopped || round == stage.first_round || round.is_multiple_of(LIVE_ROUNDS) {
            self.read_flow(round, now, players);
        }
        if self.has_stopped {
            self.bots.iter().for_each(|bot| self.note_if_answered(bot.answered));
        } else {
            self.rounds = round + 1;
        }
    }

    /// Observers go by the clock and not by this thread's turns, since another thread's input can
    /// be sent and seen before this one's first turn of the round.
    fn advance_observers(&mut self, now: Instant) {
        let (stage, schedule) = (self.stage, self.turns.schedule);
        while let Some(round) = self.unopened_round.filter(|&round| schedule.due(0, round) <= now) {
            let is_walked = round < stage.end_round.load(Relaxed);
            for &at in &self.watchers {
                let observer = &mut self.bots[at].watch.as_mut().expect("it watches").observer;
                match is_walked {
                    true => observer.open_round(round, now, &stage.trails, &mut self.tallies),
                    false => observer.close_rounds(),
                }
            }
            if !is_walked {
                self.tallies.window = stage.first_round.min(round)..round;
            }
            self.unopened_round = is_walked.then_some(round + 1);
        }
    }

    /// Credits the traffic since the last reading to the round before this one.
    fn read_flow(&mut self, round: u32, now: Instant, players: &impl Players) {
        let client_seconds = (now - self.stage.opened).as_secs_f64() * self.bots.len() as f64;
        let (updates, traffic) = players.received();
        let later = Flow::new(client_seconds, updates, traffic);
        let earlier = std::mem::replace(&mut self.flow_read, later);
        if let Some(round) = round.checked_sub(1) {
            self.tallies.note(round, |tally| tally.flow.add_between(earlier, later));
            self.stage.live().add(&std::mem::take(&mut self.tallies.live));
        }
    }

    fn note_if_answered(&self, answered: u32) {
        if self.has_stopped && answered == self.rounds {
            self.stage.bots_answered.fetch_add(1, Relaxed);
        }
    }

    /// Records each unanswered input with the time that was spent waiting for it.
    fn finish(self, now: Instant) -> Outcome {
        let Self { mut tallies, mut outcome, rounds, .. } = self;
        tallies.window = tallies.window.start.min(rounds)..rounds;
        for (player, bot) in self.share.zip(self.bots) {
            for round in bot.answered..self.stage.trails.sent(player) {
                let delay = self.turns.schedule.delay(player, round, now);
                tallies.note(round, |tally| tally.commit.record(delay));
            }
            if let Some(watch) = bot.watch {
                outcome.worst.add(watch.observer.finish(now, &self.stage.trails, &mut tallies));
            }
        }
        let rounds_measured = tallies.window.len() as u32;
        Outcome { measured: tallies.measured, rounds_measured, ..outcome }
    }
}

impl<V> Listener for Troop<'_, V> {
    fn joined(&mut self, at: usize, identity: Identity, token: &str) {
        self.stage.members[self.share.start + at].get_or_init(|| (identity, token.into()));
    }

    fn answered(&mut self, at: usize, round: u32, outcome: Result<(), String>, now: Instant) {
        match outcome {
            Ok(()) => {
                let delay = self.turns.schedule.delay(self.share.start + at, round, now);
                self.tallies.note(round, |tally| tally.note_commit(delay));
                self.outcome.committed += 1;
            }
            Err(reason) => {
                self.outcome.failed += 1;
                self.outcome.first_failure.get_or_insert(reason);
            }
        }
        self.bots[at].answered += 1;
        if self.has_stopped {
            self.stage.answers.fetch_add(1, Relaxed);
        }
        self.note_if_answered(self.bots[at].answered);
    }

    fn saw(&mut self, at: usize, sight: impl Sight, now: Instant) {
        self.advance_observers(now);
        let Some(watch) = &mut self.bots[at].watch else { return };
        if sight.renews_key() {
            watch.movers.remove(&sight.key());
        }
        let identify = || self.stage.roster.get()?.get(&sight.identity()?).copied();
        if let Some(mover) = *watch.movers.entry(sight.key()).or_insert_with(identify) {
            let held = || sight.position().map(|(_, _, x, y)| Spot::at(x, y));
            watch.observer.saw(mover as usize, now, held, &self.stage.trails, &mut self.tallies);
        }
    }
}

/// A count is not enough, since the cache may also hold players of an earlier run.
fn sees_everyone<V>(
    stage: &Stage<'_, V>,
    cache: Option<(usize, impl Iterator<Item = Option<Rows>>)>,
    entities_checked: &mut usize,
) -> bool {
    let (Some(roster), Some((len, rows))) = (stage.roster.get(), cache) else { return false };
    len >= roster.len()
        && std::mem::replace(entities_checked, len) != len
        && rows.flatten().filter(|(_, player)| roster.contains_key(&player.1)).count()
            == roster.len()
}
