//! The routes for what RCON can also do, and for the audit log.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;

use super::extract::{Allowed, Query, read_body, without_bom};
use super::{Answer, Server};
use crate::limits::ADMIN_BODY_BYTES_MAX;
use crate::server::Refusal;
use crate::server::access::to;
use crate::server::admin::Page;
use crate::server::audit::Selection;
use crate::server::lifecycle::Shared;

type Sent = Result<Bytes, BytesRejection>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/v1/info", get(info))
        .route("/v1/players", get(players))
        .route("/v1/broadcast", post(broadcast))
        .route("/v1/kick", post(kick))
        .route("/v1/save", post(save))
        .route("/v1/backup", post(backup))
        .route("/v1/shutdown", post(shutdown).delete(cancel_shutdown))
        .route("/v1/audit", get(audit))
        .layer(DefaultBodyLimit::max(ADMIN_BODY_BYTES_MAX))
}

/// The body as JSON, whatever its content type. An empty one is `{}`.
fn parse<T: DeserializeOwned>(body: Sent) -> Result<T, Refusal> {
    let body = read_body(body, ADMIN_BODY_BYTES_MAX)?;
    let text = Some(without_bom(&body).trim_ascii()).filter(|text| !text.is_empty());
    serde_json::from_slice(text.unwrap_or(b"{}"))
        .map_err(|why| Refusal::Invalid(format!("the body: {why}")))
}

async fn info(State(shared): Server, _: Allowed<to::ReadEverything>) -> Answer {
    Ok(Json(shared.info()))
}

async fn players(
    State(shared): Server,
    _: Allowed<to::ReadEverything>,
    Query(page): Query<Page>,
) -> Answer {
    shared.list_players(page).await.map(Json)
}

async fn broadcast(State(shared): Server, _: Allowed<to::Operate>, body: Sent) -> Answer {
    shared.broadcast(parse(body)?).await.map(Json)
}

async fn kick(State(shared): Server, who: Allowed<to::Operate>, body: Sent) -> Answer {
    shared.kick(who.caller, parse(body)?).await.map(Json)
}

async fn save(State(shared): Server, _: Allowed<to::OperateSaves>, body: Sent) -> Answer {
    shared.save(parse(body)?).await.map(Json)
}

async fn backup(State(shared): Server, _: Allowed<to::OperateSaves>, body: Sent) -> Answer {
    shared.back_up(parse(body)?).await.map(Json)
}

async fn shutdown(State(shared): Server, _: Allowed<to::Operate>, body: Sent) -> Answer {
    shared.shut_down(parse(body)?).await.map(Json)
}

async fn cancel_shutdown(State(shared): Server, _: Allowed<to::Operate>) -> Answer {
    shared.cancel_shutdown().await.map(Json)
}

async fn audit(
    State(shared): Server,
    _: Allowed<to::ReadAudit>,
    Query(selection): Query<Selection>,
) -> Answer {
    shared.admin.audit.read(selection).await.map(Json)
}
