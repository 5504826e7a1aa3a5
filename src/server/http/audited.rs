//! Puts privileged requests in the audit log. SQL is put there where it runs.
//!
//! Only fields that are named here are taken from a request, so a secret sent in any other is not.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::extract::{Query, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Server;
use super::extract::without_bom;
use super::visit::Visit;
use crate::limits::ADMIN_BODY_BYTES_MAX;
use crate::server::audit::{Actor, Via};
use crate::server::health::lock;
use crate::server::{Permission, Refusal, Role};

const CALL: &str = "call";
const DOWNLOAD: &str = "download-backup";

/// A request's action, what its path says, and its fields in the URL's parameters and in the body.
type Action = (&'static str, Value, &'static [&'static str], &'static [&'static str]);

fn action_of(method: &Method, path: &str) -> Option<Action> {
    const PUBLISHING: &[&str] = &["example", "dry_run", "destroy_data"];
    let parts = path.strip_prefix("/v1/")?.split('/');
    let parts: Vec<_> = parts.map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
    let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
    let of = |world: &str| json!({ "world": world });
    Some(match (method.as_str(), &parts[..]) {
        ("POST", ["broadcast"]) => {
            ("broadcast", json!({}), &[], &["text", "world", "restart_in_s"])
        }
        ("POST", ["kick"]) => ("kick", json!({}), &[], &["target", "reason", "world"]),
        ("POST", ["save"]) => ("save", json!({}), &[], &["world"]),
        ("POST", ["backup"]) => ("backup", json!({}), &[], &["world"]),
        ("POST", ["shutdown"]) => ("shutdown", json!({}), &[], &["seconds", "text"]),
        ("DELETE", ["shutdown"]) => ("cancel-shutdown", json!({}), &[], &[]),
        ("POST", ["bans"]) => ("ban", json!({}), &[], &["target", "reason", "expires"]),
        ("DELETE", ["bans", it @ ..]) => ("unban", json!({ "target": it.join("/") }), &[], &[]),
        ("POST", ["tokens"]) => ("create-token", json!({}), &[], &["role", "name", "expires"]),
        ("DELETE", ["tokens", it @ ..]) => {
            ("revoke-token", json!({ "target": it.join("/") }), &[], &[])
        }
        ("POST", ["owner-token"]) => ("rotate-owner-token", json!({}), &[], &[]),
        ("PUT", ["worlds", world]) => ("publish", of(world), PUBLISHING, &[]),
        ("DELETE", ["worlds", world]) => ("delete", of(world), &[], &[]),
        ("POST", ["worlds", world, "rollback"]) => ("rollback", of(world), PUBLISHING, &[]),
        ("POST", ["worlds", world, "save"]) => ("save", of(world), &[], &[]),
        ("POST", ["worlds", world, "fork"]) => ("fork", of(world), &["name", "at"], &[]),
        ("GET" | "HEAD", ["worlds", world, "backup"]) => (DOWNLOAD, of(world), &[], &[]),
        ("GET" | "HEAD", ["worlds", world, "backups", file]) => {
            (DOWNLOAD, json!({ "world": world, "file": file }), &[], &[])
        }
        ("POST", ["worlds", world, "call", reducer]) => {
            (CALL, json!({ "world": world, "reducer": reducer }), &[], &[])
        }
        _ => return None,
    })
}

pub(super) async fn watch(State(shared): Server, request: Request, next: Next) -> Response {
    let visit: &Arc<Visit> = request.extensions().get().expect("the listener adds it");
    let staff = visit.pass.get().filter(|pass| pass.caller().role != Role::Player);
    let watched = staff.and_then(|pass| {
        let action = action_of(request.method(), request.uri().path())?;
        // A service's calls are the game's ordinary traffic.
        let is_traffic = action.0 == CALL && !pass.caller().role.may(Permission::CallOwner);
        (!is_traffic).then(|| (Actor::new(&shared.gate, pass, Via::Http), action))
    });
    let Some((actor, (action, mut arguments, in_url, in_body))) = watched else {
        return next.run(request).await;
    };
    let url = Query::<BTreeMap<String, String>>::try_from_uri(request.uri()).unwrap_or_default();
    let sent = Arc::<Mutex<Vec<u8>>>::default();
    let request = request.map(|body| if in_body.is_empty() { body } else { copied(body, &sent) });
    // As a task of its own it goes on to the record even if the client hangs up.
    let task = tokio::spawn(async move {
        let _in_progress = shared.admin.in_progress.read().await;
        let response = next.run(request).await;
        let status = response.status();
        let (response, answer) = match action == DOWNLOAD && status.is_success() {
            true => (response, Value::Null),
            false => with_its_json(response).await,
        };
        let body = serde_json::from_slice::<Value>(without_bom(&lock(&sent)).trim_ascii())
            .unwrap_or_default();
        // The routes also take their fields in order, with no names.
        if body.is_array() {
            arguments["body"] = body.to_string().into();
        }
        in_url.iter().for_each(|&name| arguments[name] = json!(url.get(name)));
        in_body.iter().for_each(|&name| arguments[name] = body[name].clone());
        let why = || answer["error"].as_str().map_or_else(|| status.to_string(), String::from);
        let entry =
            actor.did(action, arguments, status.is_success().then_some(&answer).ok_or_else(why));
        match (status, action) {
            _ if status == StatusCode::FORBIDDEN
                || !status.is_success() && !actor.is_operator() =>
            {
                shared.admin.audit.note_refusal(entry)
            }
            // The commit log has it already, and a second sync would slow it.
            (_, CALL) => shared.admin.audit.note(entry),
            _ => shared.admin.audit.record(entry).await,
        }
        response
    });
    task.await.unwrap_or_else(|why| Refusal::Unavailable(why.to_string()).into_response())
}

/// The same body, whose start is copied as the route reads it.
fn copied(body: Body, copy: &Arc<Mutex<Vec<u8>>>) -> Body {
    let copy = copy.clone();
    Body::from_stream(body.into_data_stream().inspect_ok(move |bytes| {
        let mut copy = lock(&copy);
        let room = ADMIN_BODY_BYTES_MAX - copy.len();
        copy.extend(bytes.iter().take(room));
    }))
}

async fn with_its_json(response: Response) -> (Response, Value) {
    let (head, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let json = serde_json::from_slice(&bytes).unwrap_or_default();
    (Response::from_parts(head, bytes.into()), json)
}
