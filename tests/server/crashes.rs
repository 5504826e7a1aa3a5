//! Killing the real program, and harming its files.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use worldkeep::log::{FileDisk, IoMode};
use worldkeep_client::{Client, Event};

use crate::players::*;
use crate::process::{Process, SERVE, worldkeep};

const TELLERS: usize = 4;
/// Each teller keeps to accounts of its own, so that its calls can be told from the others'.
const ACCOUNTS_EACH: usize = 8;
const IN_FLIGHT: usize = 200;

#[derive(Clone)]
struct Teller {
    first_account: usize,
    /// The balances after the acknowledged transfers.
    balances: [i64; ACCOUNTS_EACH],
    unanswered: VecDeque<(usize, usize, i64)>,
}

impl Teller {
    fn settle_oldest(&mut self) {
        let (from, to, amount) = self.unanswered.pop_front().expect("a call is unanswered");
        self.balances[from] -= amount;
        self.balances[to] += amount;
    }

    /// Takes the outcomes that have come, and returns their number.
    fn listen(&mut self, client: &mut Client) -> usize {
        let events = client.poll(Duration::ZERO).unwrap_or_default();
        for event in &events {
            assert!(matches!(event, Event::Committed { .. }), "{event:?}");
            self.settle_oldest();
        }
        events.len()
    }

    fn send(&mut self, client: &mut Client, rng: &mut Rng) {
        for _ in 0..(IN_FLIGHT - self.unanswered.len()).min(rng.usize(1..40)) {
            let (from, amount) = (rng.usize(..ACCOUNTS_EACH), rng.i64(1..500));
            let to = (from + rng.usize(1..ACCOUNTS_EACH)) % ACCOUNTS_EACH;
            let [source, target] = [from, to].map(|at| (self.first_account + at) as u32);
            client.call("transfer", &(source, target, amount)).unwrap();
            self.unanswered.push_back((from, to, amount));
        }
    }

    /// What was recovered must be the acknowledged transfers and then some of the next.
    fn reconcile(&mut self, recovered: &[i64]) {
        while self.balances != recovered[self.first_account..][..ACCOUNTS_EACH] {
            assert!(!self.unanswered.is_empty(), "no run of calls leads to {recovered:?}");
            self.settle_oldest();
        }
        self.unanswered.clear();
    }
}

fn balances(server: &Process) -> Vec<i64> {
    let mut client = server.connect("bank", None);
    let view = watch(&mut client, "account");
    accounts(&client, view).into_iter().map(|(_, balance)| balance).collect()
}

#[test]
fn every_acknowledged_transfer_survives_kill_9() {
    let (dir, seed) = (tempfile::tempdir().unwrap(), fastrand::u64(..));
    println!("seed {seed}");
    let mut rng = Rng::with_seed(seed);
    Process::serve(dir.path()).open_bank(dir.path(), (TELLERS * ACCOUNTS_EACH) as u32);
    let mut tellers: [_; TELLERS] = std::array::from_fn(|at| Teller {
        first_account: at * ACCOUNTS_EACH,
        balances: [1_000_000; ACCOUNTS_EACH],
        unanswered: VecDeque::new(),
    });
    let uring = if FileDisk::new(IoMode::Uring).is_ok() { "uring" } else { "auto" };
    for io in [uring, "pwrite"].into_iter().cycle().take(13) {
        let server = Process::start(worldkeep(dir.path(), &SERVE).args(["--io", io])).unwrap();
        let recovered = balances(&server);
        assert_eq!(recovered.iter().sum::<i64>(), 1_000_000 * recovered.len() as i64);
        tellers.iter_mut().for_each(|teller| teller.reconcile(&recovered));

        let mut clients = [(); TELLERS].map(|()| server.connect("bank", None));
        let (goal, mut acknowledged) = (rng.usize(1..8000), 0);
        eventually(|| {
            for (teller, client) in tellers.iter_mut().zip(&mut clients) {
                teller.send(client, &mut rng);
                acknowledged += teller.listen(client);
            }
            (acknowledged >= goal).then_some(())
        });
        drop(server);
        // Each client waits a moment for an answer to its goodbye, so they leave side by side.
        std::thread::scope(|scope| {
            for (teller, mut client) in tellers.iter_mut().zip(clients) {
                scope.spawn(move || while teller.listen(&mut client) > 0 {});
            }
        });
    }
}

