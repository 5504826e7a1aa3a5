//! Turns an errand into the next short plan. Each planner says whether the errand goes on after it.

use std::f32::consts::TAU;

use frontier::*;
use load_bot::Turn;

use crate::bot::{Bot, Effect, area, towards};

/// Nearer than the reach, since the target or the bot may move a little.
pub const ARMS_LENGTH: f32 = REACH - 0.7;
/// How far from home a bot starts an errand.
const ROAM: f32 = 12.0;
/// How far it goes for a pile or a fight.
const DETOUR: f32 = 14.0;
/// One in this many resources and monsters is left for people.
const SPARED: u32 = 3;
const REMARKS: [&str; 8] = [
    "Fine weather for chopping.",
    "Has anyone seen ore nearby?",
    "Wolves in the forest. Take a club.",
    "Planks for stone, anyone?",
    "Three wood makes a club.",
    "Berries heal. Keep a few.",
    "I built that myself.",
    "Stay away from trolls.",
];

/// The land around town is for newcomers.
pub fn is_left_to_people(place: Place) -> bool {
    place.distance_from_town() < COMMONS_RADIUS + 2.0
}

impl Bot {
    pub(crate) fn plan_errand(&mut self, turn: &mut Turn<'_>) -> bool {
        let pack = self.senses.pack(turn);
        if self.at.space != OUTDOORS {
            self.call("enter", "exit_house", (), Effect::Moves);
            return false;
        }
        if pack.len() + 4 > PACK_SLOTS.into() {
            let Stack { item, count } = pack[pack.len() - 1];
            self.call("loot", "drop_items", (item, count), Effect::Tires);
            return true;
        }
        let is_urgent = ["fight", "chat"].contains(&self.errand) && !is_left_to_people(self.at);
        if self.plans == 1
            && !is_urgent
            && self.errand != "die"
            && self.at.distance(self.home) > ROAM
        {
            self.go(self.home, 3.0);
            return true;
        }
        match self.errand {
            "chop" => _ = self.gather(turn, item::WOOD, 3),
            "mine" => _ = self.gather(turn, item::STONE, 3),
            "craft" => return self.outfit(turn, &pack),
            "build" => return self.build_or_demolish(turn, &pack),
            "claim" => return self.claim(turn, &pack),
            "shape" => self.shape(turn, &pack),
            "chest" => return self.use_chest(turn, &pack),
            "enter" => return self.visit_house(turn, &pack),
            "trade" => return self.seek_trade(turn),
            "fight" => return self.fight(turn),
            "loot" => _ = self.loot(turn),
            "die" => self.court_death(turn),
            "chat" => {
                let remark = REMARKS[(turn.random() * REMARKS.len() as f32) as usize];
                self.call("chat", "say", (remark.to_string(),), Effect::None);
                self.wait(1.0);
            }
            _ => self.stroll(turn),
        }
        self.errand == "die"
    }

    pub(crate) fn stroll(&mut self, turn: &mut Turn<'_>) {
        let (middle, radius) = area(turn);
        let to = towards(self.home, turn.random() * TAU, ROAM * turn.random().sqrt());
        self.go(if to.distance(middle) <= radius { to } else { self.home }, 1.5);
    }

    pub(crate) fn nearest<T>(
        &self,
        things: impl Iterator<Item = T>,
        place: impl Fn(&T) -> Place,
    ) -> Option<T> {
        let measured = things.map(|thing| (self.at.distance(place(&thing)), thing));
        measured.min_by(|one, other| one.0.total_cmp(&other.0)).map(|nearest| nearest.1)
    }

    /// The claims in sight that keep this bot from a right.
    pub(crate) fn barred(
        &self,
        turn: &Turn<'_>,
        right: fn(&Claim) -> Allowed,
    ) -> impl Fn(Place) -> bool + use<> {
        let bars = |claim: &Claim| claim.owner != self.entity && right(claim) != Allowed::Anyone;
        let claims: Vec<_> = self.senses.claims.rows(turn).filter(bars).collect();
        move |at| claims.iter().any(|claim| (claim.x - at.x).hypot(claim.y - at.y) <= claim.radius)
    }

