//! Errands that need materials: crafting, building, claiming, shaping, chests and houses.
//!
//! A bot keeps at most one building of each kind and fills in what it digs, so that a long run
//! does not wall the area in.

use std::f32::consts::TAU;

use frontier::*;
use load_bot::Turn;

use crate::bot::{Bot, Effect, towards};
use crate::errands::{ARMS_LENGTH, is_left_to_people};

/// The tiles that are tried for a site.
const SITE_TRIES: u32 = 12;

impl Bot {
    /// Plans to get the first thing that the pack lacks. `None` if it lacks nothing, and otherwise
    /// whether that can be had.
    fn fetch(&mut self, turn: &Turn<'_>, pack: &[Stack], needs: &[(u8, u64)]) -> Option<bool> {
        let &(lacking, count) = needs.iter().find(|need| count_of(pack, need.0) < need.1)?;
        Some(match lacking {
            item::PLANK => self.make(turn, pack, item::PLANK, &[(item::WOOD, 1)]),
            item::GOLD => self.fight(turn),
            _ => self.gather(turn, lacking, (count - count_of(pack, lacking)).max(2) as u8),
        })
    }

    fn make(&mut self, turn: &Turn<'_>, pack: &[Stack], item: u8, inputs: &[(u8, u64)]) -> bool {
        if self.senses.craft_job.entities(turn).next().is_none() {
            if let Some(can_be_had) = self.fetch(turn, pack, inputs) {
                return can_be_had;
            }
            self.call("craft", "craft", (item,), Effect::None);
        }
        self.wait(1.1);
        true
    }

    /// Makes and wears a club, then an axe, and after that saws planks.
    pub(crate) fn outfit(&mut self, turn: &Turn<'_>, pack: &[Stack]) -> bool {
        let look = self.senses.own(turn).and_then(|own| own.row::<Look>("look").ok()?);
        let (item, inputs): (_, &[_]) = match look {
            Some(Look { weapon: item::NONE, .. }) => (item::CLUB, &[(item::WOOD, 3)]),
            Some(Look { tool: item::NONE, .. }) => {
                (item::STONE_AXE, &[(item::WOOD, 2), (item::STONE, 2)])
            }
            _ => return self.make(turn, pack, item::PLANK, &[(item::WOOD, 1)]) && self.plans < 3,
        };
        if count_of(pack, item) == 0 {
            return self.make(turn, pack, item, inputs);
        }
        self.call("equip", "equip", (item,), Effect::None);
        false
    }

    /// A bare tile within `distance` and off the roads, on which this bot may work, and which `suits`.
    fn site(
        &mut self,
        turn: &mut Turn<'_>,
        distance: f32,
        suits: impl Fn(Place, Land) -> bool,
    ) -> Option<Tile> {
        let is_barred = self.barred(turn, |claim| claim.may_build);
        (0..SITE_TRIES).find_map(|_| {
            let tile = towards(self.at, turn.random() * TAU, 1.5 + distance * turn.random()).tile();
            let (at, land) = (tile.middle(), self.senses.land(turn, tile)?);
            let is_free = land.obstacle().is_none()
                && !is_left_to_people(at)
                && ![tile.x, tile.y].contains(&(TOWN as i32))
                && !is_barred(at)
                && suits(at, land)
                && !self.senses.resources.rows(turn).any(|it: Resource| it.place() == at)
                && !self
                    .senses
                    .players
                    .rows(turn)
                    .any(|it: Position| it.place().distance(at) < 1.0);
            is_free.then_some(tile)
        })
    }

    fn build_at(&mut self, behaviour: &'static str, kind: u8, site: Tile) {
        self.go(site.middle(), ARMS_LENGTH);
        self.call(behaviour, "build", (kind, site.x, site.y), Effect::Tires);
    }

    /// Works towards a building. It is false once there is nothing more to be done for it.
    fn build(&mut self, turn: &mut Turn<'_>, pack: &[Stack], kind: u8, cost: &[(u8, u64)]) -> bool {
        self.fetch(turn, pack, cost).unwrap_or_else(|| {
            let site = self.site(turn, 2.0, |_, _| true);
            site.map(|site| self.build_at("build", kind, site)).is_some()
        })
    }

    fn own_building(&self, turn: &Turn<'_>, kind: u8) -> Option<Building> {
        self.senses
            .buildings
            .rows(turn)
            .find(|it: &Building| (it.owner, it.kind) == (self.entity, kind))
    }

