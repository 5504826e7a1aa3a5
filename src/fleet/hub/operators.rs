//! The routes of the page and the command line. Their tokens and roles are the engine's own.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{any, delete, get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use worldkeep::server::{Caller, Permission, Refusal};

use super::http::{Refused, read_body, token, token_sha256};
use super::rules::Host;
use super::store::WORLD;
use super::{Shared, shown};
use crate::fleet::limits::REQUEST_BYTES_MAX;
use crate::fleet::protocol::{random_word, read_order};
use crate::fleet::view::{self, Accepted, Link};
use crate::supervisor::control::Order;
use crate::times::now_ms;

type Hub = State<Arc<Shared>>;
type Who = Extension<Caller>;
type Answer<T = Value> = Result<Json<T>, Refused>;

pub fn routes(hub: &Arc<Shared>) -> Router<Arc<Shared>> {
    Router::new()
        .route("/v1/fleet", get(fleet))
        .route("/v1/fleet/hosts", post(add))
        .route("/v1/fleet/hosts/{name}", get(host).delete(remove))
        .route("/v1/fleet/hosts/{name}/token", delete(revoke))
        .route("/v1/fleet/orders", post(give))
        .route("/v1/fleet/orders/{id}", delete(cancel))
        .route("/v1/fleet/batches/{batch}", get(batch))
        .route("/v1/fleet/rollout", post(start_rollout).delete(cancel_rollout))
        .route("/v1/fleet/rollouts/{batch}", get(rollout))
        .route("/v1/whoami", get(relay))
        .route("/v1/tokens", any(relay))
        .route("/v1/tokens/{*which}", delete(relay))
        .route("/v1/owner-token", post(relay))
        .route(&format!("/v1/worlds/{WORLD}/backup"), get(relay))
        .route_layer(from_fn_with_state(hub.clone(), admit))
}

