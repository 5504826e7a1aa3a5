//! Walking, checked for speed, terrain and walls.
//!
//! `walk` is most of the world's calls. It reads two rows, and a chunk if the step leaves its tile.
//! A client has all three by key, so it can predict the call.

use worldkeep_module::prelude::*;

use crate::*;

/// Tiles a second, without boots.
pub const WALK_SPEED: f32 = 5.0;
/// The longest step.
pub const STEP_MAX: f32 = 2.0;
/// How much unused walking time is kept. Steps held up this long by the network can arrive at once.
pub const WALK_SAVED_MAX: Duration = Duration::from_millis(1500);
/// How far ahead of the clock a walker may be. It covers the error in a client's idea of the time.
pub const WALK_AHEAD_MAX: Duration = Duration::from_millis(250);
/// Steps are charged as if at this much over the speed, so that a fast clock never runs out of time.
const SPEED_MARGIN: f32 = 1.05;
/// How far from a player a thing can be worked on, opened or hit.
pub const REACH: f32 = 3.0;

/// Where a player is. Only those who are online have one.
#[table(public, grid(x, y, space = space, cell = 8.0))]
pub struct Position {
    #[primary_key]
    pub entity: u32,
    pub space: u32,
    #[latest(quantum = 1.0 / 64.0)]
    pub x: f32,
    #[latest(quantum = 1.0 / 64.0)]
    pub y: f32,
}

/// An online player's budget of walking time. It changes with every step, so it is kept out of
/// `position`, where every neighbour would be sent it.
#[table(public, visible = "identity = :sender")]
pub struct Walker {
    #[primary_key]
    pub identity: Identity,
    pub entity: u32,
    /// Tiles a second; 0 while dead.
    pub speed: f32,
    /// When the steps so far would have ended, had they been taken at full speed.
    pub walked_until: Timestamp,
}

impl Position {
    pub fn place(&self) -> Place {
        Place { space: self.space, x: self.x, y: self.y }
    }

    pub(crate) fn at(entity: u32, Place { space, x, y }: Place) -> Self {
        Self { entity, space, x, y }
    }
}

impl Walker {
    /// The caller's, who must be online and alive.
    fn of_sender(ctx: &Context) -> Result<Self> {
        let walker = ctx.db.walker().identity().find(ctx.sender).ok_or(NOT_JOINED)?;
        ensure!(walker.speed > 0.0, "you are dead; respawn first");
        Ok(walker)
    }
}

/// Takes one step, in a straight line to a point.
#[reducer(predictable)]
fn walk(ctx: &Context, x: f32, y: f32) -> Result<()> {
    ensure!(x.is_finite() && y.is_finite(), "({x}, {y}) is not a place");
    let walker = Walker::of_sender(ctx)?;
    let from = ctx.db.position().entity().get(walker.entity)?.place();
    let to = Place { x, y, ..from };
    let length = from.distance(to);
    ensure!(length <= STEP_MAX, "that is too far for one step");

    let takes = Duration((length / (walker.speed * SPEED_MARGIN) * 1e6).ceil() as i64);
    let walked_until = walker.walked_until.max(ctx.time - WALK_SAVED_MAX) + takes;
    ensure!(walked_until <= ctx.time + WALK_AHEAD_MAX, "you cannot walk that fast");
    check_way(ctx, from, to)?;

    ctx.db.walker().identity().set_column(ctx.sender, Walker::WALKED_UNTIL, walked_until)?;
    put(ctx, walker.entity, to)
}

/// The way out of a pit or a walled yard. It takes full health, so it is no way out of a fight.
#[reducer]
fn return_to_town(ctx: &Context) -> Result<()> {
    let actor = Actor::of(ctx)?;
    ensure!(health_of(ctx, actor.entity)? == HEALTH_MAX, "you are too hurt to travel");
    exert(ctx, actor.entity, "return_to_town")?;
    put(ctx, actor.entity, place_in_town(ctx))
}

/// Moves an online player, with no check.
pub(crate) fn put(ctx: &Context, entity: u32, place: Place) -> Result<()> {
    ctx.db.position().entity().update(&Position::at(entity, place))
}

pub(crate) fn place_in_town(ctx: &Context) -> Place {
    let coordinate = || TOWN + (ctx.rng.fraction() - 0.5) * TOWN_RADIUS * 1.2;
    Place { space: OUTDOORS, x: coordinate(), y: coordinate() }
}

/// The caller of a reducer, known to be online and alive.
pub(crate) struct Actor {
    pub entity: u32,
    pub place: Place,
}

impl Actor {
    pub fn of(ctx: &Context) -> Result<Self> {
        let entity = Walker::of_sender(ctx)?.entity;
        Ok(Self { entity, place: ctx.db.position().entity().get(entity)?.place() })
    }

    pub fn check_reach(&self, target: Place) -> Result<()> {
        ensure!(self.place.distance(target) <= REACH, "that is out of reach");
        Ok(())
    }
}
