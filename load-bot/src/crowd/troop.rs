//! One thread's bots: they join, walk on the schedule, and at the end check their caches.
//!
//! All work for a bot happens in its turn or when a message for it arrives, never in a scan.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use worldkeep_client::{CallId, Change, Entity, Event, Handle, Session, ViewId};

use super::Stage;
use super::plaza::{PlayerRow, PositionRow, Walker};
use crate::Error;
use crate::measure::{Flow, Observer, Schedule, Spot, Tallies, Tally, Turns, Worst};
use crate::swarm::{self, BURST_TURNS_MAX, Swarm};

/// Rounds between readings of the traffic for the live figures.
const LIVE_ROUNDS: u32 = 5;
/// A bot's first call. Call `n + 1` is its input of round `n`.
const JOIN: CallId = CallId(0);
/// A bot's only view.
const AREA: ViewId = ViewId(0);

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
    movers: HashMap<Handle, Option<u32>>,
}

/// Everything but the connections, so that it can be borrowed while they are polled.
struct Troop<'a> {
    stage: &'a Stage<'a>,
    share: Range<usize>,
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
pub(super) fn run(stage: &Stage<'_>, share: Range<usize>) -> Result<Outcome, Error> {
    let config = stage.config;
    let mut swarm = Swarm::new(share.clone(), config.loss, config.seed)?;
    let mut troop = Troop::new(stage, share);
    while !stage.is_over.load(Relaxed) {
        let now = Instant::now();
        if !troop.has_started {
            swarm.ramp(&config.target, now - stage.opened, |player| greet(stage, player))?;
            stage.schedule.get().into_iter().for_each(|&at| troop.start(at, &mut swarm));
        }
        troop.advance_observers(now);
        let mut turns = 0;
        while turns < BURST_TURNS_MAX
            && let Some((player, round)) = troop.turns.next_due(now)
        {
            troop.take_turn(player, round, now, &mut swarm)?;
            turns += 1;
        }
        let messages = swarm.poll(now, Duration::ZERO, |at, session| troop.hear(at, session))?;
        swarm::rest_if_idle(now, turns, messages);
    }
    Ok(troop.finish(Instant::now()))
}

fn greet(stage: &Stage<'_>, player: usize) -> Result<Session, Error> {
    let token = stage.config.tokens.get(player).map(String::as_str);
    let mut session = Session::new(&stage.config.world, token);
    let Walker { x, y, .. } = stage.walkers[player];
    let call = session.call("join", &(format!("bot-{player}"), x, y))?;
    assert_eq!(call, JOIN);
    Ok(session)
}

