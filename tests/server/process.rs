//! The `worldkeep` program as a child process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;
use worldkeep::server::Addresses;
use worldkeep_client::Client;
use worldkeep_client::transport::Transport;

pub const SERVE: [&str; 6] = ["serve", "--listen", "127.0.0.1:0", "--data", "data", "--json"];

/// The program, in `dir`, with none of this process's settings.
pub fn worldkeep(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_worldkeep"));
    command.env_clear().current_dir(dir).args(args).stdin(Stdio::null());
    command
}

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|o| String::from_utf8(o).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// A running server, killed when dropped.
pub struct Process {
    child: Child,
    stderr: NamedTempFile,
    pub addresses: Addresses,
}

impl Process {
    /// Serves `dir/data`.
    #[track_caller]
    pub fn serve(dir: &Path) -> Self {
        Self::start(&mut worldkeep(dir, &SERVE)).unwrap()
    }

    /// Waits until the server says where it listens, or ends without.
    pub fn start(command: &mut Command) -> Result<Self, Ended> {
        let stderr = NamedTempFile::new().unwrap();
        command.stdout(Stdio::piped()).stderr(File::create(stderr.path()).unwrap());
        let (mut child, mut stdout) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut stdout).unwrap();
        if let Ok(addresses) = serde_json::from_str(&stdout) {
            return Ok(Self { child, stderr, addresses });
        }
        let code = child.wait().unwrap().code();
        Err(Ended { code, stdout, stderr: fs::read_to_string(stderr.path()).unwrap() })
    }

    #[allow(dead_code, reason = "not every test program that shares this file needs it")]
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }

    pub fn connect(&self, world: &str, token: Option<&str>) -> Client {
        Client::connect(&self.addresses.target(Transport::Quic).unwrap(), world, token).unwrap()
    }

    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(mut self) -> ExitStatus {
        let script = format!("kill -TERM {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
        self.child.wait().unwrap()
    }

    /// Runs a client command against this server.
    pub fn run(&self, dir: &Path, token: Option<&str>, args: &[&str]) -> Ended {
        let mut command = worldkeep(dir, args);
        command.env("WORLDKEEP_SERVER", &self.addresses.http);
        Ended::of(command.envs(token.map(|token| ("WORLDKEEP_TOKEN", token))))
    }

    /// Makes the world `bank`, with accounts that hold a million each.
    pub fn open_bank(&self, dir: &Path, accounts: u32) {
        let seed = ["call", "bank", "seed", &accounts.to_string(), "1000000"];
        for args in [&["publish", "bank", "--example", "bank"][..], &seed] {
            let ended = self.run(dir, Some(&owner_token(dir)), args);
            assert_eq!(ended.code, Some(0), "{ended:?}");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn owner_token(dir: &Path) -> String {
    fs::read_to_string(dir.join("data/admin.token")).unwrap().trim().into()
}
