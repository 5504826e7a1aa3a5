//! Opening a world: the newest snapshot that verifies, and then the log from its mark to the end.
//!
//! | Found | Outcome |
//! |---|---|
//! | The newest snapshot verifies | Replays the log from its mark. Older files are not read. |
//! | No snapshot | Replays the log from its first segment. |
//! | A `draft` | Never read. The next draft replaces it. |
//! | A snapshot that is empty, damaged, renamed, unreadable or of a newer format, or builds on one that is | Reports it, leaves it as it is, and tries the one before, and at last the whole log. The next snapshot is a full one. |
//! | The segment at the snapshot's mark is missing, or is another history's | Refuses. An older snapshot could give an older world. |
//! | A skipped snapshot that is not empty is named for a later transaction and segment than the log has | Refuses. The log is an older copy. |
//! | The log from there on is refused | Refuses, naming the skipped snapshots too. |
//! | No transaction at all | Refuses. A world is never started afresh. |
//!
//! The log's own cases are in `log::recovery`. Nothing on disk changes before the last frame is
//! applied.

use std::ops::ControlFlow;

use worldkeep_schema::{Timestamp, TxnId};

use super::snapshot::{Catalog, Ledger, Listed, Loaded};
use super::{HistoryError, Keeper, SnapshotFault, WorldFiles};
use crate::log::{
    Context, Findings, Frame, Log, LogOptions, Mark, OpenError, Recovery, Refused, Segments,
    Stretch, WriteError,
};
use crate::store::Version;
use crate::txn::{Replayer, load_end, load_parts};

/// A world that is ready to be written to.
#[non_exhaustive]
pub struct Opened {
    /// The world after its last transaction.
    pub version: Version,
    /// The log, to append the next one to.
    pub log: Log,
    /// What writes its snapshots.
    pub keeper: Keeper,
    /// The last transaction of the snapshot that it started from.
    pub snapshot: Option<TxnId>,
    /// The newer snapshots that could not be used.
    pub skipped: Vec<SnapshotFault>,
    /// What was replayed.
    pub recovery: Recovery,
}

/// How far a replay has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// The last transaction applied.
    pub txn: TxnId,
    /// Where the newest segment begins, which is near the end.
    pub about: TxnId,
}

/// Where a replay starts: a snapshot, or the empty world before the first segment.
pub(crate) struct Base {
    pub world: Replayer,
    pub mark: Option<Mark>,
    pub ledger: Option<Ledger>,
}

impl Base {
    /// The first of the snapshots at `positions` that loads, or else the beginning.
    pub fn first_of(
        (segments, catalog): (&Segments<'_>, &Catalog<'_>),
        positions: impl Iterator<Item = usize>,
        skipped: &mut Vec<SnapshotFault>,
    ) -> Self {
        for at in positions {
            let is_known = |file: &Listed| skipped.iter().any(|fault| fault.file == file.path);
            if catalog.chain(at).iter().any(is_known) {
                continue;
            }
            match catalog.load(at) {
                Ok(Loaded { world, mark, ledger }) => {
                    return Self { world, mark: Some(mark), ledger: Some(ledger) };
                }
                Err(fault) => skipped.push(fault),
            }
        }
        let mut version = Version::empty();
        // A restored or forked world's log starts at the transaction that it was made from.
        version.txn.0 = segments.first_txn(1).unwrap_or(1).saturating_sub(1);
        Self { world: Replayer::new(version), mark: None, ledger: None }
    }
}

