//! An executor on a pool of its own, with the frames that a log would hold.

use std::fmt::Debug;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use worldkeep::store::Version;
use worldkeep::txn::{Batch, Committed, Executor, Outcome, Strategy, apply_frame, schema_frame};
use worldkeep_module::host::Module;
use worldkeep_schema::{Data, Identity, Schema};

pub const STRATEGIES: [Strategy; 3] = [Strategy::Serial, Strategy::Parallel, Strategy::Adaptive];

/// A reducer's name, its caller and its arguments.
#[derive(Clone)]
pub struct Call(pub &'static str, pub Identity, pub Vec<u8>);

pub fn call(reducer: &'static str, args: impl Data) -> Call {
    Call(reducer, Identity::SERVER, args.to_bytes())
}

pub struct World {
    pub executor: Executor,
    pub frames: Vec<Vec<u8>>,
    module: Arc<dyn Module>,
    strategy: Strategy,
    pool: ThreadPool,
}

impl World {
    pub fn new(module: Arc<dyn Module>, strategy: Strategy) -> Self {
        Self::from_frames(vec![schema_frame("test", module.schema())], module, strategy)
    }

    fn from_frames(frames: Vec<Vec<u8>>, module: Arc<dyn Module>, strategy: Strategy) -> Self {
        let pool = ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        let executor = pool.install(|| Executor::new(replay(&frames), module.clone(), strategy));
        Self { executor, frames, module, strategy, pool }
    }

    /// The world that a restart would find.
    pub fn restarted(&self) -> Self {
        Self::from_frames(self.frames.clone(), self.module.clone(), self.strategy)
    }

    /// Runs the calls as one batch.
    pub fn run(&mut self, calls: &[Call]) -> Committed {
        let mut batch = Batch::default();
        for Call(reducer, sender, args) in calls {
            batch.push(self.module.schema().reducer_id(reducer).unwrap(), *sender, args);
        }
        let committed = self.pool.install(|| self.executor.run(&batch));
        assert_eq!(committed.outcomes.len(), calls.len());
        if committed.txn_count > 0 {
            self.frames.push(committed.frame.clone());
        }
        committed
    }

    /// Runs one batch in which every call must succeed.
    #[track_caller]
    pub fn commit(&mut self, calls: &[Call]) -> Committed {
        let committed = self.run(calls);
        assert_eq!(committed.outcomes.iter().find(|outcome| outcome.is_err()), None);
        committed
    }

    pub fn rows<T: Data>(&self, table: &str) -> Vec<T> {
        rows(self.executor.version(), table)
    }
}

pub fn replay(frames: &[Vec<u8>]) -> Version {
    let mut version = Version::new(Schema::default()).unwrap();
    frames.iter().for_each(|frame| apply_frame(&mut version, frame).unwrap());
    version
}

/// A table's rows in storage order.
pub fn rows<T: Data>(version: &Version, table: &str) -> Vec<T> {
    version.table_named(table).unwrap().rows().map(|row| row.decode().unwrap()).collect()
}

pub fn encoded_rows(version: &Version, table: &str) -> Vec<Vec<u8>> {
    let rows = version.table_named(table).unwrap().rows();
    rows.map(|row| {
        let mut bytes = Vec::new();
        row.encode(&mut bytes);
        bytes
    })
    .collect()
}

#[track_caller]
pub fn assert_fails(outcome: &Outcome, cause: &str) {
    assert!(outcome.as_ref().is_err_and(|why| why.contains(cause)), "{outcome:?} lacks {cause:?}");
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(got: &[T], expected: &[T], context: &str) {
    for at in 0..got.len().max(expected.len()) {
        assert_eq!(got.get(at), expected.get(at), "{context}, item {at}");
    }
}
