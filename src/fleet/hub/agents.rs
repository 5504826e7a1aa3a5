//! The one route that a host's token opens: its own report in, its own next order out.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::Shared;
use super::http::{Refused, read_body, token, token_sha256};
use super::store::Tables;
use crate::fleet::limits::{REPORT_BYTES_MAX, REPORT_PERIOD, SENTENCE_BYTES_MAX, WORD_BYTES_MAX};
use crate::fleet::protocol::{
    self, Answer, Ending, Given, REPORT_PATH, Report, Taken, VERSION, bounded, check_line, clipped,
};
use crate::fleet::view::{OrderState, RolloutState};
use crate::supervisor::control::Phase;

pub fn routes() -> Router<Arc<Shared>> {
    Router::new().route(REPORT_PATH, post(report))
}

/// The time that comparing hashes takes says nothing about a token.
fn host_with(tables: &Tables, sha256: &str) -> Result<String, Refused> {
    let host = tables.hosts.values().find(|host| host.token_sha256.as_deref() == Some(sha256));
    let why = "the token has been revoked, or is not a host's token of this hub";
    host.map(|host| host.name.clone()).ok_or(Refused(StatusCode::UNAUTHORIZED, why.into()))
}

async fn report(
    State(hub): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Answer>, Refused> {
    let sha256 = token_sha256(token(&headers)?);
    host_with(&hub.store.tables(), &sha256)?;
    let body = read_body(body, REPORT_BYTES_MAX).await?;
    let Report { run, status, order, .. } = protocol::read(&body).map_err(Refused::invalid)?;
    check_line("a run", &run, WORD_BYTES_MAX).map_err(Refused::invalid)?;
    // The token is checked again after every wait, so a revocation holds from its commit.
    let host = host_with(&hub.store.tables(), &sha256)?;
    let is_up = !matches!(status.phase, Phase::Starting | Phase::BackingOff | Phase::Halted);
    let is_between = is_up && status.phase != Phase::Running;
    let heard = hub.presence.hear(&host, &run, bounded(status));
    heard.map_err(|why| Refused(StatusCode::CONFLICT, why))?;
    let order = match order {
        Some(Taken { ending: None, .. }) => None,
        // It has gone on to another restart, so the next host must not begin yet.
        Some(Taken { key, ending: Some(Ending::Done(_)) })
            if is_between
                && hub
                    .store
                    .tables()
                    .rollouts
                    .iter()
                    .any(|it| it.batch == key && it.state == RolloutState::Running) =>
        {
            None
        }
        Some(Taken { key, ending: Some(ending) }) => {
            settle(&hub, &host, &key, ending, is_up).await?;
            next_order(&hub, &sha256, &run).await?
        }
        None => next_order(&hub, &sha256, &run).await?,
    };
    Ok(Json(Answer { version: VERSION, order }))
}

/// A host repeats its last outcome in every report, so none is lost with an answer.
async fn settle(
    hub: &Shared,
    host: &str,
    key: &str,
    ending: Ending,
    is_up: bool,
) -> Result<(), Refused> {
    let tables = hub.store.tables();
    let order = tables.orders_of(host).iter().find(|order| order.batch == key);
    let Some(order) = order.filter(|o| o.state.is_open() || o.state == OrderState::Lost) else {
        return Ok(());
    };
    let (state, text) = match ending {
        Ending::Done(what) => ("Done", what),
        Ending::Failed(why) => ("Failed", why),
        Ending::Interrupted => ("Interrupted", "the supervisor stopped in the middle of it".into()),
    };
    let text = clipped(text, SENTENCE_BYTES_MAX);
    hub.store.call("end_order", json!([order.id, state, text, is_up])).await
}

/// Waits up to a period for one. It is durably marked as sent before it goes.
async fn next_order(hub: &Shared, sha256: &str, run: &str) -> Result<Option<Given>, Refused> {
    let (end, mut changes, mut sent) = (Instant::now() + REPORT_PERIOD, hub.store.changes(), None);
    loop {
        let tables = hub.store.tables();
        let orders = tables.orders_of(&host_with(&tables, sha256)?);
        match orders.iter().find(|order| order.state.is_open()) {
            Some(order) if sent == Some(order.id) => {
                let body = serde_json::from_str(&order.body).unwrap_or_default();
                return Ok(Some(Given { key: order.batch.clone(), order: body }));
            }
            Some(order) => {
                hub.store.call("send_order", json!([order.id, run])).await?;
                sent = Some(order.id);
            }
            None => {
                drop(tables);
                if timeout_at(end, changes.changed()).await.is_err() {
                    return Ok(None);
                }
            }
        }
    }
}
