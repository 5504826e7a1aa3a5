//! The HTTP API. Every answer is JSON, and every refusal is `{"error": cause}`.

mod access;
mod admin;
mod audited;
mod console;
mod extract;
mod figures;
mod listener;
mod metrics;
mod pages;
mod past;
mod saves;
mod socket;
mod sql;
mod visit;
mod websocket;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use worldkeep_schema::Timestamp;

use self::extract::{Allowed, Path, Query, parse_json, read_body, refuse, without_bom};
pub(super) use self::pages::Pages;
use super::access::to;
use super::binding::Binding;
use super::lifecycle::Shared;
use super::{Permission, PublishOptions, Refusal, Source, World};
use crate::limits::{HTTP_BODY_BYTES_MAX, PUBLISH_BYTES_MAX};

type Server = State<Arc<Shared>>;
type Answer = Result<Json<Value>, Refusal>;

/// Serves until `stopped` fires or its sender is dropped.
pub(super) fn serve(
    listener: std::net::TcpListener,
    shared: Arc<Shared>,
    stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    let routes = Router::new()
        .route("/health", get(health))
        .route("/metrics", get(metrics::scrape))
        .route("/v1/server", get(async |State(shared): Server| Json(shared.addresses.clone())))
        .route("/v1/status", get(status))
        .merge(access::routes())
        .merge(admin::routes())
        .merge(websocket::routes()?)
        .merge(console::routes())
        .route("/v1/worlds", get(list))
        .route("/v1/worlds/{world}", get(describe).delete(delete))
        .route("/v1/worlds/{world}", put(publish).layer(DefaultBodyLimit::max(PUBLISH_BYTES_MAX)))
        .route("/v1/worlds/{world}/rollback", post(rollback))
        .route("/v1/worlds/{world}/sql", post(sql::run))
        .route("/v1/worlds/{world}/save", post(saves::save))
        .route("/v1/worlds/{world}/backup", get(saves::backup))
        .route("/v1/worlds/{world}/backups", get(saves::list))
        .route("/v1/worlds/{world}/backups/{file}", get(saves::scheduled))
        .route("/v1/worlds/{world}/figures", get(figures::figures))
        .route("/v1/worlds/{world}/memory", get(figures::memory))
        .route("/v1/worlds/{world}/span", get(past::span))
        .route("/v1/worlds/{world}/fork", post(saves::fork))
        .route("/v1/worlds/{world}/history", get(past::history))
        .route("/v1/worlds/{world}/logs", get(logs))
        .route("/v1/worlds/{world}/call/{reducer}", post(call))
        .merge(pages::routes())
        .fallback(pages::fallback)
        .method_not_allowed_fallback(async || {
            refuse(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(DefaultBodyLimit::max(HTTP_BODY_BYTES_MAX))
        .with_state(shared.clone());
    let routes = match shared.is_replay {
        true => routes.layer(axum::middleware::from_fn(past::only_reading)),
        false => routes.layer(axum::middleware::from_fn_with_state(shared.clone(), audited::watch)),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.spawn(figures::keep_time(shared.clone()));
    runtime.block_on(listener::run(listener, routes, shared, stopped))
}

async fn aside(work: impl FnOnce() -> Result<Value, Refusal> + Send + 'static) -> Answer {
    super::admin::aside(work).await.map(Json)
}

async fn health(State(shared): Server) -> Answer {
    let cannot_save =
        || shared.worlds.all().iter().find_map(|world| world.save_status().snapshot_error);
    if let Some(why) = shared.health.complaint().or_else(cannot_save) {
        return Err(Refusal::Unavailable(why));
    }
    // A restart would mend neither, and would put the players off.
    let mut answer = json!({ "status": "ok" });
    if let stopped @ 1.. = shared.worlds.stopped().len() {
        answer = json!({ "status": "degraded", "stopped_worlds": stopped });
    }
    if let Some(cause) = shared.budget.complaint() {
        (answer["status"], answer["cause"]) = ("degraded".into(), cause.into());
        answer["memory"] = shared.budget.level().name().into();
    }
    Ok(Json(answer))
}

async fn status(State(shared): Server, _: Allowed<to::ReadEverything>) -> Json<Value> {
    let worlds = shared.worlds.all();
    let summary = |world: &Arc<World>| {
        let mut summary = json!(world.stats());
        summary["saves"] = json!(world.save_status());
        (world.name().into(), summary)
    };
    let worlds: Map<_, _> = worlds.iter().map(summary).collect();
    Json(
        json!({ "players": shared.players.load(Ordering::Relaxed), "worlds": worlds, "stopped": shared.worlds.stopped() }),
    )
}

async fn list(State(shared): Server, _: Allowed<to::ReadEverything>) -> Json<Value> {
    let summaries = shared.worlds.all().into_iter().map(|world| {
        let version = world.version();
        json!({ "world": world.name(), "module": version.module(), "txn": version.txn().0 })
    });
    let stopped = shared.worlds.stopped().into_iter();
    Json(
        summaries
            .chain(stopped.map(|(name, why)| json!({ "world": name, "stopped": why })))
            .collect(),
    )
}

/// Those who may not read everything see the tables they may read and the reducers they may call.
async fn describe(
    State(shared): Server,
    who: Allowed<to::ReadPublic>,
    Path(name): Path<String>,
) -> Answer {
    let version = shared.worlds.get(&name)?.version();
    let (schema, role) = (version.schema(), who.caller.role);
    let sees_all = role.may(Permission::ReadPrivate);
    let mut tables: Vec<_> =
        schema.tables.iter().filter(|def| def.public || sees_all).cloned().collect();
    let is_shown = |name| {
        role.may(Permission::ReadEverything) || Binding::new(schema, name, role, None).is_ok()
    };
    let reducers: Vec<_> = schema.reducers.iter().filter(|def| is_shown(&def.name)).collect();
    // Rules name private tables, and a table's size would tell of the rows that they hide.
    let rows: Map<_, _> = (tables.iter().filter(|def| sees_all || def.row_rules.is_empty()))
        .map(|def| {
            (def.name.clone(), version.table_named(&def.name).map(|table| table.len()).into())
        })
        .collect();
    tables.iter_mut().filter(|_| !sees_all).for_each(|def| def.row_rules.clear());
    let (module, txn) = (version.module(), version.txn().0);
    Ok(Json(
        json!({ "world": name, "module": module, "txn": txn, "tables": tables, "rows": rows, "reducers": reducers }),
    ))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PublishQuery {
    example: Option<String>,
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    destroy_data: bool,
}

async fn publish(
    State(shared): Server,
    _: Allowed<to::Publish>,
    Path(name): Path<String>,
    Query(PublishQuery { example, dry_run, destroy_data }): Query<PublishQuery>,
    body: Result<Bytes, BytesRejection>,
) -> Answer {
    let wasm = read_body(body, PUBLISH_BYTES_MAX)?;
    if example.is_some() != wasm.is_empty() {
        return Err(Refusal::Invalid(
            "send a WebAssembly module as the body, or name a linked one with `?example=NAME`"
                .into(),
        ));
    }
    aside(move || {
        let source = example.as_deref().map_or(Source::Wasm(&wasm), Source::Linked);
        Ok(json!(shared.worlds.publish(&name, source, PublishOptions { dry_run, destroy_data })?))
    })
    .await
}

async fn rollback(
    State(shared): Server,
    _: Allowed<to::Publish>,
    Path(name): Path<String>,
    Query(options): Query<PublishOptions>,
) -> Answer {
    aside(move || Ok(json!(shared.worlds.publish(&name, Source::Earlier, options)?))).await
}

async fn delete(
    State(shared): Server,
    _: Allowed<to::Publish>,
    Path(name): Path<String>,
) -> Answer {
    aside(move || Ok(json!({ "moved_to": shared.worlds.delete(&name)?.to_string_lossy() }))).await
}

#[derive(Deserialize)]
struct After {
    #[serde(default)]
    after: i64,
}

async fn logs(
    State(shared): Server,
    _: Allowed<to::ReadEverything>,
    Path(name): Path<String>,
    Query(After { after }): Query<After>,
) -> Answer {
    Ok(Json(json!(shared.worlds.get(&name)?.logs_after(Timestamp(after)))))
}

async fn call(
    State(shared): Server,
    who: Allowed<to::Call>,
    Path((world, reducer)): Path<(String, String)>,
    body: Result<Bytes, BytesRejection>,
) -> Answer {
    let (world, body) = (shared.worlds.get(&world)?, read_body(body, HTTP_BODY_BYTES_MAX)?);
    shared.gate.limiter.admit_call(&who.pass, &reducer, body.len())?;
    let arguments = match without_bom(&body).trim_ascii() {
        [] => json!([]),
        text => parse_json(text, "the body must be a JSON array of arguments")?,
    };
    Ok(Json(json!({ "txn": world.call(&reducer, who.caller, &arguments).await?.0 })))
}
