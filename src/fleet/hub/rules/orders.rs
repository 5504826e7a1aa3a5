//! The life of an order: it waits, is sent to one run of one supervisor, and ends.

use worldkeep_module::prelude::*;

use super::{HostOrder, HostOrderAccess, hosts, rollouts};
use crate::fleet::limits::{OPEN_ORDERS_PER_HOST_MAX, ORDERS_KEPT_PER_HOST};
use crate::fleet::view::OrderState;

/// What the orders of one batch have in common.
#[derive(Data)]
pub struct Terms {
    pub batch: String,
    pub by: String,
    pub ttl: Duration,
}

/// Either every host gets the order or none does.
#[reducer(owner)]
fn give_orders(ctx: &Context, hosts: Vec<String>, body: String, terms: Terms) -> Result<()> {
    hosts.iter().try_for_each(|host| give(ctx, host, &body, &terms))
}

pub fn check_able(ctx: &Context, host: &str) -> Result<()> {
    ensure!(hosts::named(ctx, host)?.token_sha256.is_some(), "the token of `{host}` is revoked");
    let orders = ctx.db.host_order().host().filter(host.to_owned());
    ensure!(
        orders.filter(|order| order.state.is_open()).count() < OPEN_ORDERS_PER_HOST_MAX,
        "`{host}` already has {OPEN_ORDERS_PER_HOST_MAX} orders to carry out"
    );
    Ok(())
}

pub fn give(ctx: &Context, host: &str, body: &str, terms: &Terms) -> Result<()> {
    check_able(ctx, host)?;
    let orders = ctx.db.host_order();
    let order = orders.insert(HostOrder {
        id: 0,
        batch: terms.batch.clone(),
        host: host.into(),
        body: body.into(),
        given_by: terms.by.clone(),
        given: ctx.time,
        expires: ctx.time + terms.ttl,
        run: String::new(),
        state: OrderState::Waiting,
        outcome: String::new(),
    })?;
    ctx.at(order.expires, expire_order, (order.id,))?;
    let mut all: Vec<_> = orders.host().filter(order.host).collect();
    all.sort_by_key(|order| (order.given, order.id));
    let excess = all.len().saturating_sub(ORDERS_KEPT_PER_HOST);
    for old in all.iter().filter(|order| !order.state.is_open()).take(excess) {
        orders.id().delete(old.id);
    }
    Ok(())
}

#[reducer(scheduled)]
fn expire_order(ctx: &Context, id: u64) -> Result<()> {
    match ctx.db.host_order().id().find(id) {
        Some(order) if order.state == OrderState::Waiting => expire(ctx, order),
        _ => Ok(()),
    }
}

fn expire(ctx: &Context, order: HostOrder) -> Result<()> {
    close(ctx, order, OrderState::Expired, "the host did not take it in time".into())
}

/// Comes before each sending. A supervisor that says nothing of an order that it was sent never got
/// it, or else has restarted and lost its journal.
#[reducer(owner)]
fn send_order(ctx: &Context, id: u64, run: String) -> Result<()> {
    let order = ctx.db.host_order().id().get(id)?;
    match order.state {
        OrderState::Running if order.run != run => {
            let why = "the supervisor restarted, and has no record of it";
            close(ctx, order, OrderState::Interrupted, why.into())
        }
        state if !state.is_open() => Ok(()),
        _ if order.expires <= ctx.time => expire(ctx, order),
        _ => {
            ctx.db.host_order().id().update(&HostOrder { state: OrderState::Running, run, ..order })
        }
    }
}

/// `is_up` is whether the host's server was running when it said this.
#[reducer(owner)]
fn end_order(ctx: &Context, id: u64, state: OrderState, text: String, is_up: bool) -> Result<()> {
    let order = ctx.db.host_order().id().get(id)?;
    if !order.state.is_open() && order.state != OrderState::Lost {
        return Ok(());
    }
    if state == OrderState::Done && !is_up {
        rollouts::fail(ctx, &order, "it restarted, but is no longer healthy")?;
    }
    close(ctx, order, state, text)
}

#[reducer(owner)]
fn cancel_order(ctx: &Context, id: u64, by: String) -> Result<()> {
    let order = ctx.db.host_order().id().find(id).ok_or(format!("there is no order {id}"))?;
    ensure!(order.state != OrderState::Running, "the host has already taken order {id}");
    ensure!(order.state == OrderState::Waiting, "order {id} has already ended");
    close(ctx, order, OrderState::Cancelled, format!("cancelled by {by}"))
}

pub fn close(ctx: &Context, order: HostOrder, state: OrderState, outcome: String) -> Result<()> {
    let order = HostOrder { state, outcome, ..order };
    ctx.db.host_order().id().update(&order)?;
    match state {
        OrderState::Done => rollouts::advance(ctx, &order),
        _ => rollouts::fail(ctx, &order, &order.outcome),
    }
}
