//! Land claims. A banner claims a circle, and its owner says who may do what there.

use worldkeep_module::prelude::*;

use crate::*;

/// How far a claim reaches from its banner.
pub const CLAIM_RADIUS: f32 = 6.0;
/// The land this close to the middle of town stays free for newcomers.
pub const COMMONS_RADIUS: f32 = 14.0;

/// Who has a right.
#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowed {
    Owner,
    Friends,
    Anyone,
}

/// A component of a banner. Claims never overlap.
#[table(public, grid(x, y, cell = 16.0))]
pub struct Claim {
    #[primary_key]
    pub entity: u32,
    pub x: f32,
    pub y: f32,
    pub radius: f32,
    pub owner: u32,
    /// Building and shaping the land.
    pub may_build: Allowed,
    pub may_gather: Allowed,
    /// Going into houses.
    pub may_enter: Allowed,
}

#[derive(Clone, Copy)]
pub(crate) enum Right {
    Build,
    Gather,
    Enter,
}

#[reducer]
fn set_permissions(
    ctx: &Context,
    claim: u32,
    may_build: Allowed,
    may_gather: Allowed,
    may_enter: Allowed,
) -> Result<()> {
    let claim = ctx.db.claim().entity().find(claim).ok_or("there is no such claim")?;
    ensure!(claim.owner == sender(ctx)?.entity, "that is not your claim");
    ctx.db.claim().entity().update(&Claim { may_build, may_gather, may_enter, ..claim })
}

pub(crate) fn stake_claim(ctx: &Context, banner: &Building) -> Result<()> {
    let &Building { entity, x, y, owner, .. } = banner;
    let is_free = banner.place().distance_from_town() >= COMMONS_RADIUS + CLAIM_RADIUS;
    ensure!(is_free, "the land this close to town cannot be claimed");
    let overlapping = ctx.db.claim().within(x, y, 2.0 * CLAIM_RADIUS).first();
    ensure!(overlapping.is_none(), "that is too close to another claim");
    // Walls do not count, or one plank would keep anybody from claiming the land around it.
    let mut buildings = ctx.db.building().within(OUTDOORS, x, y, CLAIM_RADIUS);
    let is_vacant = buildings.all(|it| it.owner == owner || it.kind == structure::WALL);
    ensure!(is_vacant, "someone else has built here");
    ctx.db.claim().insert(Claim {
        entity,
        x,
        y,
        radius: CLAIM_RADIUS,
        owner,
        may_build: Allowed::Friends,
        may_gather: Allowed::Friends,
        may_enter: Allowed::Friends,
    })?;
    Ok(())
}

/// The owner of a place, and who has a right there. Only friends may build in another's house.
fn tenure(ctx: &Context, place: Place, right: Right) -> Option<(u32, Allowed)> {
    if place.space != OUTDOORS {
        let owner = ctx.db.building().entity().find_column(place.space, Building::OWNER)?;
        return Some((owner, Allowed::Friends));
    }
    let claim = ctx.db.claim().within(place.x, place.y, CLAIM_RADIUS).first()?;
    let allowed = match right {
        Right::Build => claim.may_build,
        Right::Gather => claim.may_gather,
        Right::Enter => claim.may_enter,
    };
    Some((claim.owner, allowed))
}

pub(crate) fn landlord(ctx: &Context, place: Place) -> Option<u32> {
    tenure(ctx, place, Right::Build).map(|(owner, _)| owner)
}

pub(crate) fn check_right(ctx: &Context, player: u32, place: Place, right: Right) -> Result<()> {
    let Some((owner, allowed)) = tenure(ctx, place, right) else { return Ok(()) };
    let is_allowed = match allowed {
        Allowed::Owner => player == owner,
        Allowed::Friends => trusts(ctx, owner, player),
        Allowed::Anyone => true,
    };
    let name = || ctx.db.look().entity().get_column(owner, Look::NAME);
    ensure!(is_allowed, "this place belongs to {}, who does not allow that", name()?);
    Ok(())
}
