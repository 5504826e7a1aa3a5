//! A module whose calls do a few random things each, and report all that they see.
//!
//! Most calls are short, so that one kind of read decides whether a run stands.

use std::fmt::{Debug, Write};
use std::ops::Bound;
use std::panic::resume_unwind;

use fastrand::Rng;
use worldkeep_module::prelude::*;

worldkeep_module::module!();

pub const DURABLE_TABLES: [&str; 3] = ["bond", "note", "unit"];
pub const TRANSIENT_TABLE: &str = "marker";

#[derive(Data, Debug, Clone, PartialEq)]
pub struct Place {
    x: f32,
    y: f32,
}

#[derive(Data, Debug, Clone, PartialEq)]
pub enum Order {
    Rest,
    Go(Place),
    Say { words: String },
}

#[table(
    index(name = by_rank, columns = [zone, level, id]),
    grid(place.x, place.y, cell = 8.0, space = map)
)]
pub struct Unit {
    #[primary_key]
    id: u32,
    #[unique]
    name: String,
    zone: u8,
    #[index]
    level: i16,
    health: i32,
    map: u8,
    place: Place,
    order: Order,
    tags: Vec<String>,
    pet: Option<u16>,
}

#[table(primary_key(name = pair, columns = [owner, friend]), unique(name = seat, columns = [owner, chair]))]
pub struct Bond {
    owner: u8,
    friend: String,
    chair: u8,
    trust: i64,
}

#[table]
pub struct Note {
    kind: u8,
    text: String,
}

#[table(transient)]
pub struct Marker {
    #[primary_key]
    id: i16,
    value: u32,
}

#[table(event)]
pub struct Report {
    pub text: String,
}

#[derive(Data, Debug, Clone, Copy)]
pub struct Setting {
    /// Unit ids are below this.
    pub units: u32,
    /// Whether calls may show storage order, which the model does not have.
    pub shows_order: bool,
}

#[reducer]
fn populate(ctx: &Context, seed: u64, setting: Setting) -> Result<()> {
    let mut actor = Actor::new(ctx, seed, setting);
    for id in (0..setting.units).filter(|id| id < &520 || id % 5 != 0) {
        ctx.db.unit().insert(Unit { id, name: format!("unit {id}"), ..actor.unit() })?;
    }
    Ok(())
}

#[reducer]
fn act(ctx: &Context, seed: u64, setting: Setting) -> Result<()> {
    let mut actor = Actor::new(ctx, seed, setting);
    for _ in 0..[1, 1, 1, 2, 3, 8][actor.rng.usize(..6)] {
        match actor.rng.u8(..40) {
            0..16 => actor.write_unit(),
            16..28 => actor.read_units(),
            28..33 => actor.use_bonds(),
            33..39 => actor.use_notes_and_markers(),
            _ => actor.sweep()?,
        }
    }
    let digest = actor.digest();
    let text = actor.seen;
    ctx.db.report().insert(Report { text: text.clone() })?;
    match actor.rng.u8(..16) {
        0 => bail!("failed after seeing {digest}"),
        // Unwinding directly keeps the panic hook quiet.
        1 => resume_unwind(Box::new("on purpose")),
        2..5 if digest.is_multiple_of(2) => bail!("disliked {digest}"),
        _ => Ok(()),
    }
}

/// Reads every durable row through every index.
#[reducer]
fn audit(ctx: &Context, setting: Setting) -> Result<()> {
    let (mut actor, units, bonds) = (Actor::new(ctx, 0, setting), ctx.db.unit(), ctx.db.bond());
    for unit in units.iter() {
        ensure!(units.id().get(unit.id)? == unit, "wrong unit");
        ensure!(units.name().get(unit.name.clone())? == unit, "wrong unit");
    }
    for bond in bonds.iter() {
        ensure!(bonds.pair().get((bond.owner, bond.friend.clone()))? == bond, "wrong bond");
        ensure!(bonds.seat().get((bond.owner, bond.chair))? == bond, "wrong bond");
    }
    actor.see(units.by_rank().iter().collect::<Vec<_>>());
    actor.see_all(units.level().iter());
    (0..2u8).for_each(|map| actor.see_all(units.within(map, 0.0, 0.0, f32::INFINITY)));
    ctx.db.report().insert(Report { text: actor.seen })?;
    Ok(())
}

