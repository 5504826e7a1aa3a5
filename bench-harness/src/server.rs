//! A real `worldkeep serve` on loopback, with one world in a directory of its own.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use load_bot::ServerInfo;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use worldkeep_client::Data;
use worldkeep_client::transport::Transport;

use crate::modules::{self, Backend};
use crate::process::{self, Process};
use crate::{Options, cores, hardware};

/// The wait for the server to be ready, which after a crash includes replaying its log.
const START_WAIT: Duration = Duration::from_secs(300);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const EXTRA_TABLE_ROWS: u32 = 10;
const ANY_PORT: &str = "127.0.0.1:0";

pub struct Server {
    /// Before `directory`, so that it is killed before its files are removed.
    pub process: Process,
    pub info: ServerInfo,
    /// The name of the world, and of the package whose module it runs.
    pub world: &'static str,
    pub transport: Transport,
    pub file_system: Option<String>,
    pub owner_token: String,
    flags: &'static [&'static str],
    directory: TempDir,
}

impl Server {
    pub fn start(options: &Options, world: &'static str, transport: Transport) -> Result<Self> {
        Self::start_with(options, world, transport, &[])
    }

    /// Likewise, with more flags for `serve`.
    pub fn start_with(
        options: &Options,
        world: &'static str,
        transport: Transport,
        flags: &'static [&'static str],
    ) -> Result<Self> {
        let directory = scratch_directory(options)?;
        let file_system = hardware::file_system(directory.path());
        if let Some(kind @ ("tmpfs" | "ramfs")) = file_system.as_deref() {
            eprintln!("warning: the data is on {kind}, where a sync is free; try --data-root");
        }
        let (process, info) = launch(directory.path(), transport, flags)?;
        let token = std::fs::read_to_string(directory.path().join("data/admin.token"));
        let owner_token = token.context("cannot read the owner's token")?.trim().into();
        let server =
            Self { process, info, world, transport, file_system, owner_token, flags, directory };
        match options.backend {
            Backend::Wasm if options.tables > 0 => server.publish_widened(options.tables)?,
            Backend::Wasm => server.publish(&modules::build(world)?)?,
            Backend::Linked => {
                server.request("PUT", &format!("/v1/worlds/{world}?example={world}"), &[])?
            }
        };
        Ok(server)
    }

    /// Gives the world a module, and returns the server's report.
    pub fn publish(&self, wasm: &[u8]) -> Result<Value> {
        self.request("PUT", &format!("/v1/worlds/{}", self.world), wasm)
    }

    /// Publishes the world's module with more tables, and puts rows in each.
    fn publish_widened(&self, tables: u32) -> Result<Value> {
        let published = self.publish(&modules::build_widened(self.world, tables)?)?;
        self.call("fill_extras", &json!([EXTRA_TABLE_ROWS]))?;
        let world = self.request("GET", &format!("/v1/worlds/{}", self.world), &[])?;
        let is_filled = |at: &u32| world["rows"][format!("extra{at}")] == EXTRA_TABLE_ROWS;
        let filled = (0..tables).filter(is_filled).count();
        ensure!(filled == tables as usize, "{filled} of the {tables} added tables have their rows");
        Ok(published)
    }

    /// Kills the server with no warning and starts it again. Returns how long the start took.
    pub fn crash_and_restart(&mut self) -> Result<Duration> {
        eprintln!("killing the server and starting it again");
        self.kill()?;
        self.restart()
    }

    pub fn kill(&mut self) -> Result<()> {
        self.process.signal(Signal::KILL)?;
        self.process.wait(Instant::now() + START_WAIT).map(drop)
    }

    /// Starts a server that has been killed. Returns how long it took to be ready.
    pub fn restart(&mut self) -> Result<Duration> {
        let started = Instant::now();
        (self.process, self.info) = launch(self.directory.path(), self.transport, self.flags)?;
        Ok(started.elapsed())
    }

    /// A path in the temporary directory, whose `data` is the server's.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    /// Calls a reducer as the owner.
    pub fn call(&self, reducer: &str, args: &Value) -> Result<()> {
        let route = format!("/v1/worlds/{}/call/{reducer}", self.world);
        self.request("POST", &route, args.to_string().as_bytes()).map(drop)
    }

    /// The world's running totals.
    pub fn totals(&self) -> Result<Value> {
        let status = self.request("GET", "/v1/status", &[])?;
        Ok(status["worlds"][self.world].clone())
    }

    /// Every row of a table, private or not.
    pub fn rows<T: Data + 'static>(&self, table: &str) -> Result<Vec<T>> {
        let target = self.info.target(Transport::Quic)?;
        Ok(load_bot::fetch_rows(&target, self.world, Some(&self.owner_token), table)?)
    }

    pub fn request(&self, method: &str, route: &str, body: &[u8]) -> Result<Value> {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(REQUEST_TIMEOUT)).build().new_agent();
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{route}", self.info.http))
            .header("authorization", format!("Bearer {}", self.owner_token));
        let response = match method {
            "GET" => agent.run(request.body(())?),
            _ => agent.run(request.body(body)?),
        };
        let mut response = response.with_context(|| format!("{method} {route}"))?;
        let (status, text) = (response.status(), response.body_mut().read_to_string()?);
        ensure!(status.is_success(), "{method} {route} gave {status}: {text}");
        Ok(serde_json::from_str(&text)?)
    }
}

/// A directory for a server's data, which is removed when it is dropped.
pub fn scratch_directory(options: &Options) -> Result<TempDir> {
    // The build directory is on a real disk more often than /tmp is.
    let root = options.data_root.clone().map_or_else(process::own_directory, Ok)?;
    TempDir::with_prefix_in("bench-data-", std::path::absolute(&root)?)
        .with_context(|| format!("cannot write in {}; try --data-root", root.display()))
}

fn launch(directory: &Path, transport: Transport, flags: &[&str]) -> Result<(Process, ServerInfo)> {
    let mut command = process::sibling("worldkeep")?;
    // Running in its own directory keeps it from finding the caller's worldkeep.toml.
    command.current_dir(directory).args(["serve", "--data", "data", "--listen", ANY_PORT]);
    command.args(["--durability", "sync", "--json"]).args(flags);
    if transport == Transport::Laminar {
        command.args(["--laminar", ANY_PORT]);
    }
    let mut process = cores::as_server(|| Process::spawn("the server", &mut command))?;
    let line = process.line(Instant::now() + START_WAIT)?;
    let info = serde_json::from_str(&line).with_context(|| format!("the server said {line:?}"))?;
    Ok((process, info))
}
