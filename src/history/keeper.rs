//! A world's upkeep on disk: snapshots, packing closed segments, and letting old history go.
//!
//! It has no thread and no clock of its own. Each step may be cut off anywhere and run again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use worldkeep_schema::Timestamp;

use super::snapshot::{self, Ledger};
use super::{HistoryError, Retention, WorldFiles, retention};
use crate::limits::SNAPSHOT_CHAIN_FILES_MAX;
use crate::log::{Context, DiskError, Mark, OpenError, remove_durably};
use crate::store::Version;

/// A snapshot that is durable and has been read back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Saved {
    /// Its last transaction.
    pub txn: u64,
    /// Its file.
    pub file: PathBuf,
    /// The size of that file.
    pub bytes: u64,
    /// False if it holds only what has changed since the one before.
    pub full: bool,
}

/// Writes one world's snapshots and trims its history.
pub struct Keeper {
    files: WorldFiles,
    /// What the next snapshot may build on.
    ledger: Option<Ledger>,
    /// Segments that are packed, whose plain files a reader of the past may still be using.
    packed: BTreeSet<u64>,
    /// Segments that did not verify. They have been reported, and stay as they are.
    damaged: BTreeSet<u64>,
}

impl Keeper {
    pub(crate) fn new(files: WorldFiles, ledger: Option<Ledger>) -> Self {
        Self { files, ledger, packed: BTreeSet::new(), damaged: BTreeSet::new() }
    }

    /// The newest snapshot, if it is known to be sound.
    pub fn newest(&self) -> Option<Saved> {
        let newest = self.ledger.as_ref()?.chain.last()?;
        let (file, bytes) = (newest.path.clone(), self.files.disk.size(&newest.path).ok()?);
        Some(Saved { txn: newest.name.txn.0, file, bytes, full: newest.name.is_full })
    }

    /// What to pass to [`Log::checkpoint`](crate::log::Log::checkpoint), so that the next snapshot
    /// takes the name of no file that is there, sound or not.
    pub fn last_sequence(&self) -> Result<u64, HistoryError> {
        Ok(self.files.list()?.1.snapshots.last().map_or(0, |listed| listed.name.sequence))
    }

    /// Makes the next snapshot a full one.
    pub fn start_generation(&mut self) {
        self.ledger = None;
    }

    /// Saves `version`, which must be the world at `mark`.
    pub fn snapshot(&mut self, version: &Version, mark: &Mark) -> Result<Saved, HistoryError> {
        if !self.may_add_delta()? {
            self.ledger = None;
        }
        let (disk, dir) = (&*self.files.disk, self.files.snapshots_dir());
        if self.ledger.is_none() {
            disk.create_dir(&dir).doing("create", &dir)?;
        }
        let (ledger, bytes) = snapshot::write(disk, &dir, (version, mark), self.ledger.as_ref())?;
        let (file, full) =
            (ledger.chain[ledger.chain.len() - 1].path.clone(), ledger.chain.len() == 1);
        self.ledger = Some(ledger);
        Ok(Saved { txn: mark.last_txn(), file, bytes, full })
    }

    /// A generation ends once its deltas and its log outweigh its full snapshot. That bounds what a
    /// start reads and what retention must keep, and at most doubles what is written.
    fn may_add_delta(&self) -> Result<bool, DiskError> {
        let Some(Ledger { chain, .. }) = &self.ledger else { return Ok(false) };
        let (segments, catalog) = self.files.list()?;
        if chain.len() >= SNAPSHOT_CHAIN_FILES_MAX || !catalog.snapshots.ends_with(chain) {
            return Ok(false);
        }
        let size = |path: &PathBuf| self.files.disk.size(path).doing("measure", path);
        let log = segments.files.range(chain[0].name.sequence..).flat_map(|(_, files)| files);
        let packed = log.filter(|file| file.is_packed).map(|file| &file.path);
        let later = chain[1..].iter().map(|delta| &delta.path).chain(packed);
        Ok(later.map(size).sum::<Result<u64, _>>()? < size(&chain[0].path)?)
    }

    /// Compresses one segment from before `live`, the one in use. False if none is left to do.
    pub fn pack_one(&mut self, live: &Mark) -> Result<bool, HistoryError> {
        let (segments, _) = self.files.list()?;
        let closed = segments.files.range(..live.sequence());
        let plain = closed.filter(|(at, files)| !files[0].is_packed && !self.damaged.contains(at));
        for (&sequence, files) in plain.collect::<Vec<_>>() {
            let is_new = !self.packed.contains(&sequence);
            if is_new {
                match segments.pack(sequence, live) {
                    Ok(_) => self.packed.insert(sequence),
                    Err(OpenError::Disk(error)) => return Err(error.into()),
                    Err(damage) => {
                        tracing::error!("a closed segment of the log does not verify: {damage}");
                        return Ok(self.damaged.insert(sequence));
                    }
                };
            }
            if let Ok(_unread) = self.files.in_use.try_write() {
                remove_durably(&*self.files.disk, &files[0].path)?;
                self.packed.remove(&sequence);
            }
            if is_new {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Removes, or moves to the archive, the history that `keep` does not ask for and that recovery
    /// cannot need. Returns how many bytes that was.
    pub fn expire(&mut self, keep: Retention, now: Timestamp) -> Result<u64, HistoryError> {
        let expired = retention::expire(&self.files, keep, now)?;
        let is_mine = |file| self.ledger.iter().flat_map(|l| &l.chain).any(|own| own.path == file);
        expired.faults.iter().for_each(|fault| tracing::error!("{fault}"));
        if expired.faults.into_iter().any(|fault| is_mine(fault.file)) {
            self.ledger = None;
        }
        Ok(expired.bytes)
    }
}