struct Actor<'a, 'b> {
    ctx: &'a Context<'b>,
    rng: Rng,
    setting: Setting,
    seen: String,
}

impl<'a, 'b> Actor<'a, 'b> {
    fn new(ctx: &'a Context<'b>, seed: u64, setting: Setting) -> Self {
        Self { ctx, rng: Rng::with_seed(seed), setting, seen: String::new() }
    }

    fn see(&mut self, value: impl Debug) {
        write!(self.seen, "{value:?}; ").unwrap();
    }

    fn see_all(&mut self, rows: impl Iterator<Item: Debug>) {
        let mut rows: Vec<_> = rows.map(|row| format!("{row:?}")).collect();
        if !self.setting.shows_order {
            rows.sort();
        }
        self.seen.extend(rows);
    }

    /// A number that depends on everything seen, for writes to depend on.
    fn digest(&self) -> u32 {
        xxhash_rust::xxh3::xxh3_64(self.seen.as_bytes()) as u32
    }

    fn id(&mut self) -> u32 {
        match self.rng.u8(..8) {
            0 => u32::MAX - self.rng.u32(..3),
            1..4 => self.rng.u32(..6),
            _ => self.rng.u32(..self.setting.units),
        }
    }

    fn name(&mut self) -> String {
        format!("unit {}", self.id())
    }

    fn text(&mut self) -> String {
        "é\0".repeat([0, 1, 2, 3, 40][self.rng.usize(..5)])
    }

    fn level(&mut self) -> i16 {
        let spread = 2 + self.setting.units as i16 / 8;
        self.rng.i16(-spread..spread)
    }

    fn place(&mut self) -> Place {
        let side = 6.0 * (self.setting.units as f32).sqrt();
        Place { x: (self.rng.f32() - 0.5) * side, y: (self.rng.f32() - 0.5) * side }
    }

    fn unit(&mut self) -> Unit {
        Unit {
            id: self.id(),
            name: self.name(),
            zone: [0, 1, 255][self.rng.usize(..3)],
            level: self.level(),
            health: self.digest() as i32,
            map: u8::from(self.rng.u8(..8) == 0),
            place: self.place(),
            order: match self.rng.u8(..3) {
                0 => Order::Rest,
                1 => Order::Go(self.place()),
                _ => Order::Say { words: self.text() },
            },
            tags: (0..self.rng.u8(..3)).map(|_| self.text()).collect(),
            pet: self.rng.bool().then(|| self.rng.u16(..)),
        }
    }

    fn write_unit(&mut self) {
        let (units, new) = (self.ctx.db.unit(), self.unit());
        let (by_id, id) = (units.id(), new.id);
        let done = match self.rng.u8(..18) {
            0..4 => units.insert(new).is_ok(),
            4 => by_id.delete(id),
            5 => units.name().delete(new.name),
            6 => by_id.delete(id) && units.insert(new).is_ok(),
            7 => by_id.update(&new).is_ok(),
            8 => units.name().update(&new).is_ok(),
            9 => by_id.set_column(id, Unit::NAME, new.name).is_ok(),
            10 => by_id.set_column(id, Unit::LEVEL, new.level).is_ok(),
            11 => by_id.set_column(id, Unit::ZONE, new.zone).is_ok(),
            12 => by_id.set_column(id, Unit::PLACE, new.place).is_ok(),
            13 => by_id.set_column(id, Unit::TAGS, new.tags).is_ok(),
            // Write skew: one row's health decides another's.
            14 => by_id.find_column(self.id(), Unit::HEALTH).is_some_and(|health| {
                by_id.set_column(id, Unit::HEALTH, health.wrapping_add(1)).is_ok()
            }),
            15 => units.by_rank().filter((new.zone, new.level)).limit(2).delete() > 0,
            // To the opposite point of the same cell.
            _ => by_id.find_column(id, Unit::PLACE).is_some_and(|Place { x, y }| {
                let mirror = |at: f32| (at / 8.0).floor() * 16.0 + 8.0 - at;
                by_id.set_column(id, Unit::PLACE, Place { x: mirror(x), y: mirror(y) }).is_ok()
            }),
        };
        self.see(done);
    }

