//! Deciding which history may go, and removing or archiving it.
//!
//! History goes a generation at a time, oldest first, with the log up to the next. Before anything
//! goes, the two generations that are to be relied on are read and checked again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use worldkeep_schema::Timestamp;

use super::files::{LOG_DIR, SNAPSHOTS_DIR};
use super::snapshot::Listed;
use super::{SnapshotFault, WorldFiles};
use crate::limits::{KEEP_BYTES_DEFAULT, KEEP_DAYS_DEFAULT};
use crate::log::{Context, DiskError, Mark, copy_into, remove_durably};

/// How much history is kept beyond what recovery may need. It goes when either bound is passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    /// How far back; `None` for no bound.
    pub age: Option<Duration>,
    /// How many bytes on disk; `None` for no bound.
    pub bytes: Option<u64>,
}

impl Default for Retention {
    fn default() -> Self {
        let age = Duration::from_secs(KEEP_DAYS_DEFAULT * 24 * 3600);
        Self { age: Some(age), bytes: Some(KEEP_BYTES_DEFAULT) }
    }
}

#[derive(Default)]
pub(super) struct Expired {
    pub bytes: u64,
    /// What the check found. A generation at fault is not relied on.
    pub faults: Vec<SnapshotFault>,
}

/// A full snapshot, its deltas, and the log up to the next full one. The first has no full one.
#[derive(Default)]
struct Generation {
    snapshots: Vec<Listed>,
    segments: Vec<PathBuf>,
}

impl Generation {
    /// In the order in which they can go, with what is left always a sound history.
    fn files(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let snapshots = self.snapshots.iter().rev().map(|listed| (&*listed.path, SNAPSHOTS_DIR));
        snapshots.chain(self.segments.iter().map(|path| (&**path, LOG_DIR)))
    }
}

pub(super) fn expire(
    files: &WorldFiles,
    keep: Retention,
    now: Timestamp,
) -> Result<Expired, DiskError> {
    let (disk, (segments, catalog)) = (&*files.disk, files.list()?);
    let mut generations = vec![Generation::default()];
    for listed in &catalog.snapshots {
        generations.extend(listed.name.is_full.then(Generation::default));
        generations.last_mut().expect("there is one").snapshots.push(listed.clone());
    }
    for (&sequence, stored) in &segments.files {
        let at = generations[1..].partition_point(|g| g.snapshots[0].name.sequence <= sequence);
        generations[at].segments.extend(stored.iter().map(|file| file.path.clone()));
    }

    let spare = &generations[..generations.len().saturating_sub(2)];
    let size = |(path, _)| disk.size(path).doing("measure", path);
    let sizes = spare.iter().map(|g| g.files().map(size).sum()).collect::<Result<Vec<u64>, _>>()?;
    let mut left: u64 = sizes.iter().sum();
    let is_due = |&at: &usize| {
        let ended = generations[at + 1].snapshots[0].name.time;
        let is_old =
            keep.age.is_some_and(|age| i128::from((now - ended).0) > age.as_micros() as i128);
        let is_over = keep.bytes.is_some_and(|bytes| left > bytes);
        left -= sizes[at];
        is_old || is_over
    };
    let (due, mut expired) = ((0..spare.len()).take_while(is_due).count(), Expired::default());
    if spare[..due].iter().all(|generation| generation.files().next().is_none()) {
        return Ok(expired);
    }

    let check = |at: usize| {
        let snapshots = &generations[at].snapshots;
        let marks = catalog.verify(snapshots).into_iter().collect::<Result<Vec<Mark>, _>>();
        // The newest segment may be in use, and so cannot be read.
        let leads_on = |mark: Mark| {
            mark.sequence() == segments.newest()
                || segments.mark(mark.sequence()).ok() == Some(mark)
        };
        let checked =
            marks.and_then(|marks| match marks.into_iter().find(|&mark| leads_on(mark)) {
                Some(mark) => Ok((at, mark)),
                None => Err(SnapshotFault {
                    file: snapshots[0].path.clone(),
                    why: "the log that follows it is missing, damaged or another history's".into(),
                }),
            });
        checked.map_err(|fault| expired.faults.push(fault)).ok()
    };
    let Some((fallback, mark)) = (1..generations.len()).rev().filter_map(check).nth(1) else {
        return Ok(expired);
    };
    // A snapshot whose last step failed has a name that a power cut could still take away.
    disk.sync_dir(&files.snapshots_dir()).doing("sync", &files.snapshots_dir())?;
    let going = || generations[..due.min(fallback)].iter().flat_map(Generation::files);
    if let Some(archive) = files.archive_dir(&mark) {
        going().try_for_each(|(path, folder)| copy_into(disk, path, &archive.join(folder)))?;
    }
    if let Ok(_unread) = files.in_use.try_write() {
        going().try_for_each(|(path, _)| remove_durably(disk, path))?;
        expired.bytes = sizes[..due.min(fallback)].iter().sum();
    }
    Ok(expired)
}