/// Stands before every route here, so that none can lack it.
async fn admit(
    State(hub): Hub,
    Extension(peer): Extension<IpAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refused> {
    let pass = hub.store.engine.gate().sign_in(token(request.headers())?, peer).await;
    let caller = pass.map(|pass| pass.caller()).map_err(|why| match why {
        Refusal::Limited { .. } => Refused(StatusCode::TOO_MANY_REQUESTS, why.to_string()),
        _ => Refused(StatusCode::UNAUTHORIZED, why.to_string()),
    })?;
    let (permission, deed) = match request.method().is_safe() {
        true => (Permission::ReadEverything, "see"),
        false => (Permission::CallOwner, "change"),
    };
    if !caller.role.may(permission) {
        let why = format!("a {} token may not {deed} the fleet", caller.role);
        return Err(Refused(StatusCode::FORBIDDEN, why));
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Lets `worldkeep token` and `worldkeep backup` work on a hub as on any server.
async fn relay(State(hub): Hub, request: Request) -> Result<(StatusCode, Vec<u8>), Refused> {
    let (head, body) = request.into_parts();
    let body = read_body(body, REQUEST_BYTES_MAX).await?;
    hub.store.relay(head.method, head.uri.path(), token(&head.headers)?, body.into()).await
}

async fn parse<T: DeserializeOwned>(body: Body) -> Result<T, Refused> {
    let body = read_body(body, REQUEST_BYTES_MAX).await?;
    serde_json::from_slice(&body).map_err(|why| Refused::invalid(format!("the body: {why}")))
}

/// The name of the caller's token, or else its identity. That of `admin.token` is `owner`.
async fn name_of(hub: &Shared, who: Caller) -> Result<String, Refused> {
    let tokens = hub.store.ask(Method::GET, "/v1/tokens", Vec::new()).await?;
    let identity = who.identity.to_string();
    let made = tokens.as_array().into_iter().flatten().find(|made| made["identity"] == identity);
    Ok(made.map_or(who.role.to_string(), |made| made["name"].as_str().unwrap_or(&identity).into()))
}

fn absent(what: String) -> Refused {
    Refused(StatusCode::NOT_FOUND, format!("there is no {what}"))
}

async fn fleet(State(hub): Hub) -> Json<view::Fleet> {
    let (tables, heard) = (hub.store.tables(), hub.presence.hosts());
    let brief = |host: &Host| shown::host(&tables, host, heard.get(&host.name), true);
    Json(view::Fleet {
        now_ms: now_ms(),
        hosts: tables.hosts_in_order().into_iter().map(brief).collect(),
        rollout: tables.rollouts.last().map(shown::rollout),
    })
}

async fn host(State(hub): Hub, Path(name): Path<String>) -> Answer<view::Host> {
    let tables = hub.store.tables();
    let host = tables.hosts.get(&name).ok_or_else(|| absent(format!("host `{name:.64}`")))?;
    Ok(Json(shown::host(&tables, host, hub.presence.hosts().get(&name), false)))
}

/// The answer is the only place where the token ever appears.
async fn add(State(hub): Hub, Extension(who): Who, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct New {
        name: String,
    }
    let New { name } = parse(body).await?;
    let (token, by) =
        (format!("wkh1.{}{}", random_word(), random_word()), name_of(&hub, who).await?);
    hub.store.call("add_host", json!([name, token_sha256(&token), by])).await?;
    tracing::info!("{by} added the host {name}");
    Ok(Json(json!({ "name": name, "token": token })))
}

async fn revoke(State(hub): Hub, Extension(who): Who, Path(name): Path<String>) -> Answer {
    let by = name_of(&hub, who).await?;
    hub.store.call("revoke_host", json!([name])).await?;
    tracing::info!("{by} revoked the host {name}");
    Ok(Json(json!({ "revoked": name })))
}

async fn remove(State(hub): Hub, Extension(who): Who, Path(name): Path<String>) -> Answer {
    let by = name_of(&hub, who).await?;
    hub.store.call("remove_host", json!([name])).await?;
    hub.presence.hosts().remove(&name);
    tracing::info!("{by} removed the host {name}");
    Ok(Json(json!({ "removed": name })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Addressed {
    #[serde(default)]
    hosts: Vec<String>,
    /// Every host that is online.
    #[serde(default)]
    all: bool,
    #[serde(default)]
    order: Value,
}

/// The hosts that are meant, each once, and the `Terms` of their orders.
async fn address(hub: &Shared, who: Caller, to: Addressed) -> Result<(Accepted, Value), Refused> {
    let Addressed { mut hosts, all, .. } = to;
    if all != hosts.is_empty() {
        return Err(Refused::invalid("give either `hosts` or `all`".into()));
    }
    let (mut skipped, mut seen) = (Vec::new(), BTreeSet::new());
    hosts.retain(|host| seen.insert(host.clone()));
    for host @ Host { name, .. } in hub.store.tables().hosts_in_order().into_iter().filter(|_| all)
    {
        match shown::link(host, hub.presence.hosts().get(name)) {
            Link::Online => hosts.push(name.clone()),
            Link::Offline => skipped.push(name.clone()),
            Link::New | Link::Revoked => {}
        }
    }
    if hosts.is_empty() {
        return Err(Refused(StatusCode::CONFLICT, "no host is online".into()));
    }
    let batch = random_word();
    let terms = json!([batch, name_of(hub, who).await?, hub.order_ttl.as_micros() as u64]);
    Ok((Accepted { batch, hosts, skipped }, terms))
}

async fn give(State(hub): Hub, Extension(who): Who, body: Body) -> Answer<Accepted> {
    let to: Addressed = parse(body).await?;
    let order = read_order(&to.order).map_err(Refused::invalid)?;
    if matches!(order, Order::Restore { .. } | Order::Restart) && to.hosts.len() != 1 {
        let why = "a restore or a restart is for one host; several take a rolling restart";
        return Err(Refused::invalid(why.into()));
    }
    let (accepted, terms) = address(&hub, who, to).await?;
    hub.store.call("give_orders", json!([accepted.hosts, json!(order).to_string(), terms])).await?;
    Ok(Json(accepted))
}

async fn batch(State(hub): Hub, Path(batch): Path<String>) -> Json<Vec<view::Order>> {
    Json(hub.store.tables().orders().filter(|o| o.batch == batch).map(shown::order).collect())
}

async fn cancel(State(hub): Hub, Extension(who): Who, Path(id): Path<String>) -> Answer {
    let id: u64 = id.parse().map_err(|_| absent(format!("order `{id:.64}`")))?;
    hub.store.call("cancel_order", json!([id, name_of(&hub, who).await?])).await?;
    Ok(Json(json!({ "cancelled": id })))
}

async fn start_rollout(State(hub): Hub, Extension(who): Who, body: Body) -> Answer<Accepted> {
    let to: Addressed = parse(body).await?;
    if !to.order.is_null() {
        return Err(Refused::invalid("a rolling restart takes no `order`".into()));
    }
    let (accepted, terms) = address(&hub, who, to).await?;
    hub.store.call("start_rollout", json!([accepted.hosts, terms])).await?;
    Ok(Json(accepted))
}

async fn rollout(State(hub): Hub, Path(batch): Path<String>) -> Answer<view::Rollout> {
    let tables = hub.store.tables();
    let found = tables.rollouts.iter().find(|rollout| rollout.batch == batch);
    found.map(|row| Json(shown::rollout(row))).ok_or_else(|| absent("such rolling restart".into()))
}

async fn cancel_rollout(State(hub): Hub, Extension(who): Who) -> Answer<Option<view::Rollout>> {
    hub.store.call("cancel_rollout", json!([name_of(&hub, who).await?])).await?;
    Ok(Json(hub.store.tables().rollouts.last().map(shown::rollout)))
}
