//! Rolling restarts. A host's order is given in the transaction that ends the one before it, so at
//! most one is open, wherever the hub stops.

use serde_json::json;
use worldkeep_module::prelude::*;

use super::orders::{self, Terms};
use super::{HostOrder, HostOrderAccess, Rollout, RolloutAccess};
use crate::fleet::limits::{ROLLOUT_PAUSE_MAX, ROLLOUTS_KEPT};
use crate::fleet::view::{OrderState, RolloutState};
use crate::supervisor::control::Order;

#[reducer(owner)]
fn start_rollout(ctx: &Context, hosts: Vec<String>, terms: Terms) -> Result<()> {
    ensure!(running(ctx).is_none(), "a rolling restart is under way; wait for it or cancel it");
    let mut earlier: Vec<_> = ctx.db.rollout().iter().collect();
    earlier.sort_by_key(|rollout| rollout.started);
    if let Some(order) = earlier.last().and_then(|last| open_order(ctx, last)) {
        bail!("`{}` is still restarting for the last rolling restart", order.host);
    }
    for old in earlier.iter().rev().skip(ROLLOUTS_KEPT - 1) {
        ctx.db.rollout().id().delete(old.id);
    }
    hosts.iter().try_for_each(|host| orders::check_able(ctx, host))?;
    let rollout = ctx.db.rollout().insert(Rollout {
        id: 0,
        batch: terms.batch,
        hosts,
        done: 0,
        given_by: terms.by,
        started: ctx.time,
        moved: ctx.time,
        order_ttl: terms.ttl,
        state: RolloutState::Running,
        outcome: String::new(),
    })?;
    step(ctx, rollout)
}

#[reducer(owner)]
fn cancel_rollout(ctx: &Context, by: String) -> Result<()> {
    let rollout = running(ctx).ok_or("no rolling restart is under way")?;
    end(ctx, rollout, RolloutState::Cancelled, format!("cancelled by {by}"))
}

/// Called as the hub starts. Nobody expects restarts from a hub that is back after hours, or that
/// has been restored from last week's backup.
#[reducer(owner)]
fn resume_rollout(ctx: &Context) -> Result<()> {
    let pause_max = Duration::from_secs(ROLLOUT_PAUSE_MAX.as_secs() as _);
    match running(ctx).filter(|rollout| rollout.moved + pause_max < ctx.time) {
        Some(stale) => end(ctx, stale, RolloutState::Failed, "the hub was away too long".into()),
        None => Ok(()),
    }
}

/// Follows an order that went well. One that outlived a cancellation still counts.
pub fn advance(ctx: &Context, order: &HostOrder) -> Result<()> {
    let Some(mut rollout) = ctx.db.rollout().batch().find(order.batch.clone()) else {
        return Ok(());
    };
    rollout.done += 1;
    match rollout.state {
        RolloutState::Running => step(ctx, rollout),
        RolloutState::Cancelled => ctx.db.rollout().id().update(&rollout),
        RolloutState::Done | RolloutState::Failed => Ok(()),
    }
}

/// Stops the rolling restart that the order is part of, if it is.
pub fn fail(ctx: &Context, order: &HostOrder, why: &str) -> Result<()> {
    match running(ctx).filter(|rollout| rollout.batch == order.batch) {
        Some(rollout) => end(ctx, rollout, RolloutState::Failed, format!("{}: {why}", order.host)),
        None => Ok(()),
    }
}

fn running(ctx: &Context) -> Option<Rollout> {
    ctx.db.rollout().iter().find(|rollout| rollout.state == RolloutState::Running)
}

fn open_order(ctx: &Context, rollout: &Rollout) -> Option<HostOrder> {
    let host = rollout.hosts.get(rollout.done as usize)?;
    let mut orders = ctx.db.host_order().host().filter(host.clone());
    orders.find(|order| order.batch == rollout.batch && order.state.is_open())
}

fn step(ctx: &Context, rollout: Rollout) -> Result<()> {
    let Some(host) = rollout.hosts.get(rollout.done as usize) else {
        return end(ctx, rollout, RolloutState::Done, String::new());
    };
    if let Err(why) = orders::check_able(ctx, host) {
        return end(ctx, rollout, RolloutState::Failed, why.to_string());
    }
    let (batch, by) = (rollout.batch.clone(), rollout.given_by.clone());
    let terms = Terms { batch, by, ttl: rollout.order_ttl };
    orders::give(ctx, host, &json!(Order::Restart).to_string(), &terms)?;
    ctx.db.rollout().id().update(&Rollout { moved: ctx.time, ..rollout })
}

/// A restart that a host has begun goes on to its end.
fn end(ctx: &Context, rollout: Rollout, state: RolloutState, outcome: String) -> Result<()> {
    let rollout = Rollout { state, outcome, ..rollout };
    ctx.db.rollout().id().update(&rollout)?;
    match open_order(ctx, &rollout).filter(|order| order.state == OrderState::Waiting) {
        Some(order) if state != RolloutState::Done => {
            orders::close(ctx, order, OrderState::Cancelled, rollout.outcome)
        }
        _ => Ok(()),
    }
}
