//! Health, stamina and cooldowns.

use worldkeep_module::prelude::*;

use crate::*;

pub const HEALTH_MAX: u16 = 100;
pub const STAMINA_MAX: u16 = 100;
pub const HEALTH_PER_S: u16 = 1;
pub const STAMINA_PER_S: u16 = 8;
/// How early an action may arrive. The next is then due no sooner, so jitter passes and haste does not.
pub const COOLDOWN_SLACK: Duration = Duration::from_millis(150);

/// The health bar that everyone nearby sees. A player with no points is dead.
#[table(public)]
pub struct Health {
    #[primary_key]
    pub entity: u32,
    #[latest]
    pub points: u16,
    pub points_max: u16,
}

/// What only the player sees of their state.
#[table(public, visible = "identity = :sender")]
pub struct Vitals {
    #[primary_key]
    pub entity: u32,
    #[unique]
    pub identity: Identity,
    pub stamina: u16,
    pub stamina_max: u16,
    /// When the last action's cooldown ends.
    pub ready_at: Timestamp,
    /// When the player may speak again.
    pub quiet_until: Timestamp,
    /// The damage of a blow.
    pub attack: u16,
    /// What is taken off a blow received.
    pub defence: u16,
    /// The items that a stroke gathers.
    pub harvest: u16,
}

impl Vitals {
    pub(crate) fn rested(player: &Player) -> Self {
        Self {
            entity: player.entity,
            identity: player.identity,
            stamina: STAMINA_MAX,
            stamina_max: STAMINA_MAX,
            ready_at: Timestamp::default(),
            quiet_until: Timestamp::default(),
            attack: BARE_ATTACK,
            defence: 0,
            harvest: BARE_HARVEST,
        }
    }
}

/// Eats one item of food.
#[reducer]
fn eat(ctx: &Context, item: u8) -> Result<()> {
    let entity = Actor::of(ctx)?.entity;
    let (food, points) = (item_kind(ctx, item)?, health_of(ctx, entity)?);
    ensure!(food.heals > 0, "you cannot eat {}", food.name);
    ensure!(points < HEALTH_MAX, "you are not hurt");
    exert(ctx, entity, "eat")?;
    spend(ctx, entity, Flow::Eaten, &[Stack { item, count: 1 }])?;
    set_health(ctx, entity, points.saturating_add(food.heals).min(HEALTH_MAX))
}

pub(crate) fn health_of(ctx: &Context, entity: u32) -> Result<u16> {
    ctx.db.health().entity().get_column(entity, Health::POINTS)
}

pub(crate) fn set_health(ctx: &Context, entity: u32, points: u16) -> Result<()> {
    ctx.db.health().entity().set_column(entity, Health::POINTS, points)
}

/// Pays for an action of `action_kind`, and starts its cooldown.
pub(crate) fn exert(ctx: &Context, entity: u32, action: &str) -> Result<Vitals> {
    let action = ctx.db.action_kind().name().get(action)?;
    let mut vitals = ctx.db.vitals().entity().get(entity)?;
    ensure!(ctx.time + COOLDOWN_SLACK >= vitals.ready_at, "you are not ready yet");
    ensure!(vitals.stamina >= action.stamina, "you are too tired");
    vitals.stamina -= action.stamina;
    vitals.ready_at =
        vitals.ready_at.max(ctx.time) + Duration::from_millis(action.cooldown_ms.into());
    ctx.db.vitals().entity().update(&vitals)?;
    Ok(vitals)
}

/// A second's rest for everybody.
pub(crate) fn recover(ctx: &Context) -> Result<()> {
    ctx.db.health().sweep(Health::POINTS.write(), HEALTH_PER_S, |gain, healths| {
        for points in healths.iter_mut().filter(|points| **points > 0) {
            *points = points.saturating_add(gain).min(HEALTH_MAX);
        }
    })?;
    ctx.db.vitals().sweep(Vitals::STAMINA.write(), STAMINA_PER_S, |gain, staminas| {
        for stamina in staminas {
            *stamina = stamina.saturating_add(gain).min(STAMINA_MAX);
        }
    })
}
