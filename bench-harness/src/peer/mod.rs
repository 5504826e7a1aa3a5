//! A SpacetimeDB server on loopback, with the benchmarks' module in a database of its own.
//!
//! Reducers are called through `peer-bot`, whose answers wait for the log. Publishing and reading
//! tables go over HTTP. `bench-harness/peer/README.md` gives the method.

mod location;

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

pub use self::location::Location;
use crate::bot::{self, Link};
use crate::process::{self, Process, Running};
use crate::report::Report;
use crate::{Options, hardware, server};

/// The wait for anything that the peer does, the replay of its log included.
const WAIT: Duration = Duration::from_secs(1800);
const HEALTH_WAIT: Duration = Duration::from_secs(20);
/// How often a starting server is looked for.
const START_STEP: Duration = Duration::from_millis(10);
/// The largest answer to a query: some ten times a million bodies as JSON.
const ANSWER_BYTES_MAX: u64 = 1 << 29;
/// Left to itself it logs at the debug level, which costs it time.
const CONFIG: &str = "[logs]\nlevel = \"error\"\n";
const DURABILITY: &str = "confirmed reads: it answers, and sends updates, once its log is synced";

/// The peer's whereabouts, and our programs for it.
pub struct Kit {
    location: Location,
    bot: PathBuf,
    module: Vec<u8>,
}

impl Kit {
    /// Builds the bot and the module, which takes minutes the first time.
    pub fn prepare(location: &Location) -> Result<Self> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("peer/build");
        let built = Command::new(&script).stderr(Stdio::inherit()).output();
        let built = built.with_context(|| format!("cannot run {}", script.display()))?;
        ensure!(built.status.success(), "cannot build the bot and the module for the peer");
        let paths = String::from_utf8(built.stdout)?;
        let (bot, module) = paths.trim().split_once('\n').context("the build named no files")?;
        let module = std::fs::read(module).with_context(|| format!("cannot read {module}"))?;
        Ok(Self { location: location.clone(), bot: bot.into(), module })
    }
}

/// A server that the harness started.
struct Started {
    /// Before `directory`, so that it is killed before its files are removed.
    process: Process,
    directory: TempDir,
}

pub struct Peer<'a> {
    kit: &'a Kit,
    address: SocketAddr,
    started: Option<Started>,
    version: Value,
    owner_token: String,
    /// The database's identity.
    database: String,
    notes: Vec<String>,
}

impl<'a> Peer<'a> {
    pub fn start(kit: &'a Kit, options: &Options) -> Result<Self> {
        let (address, started) = match &kit.location {
            Location::Server(address) => (*address, None),
            Location::Program(program) => {
                let directory = server::scratch_directory(options)?;
                std::fs::create_dir(directory.path().join("data"))?;
                std::fs::write(directory.path().join("data/config.toml"), CONFIG)?;
                let (process, address) = launch(program, directory.path())?;
                (address, Some(Started { process, directory }))
            }
        };
        let (version, owner_token, database, notes) = Default::default();
        let mut peer = Self { kit, address, started, version, owner_token, database, notes };
        let health: Value = peer.request("GET", "/v1/health", &[])?;
        peer.version = health["version"].clone();
        let text = |value: &Value| value.as_str().map(String::from);
        let owner: Value = peer.request("POST", "/v1/identity", &[])?;
        peer.owner_token = text(&owner["token"]).context("the peer gave no token")?;
        let published: Value = peer.request("POST", "/v1/database", &kit.module)?;
        peer.database = text(&published["Success"]["database_identity"])
            .with_context(|| format!("the peer refused the module: {published}"))?;
        if peer.started.is_none() {
            peer.note("it was given by URL, so it was checked without being killed and restarted");
            peer.note(match peer.process() {
                Some(_) => "CPU and memory are of the whole process that listens there",
                None => {
                    "CPU and memory are absent: this user can see no process that listens there"
                }
            });
        }
        Ok(peer)
    }

    /// The server's process, if it is known.
    pub fn process(&self) -> Option<Running> {
        let own = self.started.as_ref().map(|started| *started.process);
        own.or_else(|| location::listener(self.address))
    }

    /// Says in the report why something is absent or differs.
    pub fn note(&mut self, note: &str) {
        self.notes.push(note.into());
    }

    /// Adds what every report says of the peer.
    pub fn described(&self, mut report: Report) -> Report {
        report.set("name", "SpacetimeDB");
        report.set("version", self.version.clone());
        report.set("backend", "wasm");
        report.set("transport", "websocket, protocol v3, not encrypted");
        report.set("durability", DURABILITY);
        report.set("notes", self.notes.clone());
        if let Some(started) = &self.started {
            report.set("file_system", hardware::file_system(started.directory.path()));
        }
        report
    }

