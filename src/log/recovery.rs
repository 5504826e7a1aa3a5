//! Decides what a log directory holds, and readies it for writing.
//!
//! [`replay`] only reads. Where the chain of frames breaks it asks one question: does anything
//! written later say that this place was durable? A later frame's durable offset may, and so does
//! the header of a later segment. If so, that is damage. If not, it is a torn tail.
//!
//! [`Findings::settle`] then writes, and may be cut off at any step and run again. It never erases
//! a torn tail or writes near one. It ends the segment before the tail, for good.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Frame;
use super::disk::Disk;
use super::error::{Context, Damage, DiskError, OpenError};
use super::format::{
    Cursor, FRAMES_OFFSET, FrameHeader, SPARE_FILE, STARTED_FILE, SegmentHeader, SegmentName,
};
use super::scan::SegmentFile;
use super::segment::Segment;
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

type Apply<'a> = dyn FnMut(Frame<'_>) -> Result<(), String> + 'a;

/// The verdict on a directory that may be opened.
#[derive(Default)]
pub(super) struct Findings {
    pub recovery: Recovery,
    started: bool,
    /// Files that hold no frames: a spare, and a segment whose hand-over did not finish.
    leftovers: Vec<PathBuf>,
    before_newest: Option<PathBuf>,
    newest: Option<(SegmentHeader, Walk)>,
}

/// How far a segment's chain reaches.
#[derive(Clone, Copy)]
struct Walk {
    end: Cursor,
    last_flags: u64,
    /// What is wrong at `end`, unless the walk stopped there by request.
    broken_by: Option<Damage>,
}

/// Verifies the whole log and passes each frame to `apply`.
pub(super) fn replay(
    disk: &dyn Disk,
    dir: &Path,
    apply: &mut Apply<'_>,
) -> Result<Findings, OpenError> {
    let listing = match disk.list(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listing => listing.doing("list", dir)?,
    };
    let has = |name| listing.iter().any(|entry| entry == name);
    let mut findings = Findings { started: has(STARTED_FILE), ..Findings::default() };
    findings.leftovers.extend(has(SPARE_FILE).then(|| dir.join(SPARE_FILE)));
    let missing = |sequence| OpenError::MissingSegment { dir: dir.to_owned(), sequence };

    let names = segment_names(dir, &listing)?;
    let Some(&first) = names.first() else {
        return if findings.started { Err(missing(1)) } else { Ok(findings) };
    };
    let mut file = SegmentFile::read(disk, dir, first)?;
    let mut header = file.header(None)?;
    for (index, &name) in names.iter().enumerate().skip(1) {
        let next = SegmentFile::read(disk, dir, name)?;
        let next_header = next.header(Some(header.salt));
        if index + 1 == names.len()
            && matches!(next_header, Ok(_) | Err(OpenError::Damaged { .. }))
            && !header.has_successor(&file.bytes)
            && next.headers_in(header.salt, FRAMES_OFFSET, next.bytes.len() as u64).next().is_none()
        {
            findings.leftovers.push(next.path);
            break;
        }
        let next_header = next_header?;
        findings.replay_ended(&file, &header, next_header.previous(), &next.path, apply)?;
        findings.before_newest = Some(file.path);
        (file, header) = (next, next_header);
    }
    if header.has_successor(&file.bytes) {
        return Err(missing(header.sequence + 1));
    }
    findings.replay_newest(&file, &header, apply)?;
    Ok(findings)
}

/// The segments in `listing`, in order, if they are numbered from 1 with no gap and no repeat.
fn segment_names(dir: &Path, listing: &[String]) -> Result<Vec<SegmentName>, OpenError> {
    let mut names: Vec<_> = listing.iter().filter_map(|name| SegmentName::parse(name)).collect();
    names.sort_unstable();
    for (sequence, name) in (1..).zip(&names) {
        if name.sequence > sequence {
            return Err(OpenError::MissingSegment { dir: dir.to_owned(), sequence });
        }
        if name.sequence < sequence {
            let reason = format!("the next segment should be number {sequence}");
            return Err(OpenError::MisplacedSegment { file: dir.join(name.file_name()), reason });
        }
    }
    Ok(names)
}

impl Findings {
    /// Replays a segment that its successor says ends at `end`. All of that was durable.
    fn replay_ended(
        &mut self,
        file: &SegmentFile,
        header: &SegmentHeader,
        end: Cursor,
        successor: &Path,
        apply: &mut Apply<'_>,
    ) -> Result<(), OpenError> {
        let walk = self.walk(file, header, end.offset, apply)?;
        if let Some(damage) = walk.broken_by {
            let Cursor { offset, next_txn, .. } = walk.end;
            return Err(file.damaged(offset, damage, next_txn, Some(end.next_txn)));
        }
        if walk.end != end {
            let reason = format!("it continues a different copy of {}", file.name.file_name());
            return Err(OpenError::MisplacedSegment { file: successor.to_owned(), reason });
        }
        Ok(())
    }

    /// Replays the newest segment, the only one that may have a torn tail.
    fn replay_newest(
        &mut self,
        file: &SegmentFile,
        header: &SegmentHeader,
        apply: &mut Apply<'_>,
    ) -> Result<(), OpenError> {
        let walk = self.walk(file, header, u64::MAX, apply)?;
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
        self.recovery.last_txn = next_txn - 1;
        self.recovery.torn_tail = (written_end > offset).then(|| TornTail {
            file: file.path.clone(),
            offset,
            bytes: written_end - offset,
        });
        self.newest = Some((*header, walk));
        Ok(())
    }

    /// Applies frames until the chain breaks or reaches the offset `limit`.
    fn walk(
        &mut self,
        file: &SegmentFile,
        header: &SegmentHeader,
        limit: u64,
        apply: &mut Apply<'_>,
    ) -> Result<Walk, OpenError> {
        // A segment's header does the work of a seal for all that came before it.
        let last_flags = FrameHeader::SEAL | FrameHeader::ENDS_WRITE;
        let mut walk = Walk { end: header.start(), last_flags, broken_by: None };
        while walk.end.offset < limit {
            let (frame_header, frame) = match file.frame_at(header.salt, walk.end) {
                Ok(found) => found,
                Err(damage) => return Ok(Walk { broken_by: Some(damage), ..walk }),
            };
            if frame_header.flags & FrameHeader::SEAL == 0 {
                apply(frame).map_err(|reason| OpenError::Apply {
                    file: file.path.clone(),
                    offset: walk.end.offset,
                    first_txn: frame.first_txn,
                    reason,
                })?;
                self.recovery.frames += 1;
                self.recovery.bytes += frame.payload.len() as u64;
            }
            walk.end = frame_header.after(walk.end.offset);
            walk.last_flags = frame_header.flags;
        }
        Ok(walk)
    }

    /// Makes all that was replayed durable. Returns the segment to write to, made with
    /// `new_bytes` if a new one is needed, and whether the log is sealed.
    pub fn settle(
        &self,
        disk: &dyn Disk,
        dir: &Path,
        new_bytes: u64,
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
        let settled = match self.newest {
            None => (Segment::first(disk, dir, Spare::make(disk, dir, new_bytes)?)?, true),
            Some((header, Walk { end, last_flags, .. })) => {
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