    pub(crate) fn build_or_demolish(&mut self, turn: &mut Turn<'_>, pack: &[Stack]) -> bool {
        let Some(wall) = self.own_building(turn, structure::WALL) else {
            let lacks_plank = count_of(pack, item::PLANK) == 0;
            return self.build(turn, pack, structure::WALL, &[(item::PLANK, 1)]) && lacks_plank;
        };
        self.go(wall.place(), ARMS_LENGTH);
        self.call("build", "demolish", (wall.entity,), Effect::None);
        false
    }

    /// Raises a banner, and then opens its land to all.
    pub(crate) fn claim(&mut self, turn: &mut Turn<'_>, pack: &[Stack]) -> bool {
        let claims: Vec<Claim> = self.senses.claims.rows(turn).collect();
        if let Some(own) = claims.iter().find(|claim| claim.owner == self.entity) {
            let args = (own.entity, Allowed::Anyone, Allowed::Anyone, Allowed::Anyone);
            self.call("claim", "set_permissions", args, Effect::None);
            return false;
        }
        let is_rival = |it: &Building| it.owner != self.entity && it.kind != structure::WALL;
        let rivals: Vec<_> = self.senses.buildings.rows(turn).filter(is_rival).collect();
        let site = self.site(turn, 8.0, |at, _| {
            at.distance_from_town() >= COMMONS_RADIUS + CLAIM_RADIUS
                && claims.iter().all(|it| (it.x - at.x).hypot(it.y - at.y) > 2.0 * CLAIM_RADIUS)
                && rivals.iter().all(|it| it.place().distance(at) > CLAIM_RADIUS)
        });
        let Some(site) = site else { return false };
        self.fetch(turn, pack, &[(item::PLANK, 2), (item::GOLD, 20)]).unwrap_or_else(|| {
            self.build_at("claim", structure::BANNER, site);
            true
        })
    }

    pub(crate) fn shape(&mut self, turn: &mut Turn<'_>, pack: &[Stack]) {
        let Some(site) = self.site(turn, 2.0, |_, land| land.ground != ground::PAVED) else {
            return;
        };
        let pave =
            (count_of(pack, item::STONE) > 2 && turn.random() < 0.3).then_some(Shaping::Pave);
        self.go(site.middle(), ARMS_LENGTH);
        for how in [Shaping::Dig, Shaping::Raise].into_iter().chain(pave) {
            self.call("shape", "shape", (how, site.x, site.y), Effect::Tires);
        }
    }

    /// Opens its chest, and then takes something out or puts something in.
    pub(crate) fn use_chest(&mut self, turn: &mut Turn<'_>, pack: &[Stack]) -> bool {
        let Some(chest) = self.own_building(turn, structure::CHEST) else {
            return self.build(turn, pack, structure::CHEST, &[(item::PLANK, 2)]);
        };
        self.go(chest.place(), ARMS_LENGTH);
        let Some(Chest { stacks, .. }) = self.senses.chest.rows(turn).next() else {
            self.call("chest", "open_chest", (chest.entity,), Effect::None);
            self.wait(0.5);
            return true;
        };
        let moved =
            stacks.first().map(|it| ("withdraw", it)).or(pack.last().map(|it| ("deposit", it)));
        if let Some((reducer, stack)) = moved {
            self.call("chest", reducer, (chest.entity, stack.item, stack.count), Effect::None);
        }
        self.call("chest", "close_chest", (), Effect::None);
        false
    }

    /// Looks round the nearest house, building one if none is in sight.
    pub(crate) fn visit_house(&mut self, turn: &mut Turn<'_>, pack: &[Stack]) -> bool {
        let is_barred = self.barred(turn, |claim| claim.may_enter);
        let is_open = |it: &Building| it.kind == structure::HOUSE && !is_barred(it.place());
        let found = self.nearest(self.senses.buildings.rows(turn).filter(is_open), Building::place);
        let Some(house) = found else {
            return self.build(turn, pack, structure::HOUSE, &[(item::STONE, 2), (item::PLANK, 6)]);
        };
        self.go(house.place(), ARMS_LENGTH);
        self.call("enter", "enter_house", (house.entity,), Effect::Moves);
        self.stroll_indoors(turn, house.entity);
        false
    }

    fn stroll_indoors(&mut self, turn: &mut Turn<'_>, house: u32) {
        // The plan is timed from where the bot will be.
        let outside = std::mem::replace(&mut self.at, door_of(house).middle());
        let (x, y) = (1.0 + turn.random() * (ROOM_WIDTH - 2) as f32, 1.0 + turn.random() * 2.0);
        self.go(Place { space: house, x, y }, 1.0);
        self.wait(1.0);
        self.at = outside;
    }
}
