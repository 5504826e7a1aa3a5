//! One thread's seats. Players take them on the ramp, play their turns, and give way to others.
//!
//! A player that leaves first waits for its outcomes, so every counted call should get one. A lost
//! connection is counted, and its player comes back.

mod hearing;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use worldkeep_client::Session;
use worldkeep_client::transport::{self, ConnId, Impairment, Limits, Node};

use super::seat::{Visit, Watch};
use super::{Game, Stage, Turn};
use crate::Error;
use crate::measure::{Flow, Observer, Tallies, Turns, rounds_in};
use crate::results::{Count, Totals};
use crate::swarm::{self, BURST_TURNS_MAX};

/// Rounds between handing figures to the leader: one second.
pub(super) const FLUSH_ROUNDS: u32 = 20;
/// Rounds between two comparisons of one cache, which are costly.
const COMPARE_ROUNDS: u32 = 10;
/// A player with this many calls unanswered waits, well short of where the server stops reading.
const PENDING_MAX: usize = 1024;
/// The departed players that are remembered, for each seat. Beyond them the oldest never return.
const DEPARTED_PER_SEAT: usize = 4;
/// The wait for the server to hear that everyone has left.
const GOODBYE_WAIT: Duration = Duration::from_millis(500);

struct Seat<B> {
    visit: Option<Visit>,
    /// There from the welcome on.
    bot: Option<B>,
    /// While it is empty: when it is taken, and by whom if that is settled.
    next: (u32, Option<String>),
    is_answered: bool,
    has_converged: bool,
}

struct Troop<'a, G: Game> {
    game: &'a G,
    stage: &'a Stage<'a>,
    share: Range<usize>,
    seats: Vec<Seat<G::Bot>>,
    seats_by_conn: HashMap<ConnId, usize>,
    observers: Vec<usize>,
    departed: VecDeque<String>,
    rng: fastrand::Rng,
    /// The round of the last turn, and the next that the observers will open.
    round: u32,
    unopened_round: u32,
    /// The round, time and counters of the last flush.
    flushed: (u32, Instant, Flow),
    updates_of_departed: u64,
    tallies: Tallies,
    counts: BTreeMap<&'static str, Count>,
    totals: Totals,
}

/// Runs the seats in `share` until the stage says that it is over.
pub(super) fn run<G: Game>(
    game: &G,
    stage: &Stage<'_>,
    share: Range<usize>,
) -> Result<Totals, Error> {
    let mut node =
        Node::dialer(Limits { laminar_connections_max: 2 * share.len(), ..Limits::client() })?;
    let mut troop = Troop::new(game, stage, share.clone());
    let link = &stage.scenario.link;
    let [delay, jitter] =
        [link.delay_ms, link.jitter_ms].map(|ms| Duration::from_secs_f64(ms / 1e3));
    let seed = troop.rng.u64(..);
    node.impair(Impairment { loss: link.loss, delay, jitter, seed, ..Impairment::default() });
    let mut turns = Turns::new(stage.schedule, share);
    while !stage.is_over.load(Relaxed) {
        let (now, mut taken) = (Instant::now(), 0);
        troop.advance_observers(now);
        while taken < BURST_TURNS_MAX
            && let Some((seat, round)) = turns.next_due(now)
        {
            troop.take_turn(seat, round, now, &mut node)?;
            taken += 1;
        }
        let (mut messages, mut heard) = (0, Ok(()));
        node.poll(Some(now), |event| {
            messages += 1;
            if heard.is_ok() {
                heard = troop.hear(event, now);
            }
        })?;
        heard?;
        swarm::rest_if_idle(now, taken, messages);
    }
    troop.finish(&mut node)
}

impl<'a, G: Game> Troop<'a, G> {
    fn new(game: &'a G, stage: &'a Stage<'a>, share: Range<usize>) -> Self {
        let (scenario, seats) = (stage.scenario, stage.seats.len());
        let seat = |at: usize| {
            let round = rounds_in(scenario.ramp_seconds * at as f64 / seats as f64);
            let next = (round, stage.cast.tokens.get(at).filter(|it| !it.is_empty()).cloned());
            Seat { visit: None, bot: None, next, is_answered: false, has_converged: false }
        };
        let observers = scenario.observers.min(seats);
        let observers = (0..observers).map(|at| (2 * at + 1) * seats / (2 * observers));
        let first_number = (stage.seats.start + share.start) as u64;
        Self {
            game,
            stage,
            seats: share.clone().map(seat).collect(),
            seats_by_conn: HashMap::default(),
            observers: observers
                .filter(|at| share.contains(at))
                .map(|at| at - share.start)
                .collect(),
            share,
            departed: VecDeque::new(),
            rng: fastrand::Rng::with_seed(scenario.seed ^ first_number.rotate_left(32)),
            round: 0,
            unopened_round: 0,
            flushed: (0, stage.schedule.start, Flow::default()),
            updates_of_departed: 0,
            tallies: Tallies { window: stage.first_round..u32::MAX, ..Tallies::default() },
            counts: BTreeMap::new(),
            totals: Totals::default(),
        }
    }

