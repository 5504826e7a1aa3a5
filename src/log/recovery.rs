//! Decides what a log directory holds, and readies it for writing.
//!
//! [`Findings::replay`] only reads. Where the chain of frames breaks it asks one question: does anything
//! written later say that this place was durable? A later frame's durable offset may, and so does
//! the header of a later segment. If so, that is damage. If not, it is a torn tail.
//!
//! [`Findings::settle`] then writes, and may be cut off at any step and run again. It never erases
//! a torn tail or writes near one. It ends the segment before the tail, for good.

use std::fmt;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::Frame;
use super::disk::Disk;
use super::error::{Context, DiskError, OpenError};
use super::format::{
    Cursor, FRAMES_OFFSET, FrameHeader, Mark, SPARE_FILE, STARTED_FILE, SegmentHeader,
};
use super::scan::{SegmentFile, Walk};
use super::segment::Segment;
use super::segments::Segments;
use super::spare::Spare;

/// What opening a log found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    /// Frames replayed, not counting seals.
    pub frames: u64,
    /// The last transaction replayed, or 0.
    pub last_txn: u64,
    /// Payload bytes replayed.
    pub bytes: u64,
    /// The unfinished write that was dropped, if there was one.
    pub torn_tail: Option<TornTail>,
}

/// The remains of a write that a crash cut off before it was known to be durable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TornTail {
    /// The segment.
    pub file: PathBuf,
    /// Where the remains begin.
    pub offset: u64,
    /// From there to the last byte that is not zero.
    pub bytes: u64,
}

impl fmt::Display for TornTail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TornTail { file, offset, bytes } = self;
        let file = file.display();
        write!(f, "dropped {bytes} bytes of an unfinished write at offset {offset} of {file}")
    }
}

/// A frame that the engine cannot apply.
pub(crate) struct Refused {
    /// Its position among the frames given.
    pub at: usize,
    pub reason: String,
}

/// Takes the verified frames of one segment, and may end the replay.
pub(crate) type Apply<'a> = dyn FnMut(&[Frame<'_>]) -> Result<ControlFlow<()>, Refused> + 'a;

/// A part of a log. The default is all of it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stretch {
    pub from: Option<Mark>,
    /// The segment here is not read, so it may be in use.
    pub until: Option<Mark>,
}

/// What a replay has found, up to its end or to the error that stopped it.
#[derive(Default)]
pub(crate) struct Findings {
    pub recovery: Recovery,
    started: bool,
    /// Files that hold no frames: a spare, and a segment whose hand-over did not finish.
    leftovers: Vec<PathBuf>,
    before_newest: Option<PathBuf>,
    /// The last segment walked, and the place after the last frame applied.
    pub(super) reached: Option<(SegmentHeader, Cursor)>,
    last_flags: u64,
}

impl Findings {
    /// Verifies a stretch of the log and passes its frames to `apply`. The frames before any damage
    /// are applied before it is reported.
    pub fn replay(
        &mut self,
        segments: &Segments<'_>,
        Stretch { from, until }: Stretch,
        apply: &mut Apply<'_>,
    ) -> Result<(), OpenError> {
        self.started = segments.has_started;
        self.leftovers.extend(segments.has_spare.then(|| segments.dir.join(SPARE_FILE)));
        let first = from.map_or(1, |mark| mark.sequence());
        let is_new = from.is_none() && !self.started && segments.files.is_empty();
        if is_new || until.is_some_and(|until| until.sequence() <= first) {
            return Ok(());
        }
        let file = segments.read(first)?;
        let header = file.header(None)?;
        if from.is_some_and(|mark| mark.0 != header) {
            let reason = "the snapshot that starts here belongs to another history".to_owned();
            return Err(OpenError::MisplacedSegment { file: file.path, reason });
        }
        self.replay_from(segments, (file, header), until, apply)
    }

    pub(super) fn replay_from(
        &mut self,
        segments: &Segments<'_>,
        (mut file, mut header): (SegmentFile, SegmentHeader),
        until: Option<Mark>,
        apply: &mut Apply<'_>,
    ) -> Result<(), OpenError> {
        let mut ahead = None;
        loop {
            let successor = self.successor(segments, (&file, &header), until, ahead.take());
            let end = successor.as_ref().ok().and_then(Option::as_ref).map(|s| s.1.previous());
            let walk = file.walk(&header, end.map_or(u64::MAX, |end| end.offset));
            let applied = rayon::in_place_scope(|scope| {
                // Unpacking takes one thread, and about as long as applying takes two.
                let sequence = header.sequence + 2;
                let is_wanted = until.is_none_or(|until| sequence < until.sequence());
                if is_wanted && segments.files.get(&sequence).is_some_and(|it| it[0].is_packed) {
                    let ahead = &mut ahead;
                    scope.spawn(move |_| *ahead = Some(segments.read(sequence)));
                }
                self.apply(&file, header, &walk, apply)
            });
            if applied?.is_break() {
                return Ok(());
            }
            file.check_length(header.zeroed_bytes)?;
            let Some((next, next_header)) = successor? else {
                return self.judge_tail(&file, &header, &walk);
            };
            let next_path = segments.dir.join(next_header.name().file_name());
            file.check_end(&walk, next_header.previous(), &next_path)?;
            let Some(next) = next else { return Ok(()) };
            self.before_newest = (!file.is_packed).then_some(file.path);
            (file, header) = (next, next_header);
        }
    }

