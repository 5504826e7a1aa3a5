//! Finding every fault in a log, and cutting a damaged log back to what can still be replayed.

use std::path::PathBuf;

use super::draft::{Draft, remove_durably};
use super::error::{Context, Damage, DiskError, OpenError};
use super::format::{Cursor, FRAMES_OFFSET, Mark, SUCCESSOR_OFFSET, SegmentHeader};
use super::recovery::{Apply, Findings};
use super::scan::SegmentFile;
use super::segments::Segments;
use crate::limits::BLOCK_BYTES;

impl Segments<'_> {
    /// Checks each segment by itself and against the next, so that one fault does not hide another.
    /// The end of the newest is left to a replay. Gives the marks of the sound headers too.
    /// The log is the one that most of them belong to.
    pub fn audit(&self) -> (Vec<(u64, OpenError)>, Vec<Mark>) {
        let (faults, marks) = self.audit_as(None);
        let foreign = faults.iter().filter(|f| matches!(f.1, OpenError::ForeignSegment { .. }));
        let foreign: Vec<_> = foreign.filter_map(|fault| self.mark(fault.0).ok()).collect();
        let votes = |mark: &&Mark| foreign.iter().filter(|m| m.0.salt == mark.0.salt).count();
        match foreign.iter().max_by_key(votes).filter(|rival| votes(rival) > marks.len()) {
            Some(rival) => self.audit_as(Some(rival.0.salt)),
            None => (faults, marks),
        }
    }

    /// Without a salt, that of the newest sound header is taken.
    fn audit_as(&self, salt: Option<u64>) -> (Vec<(u64, OpenError)>, Vec<Mark>) {
        let (mut faults, mut marks) = (Vec::new(), Vec::<Mark>::new());
        // The number and, if it is sound, the header of the segment checked last.
        let mut later: Option<(u64, Option<SegmentHeader>)> = None;
        for &sequence in self.files.keys().rev() {
            if let Some((gap_end, _)) = later.filter(|later| later.0 != sequence + 1) {
                faults.push((gap_end - 1, self.missing(gap_end - 1)));
            }
            let next = later.and_then(|later| later.1).filter(|h| h.sequence == sequence + 1);
            later = Some((sequence, None));
            let checked = self.read(sequence).and_then(|file| {
                let header = file.header(salt.or(marks.first().map(|newest| newest.0.salt)))?;
                later = Some((sequence, Some(header)));
                marks.push(Mark(header));
                self.audit_one(&file, &header, next)
            });
            faults.extend(checked.err().map(|fault| (sequence, fault)));
        }
        faults.reverse();
        (faults, marks)
    }

    fn audit_one(
        &self,
        file: &SegmentFile,
        header: &SegmentHeader,
        next: Option<SegmentHeader>,
    ) -> Result<(), OpenError> {
        // A hand-over that a crash cut off may leave a last segment of any length.
        if header.sequence < self.newest() {
            file.check_length(header.zeroed_bytes)?;
        }
        if let Some(next) = next {
            let (end, path) = (next.previous(), self.dir.join(next.name().file_name()));
            file.check_end(&file.walk(header, end.offset), end, &path)?;
        }
        match file.pack_fault {
            Some(_) => Err(file.damaged(0, Damage::Packed, header.first_txn, None)),
            None => Ok(()),
        }
    }

    /// The last transaction of which the files hold any trace.
    fn last_txn_seen(&self, salt: u64) -> u64 {
        let newest = self.read(self.newest()).ok().and_then(|file| {
            let last = file.headers_in(salt, FRAMES_OFFSET, file.written_end(0)).last()?;
            Some(last.first_txn.saturating_add(last.txn_count.into()))
        });
        let is_foreign = self.mark(self.newest()).is_ok_and(|mark| mark.0.salt != salt);
        let named = self.first_txn(self.newest()).filter(|_| !is_foreign);
        newest.max(named).unwrap_or(0).saturating_sub(1)
    }
}

/// How far a damaged log can be replayed from one starting point.
pub(crate) struct Salvage {
    /// The segment that is to become the newest, and where it is to end.
    last: (SegmentHeader, Cursor),
    /// The first segment, if its header is to be written again from the snapshot's copy.
    mended: Option<Mark>,
    /// The last transaction of which the log holds any trace.
    pub last_txn_seen: u64,
    /// Whether the replay reached the log's end, with nothing to mend.
    pub is_whole: bool,
    /// The segment before a mended one, if the log does not lead from there to it.
    pub gap: Option<u64>,
}

/// The segment at `mark`, with the header that it should have. A missing one is empty.
fn mend(segments: &Segments<'_>, Mark(header): Mark) -> SegmentFile {
    let found = segments.read(header.sequence).ok();
    let is_closed = found.as_ref().is_some_and(|file| file.is_packed);
    let mut bytes = found.map_or(Vec::new(), |file| file.bytes.to_vec());
    bytes.resize(bytes.len().max(header.zeroed_bytes as usize), 0);
    bytes[..BLOCK_BYTES].copy_from_slice(&header.block().0);
    if is_closed {
        bytes[BLOCK_BYTES..2 * BLOCK_BYTES].copy_from_slice(&header.successor_block().0);
    }
    let (name, bytes) = (header.name(), Box::new(bytes));
    let path = segments.dir.join(name.file_name());
    SegmentFile { name, path, bytes, is_packed: false, pack_fault: None }
}

