//! What a studio implements, and what its bots can do in a turn.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use worldkeep_client::{CallId, Data, Entity, Event, Identity, Reply, Session, ViewId};

use super::seat::{Pending, Visit};
use super::{Stage, Weights};
use crate::measure::{PERIOD, Spot};
use crate::{Area, Error};

/// Steps taken this many rounds before a jump may never be shown to anyone.
const OVERTAKEN_ROUNDS: u32 = 4;

/// The bots of one game. An error from any method ends the run.
pub trait Game: Sync {
    /// What one player remembers during a visit.
    type Bot;

    /// The world to play in, unless the scenario names another.
    const WORLD: &'static str;
    /// What its bots can do, each with the weight that it has in a scenario with no mix.
    const BEHAVIOURS: &'static [(&'static str, f64)];
    /// The wire quantum of positions.
    const QUANTUM: f32 = 1.0 / 64.0;

    /// Starts a visit, once the server has welcomed a new or a returning player.
    fn join(&self, turn: &mut Turn<'_>) -> Result<Self::Bot, Error>;

    /// Plays one turn. Each bot has 20 a second.
    fn play(&self, bot: &mut Self::Bot, turn: &mut Turn<'_>) -> Result<(), Error>;

    /// Takes note of something that the server said. The bot may call, but not step.
    fn hear(
        &self,
        _bot: &mut Self::Bot,
        _turn: &mut Turn<'_>,
        _event: &Event,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Who and where an entity of the [watched](Turn::watch) view is, if it is a player.
    fn identify(&self, _entity: Entity<'_>) -> Option<Sighting> {
        None
    }
}

/// A point in one of the world's spaces.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Place {
    /// The space.
    pub space: u64,
    /// The first coordinate.
    pub x: f32,
    /// The second.
    pub y: f32,
}

impl Place {
    /// As others will see it.
    pub(super) fn spot(self, quantum: f32) -> Spot {
        let [x, y] = [self.x, self.y].map(|at| (at / quantum).round_ties_even() * quantum);
        Spot::at(x, y)
    }
}

/// A player in somebody's view.
#[derive(Debug, Clone, Copy)]
pub struct Sighting {
    /// Who it is.
    pub identity: Identity,
    /// Where the view has it.
    pub place: Place,
}

/// One bot's chance to act. It has all the methods of its [`Session`], but only calls made through
/// [`act`](Self::act), [`input`](Self::input) and [`step`](Self::step) are counted.
pub struct Turn<'a> {
    pub(super) stage: &'a Stage<'a>,
    pub(super) visit: &'a mut Visit,
    /// The bot's place on this host.
    pub(super) seat: usize,
    pub(super) round: u32,
    /// Whether the round still has room for a step.
    pub(super) may_step: bool,
}

impl Turn<'_> {
    /// The time from one turn to the next.
    pub const PERIOD: Duration = PERIOD;

    /// This bot's number, from 0 and over all hosts. With churn, players take turns at a number.
    pub fn number(&self) -> usize {
        self.stage.seats.start + self.seat
    }

    /// How many play at once, over all hosts.
    pub fn players(&self) -> usize {
        self.stage.scenario.players
    }

    /// The time of this turn, counted from the start of the run.
    pub fn time(&self) -> Duration {
        PERIOD * self.round
    }

    /// Where the scenario wants the bots.
    pub fn area(&self) -> Area {
        self.stage.scenario.area
    }

    /// A seeded random number from 0 to below 1.
    pub fn random(&mut self) -> f32 {
        self.visit.rng.f32()
    }

    /// Draws a behaviour from the scenario's mix.
    pub fn pick(&mut self) -> &'static str {
        let Weights(weights) = &self.stage.weights;
        let drawn = self.visit.rng.f64() * weights.last().map_or(0.0, |last| last.1);
        weights.iter().find(|sum| drawn < sum.1).map_or("", |found| found.0)
    }

    /// The behaviours that the mix can draw.
    pub fn behaviours(&self) -> Vec<&'static str> {
        self.stage.weights.0.iter().map(|sum| sum.0).collect()
    }

    /// Makes a call with a receipt, and counts its outcome under `behaviour`.
    pub fn act<A: Data + 'static>(
        &mut self,
        behaviour: &'static str,
        reducer: &str,
        args: &A,
    ) -> Result<CallId, Error> {
        let call = self.visit.session.call_with_receipt(reducer, args, Reply::WithUpdate)?;
        Ok(self.await_outcome(call, behaviour, false))
    }

    /// Sends an input, which has no receipt, and counts its outcome under `behaviour`.
    pub fn input<A: Data + 'static>(
        &mut self,
        behaviour: &'static str,
        reducer: &str,
        args: &A,
    ) -> Result<CallId, Error> {
        let call = self.visit.session.call(reducer, args)?;
        Ok(self.await_outcome(call, behaviour, true))
    }

    /// Sends an input that takes the player to `to`, and times how late its neighbours see that.
    ///
    /// # Errors
    ///
    /// If it is not the only step of a call of [`Game::play`].
    pub fn step<A: Data + 'static>(
        &mut self,
        behaviour: &'static str,
        reducer: &str,
        args: &A,
        to: Place,
    ) -> Result<CallId, Error> {
        if !self.may_step {
            return Err(Error::Config("a bot may step only in `Game::play`, once a turn".into()));
        }
        let (call, trails) = (self.input(behaviour, reducer, args)?, &self.stage.trails);
        self.may_step = false;
        self.visit.pending.back_mut().expect("it was just made").is_step = true;
        let spot = to.spot(self.stage.quantum);
        // A step too short to change the rounded position cannot be seen.
        if trails.space(self.seat) == Some(to.space) && trails.last(self.seat) != spot {
            trails.push(self.seat, spot);
        } else {
            trails.place(self.seat, Some((to.space, spot)));
        }
        Ok(call)
    }

    /// Says where the server has put the player other than by a step: on joining, through a door,
    /// or back after a refusal. `None` is out of everyone's sight.
    pub fn place(&mut self, at: Option<Place>) {
        let (trails, seat) = (&self.stage.trails, self.seat);
        trails.place(seat, at.map(|at| (at.space, at.spot(self.stage.quantum))));
        let sent = trails.sent(seat);
        (sent.saturating_sub(OVERTAKEN_ROUNDS)..sent).for_each(|round| trails.cancel(seat, round));
    }

    /// Names the view that holds every player within `sight` of this one. Visible latency is timed
    /// on it, and at the end it must show each of those where it stopped.
    pub fn watch(&mut self, view: ViewId, sight: f32) {
        self.visit.watched = Some((view, sight));
    }

    fn await_outcome(&mut self, call: CallId, behaviour: &'static str, is_input: bool) -> CallId {
        let round = self.round;
        self.visit.pending.push_back(Pending { call, round, behaviour, is_input, is_step: false });
        call
    }
}

impl Deref for Turn<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.visit.session
    }
}

impl DerefMut for Turn<'_> {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.visit.session
    }
}
