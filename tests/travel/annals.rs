//! Making a history for the world `game` in a data directory, and replaying it in this process.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use worldkeep::history::{Moment, WorldFiles, create_log};
use worldkeep::log::{FileDisk, Frame, IoMode, Log, LogOptions};
use worldkeep::ops::DataDir;
use worldkeep::ops::travel::{Replay, Scene, Span};
use worldkeep::runtime::{LinkedModules, Scheduler, WasmOptions, WasmRuntime};
use worldkeep::server::{Config, Server};
use worldkeep::txn::{Batch, Committed, Executor, Publish, Strategy};
use worldkeep_module::host::Module;
use worldkeep_schema::{Data, Identity, Timestamp, TxnId};

use crate::game;
use crate::process::{Ended, worldkeep};

pub const CALLER: Identity = Identity([7; 16]);
pub const ALL: Span = Span { from: None, to: Moment::Latest };

fn edition(name: &str) -> Arc<dyn Module> {
    if name == "first" { game::first::module() } else { game::second::module() }
}

fn editions() -> LinkedModules {
    LinkedModules::default().with("first", edition("first")).with("second", edition("second"))
}

pub fn config(dir: &Path) -> Config {
    let mut config = Config::new(dir.join("data"));
    (config.listen, config.modules) = ("127.0.0.1:0".parse().unwrap(), editions());
    config.policy.tick_ms = 10;
    config
}

pub fn serve(dir: &Path) -> Server {
    Server::start(config(dir)).unwrap()
}

/// Writes a log with an executor that speculates on every call, whatever the host's cores.
pub struct Annals {
    dir: TempDir,
    log: Log,
    pub executor: Executor,
    pool: rayon::ThreadPool,
    batches: i64,
}

impl Annals {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let disk = Arc::new(FileDisk::new(IoMode::Pwrite).unwrap());
        let files = WorldFiles::new(disk, &dir.path().join("data/worlds/game"));
        let log = create_log(&files, LogOptions::default(), TxnId(1)).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        let executor = pool.install(|| Executor::empty(Strategy::Parallel));
        let mut annals = Self { dir, log, executor, pool, batches: 0 };
        annals.publish("first");
        annals
    }

    /// A batch a second, from 2026-01-01T00:00:01Z.
    fn stamp(&mut self) -> (Timestamp, u64) {
        self.batches += 1;
        (Timestamp((1_767_225_600 + self.batches) * 1_000_000), self.batches as u64 * 7919)
    }

    fn append(&mut self, Committed { frame, first_txn, txn_count, .. }: Committed) -> u64 {
        if txn_count > 0 {
            self.log.append(Frame { first_txn: first_txn.0, txn_count, payload: &frame }).unwrap();
        }
        self.executor.version().txn().0
    }

    pub fn publish(&mut self, name: &str) -> u64 {
        let (module, (time, seed)) = (edition(name), self.stamp());
        let is_rollback = self.executor.version().earlier_module() == Some(name);
        let publish = Publish { module, name: name.into(), is_rollback, may_destroy_data: true };
        let (committed, _) =
            self.pool.install(|| self.executor.publish(&publish, time, seed)).unwrap();
        self.append(committed)
    }

    /// Runs the timers that are due and then `calls`, as one batch. Returns the last transaction.
    pub fn run(&mut self, calls: impl IntoIterator<Item = (&'static str, Vec<u8>)>) -> u64 {
        let mut batch = Batch::default();
        (batch.time, batch.seed) = self.stamp();
        let version = self.executor.version();
        Scheduler::new(version.schema(), batch.time).add_due(version, &mut batch);
        for (reducer, args) in calls {
            batch.push(version.schema().reducer_id(reducer).unwrap(), CALLER, &args);
        }
        let committed = self.pool.install(|| self.executor.run(&batch));
        self.append(committed)
    }

    pub fn call(&mut self, reducer: &'static str, args: impl Data) -> u64 {
        self.run([(reducer, args.to_bytes())])
    }

    pub fn enlist(&mut self, id: u32, name: &str) -> u64 {
        self.call("enlist", (id, name.to_owned()))
    }

    pub fn close(mut self) -> TempDir {
        self.log.seal().unwrap();
        self.dir
    }
}

/// Runs the program on the stopped data directory. The line is split at spaces.
pub fn offline(dir: &Path, line: &str) -> Ended {
    Ended::of(worldkeep(dir, &Vec::from_iter(line.split(' '))).args(["--data", "data"]))
}

pub fn replay_watched(
    data: &DataDir,
    (span, module, keep_going): (Span, Option<Arc<dyn Module>>, bool),
    mut watch: impl FnMut(Scene<'_>),
) -> Value {
    let (linked, wasm) = (&editions(), &WasmRuntime::new(WasmOptions::default()).unwrap());
    let plan = Replay { span, module, keep_going, linked, wasm };
    let report = plan.run(&data.world("game").unwrap().past(), &mut |scene| {
        watch(scene);
        ControlFlow::Continue(())
    });
    json!(report.unwrap())
}

pub fn lock(dir: &Path) -> DataDir {
    DataDir::lock(&dir.join("data"), None).unwrap()
}

pub fn replay(dir: &Path, span: Span, module: Option<Arc<dyn Module>>) -> Value {
    replay_watched(&lock(dir), (span, module, false), |_| ())
}

/// A hash of every file under `dir`, but the lock, which names its holder.
pub fn contents(dir: &Path) -> BTreeMap<PathBuf, u64> {
    let paths = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let hashed = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), xxhash_rust::xxh3::xxh3_64(&std::fs::read(path).unwrap()))].into(),
    };
    paths.filter(|path| !path.ends_with("data/lock")).flat_map(hashed).collect()
}