fn log_files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(dir.join("data/worlds/bank/log")).unwrap();
    entries.map(|entry| entry.unwrap().path()).map(|p| (p.clone(), fs::read(p).unwrap())).collect()
}

/// A killed bank that has moved 54,321 and then 1, with its segment and where the frames there end.
fn stopped_bank(dir: &Path) -> (PathBuf, Vec<u8>, usize) {
    let server = Process::serve(dir);
    server.open_bank(dir, 2);
    let mut client = server.connect("bank", None);
    for amount in [54_321i64, 1] {
        commit(&mut client, "transfer", (0u32, 1u32, amount));
    }
    drop((client, server));
    let mut files = log_files(dir).into_iter();
    let (path, bytes) = files.rfind(|(path, _)| path.extension() == Some("log".as_ref())).unwrap();
    let end = bytes.iter().rposition(|&byte| byte != 0).unwrap();
    (path, bytes, (end + 1).next_multiple_of(4096))
}

#[test]
fn a_torn_tail_is_dropped_with_a_message() {
    let dir = tempfile::tempdir().unwrap();
    let (path, mut bytes, end) = stopped_bank(dir.path());
    bytes[end..end + 300].fill(0xa5);
    fs::write(path, bytes).unwrap();
    let server = Process::serve(dir.path());
    assert_mentions(server.stderr(), "of an unfinished write");
    assert_eq!(balances(&server), [945_678, 1_054_322]);
}

#[test]
fn damage_to_an_acknowledged_call_stops_the_start_and_changes_no_file() {
    let dir = tempfile::tempdir().unwrap();
    let (path, mut bytes, end) = stopped_bank(dir.path());
    let amount = bytes[..end].windows(8).rposition(|at| at == 54_321i64.to_le_bytes()).unwrap();
    bytes[amount] ^= 1;
    fs::write(&path, bytes).unwrap();
    let before = log_files(dir.path());
    let ended = Process::start(&mut worldkeep(dir.path(), &SERVE)).err().unwrap();
    assert_eq!(ended.code, Some(1));
    assert_mentions(&ended.stderr, &format!("{} is damaged", path.file_name().unwrap().display()));
    assert!(log_files(dir.path()) == before);
}

#[test]
fn a_signal_ends_the_server_with_0_and_leaves_nothing_to_replay() {
    let dir = tempfile::tempdir().unwrap();
    let server = Process::serve(dir.path());
    server.open_bank(dir.path(), 2);
    commit(&mut server.connect("bank", None), "transfer", (0u32, 1u32, 5i64));
    assert_eq!(server.terminate().code(), Some(0));
    let server = Process::serve(dir.path());
    assert_mentions(server.stderr(), "open at transaction 3, from the snapshot at 3");
    assert_eq!(balances(&server), [999_995, 1_000_005]);
}

#[test]
fn a_second_server_on_the_directory_is_refused_and_the_first_goes_on() {
    let dir = tempfile::tempdir().unwrap();
    let first = Process::serve(dir.path());
    let second = Process::start(&mut worldkeep(dir.path(), &SERVE)).err().unwrap();
    assert_eq!(second.code, Some(1));
    assert_mentions(&second.json()["error"], "is in use by process");
    first.open_bank(dir.path(), 1);
}

#[test]
fn secrets_are_readable_by_their_owner_alone() {
    let dir = tempfile::tempdir().unwrap();
    let _server = Process::serve(dir.path());
    for name in ["admin.token", "identity.key", "certificate.pem"] {
        let mode = fs::metadata(dir.path().join("data").join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}
