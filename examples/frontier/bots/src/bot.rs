//! One bot. It has an errand, and a short plan towards it: places to go, calls to make, and waits.
//!
//! It works out its own steps and never waits for their outcomes. When the server moves it, or
//! refuses a step, it stands until its view has caught up, and reads its place from there.

use std::collections::VecDeque;
use std::f32::consts::{PI, TAU};

use frontier::{COMMONS_RADIUS, Health, OUTDOORS, Place, TOWN, Vitals, WALK_SPEED};
use load_bot::{Error, Game, Turn};
use worldkeep_client::{CallId, Data};

use crate::Frontier;
use crate::senses::Senses;

pub const TURNS_PER_S: u32 = 20;
/// Ends every bot's name, so that people and other bots can tell.
pub const NAME_SUFFIX: &str = " (bot)";
const NAMES: [&str; 16] = [
    "Ada", "Bram", "Cleo", "Dov", "Edda", "Finn", "Gita", "Hugo", "Ines", "Juno", "Kofi", "Lars",
    "Mei", "Nils", "Oona", "Pia",
];
/// Just over the longest cooldown of the actions that tire.
const COOLDOWN_TURNS: u32 = 13;
/// The stamina of the most tiring of them.
const STAMINA_NEEDED: u16 = 10;
/// Turns between glances at its health and its trade.
const GLANCE_TURNS: u32 = 5;
/// Positions travel apart from outcomes, so they get this long to follow.
const BEARINGS_TURNS: u32 = 8;
/// Plans for one errand, before it is given up.
const PLANS_MAX: u32 = 24;
/// The most that a heading changes in one step in the open, in radians.
const TURN_MAX: f32 = 0.35;
/// The default area gives each player this many tiles, and reaches at least into the wilds.
const TILES_PER_PLAYER: f32 = 10.0;
const RADIUS_MIN: f32 = 36.0;
/// The first bots try the behaviours in order, this many times over, so a short run shows them all.
const PIONEERS_PER_BEHAVIOUR: usize = 4;

type Call = Box<dyn FnOnce(&mut Turn<'_>) -> Result<CallId, Error>>;

/// What a call does to the caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    /// It takes stamina, and starts the cooldown.
    Tires,
    /// It puts the player somewhere else.
    Moves,
}

enum Move {
    /// With the turns that are left before giving up.
    Go {
        to: Place,
        within: f32,
        turns: u32,
    },
    Call(Call, Effect),
    Wait(u32),
}

/// One player's state during a visit.
pub struct Bot {
    pub(crate) senses: Senses,
    pub(crate) entity: u32,
    pub(crate) at: Place,
    pub(crate) home: Place,
    pub(crate) errand: &'static str,
    /// How many plans it has made for the errand.
    pub(crate) plans: u32,
    /// How many turns its trade has been open.
    pub(crate) trade_turns: u32,
    plan: VecDeque<Move>,
    heading: f32,
    /// 1 or -1: the side on which it goes round things.
    hand: f32,
    stride: f32,
    health: u16,
    turns: u32,
    ready_turn: u32,
    /// If it does not know where it is, the turn at which to look.
    lost_until: Option<u32>,
    steps_in_flight: u32,
    awaited: Option<(CallId, Effect)>,
}

pub fn for_load_bot(Place { space, x, y }: Place) -> load_bot::Place {
    load_bot::Place { space: space.into(), x, y }
}

pub fn towards(from: Place, heading: f32, distance: f32) -> Place {
    let (sin, cos) = heading.sin_cos();
    Place { x: from.x + cos * distance, y: from.y + sin * distance, ..from }
}

/// The middle and the radius of the scenario's area.
pub fn area(turn: &Turn<'_>) -> (Place, f32) {
    let (area, roomy) = (turn.area(), (turn.players() as f32 * TILES_PER_PLAYER / PI).sqrt());
    let middle = Place { space: OUTDOORS, x: area.x.unwrap_or(TOWN), y: area.y.unwrap_or(TOWN) };
    (middle, area.radius.unwrap_or(roomy.max(RADIUS_MIN)))
}

