//! Joining the world's rows and the hosts' reports into what operators see.

use super::presence::Heard;
use super::rules::{Host, HostOrder, Rollout};
use super::store::Tables;
use crate::fleet::view::{self, Link};

pub fn link(host: &Host, heard: Option<&Heard>) -> Link {
    match heard {
        _ if host.token_sha256.is_none() => Link::Revoked,
        None => Link::New,
        Some(heard) if heard.is_online() => Link::Online,
        Some(_) => Link::Offline,
    }
}

pub fn host(tables: &Tables, host: &Host, heard: Option<&Heard>, is_brief: bool) -> view::Host {
    let mut status = heard.map(|heard| heard.status.clone());
    if let Some(status) = status.as_mut().filter(|_| is_brief) {
        status.backups.truncate(1);
        status.alerts.truncate(1);
    }
    let orders = tables.orders_of(&host.name).iter().rev();
    view::Host {
        name: host.name.clone(),
        link: link(host, heard),
        heard_ms: heard.map(|heard| heard.time_ms),
        status,
        orders: orders.filter(|row| !is_brief || row.state.is_open()).map(order).collect(),
    }
}

pub fn order(row: &HostOrder) -> view::Order {
    view::Order {
        id: row.id,
        host: row.host.clone(),
        order: serde_json::from_str(&row.body).unwrap_or_default(),
        by: row.given_by.clone(),
        given_ms: row.given.0 / 1000,
        state: row.state,
        outcome: row.outcome.clone(),
    }
}

pub fn rollout(row: &Rollout) -> view::Rollout {
    view::Rollout {
        id: row.id,
        hosts: row.hosts.clone(),
        done: row.done as usize,
        by: row.given_by.clone(),
        started_ms: row.started.0 / 1000,
        state: row.state,
        outcome: row.outcome.clone(),
    }
}
