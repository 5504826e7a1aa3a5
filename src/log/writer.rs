//! The open log: takes frames, writes them in groups, and decides when to change segment.
//!
//! The first disk failure ends it. The kernel may have dropped the data behind a failed sync, so a
//! second try could succeed and mean nothing.

use std::fmt;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Frame;
use super::disk::Disk;
use super::error::{DiskError, OpenError, WriteError};
use super::format::{FrameHeader, Mark};
use super::group::Group;
use super::live::Tip;
use super::recovery::{Findings, Recovery, Refused, Stretch};
use super::segment::Segment;
use super::segments::Segments;
use super::spare::{PendingSpare, Spare};
use crate::limits::{
    BLOCK_BYTES, FRAME_BYTES_MAX, GROUP_BYTES_MAX, SEGMENT_BYTES_DEFAULT, SEGMENT_BYTES_FIRST,
    SEGMENT_BYTES_MAX, SEGMENT_BYTES_MIN,
};

/// How a log is written. Any options read any log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogOptions {
    /// The size that segments grow to, rounded up to a block and kept between
    /// [`SEGMENT_BYTES_MIN`] and [`SEGMENT_BYTES_MAX`].
    pub segment_bytes: u64,
    /// Whether a thread zeroes the next segment ahead of need. Without it the write that needs a
    /// segment makes a small one, and disk calls come in the same order on every run.
    pub prepare_ahead: bool,
}

impl Default for LogOptions {
    fn default() -> LogOptions {
        LogOptions { segment_bytes: SEGMENT_BYTES_DEFAULT, prepare_ahead: true }
    }
}

impl LogOptions {
    /// The size of a segment that somebody has to wait for.
    fn first_bytes(&self) -> u64 {
        self.segment_bytes.min(SEGMENT_BYTES_FIRST)
    }
}

/// Work done since the log was opened, not counting the zeroing of segments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogStats {
    /// Syncs of segment files.
    pub syncs: u64,
    /// Bytes written, with headers and padding.
    pub bytes_written: u64,
}

/// A log open for appending. Dropping it writes nothing, so call [`Log::seal`] first.
pub struct Log {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    options: LogOptions,
    segment: Segment,
    spare: Option<PendingSpare>,
    group: Group,
    next_txn: u64,
    /// Whether something on disk vouches for every frame appended.
    sealed: bool,
    failure: Option<DiskError>,
}