    /// Plans up to `strokes` at something that gives wood or stone. False if none is in sight.
    pub(crate) fn gather(&mut self, turn: &Turn<'_>, wanted: u8, strokes: u8) -> bool {
        let (behaviour, kinds) = match wanted {
            item::WOOD => ("chop", [resource::OAK, resource::PINE]),
            _ => ("mine", [resource::BOULDER, resource::ORE_VEIN]),
        };
        let is_barred = self.barred(turn, |claim| claim.may_gather);
        let is_free = |it: &Resource| {
            kinds.contains(&it.kind)
                && it.remaining > 0
                && !it.entity.is_multiple_of(SPARED)
                && !is_left_to_people(it.place())
                && !is_barred(it.place())
        };
        let found = self.nearest(self.senses.resources.rows(turn).filter(is_free), Resource::place);
        let Some(found) = found else { return false };
        let harvest = self.senses.vitals.rows(turn).next().map_or(1, |it: Vitals| it.harvest as u8);
        self.go(found.place(), ARMS_LENGTH);
        for _ in 0..strokes.min(found.remaining.div_ceil(harvest.max(1))) {
            self.call(behaviour, "gather", (found.entity,), Effect::Tires);
        }
        true
    }

    /// One blow or one approach at a time, since monsters move.
    pub(crate) fn fight(&mut self, turn: &Turn<'_>) -> bool {
        let is_fair = |it: &Monster| {
            it.entity >= TOWN_SLIMES
                && !it.entity.is_multiple_of(SPARED)
                && it.kind != species::TROLL
        };
        let found = self.nearest(self.senses.monsters.rows(turn).filter(is_fair), Monster::place);
        let distance = found.as_ref().map_or(f32::INFINITY, |it| self.at.distance(it.place()));
        let (middle, radius) = area(turn);
        if distance > ARMS_LENGTH && self.loot(turn) {
            return false;
        }
        match found.filter(|it| it.place().distance(middle) <= radius + DETOUR) {
            None => return false,
            Some(it) if distance > ARMS_LENGTH => self.go(it.place(), (distance - 6.0).max(1.5)),
            Some(it) if !self.senses.is_clear(turn, self.at, it.place()) => {
                self.go(it.place(), 0.8)
            }
            Some(it) => {
                self.call("fight", "attack_monster", (it.entity,), Effect::Tires);
                self.wait(0.65);
            }
        }
        true
    }

    /// Takes a pile within reach, or heads for one. False if there is none near.
    fn loot(&mut self, turn: &Turn<'_>) -> bool {
        let is_free =
            |it: &Loot| !is_left_to_people(it.place()) && self.at.distance(it.place()) < DETOUR;
        let found = self.nearest(self.senses.loot.rows(turn).filter(is_free), Loot::place);
        let Some(pile) = found else { return false };
        self.go(pile.place(), ARMS_LENGTH);
        self.call("loot", "pick_up", (pile.entity,), Effect::None);
        true
    }

    /// Stands beside a fierce monster and does not fight back.
    fn court_death(&mut self, turn: &mut Turn<'_>) {
        let outwards = (self.at.y - TOWN).atan2(self.at.x - TOWN) + turn.random() - 0.5;
        let fierce =
            self.senses.monsters.rows(turn).filter(|it: &Monster| it.kind != species::SLIME);
        match self.nearest(fierce, Monster::place).map(|monster| monster.place()) {
            Some(place) if self.at.distance(place) <= REACH => self.wait(2.0),
            Some(place) => self.go(place, (self.at.distance(place) - 8.0).max(ARMS_LENGTH)),
            None => self.go(towards(self.at, outwards, 8.0), 2.0),
        }
    }
}
