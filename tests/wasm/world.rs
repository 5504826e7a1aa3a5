//! Building and loading modules, and an executor on a pool of its own to run them.

use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use worldkeep::runtime::{WasmOptions, WasmRuntime};
use worldkeep::store::Version;
use worldkeep::txn::{Batch, Committed, Executor, Strategy};
use worldkeep_module::host::Module;
use worldkeep_schema::{Data, Identity, Timestamp};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub static BANK: LazyLock<Vec<u8>> = LazyLock::new(|| build("bank"));
pub static PLAZA: LazyLock<Vec<u8>> = LazyLock::new(|| build("plaza"));
pub static FIXTURE: LazyLock<Vec<u8>> = LazyLock::new(|| build("wasm-fixture"));

fn build(package: &str) -> Vec<u8> {
    let built =
        Command::new(format!("{ROOT}/scripts/build-modules")).arg(package).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    std::fs::read(String::from_utf8(built.stdout).unwrap().trim_end()).unwrap()
}

/// Options under which a busy machine fails no honest call, and a module is compiled once.
pub fn patient() -> WasmOptions {
    let cache_dir = Some(concat!(env!("CARGO_TARGET_TMPDIR"), "/wasm-cache").into());
    WasmOptions { call_time: Duration::from_secs(60), cache_dir, ..WasmOptions::default() }
}

/// The module outlives its runtime, as it may in a server that is stopping.
pub fn load(options: WasmOptions, wasm: &[u8]) -> Arc<dyn Module> {
    WasmRuntime::new(options).unwrap().load(wasm).unwrap_or_else(|why| panic!("{why}"))
}

/// A reducer's name, its caller and its arguments.
#[derive(Clone)]
pub struct Call(pub &'static str, pub Identity, pub Vec<u8>);

pub fn call(reducer: &'static str, args: impl Data) -> Call {
    Call(reducer, Identity::SERVER, args.to_bytes())
}

pub struct World {
    pub executor: Executor,
    pool: ThreadPool,
}

impl World {
    pub fn new(module: Arc<dyn Module>, strategy: Strategy) -> Self {
        let pool = ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        let version = Version::new(module.schema().clone()).unwrap();
        Self { executor: pool.install(|| Executor::new(version, module, strategy)), pool }
    }

    pub fn run(&mut self, calls: &[Call]) -> Committed {
        let mut batch = Batch::default();
        (batch.time, batch.seed) = (Timestamp(1_000_000), 7);
        for Call(reducer, sender, args) in calls {
            let reducer = self.executor.version().schema().reducer_id(reducer).unwrap();
            batch.push(reducer, *sender, args);
        }
        let committed = self.pool.install(|| self.executor.run(&batch));
        assert_eq!(committed.outcomes.len(), calls.len());
        committed
    }

    /// Runs one batch in which every call must succeed.
    #[track_caller]
    pub fn commit(&mut self, calls: &[Call]) -> Committed {
        let committed = self.run(calls);
        assert_eq!(committed.outcomes.iter().find(|outcome| outcome.is_err()), None);
        committed
    }

    /// Runs a call that must fail for `cause`, and returns what it logged.
    #[track_caller]
    pub fn refuse(&mut self, call: Call, cause: &str) -> String {
        let committed = self.run(&[call]);
        assert_has(committed.outcomes[0].as_ref().expect_err(cause), cause);
        assert_eq!(committed.txn_count, 0);
        log_of(&committed).join("\n")
    }

    pub fn rows<T: Data>(&self, table: &str) -> Vec<T> {
        let table = self.executor.version().table_named(table).unwrap();
        table.rows().map(|row| row.decode().unwrap()).collect()
    }
}

pub fn log_of(committed: &Committed) -> Vec<String> {
    committed.logs.iter().map(|line| format!("{:?} {}", line.level, line.text)).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
