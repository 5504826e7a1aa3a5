//! Items on the ground. Anyone may take them, and in the end they rot.

use worldkeep_module::prelude::*;

use crate::*;

/// How long a pile lasts.
pub const LOOT_LASTS: Duration = Duration::from_secs(120);

#[table(public, grid(x, y, space = space, cell = 8.0))]
pub struct Loot {
    #[primary_key]
    #[auto_increment]
    pub entity: u32,
    pub space: u32,
    pub x: f32,
    pub y: f32,
    pub stacks: Vec<Stack>,
    #[index]
    pub rots_at: Timestamp,
}

impl Loot {
    pub fn place(&self) -> Place {
        Place { space: self.space, x: self.x, y: self.y }
    }
}

/// Takes as much of a pile as fits in the pack.
#[reducer]
fn pick_up(ctx: &Context, loot: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    let pile = ctx.db.loot().entity().find(loot).ok_or("that is no longer there")?;
    actor.check_reach(pile.place())?;
    let rest = stow_some(ctx, actor.entity, &pile.stacks)?;
    ensure!(rest != pile.stacks, "there is no room in the pack");
    if rest.is_empty() {
        ctx.db.loot().entity().delete(loot);
        return Ok(());
    }
    ctx.db.loot().entity().set_column(loot, Loot::STACKS, rest)
}

#[reducer]
fn drop_items(ctx: &Context, item: u8, count: u32) -> Result<()> {
    let (actor, items) = (Actor::of(ctx)?, vec![Stack { item, count }]);
    unstow(ctx, actor.entity, &items)?;
    exert(ctx, actor.entity, "drop_items")?;
    scatter(ctx, actor.place, items)
}

/// Leaves a pile, if there is anything to leave.
pub(crate) fn scatter(ctx: &Context, place: Place, stacks: Vec<Stack>) -> Result<()> {
    if !stacks.is_empty() {
        let (Place { space, x, y }, rots_at) = (place, ctx.time + LOOT_LASTS);
        ctx.db.loot().insert(Loot { entity: 0, space, x, y, stacks, rots_at })?;
    }
    Ok(())
}

pub(crate) fn rot_loot(ctx: &Context) -> Result<()> {
    for pile in ctx.db.loot().rots_at().range(..=ctx.time) {
        record(ctx, pile.entity, Flow::Rotted, &pile.stacks)?;
        ctx.db.loot().entity().delete(pile.entity);
    }
    Ok(())
}
