//! Wearing items, and the stats that follow from them.

use worldkeep_module::prelude::*;

use crate::*;

/// The damage of a fist.
pub const BARE_ATTACK: u16 = 5;
/// The items that a stroke gathers with no tool.
pub const BARE_HARVEST: u16 = 1;

/// What others see of a player. Each slot holds an item, or 0. A worn item is not in the pack.
#[table(public)]
pub struct Look {
    #[primary_key]
    pub entity: u32,
    pub name: String,
    pub tool: u8,
    pub weapon: u8,
    pub armour: u8,
    pub feet: u8,
}

impl Look {
    pub(crate) fn bare(entity: u32) -> Self {
        Self { entity, name: String::new(), tool: 0, weapon: 0, armour: 0, feet: 0 }
    }

    pub fn worn(&self) -> Vec<Stack> {
        let slots = [self.tool, self.weapon, self.armour, self.feet].into_iter();
        slots.filter(|&item| item != item::NONE).map(|item| Stack { item, count: 1 }).collect()
    }

    fn slot(&mut self, slot: Slot) -> &mut u8 {
        match slot {
            Slot::Tool => &mut self.tool,
            Slot::Weapon => &mut self.weapon,
            Slot::Armour => &mut self.armour,
            Slot::Feet => &mut self.feet,
        }
    }
}

/// Wears an item from the pack. What it replaces goes into the pack.
#[reducer]
fn equip(ctx: &Context, item: u8) -> Result<()> {
    let (entity, kind) = (Actor::of(ctx)?.entity, item_kind(ctx, item)?);
    let Some(slot) = kind.slot else { bail!("you cannot equip {}", kind.name) };
    unstow(ctx, entity, &[Stack { item, count: 1 }])?;
    wear(ctx, entity, slot, item)
}

#[reducer]
fn unequip(ctx: &Context, slot: Slot) -> Result<()> {
    wear(ctx, Actor::of(ctx)?.entity, slot, item::NONE)
}

fn wear(ctx: &Context, entity: u32, slot: Slot, item: u8) -> Result<()> {
    let mut look = ctx.db.look().entity().get(entity)?;
    match std::mem::replace(look.slot(slot), item) {
        item::NONE => ensure!(item != item::NONE, "you are wearing nothing there"),
        item => stow(ctx, entity, &[Stack { item, count: 1 }])?,
    }
    ctx.db.look().entity().update(&look)?;
    refresh_stats(ctx, entity)
}

/// Works out an online player's stats, so that the calls which use them need not.
pub(crate) fn refresh_stats(ctx: &Context, entity: u32) -> Result<()> {
    let look = ctx.db.look().entity().get(entity)?;
    let bonus = |item| ctx.db.item_kind().id().find_column(item, ItemKind::BONUS).unwrap_or(0);
    let vitals = Vitals {
        attack: BARE_ATTACK.saturating_add(bonus(look.weapon)),
        defence: bonus(look.armour),
        harvest: BARE_HARVEST.saturating_add(bonus(look.tool)),
        ..ctx.db.vitals().entity().get(entity)?
    };
    ctx.db.vitals().entity().update(&vitals)?;
    let speed = match health_of(ctx, entity)? {
        0 => 0.0,
        _ => WALK_SPEED * (1.0 + f32::from(bonus(look.feet)) / 100.0),
    };
    ctx.db.walker().identity().set_column(vitals.identity, Walker::SPEED, speed)
}