impl<'a> Troop<'a> {
    fn new(stage: &'a Stage<'a>, share: Range<usize>) -> Self {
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
            has_started: false,
            rounds: 0,
            has_stopped: false,
            unopened_round: None,
            flow_read: Flow::default(),
            tallies: Tallies { window: stage.first_round..u32::MAX, ..Tallies::default() },
            outcome: Outcome::default(),
        }
    }

    fn start(&mut self, schedule: Schedule, swarm: &mut Swarm) {
        (self.turns, self.has_started) = (Turns::new(schedule, self.share.clone()), true);
        self.unopened_round = Some(0);
        let observers = self.stage.config.observers.min(schedule.players);
        let sample = (0..observers).map(|at| (2 * at + 1) * schedule.players / (2 * observers));
        for player in sample.filter(|player| self.share.contains(player)) {
            let (at, observer) = (player - self.share.start, Observer::new(player, schedule));
            self.bots[at].watch = Some(Box::new(Watch { observer, movers: HashMap::default() }));
            swarm.sessions[at].report_changes(true);
            self.watchers.push(at);
        }
    }

    fn take_turn(
        &mut self,
        player: usize,
        round: u32,
        now: Instant,
        swarm: &mut Swarm,
    ) -> Result<(), Error> {
        let (at, stage) = (player - self.share.start, self.stage);
        if at == 0 && self.has_started && !self.has_stopped {
            self.begin_round(round, now, swarm);
        }
        let (bot, Some(session)) = (&mut self.bots[at], swarm.sessions.get_mut(at)) else {
            return Ok(());
        };
        if !self.has_started {
            if !bot.sees_everyone && sees_everyone(stage, session, &mut bot.entities_checked) {
                bot.sees_everyone = true;
                stage.views_complete.fetch_add(1, Relaxed);
            }
        } else if !self.has_stopped {
            bot.walker.step(stage.square);
            stage.trails.push(player, bot.walker.spot());
            session.call("walk", &(bot.walker.x, bot.walker.y))?;
        } else if !bot.has_converged
            && let (Some(census), Some(view)) = (stage.census.get(), session.view(AREA))
            && census.agrees_with(view, bot.walker.spot())
        {
            bot.has_converged = true;
            stage.views_converged.fetch_add(1, Relaxed);
        }
        swarm.send(at, now);
        Ok(())
    }

    fn begin_round(&mut self, round: u32, now: Instant, swarm: &Swarm) {
        let stage = self.stage;
        self.has_stopped = round >= stage.end_round.load(Relaxed);
        if self.has_stopped || round == stage.first_round || round.is_multiple_of(LIVE_ROUNDS) {
            self.read_flow(round, now, swarm);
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
    fn read_flow(&mut self, round: u32, now: Instant, swarm: &Swarm) {
        let client_seconds = (now - self.stage.opened).as_secs_f64() * self.bots.len() as f64;
        let updates = swarm.sessions.iter().map(Session::latest_updates).sum();
        let later = Flow::new(client_seconds, updates, swarm.node.traffic());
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

    fn hear(&mut self, at: usize, session: &mut Session) -> Result<(), Error> {
        let player = self.share.start + at;
        // One reading for each message that says anything, taken after the cache has changed.
        let mut clock = None;
        while let Some(event) = session.poll_event() {
            let now = *clock.get_or_insert_with(Instant::now);
            match event {
                Event::Changed { handle, change, .. } => self.see(at, session, handle, change, now),
                Event::Committed { call: JOIN, .. } => {
                    let welcome = session.identity().zip(session.token());
                    let (identity, token) = welcome.ok_or_else(|| Error::Refused {
                        what: "a bot".into(),
                        reason: "an outcome came before the welcome".into(),
                    })?;
                    self.stage.members[player].get_or_init(|| (identity, token.into()));
                    assert_eq!(session.subscribe(self.stage.square.query()), AREA);
                }
                Event::Failed { call: JOIN, reason } => {
                    return Err(Error::Refused { what: "`join`".into(), reason });
                }
                Event::Refused { reason, .. } => {
                    return Err(Error::Refused { what: "the area view".into(), reason });
                }
                Event::Committed { call, .. } => {
                    let round = (call.0 - 1) as u32;
                    let delay = self.turns.schedule.delay(player, round, now);
                    self.tallies.note(round, |tally| tally.note_commit(delay));
                    self.outcome.committed += 1;
                    self.note_answer(at);
                }
                Event::Failed { reason, .. } => {
                    self.outcome.failed += 1;
                    self.outcome.first_failure.get_or_insert(reason);
                    self.note_answer(at);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn note_answer(&mut self, at: usize) {
        self.bots[at].answered += 1;
        self.note_if_answered(self.bots[at].answered);
    }

    fn see(&mut self, at: usize, session: &Session, handle: Handle, change: Change, now: Instant) {
        self.advance_observers(now);
        let Some(watch) = &mut self.bots[at].watch else { return };
        if matches!(change, Change::Entered | Change::Left) {
            watch.movers.remove(&handle);
        }
        let entity = || session.view(AREA)?.entity(handle);
        let identify = || bot_number(self.stage, entity()?);
        if let Some(mover) = *watch.movers.entry(handle).or_insert_with(identify) {
            let held = || {
                let (_, _, x, y): PositionRow = entity()?.row("position").ok()??;
                Some(Spot::at(x, y))
            };
            watch.observer.saw(mover as usize, now, held, &self.stage.trails, &mut self.tallies);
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

fn bot_number(stage: &Stage<'_>, entity: Entity<'_>) -> Option<u32> {
    let (_, identity, _): PlayerRow = entity.row("player").ok()??;
    stage.roster.get()?.get(&identity).copied()
}

/// A count is not enough, since the view may also hold players of an earlier run.
fn sees_everyone(stage: &Stage<'_>, session: &Session, entities_checked: &mut usize) -> bool {
    let (players, Some(view)) = (stage.config.players, session.view(AREA)) else { return false };
    stage.roster.get().is_some()
        && view.is_ready()
        && view.len() >= players
        && std::mem::replace(entities_checked, view.len()) != view.len()
        && view.entities().filter_map(|entity| bot_number(stage, entity)).count() == players
}
