//! A server in this process with the world `guild`, and ways to ask things of it.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};
use worldkeep::server::{AccessConfig, Config, Server};
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Error};

use crate::guild;
use crate::players::{ROUND, assert_mentions, eventually};
use crate::process::{Ended, worldkeep};

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn refused(&self, status: u16, cause: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        assert_mentions(self.body["error"].as_str().unwrap(), cause);
        assert_eq!(self.headers.contains_key("retry-after"), status == 429);
    }
}

/// Sends `line`, such as `GET /health`, with the headers that are not empty.
#[track_caller]
pub fn send(base: &str, line: &str, token: &str, forwarded_for: &str, body: &str) -> Answer {
    let (method, path) = line.split_once(' ').unwrap();
    let mut request = Request::builder().method(method).uri(format!("{base}{path}"));
    if !token.is_empty() {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    if !forwarded_for.is_empty() {
        request = request.header("X-Forwarded-For", forwarded_for);
    }
    let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build();
    let mut response = config.new_agent().run(request.body(body).unwrap()).unwrap();
    let text = String::from_utf8_lossy(&response.body_mut().read_to_vec().unwrap()).into_owned();
    let body = serde_json::from_str(&text).unwrap_or(text.into());
    Answer { status: response.status().as_u16(), headers: response.headers().clone(), body }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// Waits for the server to close a connection, and gives its reason.
#[track_caller]
pub fn closing(client: &mut Client) -> String {
    eventually(|| client.poll(ROUND).err()).to_string()
}

pub fn config(dir: &Path) -> Config {
    let mut config = Config::new(dir);
    config.listen = "127.0.0.1:0".parse().unwrap();
    config.laminar = Some(config.listen);
    config.shards = 2.try_into().unwrap();
    config.policy.tick_ms = 10;
    config.modules = config.modules.with("guild", guild::module());
    config
}

pub struct Realm {
    pub server: Server,
    pub dir: TempDir,
}

impl Realm {
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    pub fn with(adjust: impl FnOnce(&mut AccessConfig)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut config = config(dir.path());
        adjust(&mut config.access);
        let server = Server::start(config).unwrap();
        server.publish("guild", "guild").unwrap();
        Self { server, dir }
    }

    #[track_caller]
    pub fn send(&self, line: &str, token: &str, body: &str) -> Answer {
        send(&self.server.addresses().http, line, token, "", body)
    }

    /// As a proxy would pass on a request from `address`.
    #[track_caller]
    pub fn send_for(&self, address: &str, line: &str, token: &str) -> Answer {
        send(&self.server.addresses().http, line, token, address, "")
    }

    #[track_caller]
    pub fn as_owner(&self, line: &str, body: Value) -> Answer {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send(line, &self.server.owner_token(), &body)
    }

    #[track_caller]
    pub fn whoami(&self, token: &str) -> Answer {
        self.send("GET /v1/whoami", token, "")
    }

    #[track_caller]
    pub fn identity(&self, token: &str) -> String {
        text(&self.whoami(token).ok()["identity"])
    }

    pub fn guest(&self) -> String {
        text(&self.send("POST /v1/identity", "", "").ok()["token"])
    }

    pub fn token(&self, role: &str) -> String {
        text(&self.as_owner("POST /v1/tokens", json!({ "role": role })).ok()["token"])
    }

    /// An empty token makes a new guest.
    pub fn connect_by(&self, transport: Transport, token: &str) -> Result<Client, Error> {
        Client::connect(&self.server.addresses().target(transport).unwrap(), "guild", Some(token))
    }

    #[track_caller]
    pub fn connect(&self, token: &str) -> Client {
        self.connect_by(Transport::Quic, token).unwrap()
    }

    #[track_caller]
    pub fn turns_away(&self, token: &str, cause: &str) {
        assert_mentions(self.connect_by(Transport::Quic, token).map(drop).unwrap_err(), cause);
    }

    pub fn run(&self, token: &str, line: &str) -> Ended {
        let mut command = worldkeep(self.dir.path(), &Vec::from_iter(line.split(' ')));
        command.env("WORLDKEEP_SERVER", &self.server.addresses().http);
        Ended::of(command.envs((!token.is_empty()).then_some(("WORLDKEEP_TOKEN", token))))
    }
}