impl Bot {
    pub(crate) fn join(turn: &mut Turn<'_>) -> Result<Self, Error> {
        // From the identity, so that a returner has the same name and home.
        let bytes = turn.identity().map(|identity| identity.0).unwrap_or_default();
        let [name, angle, reach] = [13, 14, 15].map(|at| f32::from(bytes[at]) / 256.0);
        let name = format!("{}{NAME_SUFFIX}", NAMES[(name * NAMES.len() as f32) as usize]);
        let (mix, (middle, radius)) = (turn.behaviours(), area(turn));
        let is_pioneer = turn.number() < PIONEERS_PER_BEHAVIOUR * mix.len();
        let errand = if is_pioneer { mix[turn.number() % mix.len()] } else { "walk" };
        let distance = match is_pioneer {
            true => radius.min(COMMONS_RADIUS + 8.0 + 4.0 * reach),
            false => radius * reach.sqrt(),
        };
        Ok(Self {
            awaited: Some((turn.act("join", "join", &(name,))?, Effect::Moves)),
            senses: Senses::open(turn),
            entity: 0,
            at: middle,
            home: towards(middle, angle * TAU, distance),
            errand,
            plans: 0,
            trade_turns: 0,
            plan: VecDeque::new(),
            heading: angle * TAU,
            hand: 1.0,
            stride: WALK_SPEED * (0.8 + 0.18 * turn.random()) / TURNS_PER_S as f32,
            health: 0,
            turns: 0,
            ready_turn: 0,
            lost_until: Some(0),
            steps_in_flight: 0,
        })
    }

    pub(crate) fn go(&mut self, to: Place, within: f32) {
        let turns = (1.5 * self.at.distance(to) / self.stride) as u32 + TURNS_PER_S;
        self.plan.push_back(Move::Go { to, within, turns });
    }

    pub(crate) fn wait(&mut self, seconds: f32) {
        self.plan.push_back(Move::Wait((seconds * TURNS_PER_S as f32) as u32));
    }