    /// Kills the server with no warning and starts it again. Returns the seconds from the start to
    /// the database's first answer, or nothing for a server that the harness did not start.
    pub fn crash_and_restart(&mut self) -> Result<Option<f64>> {
        let (Some(started), Location::Program(program)) = (&mut self.started, &self.kit.location)
        else {
            return Ok(None);
        };
        eprintln!("killing the peer and starting it again");
        started.process.signal(Signal::KILL)?;
        started.process.wait(Instant::now() + WAIT)?;
        let start = Instant::now();
        (started.process, self.address) = launch(program, started.directory.path())?;
        self.rows::<Value>("SELECT * FROM ticker")?;
        Ok(Some(start.elapsed().as_secs_f64()))
    }

    /// Runs the workload of `peer-bot` that is named in `args`.
    pub fn drive(&self, args: &[&str], link: &Link, options: &Options) -> Result<Report> {
        let mut command = self.bot();
        command.args(args);
        bot::measure("peer-bot", command, self.process(), link, options, || Ok(()))
    }

    /// Calls a reducer, and waits until its transaction is durable.
    pub fn call(&self, reducer: &str, args: &[u64]) -> Result<()> {
        self.call_each(reducer, std::iter::once(args.to_vec())).map(drop)
    }

    /// Likewise for each list of arguments in turn. Returns each call's milliseconds.
    pub fn call_each(
        &self,
        reducer: &str,
        calls: impl Iterator<Item = Vec<u64>>,
    ) -> Result<Vec<f64>> {
        let (mut command, deadline) = (self.bot(), Instant::now() + WAIT);
        command.args(["call", "--json", reducer]).args(calls.map(|it| Value::from(it).to_string()));
        let times = Process::spawn("peer-bot", &mut command)?.line(deadline);
        Ok(serde_json::from_str(&times.with_context(|| format!("calling `{reducer}`"))?)?)
    }

    /// The result of a query, made as the owner.
    pub fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        let route = format!("/v1/database/{}/sql", self.database);
        let [mut result]: [Value; 1] = self.request("POST", &route, sql.as_bytes())?;
        serde_json::from_value(result["rows"].take()).with_context(|| format!("the rows of {sql}"))
    }

    fn bot(&self) -> Command {
        let mut command = Command::new(&self.kit.bot);
        command
            .args([format!("--address={}", self.address), format!("--database={}", self.database)]);
        command
    }

    fn request<T: DeserializeOwned>(&self, method: &str, route: &str, body: &[u8]) -> Result<T> {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        // Only the first request is a GET, and something that is not the peer may never answer it.
        let wait = if method == "GET" { HEALTH_WAIT } else { WAIT };
        let agent = config.max_redirects(0).timeout_global(Some(wait)).build().new_agent();
        let url = format!("http://{}{route}", self.address);
        let mut request = ureq::http::Request::builder().method(method).uri(&url);
        if !self.owner_token.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.owner_token));
        }
        let response = match method {
            "POST" => agent.run(request.body(body)?),
            _ => agent.run(request.body(())?),
        };
        let mut response = response.with_context(|| format!("{method} {url}"))?;
        let status = response.status();
        let text = response.body_mut().with_config().limit(ANSWER_BYTES_MAX).read_to_string()?;
        ensure!(
            status.is_success(),
            "{method} {url} gave {status}: {:.300}",
            text.escape_debug().to_string()
        );
        serde_json::from_str(&text).with_context(|| format!("the answer to {method} {url}"))
    }
}

impl Drop for Peer<'_> {
    /// Takes the database off a server that will outlive the run.
    fn drop(&mut self) {
        if self.started.is_none() && !self.database.is_empty() {
            // Its answer is empty, which is not JSON.
            let route = format!("/v1/database/{}", self.database);
            match self.request::<Value>("DELETE", &route, &[]) {
                Err(error) if !error.is::<serde_json::Error>() => eprintln!("warning: {error:#}"),
                _ => {}
            }
        }
    }
}

/// Starts the server on a free port, and waits until it is the one that listens there.
fn launch(program: &Path, directory: &Path) -> Result<(Process, SocketAddr)> {
    // It inherits the limit, and has a socket for each player.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut command = Command::new(program);
    command.current_dir(directory).args(["start", "--non-interactive"]);
    // It cannot make its keys at a relative path.
    let paths =
        [("--data-dir", "data"), ("--jwt-pub-key-path", "key.pub"), ("--jwt-priv-key-path", "key")];
    for (flag, name) in paths {
        command.arg(flag).arg(directory.join(name));
    }
    command.args(["--listen-addr", &address.to_string()]);
    let (mut process, deadline) = (
        crate::cores::as_server(|| Process::spawn("the peer", &mut command))?,
        Instant::now() + WAIT,
    );
    process.discard_output();
    while location::listener(address) != Some(*process) {
        process.fail_if_ended()?;
        process::fail_if_interrupted()?;
        ensure!(Instant::now() < deadline, "{} did not listen on {address}", program.display());
        std::thread::sleep(START_STEP);
    }
    Ok((process, address))
}
