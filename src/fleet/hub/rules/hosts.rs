//! Adding, revoking and removing hosts, and saving what they report.

use worldkeep_module::prelude::*;

use super::{Host, HostAccess, HostOrderAccess, Report, ReportAccess, orders};
use crate::fleet::limits::{HOST_NAME_BYTES_MAX, HOSTS_MAX};
use crate::fleet::view::OrderState;

pub fn named(ctx: &Context, name: &str) -> Result<Host> {
    let host = ctx.db.host().name().find(name.to_owned());
    Ok(host.ok_or_else(|| format!("there is no host `{name:.64}`"))?)
}

/// A revoked host gets a new token, and keeps its history.
#[reducer(owner)]
fn add_host(ctx: &Context, name: String, token_sha256: String, by: String) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    ensure!(
        name.len() <= HOST_NAME_BYTES_MAX
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(is_plain),
        "a host's name is up to {HOST_NAME_BYTES_MAX} letters, digits, `-`, `_` and `.`, starting with a letter or a digit"
    );
    let hosts = ctx.db.host();
    ensure!(
        named(ctx, &name).ok().is_none_or(|old| old.token_sha256.is_none()),
        "there is already a host `{name}`; to give it a new token, revoke it first"
    );
    hosts.name().delete(name.clone());
    ensure!(hosts.count() < HOSTS_MAX, "a hub takes at most {HOSTS_MAX} hosts");
    let token_sha256 = Some(token_sha256);
    hosts.insert(Host { name, token_sha256, added_by: by, added: ctx.time }).map(drop)
}

#[reducer(owner)]
fn revoke_host(ctx: &Context, name: String) -> Result<()> {
    ctx.db.host().name().update(&Host { token_sha256: None, ..named(ctx, &name)? })?;
    for order in ctx.db.host_order().host().filter(name) {
        let state = match order.state {
            OrderState::Waiting => OrderState::Cancelled,
            OrderState::Running => OrderState::Lost,
            _ => continue,
        };
        orders::close(ctx, order, state, "the host's token was revoked".into())?;
    }
    Ok(())
}

#[reducer(owner)]
fn remove_host(ctx: &Context, name: String) -> Result<()> {
    revoke_host(ctx, name.clone())?;
    ctx.db.host_order().host().filter(name.clone()).delete();
    ctx.db.report().host().delete(name.clone());
    ctx.db.host().name().delete(name);
    Ok(())
}

#[reducer(owner)]
fn save_reports(ctx: &Context, reports: Vec<Report>) -> Result<()> {
    for report in reports.into_iter().filter(|report| named(ctx, &report.host).is_ok()) {
        ctx.db.report().host().delete(report.host.clone());
        ctx.db.report().insert(report)?;
    }
    Ok(())
}
