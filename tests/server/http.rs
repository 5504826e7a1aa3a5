//! Each route of the real program, and each status.

use serde_json::{Value, json};
use ureq::http::Request;

use crate::players::assert_mentions;
use crate::process::{Process, owner_token};

/// Sends `line`, such as `GET /health`. Every answer must be JSON.
#[track_caller]
fn send(server: &Process, line: &str, token: Option<&str>, body: &str) -> (u16, Value) {
    let (method, path) = line.split_once(' ').unwrap();
    let mut request = Request::builder().method(method).uri(server.addresses.http.clone() + path);
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build();
    let mut response = config.new_agent().run(request.body(body).unwrap()).unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    let answer = serde_json::from_str(&text).unwrap_or_else(|_| panic!("{line}: {text:?}"));
    (response.status().as_u16(), answer)
}

#[test]
fn each_route_answers_in_json() {
    let dir = tempfile::tempdir().unwrap();
    let (server, owner) = (Process::serve(dir.path()), owner_token(dir.path()));
    let ok = |line: &str, token: Option<&str>, body: &str| {
        let (status, answer) = send(&server, line, token, body);
        assert_eq!(status, 200, "{line}: {answer}");
        answer
    };
    assert_eq!(ok("GET /health", None, ""), json!({ "status": "ok" }));
    assert_eq!(ok("GET /v1/server", None, ""), json!(server.addresses));
    let identity = ok("POST /v1/identity", None, "");
    let (owner, guest) = (Some(owner.as_str()), identity["token"].as_str());
    for created in [true, false] {
        assert_eq!(ok("PUT /v1/worlds/b?example=bank", owner, "")["created"], created);
    }
    assert_eq!(ok("POST /v1/worlds/b/call/seed", owner, "[2, 10]"), json!({ "txn": 2 }));
    assert_eq!(ok("POST /v1/worlds/b/call/transfer", guest, "\u{feff}[0, 1, \"3\"]\r\n")["txn"], 3);
    assert_eq!(ok("GET /v1/status", owner, "")["worlds"]["b"]["calls"], 2);
    assert_eq!(identity["identity"], server.connect("b", guest).identity().unwrap().to_string());

    ok("PUT /v1/worlds/p?example=plaza", owner, "");
    let lists = |world: &str, token, name: &str| {
        ok(&format!("GET /v1/worlds/{world}"), token, "").to_string().contains(name)
    };
    assert!(lists("p", guest, "position") && lists("b", guest, "transfer"));
    assert!(lists("p", owner, "odometer") && !lists("p", guest, "odometer"));
    assert!(lists("b", owner, "seed") && !lists("b", guest, "seed"));
}

#[test]
fn each_refusal_has_its_status_and_names_its_cause() {
    let dir = tempfile::tempdir().unwrap();
    let (server, owner) = (Process::serve(dir.path()), owner_token(dir.path()));
    server.open_bank(dir.path(), 2);
    let identity = send(&server, "POST /v1/identity", None, "").1;
    let (owner, guest) = (Some(owner.as_str()), identity["token"].as_str());
    let transfer = "POST /v1/worlds/bank/call/transfer";
    for (line, token, body, status, cause) in [
        (transfer, guest, "[0, 1", 400, "JSON array"),
        (transfer, guest, "[0, 1]", 400, "arguments of `transfer`"),
        (transfer, guest, "[-1, 1, 1]", 400, "from"),
        ("PUT /v1/worlds/%2E%2E?example=bank", owner, "", 400, "a world's name"),
        ("PUT /v1/worlds/w", owner, "", 400, "?example=NAME"),
        ("PUT /v1/worlds/w?example=bank&dry-run=true", owner, "", 400, "dry-run"),
        (transfer, None, "[0, 1, 1]", 401, "Authorization: Bearer"),
        (transfer, Some("wk1.00.00"), "[0, 1, 1]", 401, "not one that this server issued"),
        ("POST /v1/worlds/bank/call/seed", guest, "[1, 1]", 403, "only the owner"),
        ("PUT /v1/worlds/w?example=bank", guest, "", 403, "only the owner"),
        ("POST /v1/worlds/bank/rollback", guest, "", 403, "only the owner"),
        ("DELETE /v1/worlds/bank", guest, "", 403, "only the owner"),
        ("GET /v1/worlds/bank/logs", guest, "", 403, "only the owner"),
        ("GET /v1/worlds", guest, "", 403, "only the owner"),
        ("GET /v1/status", guest, "", 403, "only the owner"),
        ("GET /v1/worlds/w", guest, "", 404, "no world `w`"),
        ("POST /v1/worlds/bank/call/rob", guest, "", 404, "no reducer `rob`"),
        ("PUT /v1/worlds/w?example=chess", owner, "", 404, "it has: bank, frontier, plaza"),
        ("GET /nothing", None, "", 404, "no such route"),
        ("GET /v1/identity", None, "", 405, "another method"),
        ("PUT /v1/worlds/bank?example=plaza", owner, "", 409, "would destroy data"),
        (transfer, guest, "[0, 1, 0]", 422, "1 or more"),
    ] {
        let (got, answer) = send(&server, line, token, body);
        assert_eq!(got, status, "{line}: {answer}");
        assert_mentions(answer["error"].as_str().unwrap(), cause);
    }
}

#[test]
fn a_url_that_cannot_be_parsed_is_refused_in_json_too() {
    let dir = tempfile::tempdir().unwrap();
    let (server, owner) = (Process::serve(dir.path()), owner_token(dir.path()));
    for (line, cause) in [
        ("GET /v1/worlds/%FF", "UTF-8"),
        ("PUT /v1/worlds/%FF?example=bank", "UTF-8"),
        ("POST /v1/worlds/w/call/%FF", "UTF-8"),
        ("PUT /v1/worlds/w?example=bank&example=plaza", "duplicate"),
    ] {
        let (status, answer) = send(&server, line, Some(&owner), "");
        assert_eq!(status, 400);
        assert_mentions(&answer["error"], cause);
    }
}