/// Applies frames in parallel, and checks that each ends at the transaction that its header says.
pub(crate) fn apply_frames(world: &mut Replayer, frames: &[Frame<'_>]) -> Result<(), Refused> {
    let payloads: Vec<_> = frames.iter().map(|frame| frame.payload).collect();
    let ends =
        world.apply(&payloads).map_err(|(at, why)| Refused { at, reason: why.to_string() })?;
    let is_off = |(frame, end): (&Frame<'_>, TxnId)| {
        frame.first_txn.wrapping_add(frame.txn_count.into()) != end.0.wrapping_add(1)
    };
    frames.iter().zip(ends).position(is_off).map_or(Ok(()), |at| {
        let reason = "the frame's header and its payload count different transactions".into();
        Err(Refused { at, reason })
    })
}

/// Checks the end of a replay against the newest snapshot's name, which even a damaged file still
/// has. An empty file is no sign that a snapshot was ever taken.
pub(super) fn check_is_latest(
    (segments, catalog): (&Segments<'_>, &Catalog<'_>),
    reached: TxnId,
) -> Result<(), OpenError> {
    let is_ahead = |Listed { name, path }: &Listed| {
        name.txn > reached
            && name.sequence > segments.newest()
            && !catalog.disk.size(path).is_ok_and(|bytes| bytes == 0)
    };
    match catalog.snapshots.iter().any(is_ahead) {
        true => Err(segments.missing(segments.newest() + 1)),
        false => Ok(()),
    }
}

/// What a start would find.
pub(crate) struct Recovered {
    pub version: Version,
    pub findings: Findings,
    base: (Option<Mark>, Option<Ledger>),
    skipped: Vec<SnapshotFault>,
}

/// The part of [`open`] that only reads.
pub(crate) fn recover(
    files: &WorldFiles,
    progress: &mut dyn FnMut(Progress),
) -> Result<Recovered, HistoryError> {
    let ((segments, catalog), mut skipped) = (files.list()?, Vec::new());
    let newest_first = (0..catalog.snapshots.len()).rev();
    let Base { mut world, mark, ledger } =
        Base::first_of((&segments, &catalog), newest_first, &mut skipped);
    let about = TxnId(segments.first_txn(segments.newest()).unwrap_or(0));
    let mut findings = Findings::default();
    let replayed = findings.replay(&segments, Stretch { from: mark, until: None }, &mut |frames| {
        apply_frames(&mut world, frames)?;
        progress(Progress { txn: world.txn(), about: about.max(world.txn()) });
        Ok(ControlFlow::Continue(()))
    });
    (replayed.and_then(|()| check_is_latest((&segments, &catalog), world.txn())))
        .map_err(|cause| HistoryError::from(cause).after_skipping(&skipped))?;
    let mut version = world.finish();
    if version.module().is_none() {
        return Err(HistoryError::NoLog(files.log_dir()));
    }
    version.staged = None;
    Ok(Recovered { version, findings, base: (mark, ledger), skipped })
}

/// Recovers a world, on the current rayon pool. On an error other than the disk's, no file has
/// changed.
pub fn open(
    files: &WorldFiles,
    options: LogOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<Opened, HistoryError> {
    let Recovered { version, findings, base: (mark, ledger), skipped } = recover(files, progress)?;
    let log = Log::resume(files.disk.clone(), &files.log_dir(), options, &findings, 1)?;
    // A killed process may have left the newest snapshot's name unsynced.
    let snapshots = files.snapshots_dir();
    (files.disk.create_dir(&snapshots).and_then(|()| files.disk.sync_dir(&snapshots)))
        .doing("create", &snapshots)?;
    let keeper = Keeper::new(files.clone(), ledger.filter(|_| skipped.is_empty()));
    let snapshot = mark.map(|mark| TxnId(mark.last_txn()));
    Ok(Opened { version, log, keeper, snapshot, skipped, recovery: findings.recovery })
}

/// Starts the log of a new world, whose directory must be empty. It is a world only once it holds a
/// transaction, so make it under another name.
pub fn create_log(
    files: &WorldFiles,
    options: LogOptions,
    first_txn: TxnId,
) -> Result<Log, HistoryError> {
    let (disk, dir) = (files.disk.clone(), files.log_dir());
    Ok(Log::resume(disk, &dir, options, &Findings::default(), first_txn.0)?)
}

/// Commits the transaction `txn`, which replaces the whole world by `world`. Returns the world
/// after it.
pub fn append_load(
    log: &mut Log,
    world: &Version,
    (txn, time): (TxnId, Timestamp),
    reason: &str,
) -> Result<Version, WriteError> {
    load_parts(world, |payload| log.append(Frame { first_txn: txn.0, txn_count: 0, payload }))?;
    log.append(Frame { first_txn: txn.0, txn_count: 1, payload: &load_end(txn, time, reason) })?;
    log.seal()?;
    let mut after = world.clone();
    after.forget_transient_rows();
    (after.txn, after.time) = (txn, time);
    Ok(after)
}
