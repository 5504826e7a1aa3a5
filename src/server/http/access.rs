//! The routes for guests, tokens and bans.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{delete, get, post};
use axum::{Extension, Json, Router};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::extract::{Allowed, Path, read_body, without_bom};
use super::visit::Visit;
use super::{Answer, Server, aside};
use crate::limits::ACCESS_BODY_BYTES_MAX;
use crate::server::Refusal;
use crate::server::access::to;
use crate::server::lifecycle::Shared;

type Sent = Result<Bytes, BytesRejection>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/v1/identity", post(new_guest))
        .route("/v1/whoami", get(whoami))
        .route("/v1/tokens", get(tokens).post(create_token))
        .route("/v1/tokens/{*which}", delete(revoke_token))
        .route("/v1/owner-token", post(rotate))
        .route("/v1/bans", get(bans).post(ban))
        .route("/v1/bans/{*target}", delete(unban))
        .layer(DefaultBodyLimit::max(ACCESS_BODY_BYTES_MAX))
}

fn parse<T: DeserializeOwned>(body: Sent) -> Result<T, Refusal> {
    serde_json::from_slice(without_bom(&read_body(body, ACCESS_BODY_BYTES_MAX)?))
        .map_err(|why| Refusal::Invalid(format!("the body: {why}")))
}

async fn new_guest(State(shared): Server, Extension(visit): Extension<Arc<Visit>>) -> Answer {
    let (pass, token) = shared.gate.new_guest(visit.address)?;
    Ok(Json(json!({ "identity": pass.caller().identity.to_string(), "token": token })))
}

async fn whoami(Allowed { caller, .. }: Allowed<to::ReadPublic>) -> Json<Value> {
    Json(json!({ "identity": caller.identity.to_string(), "role": caller.role }))
}

async fn tokens(State(shared): Server, _: Allowed<to::ManageTokens>) -> Answer {
    aside(move || Ok(shared.gate.list_tokens())).await
}

async fn create_token(State(shared): Server, _: Allowed<to::ManageTokens>, body: Sent) -> Answer {
    aside(move || shared.gate.create_token(parse(body)?)).await
}

async fn revoke_token(
    State(shared): Server,
    _: Allowed<to::ManageTokens>,
    Path(which): Path<String>,
) -> Answer {
    aside(move || shared.gate.revoke_token(&which)).await
}

async fn rotate(State(shared): Server, _: Allowed<to::ManageTokens>) -> Answer {
    aside(move || shared.gate.rotate_owner_token()).await
}

async fn bans(State(shared): Server, _: Allowed<to::Ban>) -> Answer {
    aside(move || Ok(shared.gate.list_bans())).await
}

async fn ban(State(shared): Server, who: Allowed<to::Ban>, body: Sent) -> Answer {
    aside(move || shared.gate.ban(who.caller, parse(body)?)).await
}

async fn unban(State(shared): Server, who: Allowed<to::Ban>, Path(target): Path<String>) -> Answer {
    aside(move || shared.gate.unban(who.caller, &target)).await
}