impl Salvage {
    /// Replays as far as can be done from `from`. It only reads.
    pub fn plan(
        segments: &Segments<'_>,
        from: Option<Mark>,
        apply: &mut Apply<'_>,
    ) -> Result<Self, OpenError> {
        let mended = from.filter(|mark| segments.mark(mark.sequence()).ok() != Some(*mark));
        let file = match mended {
            Some(mark) => mend(segments, mark),
            None => segments.read(from.map_or(1, |mark| mark.sequence()))?,
        };
        let (header, mut findings) = (file.header(None)?, Findings::default());
        let replayed = findings.replay_from(segments, (file, header), None, apply);
        let last = findings.reached.expect("the first segment is always walked");
        let is_whole = replayed.is_ok() && mended.is_none();
        // A later release can read what this one cannot, so that is not for cutting off.
        if let Err(newer @ OpenError::NewerFormat { .. }) = replayed
            && !SegmentHeader::has_damaged_version(&segments.read(last.0.sequence + 1)?.bytes)
        {
            return Err(newer);
        }
        let leads_to = |next: SegmentHeader| {
            let file = segments.read(next.sequence - 1)?;
            segments.audit_one(&file, &file.header(Some(next.salt))?, Some(next))
        };
        let has_earlier = |mark: &Mark| segments.files.range(..mark.sequence()).next().is_some();
        let gap = mended.filter(|mark| has_earlier(mark) && leads_to(mark.0).is_err());
        let (gap, last_txn_seen) =
            (gap.map(|m| m.sequence() - 1), segments.last_txn_seen(header.salt));
        Ok(Self { last, mended, last_txn_seen, is_whole, gap })
    }

    /// The last transaction that is kept.
    pub fn last_txn(&self) -> u64 {
        self.last.1.next_txn.saturating_sub(1)
    }

    pub fn log_id(&self) -> u32 {
        Mark(self.last.0).log_id()
    }

    /// Whether the cut replaces or removes a segment.
    pub fn replaces(&self, sequence: u64) -> bool {
        (sequence >= self.last.0.sequence && !self.is_whole)
            || self.mended.is_some_and(|mark| mark.sequence() == sequence)
    }

    /// Whether the snapshot's own segment is damaged, missing or another log's.
    pub fn needs_mending(&self) -> bool {
        self.mended.is_some()
    }

    /// The files that [`cut`](Self::cut) replaces or removes. They must be copied aside first.
    pub fn files(&self, segments: &Segments<'_>) -> Vec<PathBuf> {
        let hit = segments.files.iter().filter(|(sequence, _)| self.replaces(**sequence));
        hit.flat_map(|(_, files)| files.iter().map(|file| file.path.clone())).collect()
    }

    /// Makes the log end after the last transaction kept. If this is cut off, the log is refused or
    /// ends there, and a new plan keeps as much.
    pub fn cut(&self, segments: &Segments<'_>) -> Result<(), OpenError> {
        if self.is_whole {
            return Ok(());
        }
        let (disk, (header, end)) = (segments.disk, self.last);
        disk.create_dir(&segments.dir).doing("create", &segments.dir)?;
        for (_, files) in segments.files.range(header.sequence + 1..).rev() {
            files.iter().try_for_each(|file| remove_durably(disk, &file.path))?;
        }
        let last = match self.mended {
            Some(mark) if mark.0 == header => mend(segments, mark),
            Some(mark) => {
                replace(segments, &mark.0, mend(segments, mark).bytes.to_vec())?;
                segments.read(header.sequence)?
            }
            None => segments.read(header.sequence)?,
        };
        let mut kept = last.bytes[..last.bytes.len().min(end.offset as usize)].to_vec();
        drop(last);
        kept.resize(kept.len().max(header.zeroed_bytes as usize), 0);
        kept[SUCCESSOR_OFFSET as usize..FRAMES_OFFSET as usize].fill(0);
        Ok(replace(segments, &header, kept)?)
    }
}

/// Makes `bytes` the only file of a segment.
fn replace(
    segments: &Segments<'_>,
    header: &SegmentHeader,
    mut bytes: Vec<u8>,
) -> Result<(), DiskError> {
    let (disk, dir) = (segments.disk, &segments.dir);
    bytes.resize(bytes.len().next_multiple_of(BLOCK_BYTES), 0);
    let mut draft = Draft::create(disk, dir)?;
    draft.put(&bytes)?;
    let path = draft.finish(&header.name().file_name(), |file| file == bytes)?;
    let others = segments.files.get(&header.sequence).into_iter().flatten();
    others.filter(|file| file.path != path).try_for_each(|file| remove_durably(disk, &file.path))
}
