//! A folder with a game in it, and a supervisor for that game.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::stand_in::{self, Habits};

pub const WORLDKEEP: &str = env!("CARGO_BIN_EXE_worldkeep");
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn until<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// An address that stays free while its server restarts, since no other test has that host.
pub fn own_address() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(2);
    let (pid, next) = (std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    let listener = TcpListener::bind(format!("127.{}.{}.{next}:0", pid / 256 % 256, pid % 256));
    listener.unwrap().local_addr().unwrap().to_string()
}

pub fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// One start of the stand-in.
#[derive(Debug, Clone, PartialEq)]
pub struct Start {
    pub world: String,
    pub coins: u64,
    pub pid: u32,
}

pub struct Host {
    pub dir: TempDir,
    pub habits: Habits,
}

impl Host {
    /// Its game takes 200 ms to save.
    pub fn new(dialect: &str) -> Self {
        Self::with(dialect, |_| {})
    }

    pub fn with(dialect: &str, change: impl FnOnce(&mut Habits)) -> Self {
        let mut habits = Habits {
            address: own_address(),
            dialect: dialect.into(),
            save_ms: 200,
            ..Habits::default()
        };
        change(&mut habits);
        let host = Self { dir: TempDir::new().unwrap(), habits };
        host.write("game.json", &serde_json::to_string(&host.habits).unwrap());
        host
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// See the stand-in for the orders.
    pub fn tell(&self, order: &str) {
        self.write(order, "");
    }

    /// A program in this folder, with none of this process's settings.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir(&self.dir)
            .stdin(Stdio::null());
        command.env("WORLDKEEP_RCON_PASSWORD", stand_in::PASSWORD);
        command
    }

    pub fn game_command() -> [String; 5] {
        let program = std::env::current_exe().unwrap().display().to_string();
        [&program, "stand_in::play", "--exact", "--ignored", "--nocapture"].map(String::from)
    }

    /// Supervises the stand-in, with `save` and `save-backups` as its folders.
    pub fn supervise(&self, flags: &[&str]) -> Supervisor {
        let usual = [
            ["--profile", &self.habits.dialect],
            ["--address", &self.habits.address],
            ["--save-dir", "save"],
            ["--quiet", "150ms"],
            ["--countdown", "0"],
            ["--backoff", "50ms"],
            ["--health-every", "100ms"],
        ];
        let usual = usual.into_iter().filter(|pair| !flags.contains(&pair[0])).flatten();
        let flags: Vec<_> = usual.chain(flags.iter().copied()).collect();
        self.supervise_command(&flags, &Self::game_command().each_ref().map(String::as_str))
    }

    pub fn supervise_command(&self, flags: &[&str], command: &[&str]) -> Supervisor {
        let log = File::options().append(true).create(true).open(self.path("log")).unwrap();
        let mut supervise = self.command(WORLDKEEP);
        supervise.arg("supervise").args(flags).arg("--").args(command).stdin(Stdio::piped());
        let child = supervise.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Supervisor { child }
    }

    /// Runs `worldkeep`, and gives its JSON or its error.
    pub fn run(&self, args: &[&str]) -> Result<Value, String> {
        let Output { status, stdout, stderr } =
            self.command(WORLDKEEP).arg("--json").args(args).output().unwrap();
        match status.success() {
            true => Ok(serde_json::from_slice(&stdout).unwrap()),
            false => Err(String::from_utf8(stderr).unwrap()),
        }
    }

    /// Runs `worldkeep supervisor`.
    pub fn order(&self, args: &[&str]) -> Result<Value, String> {
        self.run(&[&["supervisor", "--save-dir", "save"], args].concat())
    }

    /// Runs `worldkeep backups`.
    pub fn backups(&self, args: &[&str]) -> Result<Value, String> {
        self.run(&[&["backups", "--backup-dir", "save-backups"], args].concat())
    }

