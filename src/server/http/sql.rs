//! The route that runs SQL.

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;

use super::Server;
use super::extract::{Allowed, Path, Query, parse_json, read_body, without_bom};
use super::saves::moment_of;
use crate::limits::{HTTP_BODY_BYTES_MAX, PLAYER_SQL_BODY_BYTES_MAX};
use crate::query::{Parameter, Rows, Statement, Value};
use crate::server::access::to;
use crate::server::audit::Via;
use crate::server::sql::{Reply, Request};
use crate::server::{Refusal, Role};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SqlQuery {
    at: Option<String>,
    #[serde(default)]
    types: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    sql: String,
    #[serde(default)]
    parameters: Option<Box<RawValue>>,
}

impl Body {
    /// No statement starts with a brace, so a body that does is JSON.
    fn read(bytes: &[u8]) -> Result<Self, Refusal> {
        let text = str::from_utf8(without_bom(bytes))
            .map_err(|why| Refusal::Invalid(format!("the statement is not UTF-8: {why}")))?;
        if !text.trim_start().starts_with('{') {
            return Ok(Self { sql: text.into(), parameters: None });
        }
        serde_json::from_str(text).map_err(|why| {
            Refusal::Invalid(format!(
                "send a statement, or {{\"sql\": text, \"parameters\": [values]}}: {why}"
            ))
        })
    }
}

/// Values given in order, or by name.
fn in_order(given: Option<&RawValue>, wanted: &[Parameter]) -> Result<Vec<Value>, Refusal> {
    let given =
        &parse_json(given.map_or("null", RawValue::get).as_bytes(), "the parameters are not JSON")?;
    let by_name = |(at, Parameter { name, .. }): (usize, &Parameter)| {
        let name = name.clone().unwrap_or_else(|| (at + 1).to_string());
        given
            .get(&name)
            .map(Value::from_json)
            .ok_or_else(|| Refusal::Invalid(format!("parameter `{name}` has no value")))
    };
    match given {
        serde_json::Value::Null => Ok(Vec::new()),
        serde_json::Value::Array(values) => Ok(values.iter().map(Value::from_json).collect()),
        _ => wanted.iter().enumerate().map(by_name).collect(),
    }
}

/// Written row by row, so that a large result is not held a third time as a tree.
fn rows_as_json(
    Rows { columns, rows }: Rows,
    with_types: bool,
    bytes_max: usize,
) -> Result<Vec<u8>, Refusal> {
    let names: serde_json::Value = columns.iter().map(|column| column.name.as_str()).collect();
    let mut out = format!("{{\"columns\":{names},").into_bytes();
    if with_types {
        let types: serde_json::Value =
            columns.iter().map(|column| column.kind.to_string()).collect();
        out.extend(format!("\"types\":{types},").bytes());
    }
    out.extend(b"\"rows\":[");
    for (at, row) in rows.into_iter().enumerate() {
        out.extend((at > 0).then_some(b','));
        let values: Vec<_> =
            row.iter().zip(&columns).map(|(value, column)| value.to_json(&column.kind)).collect();
        serde_json::to_writer(&mut out, &values).expect("JSON can be written to memory");
        if out.len() > bytes_max {
            let limit = ByteSize(bytes_max as u64);
            return Err(Refusal::Invalid(format!(
                "the result is past the limit of {limit}; add a LIMIT"
            )));
        }
    }
    out.extend(b"]}");
    Ok(out)
}

/// An answer, which counts as unread until the last of it has been sent.
struct Unread {
    json: Vec<u8>,
    _share: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

pub(super) async fn run(
    State(shared): Server,
    who: Allowed<to::ReadPublic>,
    Path(world): Path<String>,
    Query(SqlQuery { at, types }): Query<SqlQuery>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    let (body, is_player) =
        (read_body(body, HTTP_BODY_BYTES_MAX)?, who.caller.role == Role::Player);
    if is_player && body.len() > PLAYER_SQL_BODY_BYTES_MAX {
        return Err(Refusal::Invalid(format!(
            "a player's request may take {PLAYER_SQL_BODY_BYTES_MAX} bytes"
        )));
    }
    let Body { sql, parameters } = Body::read(&body)?;
    let (at, text) = (moment_of(at.as_deref())?, sql.clone());
    let request =
        Request { pass: &who.pass, world: &world, at, cancel: Default::default(), via: Via::Http };
    let answer = shared.run_sql(request, move |job, context| {
        let statement = Statement::prepare(&text, context)?;
        let parameters = in_order(parameters.as_deref(), statement.parameters())?;
        Ok(match job.execute(context, (&statement, &text), &parameters)? {
            Reply::Rows(rows) => {
                (context.version.txn(), rows_as_json(rows, types, context.budget.result_bytes)?)
            }
            Reply::Changed { rows, txn } => (
                txn,
                json!({ "columns": [], "rows": [], "changed": rows, "txn": txn.0 })
                    .to_string()
                    .into(),
            ),
        })
    });
    let (txn, json) = answer.await.map_err(|error| error.into_refusal(&sql))?;
    let share =
        || shared.queries.unread.clone().try_acquire_many_owned(json.len().try_into().ok()?).ok();
    let _share = is_player.then(|| share().ok_or(Refusal::Overloaded)).transpose()?;
    let json = Bytes::from_owner(Unread { json, _share });
    Ok(([(header::CONTENT_TYPE, "application/json")], [("worldkeep-txn", txn.to_string())], json)
        .into_response())
}
