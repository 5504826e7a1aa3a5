//! A server process with Frontier published, and players who hold the README's subscriptions.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use frontier::{Player, Speech};
use serde_json::Value;
use worldkeep_client::{Client, Data, Event, Query, Target, Trust, ViewId};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../..");
const PATIENCE: Duration = Duration::from_secs(60);

/// Killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn worldkeep() -> Command {
    let built = format!("{ROOT}/target/debug/worldkeep");
    Command::new(std::env::var("WORLDKEEP_BIN").unwrap_or(built))
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{:?}: {out}{err}", command.get_args());
    out
}

pub struct Server {
    process: Option<Process>,
    data: tempfile::TempDir,
    pub quic: String,
    pub fingerprint: String,
}

impl Server {
    pub fn start() -> Self {
        let wasm = output_of(Command::new(format!("{ROOT}/scripts/build-modules")).arg("frontier"));
        let (data, quic) = (tempfile::tempdir().unwrap(), "127.0.0.1:0".into());
        let mut server = Self { process: None, data, quic, fingerprint: String::new() };
        server.restart();
        server.command(&["publish", "frontier", wasm.trim()]);
        server
    }

    /// Kills the process, and starts another on the same port.
    pub fn restart(&mut self) {
        self.process = None;
        let mut command = worldkeep();
        command.args(["serve", "--json", "--log", "warn", "--listen", &self.quic, "--data"]);
        let process =
            Process(command.arg(self.data.path()).stdout(Stdio::piped()).spawn().unwrap());
        let stdout = self.process.insert(process).0.stdout.take().unwrap();
        let line = BufReader::new(stdout).lines().next().unwrap().unwrap();
        let printed: Value = serde_json::from_str(&line).unwrap();
        [self.quic, self.fingerprint] =
            ["quic", "fingerprint"].map(|key| printed[key].as_str().expect(&line).to_owned());
    }

    pub fn command(&self, arguments: &[&str]) -> Value {
        let token = std::fs::read_to_string(self.data.path().join("admin.token")).unwrap();
        let mut command = worldkeep();
        command.env("WORLDKEEP_SERVER", format!("http://{}", self.quic));
        command.env("WORLDKEEP_TOKEN", token.trim()).arg("--json").args(arguments);
        serde_json::from_str(&output_of(&mut command)).unwrap()
    }

    pub fn sql(&self, text: &str) -> Value {
        self.command(&["sql", "frontier", text])["rows"].take()
    }

    pub fn put(&self, guest: &Guest, x: f32, y: f32) {
        self.sql(&format!("UPDATE position SET x = {x}, y = {y} WHERE entity = {}", guest.entity));
    }
}

pub struct Guest {
    pub client: Client,
    pub entity: u32,
    pub heard: Vec<String>,
    views: Vec<ViewId>,
}

impl Guest {
    pub fn join(server: &Server, name: &str, token: Option<&str>) -> Self {
        let trust = Trust::Pinned(server.fingerprint.parse().unwrap());
        let target = Target::Quic { addr: server.quic.parse().unwrap(), trust };
        let mut client = Client::connect(&target, "frontier", token).unwrap();
        let queries =
            include_str!("../../../README.md").lines().filter(|it| it.starts_with("SELECT"));
        let me = "(SELECT entity FROM player WHERE identity = :sender)";
        let views = queries.map(|it| client.subscribe(Query::sql(it.replace("ME", me)))).collect();
        let mut guest = Self { client, entity: 0, heard: Vec::new(), views };
        guest.call("join", &(name.to_owned(),)).unwrap();
        guest
            .until("every view is ready", |guest| guest.views.iter().all(|&it| guest.is_ready(it)));
        guest.entity = guest.rows::<Player>("player")[0].entity;
        guest
    }

    fn is_ready(&self, view: ViewId) -> bool {
        self.client.view(view).is_some_and(|view| view.is_ready())
    }

    fn poll(&mut self) -> Vec<Event> {
        let events = self.client.poll(Duration::from_millis(20)).unwrap();
        for event in &events {
            match event {
                Event::Refused { reason, .. } => panic!("a subscription was refused: {reason}"),
                Event::Emitted { view, row } => {
                    let view = self.client.view(*view).unwrap();
                    if view.tables()[0].name == "speech" {
                        self.heard.push(view.event::<Speech>(row).unwrap().text);
                    }
                }
                _ => {}
            }
        }
        events
    }

    pub fn until(&mut self, what: &str, is_so: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_so(self) {
            assert!(Instant::now() < deadline, "gave up waiting until {what}");
            self.poll();
        }
    }

    pub fn call<A: Data + 'static>(&mut self, reducer: &str, arguments: &A) -> Result<(), String> {
        self.client.call(reducer, arguments).unwrap();
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            for event in self.poll() {
                match event {
                    Event::Committed { .. } => return Ok(()),
                    Event::Failed { reason, .. } => return Err(reason),
                    _ => {}
                }
            }
        }
        panic!("`{reducer}` was not answered");
    }

    /// A table's rows in the README's subscriptions.
    pub fn rows<T: Data + 'static>(&self, table: &str) -> Vec<T> {
        let views = self.views.iter().filter_map(|&view| self.client.view(view));
        let holding = views.filter(|view| view.tables().iter().any(|it| it.name == table));
        holding.flat_map(|view| view.rows(table).unwrap()).collect()
    }

    /// All that the server gives to someone who asks for a whole table.
    pub fn everything<T: Data + 'static>(&mut self, table: &str) -> Vec<T> {
        let view = self.client.subscribe(Query::Table(table.into()));
        self.until("the table arrives", |guest| guest.is_ready(view));
        self.client.view(view).unwrap().rows(table).unwrap()
    }
}