    /// The segment after `file`, unless `file` is the newest. At `until` only its header is given.
    fn successor(
        &mut self,
        segments: &Segments<'_>,
        (file, header): (&SegmentFile, &SegmentHeader),
        until: Option<Mark>,
        read_ahead: Option<Result<SegmentFile, OpenError>>,
    ) -> Result<Option<(Option<SegmentFile>, SegmentHeader)>, OpenError> {
        let (sequence, is_marked) = (header.sequence + 1, file.has_successor(header));
        if let Some(until) = until.filter(|until| until.sequence() == sequence) {
            return Ok(Some((None, until.0)));
        }
        if sequence > segments.newest() && !is_marked {
            return Ok(None);
        }
        let next = read_ahead.unwrap_or_else(|| segments.read(sequence))?;
        let next_header = next.header(Some(header.salt));
        if sequence == segments.newest()
            && matches!(next_header, Ok(_) | Err(OpenError::Damaged { .. }))
            && !is_marked
            && !next.is_packed
            && next.headers_in(header.salt, FRAMES_OFFSET, next.bytes.len() as u64).next().is_none()
        {
            self.leftovers.push(next.path);
            return Ok(None);
        }
        Ok(Some((Some(next), next_header?)))
    }

    pub(super) fn apply(
        &mut self,
        file: &SegmentFile,
        header: SegmentHeader,
        walk: &Walk<'_>,
        apply: &mut Apply<'_>,
    ) -> Result<ControlFlow<()>, OpenError> {
        let applied = apply(&walk.frames);
        let end = applied.as_ref().map_or_else(|refused| walk.starts[refused.at], |_| walk.end);
        (self.reached, self.last_flags) = (Some((header, end)), walk.last_flags);
        self.recovery.last_txn = end.next_txn.saturating_sub(1);
        self.recovery.frames += walk.frames.len() as u64;
        self.recovery.bytes += walk.frames.iter().map(|f| f.payload.len() as u64).sum::<u64>();
        applied.map_err(|Refused { reason, .. }| OpenError::Apply {
            file: file.path.clone(),
            offset: end.offset,
            first_txn: end.next_txn,
            reason,
        })
    }

    /// Looks past the break in the newest segment, the only one that may have a torn tail.
    fn judge_tail(
        &mut self,
        file: &SegmentFile,
        header: &SegmentHeader,
        walk: &Walk<'_>,
    ) -> Result<(), OpenError> {
        let Cursor { offset, next_txn, .. } = walk.end;
        let written_end = file.written_end(offset);
        // Durable offsets and transactions only rise, so the last header says the most.
        if let Some(last) = file.headers_in(header.salt, offset, written_end).last()
            && last.durable_offset > offset
        {
            let damage = walk.broken_by.expect("a walk without a limit ends at a break");
            let log_end = last.first_txn.saturating_add(last.txn_count.into());
            return Err(file.damaged(offset, damage, next_txn, Some(log_end)));
        }
        self.recovery.torn_tail = (written_end > offset).then(|| TornTail {
            file: file.path.clone(),
            offset,
            bytes: written_end - offset,
        });
        Ok(())
    }

    /// Makes all that was replayed durable. Returns the segment to write to, made with
    /// `new_bytes` if a new one is needed, and whether the log is sealed.
    pub(super) fn settle(
        &self,
        disk: &dyn Disk,
        dir: &Path,
        new_bytes: u64,
        first_txn: u64,
    ) -> Result<(Segment, bool), DiskError> {
        if !self.started {
            disk.create_dir(dir).doing("create", dir)?;
        }
        for path in &self.leftovers {
            disk.remove(path).doing("remove", path)?;
        }
        // A killed process may have left the newest name, or the mark that points to it, unsynced.
        disk.sync_dir(dir).doing("sync", dir)?;
        if let Some(path) = &self.before_newest {
            disk.open(path).and_then(|mut file| file.sync()).doing("sync", path)?;
        }
        let settled = match self.reached {
            None => {
                (Segment::first(disk, dir, Spare::make(disk, dir, new_bytes)?, first_txn)?, true)
            }
            Some((header, end)) => {
                let last_flags = self.last_flags;
                let mut segment = Segment::resume(disk, dir, header, end)?;
                // A write that lost its end can leave no remains, and still stop inside a block.
                let torn =
                    self.recovery.torn_tail.is_some() || last_flags & FrameHeader::ENDS_WRITE == 0;
                if torn {
                    segment.rotate(disk, dir, Spare::make(disk, dir, new_bytes)?)?;
                }
                (segment, torn || last_flags & FrameHeader::SEAL != 0)
            }
        };
        if !self.started {
            let path = dir.join(STARTED_FILE);
            disk.create(&path).doing("create", &path)?;
            disk.sync_dir(dir).doing("sync", dir)?;
        }
        Ok(settled)
    }
}