    /// Plans a call. If it is refused, the rest of the plan is dropped.
    pub(crate) fn call<A: Data + 'static>(
        &mut self,
        behaviour: &'static str,
        reducer: &'static str,
        args: A,
        effect: Effect,
    ) {
        let call = move |turn: &mut Turn<'_>| turn.act(behaviour, reducer, &args);
        self.plan.push_back(Move::Call(Box::new(call), effect));
    }

    pub(crate) fn play(&mut self, turn: &mut Turn<'_>) -> Result<(), Error> {
        self.turns += 1;
        if self.awaited.is_some() || !self.has_bearings(turn) {
            return Ok(());
        }
        if self.turns.is_multiple_of(GLANCE_TURNS) {
            self.awaited = self.glance(turn)?;
        }
        if self.awaited.is_some() || self.trade_turns > 0 || self.health == 0 {
            return Ok(());
        }
        match self.plan.pop_front() {
            None => self.think(turn),
            Some(Move::Wait(0)) => {}
            Some(Move::Wait(turns)) => self.plan.push_front(Move::Wait(turns - 1)),
            Some(Move::Go { to, within, .. }) if self.at.distance(to) <= within => {}
            Some(Move::Go { to, within, turns }) if turns > 0 && to.space == self.at.space => {
                self.plan.push_front(Move::Go { to, within, turns: turns - 1 });
                self.step(turn, to)?;
            }
            Some(Move::Go { .. }) => {
                self.hand = -self.hand;
                self.plan.clear();
            }
            Some(Move::Call(call, Effect::Tires)) if !self.is_ready(turn) => {
                self.plan.push_front(Move::Call(call, Effect::Tires));
            }
            Some(Move::Call(call, effect)) => {
                if effect == Effect::Moves {
                    turn.place(None);
                }
                self.awaited = Some((call(turn)?, effect));
            }
        }
        Ok(())
    }

    pub(crate) fn hear_outcome(&mut self, turn: &mut Turn<'_>, call: CallId, is_committed: bool) {
        let effect = match self.awaited.take_if(|awaited| awaited.0 == call) {
            Some((_, effect)) => effect,
            None => {
                self.steps_in_flight -= 1;
                let is_astray = !is_committed || self.lost_until.is_some();
                if is_astray { Effect::Moves } else { Effect::None }
            }
        };
        match effect {
            Effect::None => {}
            Effect::Tires => self.ready_turn = self.turns + COOLDOWN_TURNS,
            Effect::Moves => {
                self.lost_until = Some(self.turns + BEARINGS_TURNS);
                turn.place(None);
            }
        }
        if !is_committed {
            self.plan.clear();
            self.plans += PLANS_MAX / 3;
        }
    }

    fn has_bearings(&mut self, turn: &mut Turn<'_>) -> bool {
        if self.lost_until.is_some_and(|due| self.turns >= due && self.steps_in_flight == 0) {
            self.lost_until = Some(self.turns + BEARINGS_TURNS);
            if let Some(position) = self.senses.own_position(turn) {
                (self.entity, self.at, self.lost_until) = (position.entity, position.place(), None);
                self.health = self.read_health(turn).unwrap_or(0);
                turn.place(Some(for_load_bot(self.at)));
            }
        }
        self.lost_until.is_none()
    }

    fn read_health(&mut self, turn: &Turn<'_>) -> Option<u16> {
        Some(self.senses.own(turn)?.row::<Health>("health").ok()??.points)
    }

    /// Answers death, a bite or a trade, which come before the plan.
    fn glance(&mut self, turn: &mut Turn<'_>) -> Result<Option<(CallId, Effect)>, Error> {
        let health = self.read_health(turn).unwrap_or(self.health);
        let is_bitten = health < std::mem::replace(&mut self.health, health);
        if health == 0 {
            self.take_up("walk");
            turn.place(None);
            return Ok(Some((turn.act("respawn", "respawn", &())?, Effect::Moves)));
        }
        if is_bitten && !["die", "fight"].contains(&self.errand) {
            self.take_up("fight");
        }
        Ok(self.mind_trade(turn, GLANCE_TURNS)?.map(|call| (call, Effect::None)))
    }

    fn take_up(&mut self, errand: &'static str) {
        (self.errand, self.plans) = (errand, 0);
        self.plan.clear();
    }

    fn think(&mut self, turn: &mut Turn<'_>) {
        if self.plans >= PLANS_MAX {
            self.take_up(turn.pick());
        }
        self.plans += 1;
        if !self.plan_errand(turn) {
            self.plans = PLANS_MAX;
        }
        // Looking around is costly, so a bot with nothing to do does not do it on every turn.
        if self.plan.is_empty() {
            self.wait(0.2 + turn.random() * 0.4);
        }
    }

    fn is_ready(&self, turn: &Turn<'_>) -> bool {
        let is_rested = |vitals: Vitals| vitals.stamina >= STAMINA_NEEDED;
        self.turns >= self.ready_turn && self.senses.vitals.rows(turn).any(is_rested)
    }

    /// Curves towards `goal`, and veers round what is in the way.
    fn step(&mut self, turn: &mut Turn<'_>, goal: Place) -> Result<(), Error> {
        let straight = (goal.y - self.at.y).atan2(goal.x - self.at.x);
        let error = (straight - self.heading + PI).rem_euclid(TAU) - PI;
        let wanted = self.heading + error.clamp(-TURN_MAX, TURN_MAX) + (turn.random() - 0.5) * 0.1;
        for veer in [0.0, 0.6, -0.6, 1.2, 1.8, 2.4, PI, -1.2, -1.8] {
            let heading = wanted + veer * self.hand;
            let to = towards(self.at, heading, self.stride);
            // On the wire's grid, so that its view and the server agree on which tile it is in.
            let [x, y] =
                [to.x, to.y].map(|at| (at / Frontier::QUANTUM).round() * Frontier::QUANTUM);
            let to = Place { x, y, ..to };
            if self.senses.is_clear(turn, self.at, to) {
                turn.step("walk", "walk", &(x, y), for_load_bot(to))?;
                (self.at, self.heading) = (to, heading % TAU);
                self.steps_in_flight += 1;
                break;
            }
        }
        Ok(())
    }
}
