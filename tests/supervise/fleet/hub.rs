//! A hub process, and its operator.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::host::{WORLDKEEP, own_address, until};
pub use crate::process::Ended;

pub struct Hub {
    dir: TempDir,
    flags: Vec<String>,
    child: Option<Child>,
    pub url: String,
}

impl Hub {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_at(&own_address(), flags)
    }

    pub fn start_at(address: &str, flags: &[&str]) -> Self {
        let usual = ["fleet", "--json", "--log", "warn", "--data", "hub", "--listen", address];
        let flags = usual.iter().chain(flags).map(|flag| flag.to_string()).collect();
        let mut hub = Self { dir: TempDir::new().unwrap(), flags, child: None, url: String::new() };
        hub.launch();
        hub
    }

    /// The program, in the hub's folder, with none of this process's settings.
    pub fn worldkeep(&self, args: &[&str]) -> Command {
        let mut command = Command::new(WORLDKEEP);
        command.env_clear().current_dir(self.dir()).args(args).stdin(Stdio::null());
        command
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn launch(&mut self) {
        let child = self.worldkeep(&[]).args(&self.flags).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = self.child.insert(child).stdout.take().unwrap();
        let line = BufReader::new(stdout).lines().next().unwrap().unwrap();
        self.url =
            serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().expect(&line).into();
    }

    pub fn stop(&mut self, signal: Signal) {
        let Some(mut child) = self.child.take() else { return };
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(child.wait().unwrap().success() || signal == Signal::KILL);
    }

    pub fn token(&self) -> String {
        fs::read_to_string(self.dir().join("hub/admin.token")).unwrap().trim().into()
    }

    /// `worldkeep fleet ...`, as the owner.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.worldkeep(&["fleet"]);
        command.args(args).env("WORLDKEEP_HUB", &self.url).env("WORLDKEEP_HUB_TOKEN", self.token());
        command
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Value {
        let ended = Ended::of(self.command(args).arg("--json"));
        assert_eq!(ended.code, Some(0), "{ended:?}");
        ended.json()
    }

    #[track_caller]
    pub fn fails(&self, args: &[&str], cause: &str) -> Value {
        let ended = Ended::of(self.command(args).arg("--json"));
        assert!(ended.code == Some(1) && ended.stderr.contains(cause), "{ended:?}");
        ended.json()
    }

    /// Gives the host's token.
    pub fn add(&self, name: &str) -> String {
        self.ok(&["add", name])["token"].as_str().unwrap().into()
    }

    pub fn request(&self, token: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None);
        let request = ureq::http::Request::builder().method(method).uri(self.url.clone() + path);
        let request = request.header("Authorization", format!("Bearer {token}"));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut response = config.build().new_agent().run(request.body(body).unwrap()).unwrap();
        let answer = serde_json::from_reader(response.body_mut().as_reader());
        (response.status().as_u16(), answer.unwrap_or_default())
    }

    /// A request of the owner's that must succeed. `path` is what follows `/v1/fleet`.
    #[track_caller]
    pub fn ask(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) =
            self.request(&self.token(), method, &format!("/v1/fleet{path}"), &body);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// Gives an order without waiting for it.
    pub fn give(&self, host: &str, order: Value) {
        self.ask("POST", "/orders", json!({ "hosts": [host], "order": order }));
    }

    pub fn host(&self, name: &str) -> Value {
        self.ask("GET", &format!("/hosts/{name}"), Value::Null)
    }

    pub fn rollout(&self) -> Value {
        self.ask("GET", "", Value::Null)["rollout"].take()
    }

    /// Waits until a part of the host, named by a JSON pointer, has this value.
    #[track_caller]
    pub fn until(&self, name: &str, pointer: &str, value: &str) -> Value {
        let is_so = |host: &Value| host.pointer(pointer).is_some_and(|found| found == value);
        until(&format!("{name}{pointer} is {value}"), || Some(self.host(name)).filter(is_so))
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.stop(Signal::KILL);
    }
}
