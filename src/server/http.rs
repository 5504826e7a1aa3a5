//! The HTTP API. Every answer is JSON, and every refusal is `{"error": cause}`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use super::Refusal;
use super::lifecycle::Shared;
use crate::interest::Subscriber;
use crate::limits::{GOODBYE_MS, HTTP_BODY_BYTES_MAX};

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
        .route("/v1/server", get(async |State(shared): Server| Json(shared.addresses.clone())))
        .route("/v1/status", get(status))
        .route("/v1/identity", post(identity))
        .route("/v1/worlds/{world}", get(describe).put(publish))
        .route("/v1/worlds/{world}/call/{reducer}", post(call))
        .fallback(async || Refusal::NotFound("there is no such route".into()))
        .method_not_allowed_fallback(async || {
            refuse(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(DefaultBodyLimit::max(HTTP_BODY_BYTES_MAX))
        .with_state(shared);
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (begin_closing, closing) = oneshot::channel::<()>();
        let serving = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes)
            .with_graceful_shutdown(async { _ = closing.await });
        let serving = tokio::spawn(serving.into_future());
        _ = stopped.await;
        drop(begin_closing);
        // Answers on their way may finish, but a client that dawdles does not hold the server up.
        _ = tokio::time::timeout(Duration::from_millis(GOODBYE_MS), serving).await;
        Ok(())
    })
}

fn refuse(status: StatusCode, why: &str) -> Response {
    (status, Json(json!({ "error": why }))).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        refuse(status, &self.to_string())
    }
}

impl FromRequestParts<Arc<Shared>> for Subscriber {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let value = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        match value.and_then(|value| value.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                shared.keys.check(token)
            }
            _ => Err(Refusal::Unauthenticated(
                "send `Authorization: Bearer TOKEN`; POST /v1/identity gives a guest's token",
            )),
        }
    }
}

fn bad_url(why: impl ToString) -> Refusal {
    Refusal::Invalid(why.to_string())
}

fn require_owner(who: Subscriber, action: &str) -> Result<(), Refusal> {
    let refusal =
        || Refusal::Forbidden(format!("only the owner may {action}; the token is in admin.token"));
    who.is_owner.then_some(()).ok_or_else(refusal)
}

async fn health(State(shared): Server) -> Answer {
    match shared.health.complaint() {
        Some(why) => Err(Refusal::Unavailable(why)),
        None => Ok(Json(json!({ "status": "ok" }))),
    }
}

async fn identity(State(shared): Server) -> Json<Value> {
    let identity = shared.keys.new_guest().identity;
    Json(json!({ "identity": identity.to_string(), "token": shared.keys.token(identity) }))
}

async fn status(State(shared): Server, who: Subscriber) -> Answer {
    require_owner(who, "see the status")?;
    let worlds = shared.worlds.all();
    let worlds: Map<_, _> =
        worlds.iter().map(|world| (world.name().into(), json!(world.stats()))).collect();
    Ok(Json(json!({ "players": shared.players.load(Ordering::Relaxed), "worlds": worlds })))
}

/// The tables that the caller may read and the reducers that it may call.
async fn describe(
    State(shared): Server,
    who: Subscriber,
    path: Result<Path<String>, PathRejection>,
) -> Answer {
    let Path(name) = path.map_err(bad_url)?;
    let world = shared.worlds.get(&name)?;
    let version = world.version();
    let schema = version.schema();
    let tables: Vec<_> = schema.tables.iter().filter(|def| def.public || who.is_owner).collect();
    let reducers: Vec<_> =
        schema.reducers.iter().filter(|def| world.admit(&def.name, who).is_ok()).collect();
    Ok(Json(
        json!({ "world": name, "txn": version.txn().0, "tables": tables, "reducers": reducers }),
    ))
}

#[derive(Deserialize)]
struct PublishQuery {
    example: Option<String>,
}

async fn publish(
    State(shared): Server,
    who: Subscriber,
    path: Result<Path<String>, PathRejection>,
    query: Result<Query<PublishQuery>, QueryRejection>,
) -> Answer {
    let (Path(name), Query(query)) = (path.map_err(bad_url)?, query.map_err(bad_url)?);
    require_owner(who, "publish")?;
    let module = query
        .example
        .ok_or_else(|| Refusal::Invalid("name a linked module with `?example=NAME`".into()))?;
    let publish = move || {
        let (_, created) = shared.worlds.publish(&name, &module)?;
        Ok(Json(json!({ "world": name, "module": module, "created": created })))
    };
    tokio::task::spawn_blocking(publish)
        .await
        .map_err(|why| Refusal::Unavailable(why.to_string()))?
}

async fn call(
    State(shared): Server,
    who: Subscriber,
    path: Result<Path<(String, String)>, PathRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Answer {
    let Path((world, reducer)) = path.map_err(bad_url)?;
    let world = shared.worlds.get(&world)?;
    let id = world.admit(&reducer, who)?;
    let body = body.map_err(|why| {
        Refusal::Invalid(format!(
            "cannot read the body, which may take {HTTP_BODY_BYTES_MAX} bytes: {why}"
        ))
    })?;
    let arguments = match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii() {
        [] => json!([]),
        text => serde_json::from_slice(text).map_err(|why| {
            Refusal::Invalid(format!("the body must be a JSON array of arguments: {why}"))
        })?,
    };
    let mut args = Vec::new();
    worldkeep_schema::json::encode_fields(&world.reducer(id).params, &arguments, &mut args)
        .map_err(|why| Refusal::Invalid(format!("the arguments of `{reducer}`: {why}")))?;
    Ok(Json(json!({ "txn": world.call(id, who.identity, &args).await?.0 })))
}
