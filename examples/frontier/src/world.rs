//! The world's settings, its creation, and the housekeeping that runs each second.

use worldkeep_module::prelude::*;

use crate::*;

/// The key of the only row in `world`.
pub const WORLD_ID: u8 = 0;
/// Decides the land, and what grows and lives where.
pub const SEED: u32 = 0x5EED_1849;
/// How many monsters a new world has.
pub const MONSTERS: u32 = 10_000;
/// The most that the owner may ask for.
pub const MONSTERS_MAX: u32 = 200_000;
/// How long a new world keeps a player who does not come back.
pub const FORGET_AFTER_S: u32 = 30 * 24 * 3600;
/// Both coordinates of the middle of town.
pub const TOWN: f32 = (WORLD_TILES / 2) as f32;
/// Nobody is hurt, and nothing is built or dug, this close to the middle of town.
pub const TOWN_RADIUS: f32 = 5.0;
/// The rings of chunks around town that exist from the first moment.
pub const FIRST_RINGS: u8 = 3;
/// The rest are made one at a time, so that no call is long.
const RING_EVERY: Duration = Duration::from_millis(20);

/// The settings, and the constants that a client needs.
#[table(public)]
pub struct World {
    #[primary_key]
    pub id: u8,
    pub seed: u32,
    /// The rings of chunks that the land will have.
    pub rings: u8,
    /// The rings that it has so far.
    pub rings_made: u8,
    pub monsters: u32,
    pub forget_after_s: u32,
    pub town_x: f32,
    pub town_y: f32,
    pub town_radius: f32,
    pub reach: f32,
    pub step_max: f32,
    pub pack_slots: u8,
    pub chest_slots: u8,
}

impl World {
    pub(crate) fn get(ctx: &Context) -> Result<Self> {
        ctx.db.world().id().get(WORLD_ID)
    }
}

#[reducer(init)]
fn create_world(ctx: &Context) -> Result<()> {
    fill_catalog(ctx)?;
    ctx.db.world().insert(World {
        id: WORLD_ID,
        seed: SEED,
        rings: RINGS_MAX,
        rings_made: FIRST_RINGS,
        monsters: MONSTERS,
        forget_after_s: FORGET_AFTER_S,
        town_x: TOWN,
        town_y: TOWN,
        town_radius: TOWN_RADIUS,
        reach: REACH,
        step_max: STEP_MAX,
        pack_slots: PACK_SLOTS,
        chest_slots: CHEST_SLOTS,
    })?;
    (1..=FIRST_RINGS).try_for_each(|ring| generation::make_ring(ctx, SEED, ring))?;
    ctx.after(RING_EVERY, widen_world, ())?;
    Ok(())
}

#[reducer(scheduled)]
fn widen_world(ctx: &Context) -> Result<()> {
    let mut world = World::get(ctx)?;
    if world.rings_made < world.rings {
        world.rings_made += 1;
        generation::make_ring(ctx, world.seed, world.rings_made)?;
        ctx.db.world().id().update(&world)?;
        ctx.after(RING_EVERY, widen_world, ())?;
    }
    Ok(())
}

/// Sets how far the land will reach. What has been made stays.
#[reducer(owner)]
fn set_rings(ctx: &Context, rings: u8) -> Result<()> {
    let made = World::get(ctx)?.rings_made;
    ensure!((made..=RINGS_MAX).contains(&rings), "the land can have {made} to {RINGS_MAX} rings");
    ctx.db.world().id().set_column(WORLD_ID, World::RINGS, rings)?;
    ctx.after(RING_EVERY, widen_world, ())?;
    Ok(())
}

/// Sets the number of monsters. New ones appear within two seconds.
#[reducer(owner)]
fn set_monsters(ctx: &Context, monsters: u32) -> Result<()> {
    ensure!(monsters <= MONSTERS_MAX, "a world has at most {MONSTERS_MAX} monsters");
    (monsters..World::get(ctx)?.monsters).for_each(|monster| remove_monster(ctx, monster));
    ctx.db.world().id().set_column(WORLD_ID, World::MONSTERS, monsters)
}

/// Sets how long those who go offline from now on are kept.
#[reducer(owner)]
fn set_forget_after(ctx: &Context, seconds: u32) -> Result<()> {
    ctx.db.world().id().set_column(WORLD_ID, World::FORGET_AFTER_S, seconds)
}

#[reducer(tick_ms = 1000)]
fn keep_house(ctx: &Context) -> Result<()> {
    recover(ctx)?;
    close_unattended_chests(ctx);
    rot_loot(ctx)
}
