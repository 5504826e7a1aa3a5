//! Supervising Worldkeep itself.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::Value;

use crate::host::{Host, Supervisor, WORLDKEEP, own_address, signal, until};

struct Bank {
    host: Host,
    address: String,
}

impl Bank {
    fn open() -> (Self, Supervisor) {
        let bank = Self { host: Host::new("worldkeep"), address: own_address() };
        let supervisor = bank.supervise();
        bank.host.in_phase("running");
        bank.ask(&["publish", "bank", "--example", "bank"]).unwrap();
        bank.ask(&["call", "bank", "seed", "2", "1000000"]).unwrap();
        (bank, supervisor)
    }

    /// The profile and the save folder follow from the command.
    fn supervise(&self) -> Supervisor {
        let serve = [WORLDKEEP, "serve", "--data", "save", "--listen", &self.address];
        self.host.supervise_command(&["--countdown", "1s", "--backoff", "0"], &serve)
    }

    fn ask(&self, args: &[&str]) -> Result<Value, String> {
        let token = self.host.read("save/admin.token");
        self.host.run(&[args, &["--server", &self.address, "--token", token.trim()]].concat())
    }

    fn transfer(&self) -> Result<Value, String> {
        self.ask(&["call", "bank", "transfer", "0", "1", "1"])
    }

    fn transfers(&self) -> i64 {
        let rows = self.ask(&["sql", "bank", "SELECT balance FROM account WHERE id = 1"]).unwrap();
        rows["rows"][0][0].as_i64().unwrap() - 1_000_000
    }
}

#[test]
fn restarts_and_a_crash_under_load_keep_every_acknowledged_call() {
    let ((bank, supervisor), is_done) = (Bank::open(), AtomicBool::new(false));
    let (acknowledged, tried) = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let calls = (0..20_000).take_while(|_| !is_done.load(Ordering::Relaxed));
            let outcomes: Vec<_> = calls.map(|_| bank.transfer().is_ok()).collect();
            (outcomes.iter().filter(|&&is_ok| is_ok).count() as i64, outcomes.len() as i64)
        });
        for _ in 0..2 {
            bank.host.order(&["restart"]).unwrap();
        }
        signal(bank.host.read("save/lock").trim().parse().unwrap(), Signal::KILL);
        bank.host.logged("was ended by SIGKILL");
        until("a call", || bank.ask(&["list"]).ok());
        is_done.store(true, Ordering::Relaxed);
        load.join().unwrap()
    });
    assert!(acknowledged > 0 && (acknowledged..=tried).contains(&bank.transfers()));
    let status = bank.host.in_phase("running");
    assert_eq!([&status["profile"], &status["players"]], [&Value::from("worldkeep"), &0.into()]);
    assert!(!bank.host.read("log").contains("could not be told"));
    supervisor.stop();
    assert_eq!(bank.host.backup_names("good").len(), 3);
}

#[test]
fn a_backup_of_the_running_server_restores_its_worlds_and_its_tokens() {
    let (bank, supervisor) = Bank::open();
    bank.transfer().unwrap();
    bank.host.order(&["backup"]).unwrap();
    let (backup, token) =
        (bank.host.backup_names("good").remove(0), bank.host.read("save/admin.token"));
    bank.transfer().unwrap();
    bank.ask(&["publish", "later", "--example", "bank"]).unwrap();

    bank.host.backups(&["--restore", &backup]).unwrap();
    assert_eq!((bank.transfers(), bank.host.read("save/admin.token")), (1, token));
    assert_eq!(bank.ask(&["list"]).unwrap().as_array().unwrap().len(), 1);
    // A world that is deleted on purpose has not vanished.
    bank.ask(&["delete", "bank", "--yes"]).unwrap();
    bank.host.order(&["restart"]).unwrap();
    supervisor.stop();
}

#[test]
fn a_world_that_is_lost_or_would_not_start_halts_it() {
    let (bank, supervisor) = Bank::open();
    supervisor.stop();
    for (lost, cause) in [
        ("save/worlds/bank/log", "fails its check"),
        ("save/worlds/bank", "has lost the world `bank`"),
    ] {
        fs::remove_dir_all(bank.host.path(lost)).unwrap();
        assert_eq!(bank.supervise().wait(), 75);
        assert!(bank.host.read("log").lines().last().unwrap().contains(cause));
    }
    bank.host.backups(&["--restore", "latest"]).unwrap();
    let supervisor = bank.supervise();
    bank.host.in_phase("running");
    assert_eq!(bank.transfers(), 0);
    supervisor.stop();
}
