//! Every role against every route, command, reducer and table.
//!
//! A row starts with who is let in: `O`wner, `A`dmin, `R`ead-only, `S`ervice, `P`layer, and `-` for
//! a caller with no token. To cover a new route or command, add its line. In a line, `WORLD` is a
//! bank with one earlier module, `TOKEN` the name of a token and `BANNED` a banned address; each
//! cell gets its own.

use std::collections::BTreeSet;

use serde_json::json;
use worldkeep::server::{PublishOptions, Source};
use worldkeep_client::transport::Transport;
use worldkeep_client::{Event, Query};
use worldkeep_schema::{ConnectionId, Identity};

use crate::players::*;
use crate::realm::Realm;

/// Who, the request and its body.
const ROUTES: &[(&str, &str, &str)] = &[
    ("OARSP-", "GET /health", ""),
    ("OARSP-", "GET /metrics", ""),
    ("OARSP-", "GET /v1/server", ""),
    ("OARSP-", "POST /v1/identity", ""),
    ("OARSP-", "GET /console/", ""),
    ("OARSP", "GET /v1/whoami", ""),
    ("OARSP", "GET /v1/worlds/guild", ""),
    ("OASP", "POST /v1/worlds/guild/call/wave", "[]"),
    ("OAS", "POST /v1/worlds/guild/call/grant", "[]"),
    ("OA", "POST /v1/worlds/guild/call/reset", "[]"),
    ("OARSP", "POST /v1/worlds/guild/sql", "SELECT * FROM visit"),
    ("OAR", "POST /v1/worlds/guild/sql?at=1", "SELECT * FROM visit"),
    ("O", "POST /v1/worlds/guild/sql", "DELETE FROM visit WHERE false"),
    ("OAR", "GET /v1/status", ""),
    ("OAR", "GET /v1/worlds", ""),
    ("OAR", "GET /v1/worlds/guild/logs", ""),
    ("OAR", "GET /v1/worlds/guild/history", ""),
    ("OAR", "GET /v1/worlds/guild/span", ""),
    ("OAR", "GET /v1/worlds/guild/figures", ""),
    ("OAR", "GET /v1/worlds/guild/memory", ""),
    ("OAR", "GET /v1/worlds/guild/backups", ""),
    ("OA", "POST /v1/worlds/guild/save", ""),
    ("OA", "GET /v1/worlds/WORLD/backup", ""),
    ("OA", "POST /v1/worlds/WORLD/fork?name=WORLD-copy", ""),
    ("O", "PUT /v1/worlds/WORLD?example=bank&destroy_data=true", ""),
    ("O", "POST /v1/worlds/WORLD/rollback?destroy_data=true", ""),
    ("O", "DELETE /v1/worlds/WORLD", ""),
    ("O", "GET /v1/tokens", ""),
    ("O", "POST /v1/tokens", r#"{"role": "player"}"#),
    ("O", "DELETE /v1/tokens/TOKEN", ""),
    ("O", "POST /v1/owner-token", ""),
    ("OA", "GET /v1/bans", ""),
    ("OA", "POST /v1/bans", r#"{"target": "192.0.2.0/24"}"#),
    ("OA", "DELETE /v1/bans/BANNED", ""),
    ("OAR", "GET /v1/info", ""),
    ("OAR", "GET /v1/players", ""),
    ("OA", "POST /v1/broadcast", r#"{"text": "hello"}"#),
    ("OA", "POST /v1/kick", r#"{"target": "192.0.2.0/24"}"#),
    ("OA", "POST /v1/save", r#"{"world": "guild"}"#),
    ("OA", "POST /v1/backup", r#"{"world": "guild"}"#),
    ("OA", "POST /v1/shutdown", r#"{"seconds": 86400}"#),
    ("OA", "DELETE /v1/shutdown", ""),
    ("OA", "GET /v1/audit", ""),
];

/// With no token, `call`, `describe` and `sql` act as a new guest.
const COMMANDS: &[(&str, &str)] = &[
    ("OARSP", "token show"),
    ("OARSP-", "describe guild"),
    ("OASP-", "call guild wave"),
    ("OAS", "call guild grant"),
    ("OA", "call guild reset"),
    ("OARSP-", "sql guild SELECT(1)"),
    ("OAR", "sql guild SELECT(1) --at 1"),
    ("OAR", "list"),
    ("OAR", "logs guild"),
    ("OAR", "history guild"),
    ("OA", "save guild"),
    ("OA", "backup WORLD WORLD.backup"),
    ("OA", "fork WORLD WORLD-copy"),
    ("O", "publish WORLD --example bank --destroy-data"),
    ("O", "rollback WORLD --destroy-data"),
    ("O", "delete WORLD --yes"),
    ("O", "token list"),
    ("O", "token create --role admin"),
    ("O", "token revoke TOKEN"),
    ("O", "token rotate"),
    ("OA", "bans"),
    ("OA", "ban 192.0.2.0/24"),
    ("OA", "unban BANNED"),
    ("OAR", "players"),
    ("OA", "broadcast hello"),
    ("OA", "kick 192.0.2.0/24"),
    ("OA", "shutdown 86400"),
    ("OA", "shutdown --cancel"),
    ("OA", "audit"),
];

struct Cells {
    realm: Realm,
    tokens: [String; 4],
    made: u32,
}

impl Cells {
    fn new() -> Self {
        let realm = Realm::new();
        let [admin, reader, service] = ["admin", "read-only", "service"].map(|r| realm.token(r));
        Self { tokens: [admin, reader, service, realm.guest()], realm, made: 0 }
    }

    fn token(&self, role: char) -> String {
        match role {
            'O' => self.realm.server.owner_token(),
            _ => "ARSP".find(role).map(|at| self.tokens[at].clone()).unwrap_or_default(),
        }
    }

    /// Makes the things that a line names, so that a caller who is let in succeeds.
    fn fill(&mut self, line: &str) -> String {
        self.made += 1;
        let (name, address) = (format!("n{}", self.made), format!("2001:db8::{}", self.made));
        if line.contains("WORLD") {
            let options = PublishOptions { dry_run: false, destroy_data: true };
            for module in ["plaza", "bank"] {
                self.realm.server.publish_with(&name, Source::Linked(module), options).unwrap();
            }
        }
        if line.contains("TOKEN") {
            self.realm.as_owner("POST /v1/tokens", json!({ "role": "player", "name": name })).ok();
        }
        if line.contains("BANNED") {
            self.realm.as_owner("POST /v1/bans", json!({ "target": address })).ok();
        }
        line.replace("WORLD", &name).replace("TOKEN", &name).replace("BANNED", &address)
    }
}

#[test]
fn each_role_against_each_route() {
    let mut cells = Cells::new();
    for (allowed, line, body) in ROUTES {
        for role in "OARSP-".chars() {
            let line = cells.fill(line);
            let answer = cells.realm.send(&line, &cells.token(role), body);
            let refusal = if role == '-' { 401 } else { 403 };
            let expected = if allowed.contains(role) { 200 } else { refusal };
            assert_eq!(answer.status, expected, "{role}, {line}: {}", answer.body);
        }
    }
}

/// It answers 101, not 200, and takes its token later, in the hello.
#[test]
fn the_websocket_route_asks_nobody_for_a_token() {
    let cells = Cells::new();
    for role in "OARSP-".chars() {
        let token = cells.token(role);
        cells.realm.send("GET /v1/connect", &token, "").refused(400, "this route is a WebSocket");
        assert!(cells.realm.connect_by(Transport::WebSocket, &token).is_ok(), "{role}");
    }
}

#[test]
fn each_role_against_each_command() {
    let mut cells = Cells::new();
    for (allowed, line) in COMMANDS {
        for role in "OARSP-".chars() {
            let line = cells.fill(line);
            let ended = cells.realm.run(&cells.token(role), &line);
            let is_denied =
                ["only the owner", "needs the owner's"].iter().any(|s| ended.stderr.contains(s));
            let expected = if allowed.contains(role) { (Some(0), false) } else { (Some(1), true) };
            assert_eq!((ended.code, is_denied), expected, "{role}, {line}: {ended:?}");
        }
    }
}

#[test]
fn each_role_calls_subscribes_and_triggers_hooks_over_each_transport() {
    let cells = Cells::new();
    for (transport, role) in [Transport::Quic, Transport::Laminar, Transport::WebSocket]
        .into_iter()
        .flat_map(|t| "OARSP".chars().map(move |r| (t, r)))
    {
        let token = cells.token(role);
        let mut client = cells.realm.connect_by(transport, &token).unwrap();
        assert_eq!(client.token(), Some(&*token));
        for (allowed, reducer) in [("OASP", "wave"), ("OAS", "grant"), ("OA", "reset")] {
            let refusal = call(&mut client, reducer, ()).err();
            let is_denied = refusal.map(|why| why.contains("only the owner"));
            assert_eq!(is_denied, (!allowed.contains(role)).then_some(true), "{role}, {reducer}");
        }
        let described = cells.realm.send("GET /v1/worlds/guild", &token, "").ok();
        for (allowed, table) in [("OARSP", "visit"), ("OARS", "secret")] {
            client.subscribe(Query::Table(table.into()));
            let is_open = eventually(|| {
                client.poll(ROUND).unwrap().into_iter().find_map(|event| match event {
                    Event::Ready(_) => Some(true),
                    Event::Refused { .. } => Some(false),
                    _ => None,
                })
            });
            let is_listed = described["rows"].get(table).is_some();
            assert_eq!([is_open, is_listed], [allowed.contains(role); 2], "{role}, {table}");
        }
        let version = cells.realm.server.world("guild").unwrap().version();
        let visits = version.table_named("visit").unwrap().rows();
        let visitors: BTreeSet<_> =
            visits.map(|row| row.decode::<(ConnectionId, Identity)>().unwrap().1).collect();
        assert_eq!(visitors.contains(&client.identity().unwrap()), role != 'R', "{role}");
    }
}

#[test]
fn a_players_arguments_reach_no_other_player() {
    let realm = Realm::new();
    let (mut teller, token) = (realm.connect(""), realm.guest());
    let mut other = realm.connect(&token);
    watch(&mut other, "visit");
    other.subscribe(Query::Table("secret".into()));
    commit(&mut teller, "confide", ("swordfish".to_owned(),));
    let shouted = call(&mut teller, "confide", ("swordfish!".to_owned(),));
    assert_mentions(shouted.unwrap_err(), "swordfish");

    // An outcome comes with the update that shows it, so by then all before it has come too.
    let (id, mut heard) = (other.call("wave", &()).unwrap(), Vec::new());
    eventually(|| {
        heard.extend(other.poll(ROUND).unwrap());
        heard
            .iter()
            .any(|e| matches!(e, Event::Committed { call, .. } if *call == id))
            .then_some(())
    });
    let is_own = |e: &Event| {
        matches!(e, Event::Committed { call, .. } if *call == id)
            || matches!(e, Event::Refused { .. })
    };
    assert!(heard.iter().all(is_own), "{heard:?}");
    let reads = ROUTES.iter().filter(|(_, line, _)| line.starts_with("GET"));
    let tell_to = |token: &str| -> Vec<&str> {
        let tells =
            |line: &&str| realm.send(line, token, "").body.to_string().contains("swordfish");
        reads.clone().map(|route| route.1).filter(tells).collect()
    };
    assert_eq!(tell_to(&token), [""; 0]);
    assert!(tell_to(&realm.server.owner_token()).contains(&"GET /v1/worlds/guild/logs"));
}