    /// The names of the backups of one kind, newest first.
    pub fn backup_names(&self, kind: &str) -> Vec<String> {
        let all = self.backups(&[]).unwrap();
        let of_kind = all.as_array().unwrap().iter().filter(|backup| backup["kind"] == kind);
        of_kind.map(|backup| backup["name"].as_str().unwrap().into()).collect()
    }

    /// Waits for a phase, and gives the status.
    #[track_caller]
    pub fn in_phase(&self, phase: &str) -> Value {
        until(phase, || {
            std::thread::sleep(Duration::from_millis(20));
            self.order(&["status"]).ok().filter(|status| status["phase"] == phase)
        })
    }

    pub fn events(&self) -> Vec<String> {
        self.read("events").lines().map(String::from).collect()
    }

    /// Waits until the game has told of something `count` times.
    #[track_caller]
    pub fn event(&self, start: &str, count: usize) {
        until(start, || {
            self.events().into_iter().filter(|it| it.starts_with(start)).nth(count - 1)
        });
    }

    #[track_caller]
    pub fn logged(&self, text: &str) {
        until(text, || self.read("log").contains(text).then_some(()));
    }

    pub fn starts(&self) -> Vec<Start> {
        let start = |line: &String| {
            let [world, coins, pid] = *line.strip_prefix("start ")?.split(' ').collect::<Vec<_>>()
            else {
                return None;
            };
            Some(Start { world: world.into(), coins: coins.parse().ok()?, pid: pid.parse().ok()? })
        };
        self.events().iter().filter_map(start).collect()
    }

    /// Every start found the same world, with the coin of each start before it.
    #[track_caller]
    pub fn assert_nothing_lost(&self) {
        let starts = self.starts();
        for (index, start) in starts.iter().enumerate() {
            assert_eq!(
                (&start.world, start.coins),
                (&starts[0].world, index as u64 + 1),
                "{starts:?}"
            );
        }
        assert!(
            !self.read("events").contains("MID-WRITE") && !self.read("events").contains("UNKNOWN")
        );
    }

    /// The coins in the save, if it is whole.
    pub fn saved_coins(&self) -> Option<u64> {
        Some(stand_in::parse(&self.read(stand_in::SAVE))?.1)
    }
}

impl Drop for Host {
    /// Ends whatever still runs in the folder.
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- log\n{}--- events\n{}", self.read("log"), self.read("events"));
        }
        let dir = self.dir.path().canonicalize().unwrap();
        for process in fs::read_dir("/proc").unwrap().flatten() {
            let pid =
                process.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            if let Some(pid) =
                pid.filter(|_| fs::read_link(process.path().join("cwd")).is_ok_and(|it| it == dir))
            {
                _ = kill_process(pid, Signal::KILL);
            }
        }
    }
}

/// Killed when dropped.
pub struct Supervisor {
    pub child: Child,
}

impl Supervisor {
    /// Its exit status.
    #[track_caller]
    pub fn wait(mut self) -> i32 {
        until("the supervisor's end", || self.child.try_wait().unwrap()).code().unwrap()
    }

    #[track_caller]
    pub fn stop(self) {
        signal(self.child.id(), Signal::TERM);
        assert_eq!(self.wait(), 0);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Takes alerts. It answers the first with an error.
pub struct Webhook {
    pub url: String,
    alerts: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    pub fn new() -> Self {
        let (listener, alerts) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let hook = Self {
            url: format!("http://{}/secret", listener.local_addr().unwrap()),
            alerts: alerts.clone(),
        };
        std::thread::spawn(move || {
            for (index, stream) in listener.incoming().flatten().enumerate() {
                let request = stand_in::read_http(&stream).filter(|_| index > 0);
                alerts.lock().unwrap().extend(request.map(|request| request.body));
                stand_in::write_http(&stream, if index == 0 { 502 } else { 200 }, "");
            }
        });
        hook
    }

    pub fn alerts(&self) -> Vec<Value> {
        self.alerts.lock().unwrap().clone()
    }
}