    fn take_turn(
        &mut self,
        seat: usize,
        round: u32,
        now: Instant,
        node: &mut Node,
    ) -> Result<(), Error> {
        let (at, stage) = (seat - self.share.start, self.stage);
        let end_round = stage.end_round.load(Relaxed);
        self.round = round;
        let is_edge = round == stage.first_round || round == end_round;
        if at == 0 && round <= end_round && (is_edge || round.is_multiple_of(FLUSH_ROUNDS)) {
            self.flush(round, now, node);
        }
        if round >= end_round {
            self.settle(at, round);
        } else if self.seats[at].visit.is_none() && round >= self.seats[at].next.0 {
            self.arrive(at, node)?;
        } else if let Seat { visit: Some(visit), bot: Some(bot), .. } = &mut self.seats[at] {
            let has_room =
                visit.pending.len() < PENDING_MAX && visit.session.has_room_for_receipt();
            if round < visit.last_round && has_room {
                self.game.play(bot, &mut Turn { stage, visit, seat, round, may_step: true })?;
            } else if round >= visit.last_round && visit.pending.is_empty() {
                visit.session.send_on(now, node, visit.conn);
                node.close(visit.conn, "the player left");
                self.depart(at, now);
            }
        }
        if stage.trails.sent(seat) == round {
            stage.trails.push_rest(seat);
        }
        if let Some(visit) = &mut self.seats[at].visit {
            visit.session.send_on(now, node, visit.conn);
        }
        Ok(())
    }

    fn arrive(&mut self, at: usize, node: &mut Node) -> Result<(), Error> {
        let Stage { scenario, cast, world, .. } = self.stage;
        let (token, conn) = (self.seats[at].next.1.take(), node.connect(&cast.target)?);
        let stay = scenario.churn.map(|churn| churn.stay_seconds * (0.5 + self.rng.f64()));
        self.seats_by_conn.insert(conn, at);
        self.seats[at].visit = Some(Visit {
            conn,
            session: Session::new(world, token.as_deref()),
            rng: self.rng.fork(),
            pending: VecDeque::new(),
            watched: None,
            watch: None,
            token,
            last_round: stay.map_or(u32::MAX, |seconds| self.round + rounds_in(seconds)),
        });
        Ok(())
    }

    /// Ends a visit by choice, and decides who comes next.
    fn depart(&mut self, at: usize, now: Instant) {
        let churn = self.stage.scenario.churn.unwrap_or_default();
        let token = self.vacate(at, now);
        // Chosen before this player is among them, so that it does not follow itself too often.
        let returns = self.rng.f64() >= churn.newcomers;
        let earlier = (returns && !self.departed.is_empty())
            .then(|| self.departed.remove(self.rng.usize(..self.departed.len())))
            .flatten();
        self.departed.extend(token);
        let next = earlier.or_else(|| returns.then(|| self.departed.pop_back()).flatten());
        if self.departed.len() > DEPARTED_PER_SEAT * self.seats.len() {
            self.departed.pop_front();
        }
        self.seats[at].next = (self.round + 1 + rounds_in(churn.away_seconds), next);
        self.totals.left += 1;
    }

    /// Empties a seat, and returns the token of whoever had it.
    fn vacate(&mut self, at: usize, now: Instant) -> Option<String> {
        let (seat, stage) = (self.share.start + at, self.stage);
        let mut visit = self.seats[at].visit.take()?;
        self.seats_by_conn.remove(&visit.conn);
        self.updates_of_departed += visit.session.latest_updates();
        if self.seats[at].bot.take().is_some() {
            stage.online.fetch_sub(1, Relaxed);
        }
        Turn { stage, visit: &mut visit, seat, round: self.round, may_step: false }.place(None);
        visit.session.identity().map(|identity| stage.roster_mut().remove(&identity));
        for pending in visit.pending {
            self.counts.entry(pending.behaviour).or_default().unanswered += 1;
            self.time(at, pending, now, false);
        }
        if let Some(mut watch) = visit.watch {
            for mover in 0..stage.trails.players() {
                watch.observer.lost(mover, now, &stage.trails, &mut self.tallies);
            }
        }
        visit.session.token().map(String::from).or(visit.token)
    }

