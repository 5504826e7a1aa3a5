//! Trade in two steps: each side makes an offer, and then each accepts.
//!
//! Offered items stay in their packs until the swap, which is one transaction. So a trade that ends
//! any other way, by death, a lost connection or a crash, has nothing to give back.

use worldkeep_module::prelude::*;

use crate::*;

/// How near two players must be to start a trade, and to finish it.
pub const TRADE_REACH: f32 = 8.0;
/// How long a trade stays open.
pub const TRADE_LASTS: Duration = Duration::from_secs(120);
/// The stacks in one offer.
pub const OFFER_STACKS_MAX: usize = 8;

#[derive(Data, Clone, Debug, PartialEq)]
pub struct Side {
    pub player: u32,
    pub offer: Vec<Stack>,
    pub has_accepted: bool,
}

/// A player is in at most one trade.
#[table(public, visible = "proposer = :sender OR partner = :sender")]
pub struct Trade {
    #[primary_key]
    #[auto_increment]
    pub id: u32,
    #[unique]
    pub proposer: Identity,
    #[unique]
    pub partner: Identity,
    pub proposer_side: Side,
    pub partner_side: Side,
    /// Counts the changes to the offers.
    pub revision: u32,
    pub timer: TimerId,
}

impl Trade {
    fn of(ctx: &Context, identity: Identity) -> Option<Self> {
        let trades = ctx.db.trade();
        trades.proposer().find(identity).or_else(|| trades.partner().find(identity))
    }

    fn of_sender(ctx: &Context, id: u32) -> Result<Self> {
        Ok(Self::of(ctx, ctx.sender).filter(|trade| trade.id == id).ok_or("that trade is over")?)
    }

    fn side_of(&mut self, identity: Identity) -> &mut Side {
        if identity == self.proposer { &mut self.proposer_side } else { &mut self.partner_side }
    }

    fn end(&self, ctx: &Context) {
        ctx.cancel(self.timer);
        ctx.db.trade().id().delete(self.id);
    }
}

#[reducer]
fn propose_trade(ctx: &Context, player: u32) -> Result<()> {
    let actor = Actor::of(ctx)?;
    ensure!(player != actor.entity, "you cannot trade with yourself");
    check_together(ctx, actor.entity, player)?;
    ensure!(health_of(ctx, player)? > 0, "the dead do not trade");
    let partner = ctx.db.player().entity().get(player)?.identity;
    // A proposal that the caller has ignored gives way, or anyone could keep them from trading.
    let proposed = ctx.db.trade().partner().find(ctx.sender);
    let is_ignored = |it: &Trade| it.partner_side.offer.is_empty() && !it.partner_side.has_accepted;
    if let Some(ignored) = proposed.filter(|it| is_ignored(it) && it.proposer != partner) {
        ignored.end(ctx);
    }
    ensure!(Trade::of(ctx, ctx.sender).is_none(), "you are already trading");
    ensure!(Trade::of(ctx, partner).is_none(), "they are already trading");
    let side = |player| Side { player, offer: Vec::new(), has_accepted: false };
    ctx.db.trade().insert(Trade {
        id: 0,
        proposer: ctx.sender,
        partner,
        proposer_side: side(actor.entity),
        partner_side: side(player),
        revision: 0,
        timer: ctx.after(TRADE_LASTS, expire_trade, (ctx.sender,))?,
    })?;
    Ok(())
}

/// Replaces the caller's offer, and clears both acceptances.
#[reducer]
fn set_offer(ctx: &Context, trade: u32, offer: Vec<Stack>) -> Result<()> {
    ensure!(offer.len() <= OFFER_STACKS_MAX, "an offer has at most {OFFER_STACKS_MAX} stacks");
    let mut trade = Trade::of_sender(ctx, trade)?;
    let side = trade.side_of(ctx.sender);
    let mut pack_copy = pack_of(ctx, side.player)?;
    offer.iter().try_for_each(|&stack| remove(ctx, &mut pack_copy, stack))?;
    side.offer = offer;
    (trade.proposer_side.has_accepted, trade.partner_side.has_accepted) = (false, false);
    trade.revision += 1;
    ctx.db.trade().id().update(&trade)
}

/// Accepts the offers as they were at `revision`, so that a change made while this call was on its
/// way cannot cheat the caller. The second acceptance swaps the items.
#[reducer]
fn accept_trade(ctx: &Context, trade: u32, revision: u32) -> Result<()> {
    let mut trade = Trade::of_sender(ctx, trade)?;
    ensure!(revision == trade.revision, "the offer has changed; look again");
    trade.side_of(ctx.sender).has_accepted = true;
    let (one, other) = (&trade.proposer_side, &trade.partner_side);
    if !(one.has_accepted && other.has_accepted) {
        return ctx.db.trade().id().update(&trade);
    }
    check_together(ctx, one.player, other.player)?;
    for side in [one, other] {
        unstow(ctx, side.player, &side.offer).map_err(|_| "an offered item is no longer there")?;
    }
    stow(ctx, one.player, &other.offer)?;
    stow(ctx, other.player, &one.offer)?;
    trade.end(ctx);
    Ok(())
}

#[reducer]
fn cancel_trade(ctx: &Context, trade: u32) -> Result<()> {
    Trade::of_sender(ctx, trade)?.end(ctx);
    Ok(())
}

#[reducer(scheduled)]
fn expire_trade(ctx: &Context, proposer: Identity) {
    end_trade_of(ctx, proposer);
}

pub(crate) fn end_trade_of(ctx: &Context, identity: Identity) {
    if let Some(trade) = Trade::of(ctx, identity) {
        trade.end(ctx);
    }
}

fn check_together(ctx: &Context, one: u32, other: u32) -> Result<()> {
    let place = |player| ctx.db.position().entity().find(player).map(|at| at.place());
    let (one, other) = place(one).zip(place(other)).ok_or("that player is not here")?;
    ensure!(one.distance(other) <= TRADE_REACH, "you are too far apart to trade");
    Ok(())
}
