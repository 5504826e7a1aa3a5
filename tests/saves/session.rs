//! The game on a disk, driven as a server drives it, with a record of every world that it has been.

use std::collections::BTreeMap;
use std::path::Path;

use worldkeep::history::{self, HistoryError, Keeper, Opened, Saved, WorldFiles};
use worldkeep::log::{Frame, Log, LogOptions, WriteError};
use worldkeep::store::Version;
use worldkeep::txn::{Committed, Executor, Strategy};
use worldkeep_schema::{Timestamp, TxnId};

use crate::game::{self, Call, Likeness};
use crate::sim_disk::SimDisk;

pub const WORLD: &str = "data/worlds/keep";

pub fn files_on(disk: &SimDisk) -> WorldFiles {
    WorldFiles::new(disk.shared(), Path::new(WORLD))
}

/// Made without a thread, so that a seed repeats exactly.
pub fn segments_of(blocks: u64) -> LogOptions {
    LogOptions { segment_bytes: blocks * 4096, prepare_ahead: false }
}

pub fn open(files: &WorldFiles) -> Result<Opened, HistoryError> {
    history::open(files, segments_of(6), &mut |_| {})
}

/// What the executor had, which outlives a crash.
#[derive(Clone, Default)]
pub struct Record {
    /// The world after each frame that was offered to the log.
    pub versions: BTreeMap<u64, Version>,
    pub now: Timestamp,
}

impl Record {
    /// A second passes for each frame.
    fn tick(&mut self) -> Timestamp {
        self.now.0 += 1_000_000;
        self.now
    }

    pub fn latest(&self) -> &Version {
        self.versions.last_key_value().unwrap().1
    }

    /// Checks that `found` is the world that the executor had at its transaction.
    pub fn check(&self, found: &Version) -> Result<(), String> {
        let txn = found.txn().0;
        let had = self.versions.get(&txn).ok_or(format!("no frame ends at transaction {txn}"))?;
        Likeness::of(found).check(&Likeness::of(had))
    }
}

/// One run of a world, from opening it to a crash.
pub struct Session<'a> {
    pub executor: Executor,
    pub log: Log,
    pub keeper: Keeper,
    pub record: &'a mut Record,
}

impl Record {
    /// Makes a world of the first edition. With `restored`, its log begins with a load.
    pub fn create(files: &WorldFiles, restored: bool) -> Self {
        let (mut record, mut executor) = (Self::default(), Executor::empty(Strategy::Serial));
        let (committed, _) =
            executor.publish(&game::edition("first", false), record.tick(), 0).unwrap();
        let (mut version, txn) =
            (executor.version().clone(), TxnId(if restored { 1000 } else { 1 }));
        let mut log = history::create_log(files, segments_of(6), txn).unwrap();
        if restored {
            version =
                history::append_load(&mut log, &version, (txn, record.tick()), "restore").unwrap();
        } else {
            log.append(Frame { first_txn: 1, txn_count: 1, payload: &committed.frame }).unwrap();
            log.seal().unwrap();
        }
        record.versions.insert(txn.0, version);
        record
    }
}

impl<'a> Session<'a> {
    pub fn new(Opened { version, log, keeper, .. }: Opened, record: &'a mut Record) -> Self {
        record.versions.split_off(&(version.txn().0 + 1));
        Self { executor: game::executor(version), log, keeper, record }
    }

    pub fn txn(&self) -> u64 {
        self.executor.version().txn().0
    }

    fn append(
        &mut self,
        Committed { frame, first_txn, txn_count, .. }: Committed,
    ) -> Result<(), WriteError> {
        if frame.is_empty() {
            return Ok(());
        }
        self.record.versions.insert(self.txn(), self.executor.version().clone());
        self.log.append(Frame { first_txn: first_txn.0, txn_count, payload: &frame })
    }

    pub fn run(&mut self, calls: &[Call]) -> Result<(), WriteError> {
        let batch = game::batch(self.executor.version(), self.record.tick(), calls);
        let committed = self.executor.run(&batch);
        self.append(committed)
    }

    /// Publishes the other edition, or rolls back to it.
    pub fn switch(&mut self, may_roll_back: bool) -> Result<(), WriteError> {
        let version = self.executor.version();
        let other = if version.module() == Some("first") { "second" } else { "first" };
        let publish = game::edition(other, may_roll_back && version.earlier_module().is_some());
        let (committed, _) = self.executor.publish(&publish, self.record.tick(), 0).unwrap();
        self.append(committed)
    }

    pub fn rewind(&mut self, to: u64) -> Result<(), WriteError> {
        let (then, at) =
            (self.record.versions[&to].clone(), (TxnId(self.txn() + 1), self.record.tick()));
        // A load that fails may still reach the disk, so its outcome is worked out on a sound one.
        let mut spare =
            history::create_log(&files_on(&SimDisk::new(0, None)), segments_of(4), at.0).unwrap();
        let after = history::append_load(&mut spare, &then, at, "rewind").unwrap();
        let (expected, mut got) = (Likeness::of(&then), Likeness::of(&after));
        got.txn = to;
        got.check(&expected).unwrap();
        self.record.versions.insert(at.0.0, after.clone());
        self.executor = game::executor(after);
        history::append_load(&mut self.log, &then, at, "rewind").map(drop)
    }

    pub fn snapshot(&mut self) -> Result<Saved, HistoryError> {
        let mark = self.log.checkpoint(self.keeper.last_sequence()?)?;
        self.keeper.snapshot(self.executor.version(), &mark)
    }

    pub fn pack_one(&mut self) -> Result<bool, HistoryError> {
        self.keeper.pack_one(&self.log.mark())
    }
}
