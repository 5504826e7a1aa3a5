//! The routes into a world's history, and what a server that shows a replay still answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::extract::{Allowed, Path, Query};
use super::saves::moment_of;
use super::{Answer, Server, aside};
use crate::history::{Moment, Past};
use crate::limits::{HISTORY_ENTRIES_DEFAULT, HISTORY_S_MAX};
use crate::ops::OpsError;
use crate::ops::travel::{self, Question, RowName, Span};
use crate::server::Refusal;
use crate::server::access::to;

/// `key` is repeated for a key of several columns, so the parameters are read as a list.
fn question(parameters: Vec<(String, String)>) -> Result<Question, Refusal> {
    let (mut table, mut key, mut by) = (None, Vec::new(), None);
    let (mut span, mut limit) = (Span { from: None, to: Moment::Latest }, HISTORY_ENTRIES_DEFAULT);
    for (name, value) in parameters {
        let not_a_count = |_| Refusal::Invalid(format!("`limit` is a count, not `{value:.32}`"));
        match name.as_str() {
            "table" => table = Some(value),
            "key" => key.push(value),
            "by" => by = Some(value),
            "from" => span.from = Some(moment_of(Some(&value))?),
            "to" => span.to = moment_of(Some(&value))?,
            "limit" => limit = value.parse().map_err(not_a_count)?,
            _ => {
                return Err(Refusal::Invalid(format!(
                    "there is no parameter `{name:.32}`; there are table, key, by, from, to and limit"
                )));
            }
        }
    }
    if table.is_none() && (by.is_some() || !key.is_empty()) {
        return Err(Refusal::Invalid("`key` and `by` need a `table`".into()));
    }
    Ok(Question { row: table.map(|table| RowName { table, key, by }), span, limit })
}

pub(super) async fn history(
    State(shared): Server,
    who: Allowed<to::ReadEverything>,
    Path(name): Path<String>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Answer {
    let (world, question) = (shared.worlds.get(&name)?, question(parameters)?);
    let place = shared.gate.begin_query(&who.pass)?;
    // It is dropped with this future, should the client go away.
    let waiting = Arc::new(());
    let (client, deadline) =
        (Arc::downgrade(&waiting), Instant::now() + Duration::from_secs(HISTORY_S_MAX));
    aside(move || {
        let _place = place;
        let may_go_on = || {
            Instant::now() < deadline
                && client.strong_count() > 0
                && shared.health.complaint().is_none()
        };
        world.admit_past()?;
        let look = |past: &_| travel::history(past, &question, &may_go_on);
        world.look_back(look)?.map_err(|error| match error {
            OpsError::Refused(why) => Refusal::Invalid(why),
            other => other.into(),
        })
    })
    .await
}

/// The earliest state that is kept, and the present.
pub(super) async fn span(
    State(shared): Server,
    who: Allowed<to::ReadEverything>,
    Path(name): Path<String>,
) -> Answer {
    let (world, place) = (shared.worlds.get(&name)?, shared.gate.begin_query(&who.pass)?);
    aside(move || {
        let (_place, (txn, time)) = (place, world.look_back(Past::kept_from)??);
        Ok(json!({
            "from": { "txn": txn.0, "time": time.0 },
            "to": { "txn": world.version().txn().0, "time": world.now().0 },
        }))
    })
    .await
}

/// Lets through only what reads the replayed world. A guest's token is not stored anywhere, and
/// the world itself refuses SQL that writes.
pub(super) async fn only_reading(request: Request, next: Next) -> Response {
    let path: Vec<_> = request.uri().path().split('/').skip(2).collect();
    let is_reading = match (request.method(), &path[..]) {
        (_, ["worlds", _, "backup" | "history"]) => false,
        (&Method::POST, ["identity"] | ["worlds", _, "sql"]) => true,
        (method, _) => method.is_safe(),
    };
    if is_reading { next.run(request).await } else { Refusal::replaying().into_response() }
}
