//! A data directory, the `worldkeep` program on it, and customers for its bank.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use serde_json::Value;
use tempfile::TempDir;
use worldkeep::history::Moment;
use worldkeep::ops::DataDir;
use worldkeep::store::Version;
use worldkeep_client::{Client, Event};

use crate::harm::sizes_in;
use crate::players::{ROUND, await_commits, wait_until};
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};
use crate::text::{PLAIN, Text};

pub const OPENING: i64 = 1_000_000;

pub struct Operator {
    pub server: Option<Process>,
    dir: TempDir,
}

impl Operator {
    pub fn new() -> Self {
        Self { server: None, dir: tempfile::tempdir().unwrap() }
    }

    /// Serves the world `bank`. Its first transfer is transaction 3.
    pub fn with_bank(accounts: u32, flags: &str) -> Self {
        let mut operator = Self::new();
        operator.start(flags);
        operator.server().open_bank(operator.dir(), accounts);
        operator
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, below: &str) -> PathBuf {
        self.dir().join(below)
    }

    pub fn server(&self) -> &Process {
        self.server.as_ref().unwrap()
    }

    #[track_caller]
    pub fn start(&mut self, flags: &str) {
        self.server = Some(
            Process::start(worldkeep(self.dir(), &SERVE).args(flags.split_whitespace())).unwrap(),
        );
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    #[track_caller]
    pub fn stop(&mut self) {
        assert_eq!(self.server.take().unwrap().terminate().code(), Some(0));
    }

    /// Runs a command, as the owner if the server is up.
    fn run(&self, line: &str) -> Ended {
        let args: Vec<_> = line.split(' ').chain(["--json"]).collect();
        match &self.server {
            Some(server) => server.run(self.dir(), Some(&owner_token(self.dir())), &args),
            None => Ended::of(&mut worldkeep(self.dir(), &args)),
        }
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        let ended = self.run(line);
        assert_eq!(ended.code, Some(0), "{line}: {ended:?}");
        ended.json()
    }

    /// The error of a command that must fail.
    #[track_caller]
    pub fn refusal(&self, line: &str) -> String {
        let ended = self.run(line);
        assert_eq!(ended.code, Some(1), "{line}: {ended:?}");
        ended.json()["error"].as_str().unwrap().into()
    }

    /// The status and the body of `/health`.
    pub fn health(&self) -> (u16, String) {
        let config =
            ureq::config::Config::builder().http_status_as_error(false).proxy(None).build();
        let url = format!("{}/health", self.server().addresses.http);
        let mut response = config.new_agent().get(url).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The files below a folder whose names end so, in order.
    pub fn files(&self, folder: &str, ending: &str) -> Vec<PathBuf> {
        let (folder, is_wanted) =
            (self.path(folder), |file: &(String, u64)| file.0.ends_with(ending));
        sizes_in(&folder).into_iter().filter(is_wanted).map(|file| folder.join(file.0)).collect()
    }

    /// A world as it is now, through a backup if the server is up.
    pub fn world(&self, name: &str) -> Version {
        if self.server.is_some() {
            self.ok(&format!("backup {name} look.backup"));
            return worldkeep::ops::backup::read(&self.path("look.backup")).unwrap().image.version;
        }
        let data = DataDir::lock(&self.path("data"), None).unwrap();
        data.world(name).unwrap().version_at(Moment::Latest).unwrap()
    }

    pub fn balances(&self, name: &str) -> Vec<i64> {
        balances(&self.world(name))
    }

    pub fn customer(&self) -> Client {
        self.server().connect("bank", Some(&owner_token(self.dir())))
    }

    /// Writes a WebAssembly module whose reducer `run` adds a row to `thing`. Each `edition` gives
    /// another file.
    pub fn write_wasm(&self, file: &str, edition: u32) {
        let run = format!(
            "(i32.store (i32.const 100) (i32.wrap_i64 (call $count (i32.const 0))))
             (i32.store (i32.const 104) (i32.const {edition}))
             (drop (call $insert (i32.const 0) (i32.const 100) (i32.const 8)))"
        );
        let wasm = wat::parse_str(Text { run: &run, ..PLAIN }.source()).unwrap();
        std::fs::write(self.path(file), wasm).unwrap();
    }

    /// The edition that added each row of `thing`.
    pub fn things(&self, name: &str) -> Vec<u32> {
        let world = self.world(name);
        world
            .table_named("thing")
            .unwrap()
            .rows()
            .map(|row| row.decode::<(u32, u32)>().unwrap().1)
            .collect()
    }
}

pub fn balances(bank: &Version) -> Vec<i64> {
    bank.table_named("account")
        .unwrap()
        .rows()
        .map(|row| row.decode::<(u32, i64)>().unwrap().1)
        .collect()
}

type Transfer = (u32, u32, i64);

/// The one customer of a bank, whose transfers follow from their number. So the balances at any
/// transaction are known.
pub struct Teller {
    accounts: u32,
    sent: u64,
}

impl Teller {
    pub fn new(accounts: u32) -> Self {
        Self { accounts, sent: 0 }
    }

    fn transfer(&self, number: u64) -> Transfer {
        let mut rng = Rng::with_seed(number);
        let from = rng.u32(..self.accounts);
        (from, (from + rng.u32(1..self.accounts)) % self.accounts, rng.i64(1..100))
    }

    fn send(&mut self, client: &mut Client) -> bool {
        self.sent += 1;
        client.call("transfer", &self.transfer(self.sent)).is_ok()
    }

    /// Makes transfers, and returns the last transaction once they are acknowledged.
    pub fn commit(&mut self, client: &mut Client, count: usize) -> u64 {
        (0..count).for_each(|_| assert!(self.send(client)));
        await_commits(client, count);
        self.sent + 2
    }

    #[track_caller]
    pub fn check(&self, bank: &Version) {
        let mut expected = vec![OPENING; self.accounts as usize];
        for (from, to, amount) in (1..=bank.txn().0 - 2).map(|number| self.transfer(number)) {
            expected[from as usize] -= amount;
            expected[to as usize] += amount;
        }
        assert!(balances(bank) == expected, "wrong balances at transaction {}", bank.txn());
    }

    /// Keeps calls in flight until `meanwhile` returns or the server goes. Returns the last
    /// transaction acknowledged.
    pub fn under_load(&mut self, mut client: Client, meanwhile: impl FnOnce(&Load)) -> u64 {
        let load = Load::default();
        std::thread::scope(|scope| {
            let teller = scope.spawn(|| {
                let mut in_flight = VecDeque::new();
                while !load.is_over.load(Relaxed) {
                    while in_flight.len() < 200 && self.send(&mut client) {
                        in_flight.push_back(self.sent + 2);
                    }
                    let Ok(events) = client.poll(ROUND) else { break };
                    for event in events {
                        if let Event::Committed { txn, .. } = event {
                            assert_eq!(Some(txn.0), in_flight.pop_front());
                            load.acknowledged.store(txn.0, Relaxed);
                        }
                    }
                }
            });
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                meanwhile(&load);
            }));
            load.is_over.store(true, Relaxed);
            teller.join().unwrap();
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });
        load.acknowledged()
    }
}

#[derive(Default)]
pub struct Load {
    acknowledged: AtomicU64,
    is_over: AtomicBool,
}

impl Load {
    pub fn acknowledged(&self) -> u64 {
        self.acknowledged.load(Relaxed)
    }

    pub fn wait_for_more(&self, count: u64) {
        let goal = self.acknowledged() + count;
        wait_until(|| self.acknowledged() >= goal);
    }
}