    /// Tells the leader when a seat has had all its outcomes, and later when its cache is right.
    fn settle(&mut self, at: usize, round: u32) {
        let (seat, stage) = (&mut self.seats[at], self.stage);
        if !seat.is_answered && seat.visit.as_ref().is_none_or(|visit| visit.pending.is_empty()) {
            seat.is_answered = true;
            stage.seats_answered.fetch_add(1, Relaxed);
        }
        let is_due =
            stage.is_comparing.load(Relaxed) && (round + at as u32).is_multiple_of(COMPARE_ROUNDS);
        let agrees = |visit: &Visit| visit.agrees(self.game, stage, self.share.start + at);
        if is_due && !seat.has_converged && seat.visit.as_ref().is_none_or(agrees) {
            seat.has_converged = true;
            stage.seats_converged.fetch_add(1, Relaxed);
        }
    }

    /// Observers go by the clock, since another thread's step can be seen before this one's turns.
    fn advance_observers(&mut self, now: Instant) {
        let stage = self.stage;
        let end_round = stage.end_round.load(Relaxed);
        while self.unopened_round < end_round && stage.schedule.due(0, self.unopened_round) <= now {
            for &at in &self.observers {
                let Some(visit) = &mut self.seats[at].visit else { continue };
                let Some((view, sight)) = visit.watched else { continue };
                if visit.watch.is_none() && visit.session.view(view).is_some_and(|it| it.is_ready())
                {
                    // The other neighbours are on other hosts, whose clocks are not this one.
                    let near_count = stage.scenario.neighbours.div_ceil(stage.cast.share.of);
                    let observer = Observer::new(self.share.start + at, stage.schedule);
                    // Positions are rounded here, and exact at the server.
                    let sight = sight - 2.0 * stage.quantum;
                    let (observer, movers) =
                        (observer.within(near_count, sight), HashMap::default());
                    visit.watch = Some(Box::new(Watch { observer, movers }));
                    visit.session.report_changes(true);
                }
                if let Some(Watch { observer, .. }) = visit.watch.as_deref_mut() {
                    observer.open_round(self.unopened_round, now, &stage.trails, &mut self.tallies);
                }
            }
            self.unopened_round += 1;
        }
    }

    /// Hands over what has been counted since the last time, as part of the round before this one.
    fn flush(&mut self, round: u32, now: Instant, node: &Node) {
        let Some(last_round) = round.checked_sub(1) else { return };
        let (since_round, since, earlier) = self.flushed;
        let visits = || self.seats.iter().filter_map(|seat| seat.visit.as_ref());
        let updates = visits().map(|visit| visit.session.latest_updates()).sum::<u64>();
        let client_seconds = (now - since).as_secs_f64() * visits().count() as f64;
        let flow = |seconds| Flow::new(seconds, updates + self.updates_of_departed, node.traffic());
        let (later, seat_rounds) =
            (flow(client_seconds), (round - since_round) as usize * self.seats.len());
        self.flushed = (round, now, flow(0.0));
        self.tallies.note(last_round, |tally| tally.flow.add_between(earlier, later));
        self.stage.record(last_round, seat_rounds, &std::mem::take(&mut self.tallies.live));
    }

    /// Counts what never came with the time that was spent waiting for it, and has everyone leave.
    fn finish(mut self, node: &mut Node) -> Result<Totals, Error> {
        let (now, mut closing) = (Instant::now(), self.seats_by_conn.len());
        self.tallies.window.end = self.unopened_round.max(self.tallies.window.start);
        let visits = self.seats.iter_mut().filter_map(|seat| seat.visit.as_mut());
        for visit in visits {
            node.close(visit.conn, "the run is over");
            if let Some(watch) = visit.watch.take() {
                let worst = watch.observer.finish(now, &self.stage.trails, &mut self.tallies);
                self.totals.visible_unseen += worst.inputs_unseen;
            }
        }
        (0..self.seats.len()).for_each(|at| drop(self.vacate(at, now)));
        while closing > 0 && now.elapsed() < GOODBYE_WAIT {
            node.poll(Some(now + GOODBYE_WAIT), |event| {
                let is_closed = matches!(event, transport::Event::Closed { .. });
                closing = closing.saturating_sub(is_closed.into());
            })?;
        }
        let behaviours =
            self.counts.into_iter().map(|(name, count)| (name.into(), count)).collect();
        Ok(Totals { measured: self.tallies.measured, behaviours, ..self.totals })
    }
}