    fn read_units(&mut self) {
        let units = self.ctx.db.unit();
        let Unit { id, name, zone, level, map, place: Place { x, y }, .. } = self.unit();
        let (limit, radius) = (self.rng.u32(..4), self.rng.f32() * 9.0);
        match self.rng.u8(..13) {
            0 => self.see(units.id().find(id)),
            1 => self.see(units.name().find(name)),
            2 => self.see(units.id().find_column(id, Unit::PET)),
            3 => self.see(units.count()),
            4 => self.see_all(units.level().filter(level)),
            5 => self.see_all(units.level().range(level..level + 2)),
            6 => {
                let bounds = (Bound::Excluded((zone, level)), Bound::Included((zone, level + 2)));
                self.see(units.by_rank().range(bounds).collect::<Vec<_>>());
            }
            7 => {
                let best = units.by_rank().filter(zone).descending().limit(limit);
                self.see(best.collect::<Vec<_>>());
            }
            8 => {
                let distance = |to: Place| (to.x - x) * (to.x - x) + (to.y - y) * (to.y - y);
                let nearest = units.nearest(map, x, y, radius * 9.0, limit);
                self.see(nearest.map(|unit| distance(unit.place)).collect::<Vec<_>>());
            }
            9 if self.setting.shows_order => self.see_all(units.level().range(level..).limit(2)),
            10 if self.setting.shows_order => self.see_all(units.iter().limit(limit)),
            _ => self.see_all(units.within(map, x, y, radius)),
        }
    }

    fn use_bonds(&mut self) {
        let (bonds, owner, chair) = (self.ctx.db.bond(), self.rng.u8(..2), self.rng.u8(..4));
        let bond = Bond { owner, friend: self.text(), chair, trust: self.digest().into() };
        match self.rng.u8(..7) {
            0 | 1 => self.see(bonds.insert(bond).is_ok()),
            2 => self.see(bonds.pair().update(&bond).is_ok()),
            3 => {
                self.see(bonds.pair().set_column((owner, bond.friend), Bond::CHAIR, chair).is_ok())
            }
            4 => self.see(bonds.seat().delete((owner, chair))),
            5 => self.see(bonds.seat().find((owner, chair))),
            _ => self.see_all(bonds.iter()),
        }
    }

    fn use_notes_and_markers(&mut self) {
        let (notes, markers) = (self.ctx.db.note(), self.ctx.db.marker());
        let note = Note { kind: self.rng.u8(..2), text: self.text() };
        let marker = Marker { id: self.rng.i16(-3..3), value: self.digest() };
        match self.rng.u8(..19) {
            0..4 => self.see(notes.insert(note).is_ok()),
            4..7 => self.see(notes.delete(&note)),
            7..9 => self.see_all(notes.iter()),
            9 => self.see(notes.clear()),
            10..13 => self.see(markers.insert(marker).is_ok()),
            13..15 => self.see(markers.id().update(&marker).is_ok()),
            15 => self.see(markers.id().delete(marker.id)),
            16 => self.see(markers.count()),
            _ => self.see(markers.id().find(marker.id)),
        }
    }

    /// Changes every row or only a few, since those are logged in different ways.
    fn sweep(&mut self) -> Result<()> {
        if self.rng.u8(..4) == 0 {
            return self.ctx.db.marker().sweep(Marker::VALUE.write(), (), |(), values| {
                values.iter_mut().for_each(|value| *value ^= 1);
            });
        }
        let fatal = (self.rng.u8(..4) == 0).then(|| self.id());
        let stride = [1, 2, 97][self.rng.usize(..3)];
        let written = (field!(Unit, place.x).write(), Unit::LEVEL.write(), Unit::HEALTH.write());
        let columns = (Unit::ID.read(), written);
        self.ctx.db.unit().sweep(columns, (fatal, stride), |(fatal, stride), (ids, written)| {
            let (xs, levels, healths) = written;
            for (at, &id) in ids.iter().enumerate() {
                if id.is_multiple_of(stride) {
                    xs[at] = 3.0 - xs[at];
                    levels[at] = -levels[at];
                    healths[at] = healths[at].wrapping_add(1);
                }
                if fatal == Some(id) {
                    resume_unwind(Box::new("in the kernel"));
                }
            }
        })
    }
}