impl Log {
    /// Replays every frame in `dir` through `apply`, in order, or starts a log if there is none.
    ///
    /// Nothing on disk changes until the whole log has verified and every `apply` has succeeded.
    /// On success all that was replayed is durable. On an error, discard what was applied.
    pub fn open(
        disk: Arc<dyn Disk>,
        dir: &Path,
        options: LogOptions,
        mut apply: impl FnMut(Frame<'_>) -> Result<(), String>,
    ) -> Result<(Log, Recovery), OpenError> {
        let mut findings = Findings::default();
        findings.replay(&Segments::list(&*disk, dir)?, Stretch::default(), &mut |frames| {
            let each = |(at, &frame)| apply(frame).map_err(|reason| Refused { at, reason });
            frames.iter().enumerate().try_for_each(each).map(ControlFlow::Continue)
        })?;
        Ok((Log::resume(disk, dir, options, &findings, 1)?, findings.recovery))
    }

    /// Carries on a log that has been replayed to its end. A new one begins at `first_txn`.
    pub(crate) fn resume(
        disk: Arc<dyn Disk>,
        dir: &Path,
        mut options: LogOptions,
        findings: &Findings,
        first_txn: u64,
    ) -> Result<Log, DiskError> {
        options.segment_bytes = (options.segment_bytes)
            .clamp(SEGMENT_BYTES_MIN, SEGMENT_BYTES_MAX)
            .next_multiple_of(BLOCK_BYTES as u64);
        let (segment, sealed) = findings.settle(&*disk, dir, options.first_bytes(), first_txn)?;
        Ok(Log {
            disk,
            dir: dir.to_owned(),
            options,
            next_txn: segment.end.next_txn,
            segment,
            spare: None,
            group: Group::default(),
            sealed,
            failure: None,
        })
    }

    /// Buffers a frame. Once [`GROUP_BYTES_MAX`] are waiting, it also does a [`Log::write`].
    pub fn append(&mut self, frame: Frame<'_>) -> Result<(), WriteError> {
        self.check()?;
        if frame.payload.len() > FRAME_BYTES_MAX {
            return Err(WriteError::TooLarge { bytes: frame.payload.len() });
        }
        if frame.first_txn != self.next_txn {
            return Err(WriteError::OutOfOrder { expected: self.next_txn, found: frame.first_txn });
        }
        self.group.push(self.segment.header.salt, frame, 0);
        self.next_txn += u64::from(frame.txn_count);
        self.sealed = false;
        if self.group.bytes() >= GROUP_BYTES_MAX { self.write() } else { Ok(()) }
    }

    /// Makes every appended frame durable, with one write and one sync. Does nothing if they are.
    pub fn commit(&mut self) -> Result<(), WriteError> {
        self.flush(true)
    }

    /// Hands appended frames to the kernel. They then survive the death of the process, and after
    /// the next [`Log::commit`] a power cut too.
    pub fn write(&mut self) -> Result<(), WriteError> {
        self.flush(false)
    }

    /// Commits, then records durably that it did, so that later damage to the last group cannot
    /// pass for a torn tail. Does nothing if no frame was appended since the last seal.
    pub fn seal(&mut self) -> Result<(), WriteError> {
        self.commit()?;
        if !self.sealed {
            let seal = Frame { first_txn: self.next_txn, txn_count: 0, payload: &[] };
            self.group.push(self.segment.header.salt, seal, FrameHeader::SEAL);
            self.commit()?;
            self.sealed = true;
        }
        Ok(())
    }

    /// Commits, and sees that the next frame is the first of a segment: a new one, unless the
    /// present one is empty and its number is above `after`. The number is never `after` itself.
    /// Every earlier segment is then closed, and replay can start at the mark returned.
    pub fn checkpoint(&mut self, after: u64) -> Result<Mark, WriteError> {
        self.commit()?;
        let mut is_due =
            self.segment.end != self.segment.header.start() || self.mark().sequence() <= after;
        while is_due {
            self.failure = self.rotate().err();
            self.check()?;
            (self.sealed, is_due) = (true, self.mark().sequence() == after);
        }
        Ok(self.mark())
    }

    /// The start of the segment being written.
    pub fn mark(&self) -> Mark {
        Mark(self.segment.header)
    }

    /// The end of what has been written, up to which the log may be read while it goes on.
    pub(crate) fn tip(&self) -> Tip {
        Tip { mark: self.mark(), end: self.segment.end }
    }

    /// Work done since the log was opened.
    pub fn stats(&self) -> LogStats {
        self.segment.stats
    }

    fn check(&self) -> Result<(), WriteError> {
        self.failure.clone().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn flush(&mut self, sync: bool) -> Result<(), WriteError> {
        self.check()?;
        self.failure = self.write_group(sync).err();
        self.check()
    }

    fn write_group(&mut self, sync: bool) -> Result<(), DiskError> {
        if self.group.is_empty() {
            return if sync { self.segment.sync() } else { Ok(()) };
        }
        if self.segment.is_full_for(self.group.bytes()) {
            self.rotate()?;
        }
        self.segment.append(&mut self.group, sync)?;
        self.prepare_spare()
    }

    fn rotate(&mut self) -> Result<(), DiskError> {
        let spare = match self.spare.take() {
            Some(pending) => pending.take()?,
            None => Spare::make(&*self.disk, &self.dir, self.options.first_bytes())?,
        };
        self.segment.rotate(&*self.disk, &self.dir, spare)
    }

    /// Starts on the next segment once a quarter of this one is used, so that a world that writes
    /// little never pays for one.
    fn prepare_spare(&mut self) -> Result<(), DiskError> {
        let zeroed_bytes = self.segment.header.zeroed_bytes;
        let due = self.segment.end.offset > zeroed_bytes / 4;
        if due && self.options.prepare_ahead && self.spare.is_none() {
            let bytes = zeroed_bytes.saturating_mul(2).min(self.options.segment_bytes);
            self.spare = Some(PendingSpare::start(self.disk.clone(), &self.dir, bytes)?);
        }
        Ok(())
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log")
            .field("dir", &self.dir)
            .field("next_txn", &self.next_txn)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}
