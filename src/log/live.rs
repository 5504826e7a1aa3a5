//! Reading a log that is being written, up to a place that its writer has passed.
//!
//! No block that holds a frame is written twice, so the bytes before that place stay as they are.
//! They are copied out, since the rest of the file goes on changing.

use std::ops::ControlFlow;

use super::error::{Context, OpenError};
use super::format::{Cursor, Mark};
use super::recovery::{Apply, Findings, Stretch};
use super::scan::SegmentFile;
use super::segments::{Segments, Stored};

/// The end of what a log has written so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tip {
    /// The start of the segment that it is in.
    pub mark: Mark,
    pub(super) end: Cursor,
}

/// Where the reading starts.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// At a snapshot's mark, or with none at the first segment.
    Mark(Option<Mark>),
    /// At the segment with this number, for a state that was itself read from this log.
    Segment(u64),
}

impl Tip {
    /// The last transaction before it.
    pub fn last_txn(&self) -> u64 {
        self.end.next_txn.saturating_sub(1)
    }

    /// Verifies the log from `start` to here, and passes its frames to `apply`.
    pub fn replay(
        &self,
        segments: &Segments<'_>,
        start: Start,
        apply: &mut Apply<'_>,
    ) -> Result<(), OpenError> {
        let (mut findings, until, mut flow) =
            (Findings::default(), Some(self.mark), ControlFlow::Continue(()));
        let closed: &mut Apply<'_> = &mut |frames| apply(frames).inspect(|&next| flow = next);
        match start {
            Start::Mark(Some(mark)) if mark.sequence() == self.mark.sequence() => {
                self.check_is(segments, mark)?
            }
            Start::Mark(from) => findings.replay(segments, Stretch { from, until }, closed)?,
            Start::Segment(sequence) if sequence < self.mark.sequence() => {
                let file = segments.read(sequence)?;
                let header = file.header(Some(self.mark.0.salt))?;
                findings.replay_from(segments, (file, header), until, closed)?
            }
            Start::Segment(_) => {}
        }
        if flow.is_break() || self.end == self.mark.0.start() {
            return Ok(());
        }
        let file = self.read(segments)?;
        let walk = file.walk(&self.mark.0, self.end.offset);
        match findings.apply(&file, self.mark.0, &walk, apply)? {
            ControlFlow::Break(()) => Ok(()),
            ControlFlow::Continue(()) => file.check_end(&walk, self.end, &file.path),
        }
    }

    fn check_is(&self, segments: &Segments<'_>, mark: Mark) -> Result<(), OpenError> {
        if mark == self.mark {
            return Ok(());
        }
        let reason = "the snapshot that starts here belongs to another history".to_owned();
        let file = segments.dir.join(self.mark.0.name().file_name());
        Err(OpenError::MisplacedSegment { file, reason })
    }

    /// The segment may have been closed and packed since.
    fn read(&self, segments: &Segments<'_>) -> Result<SegmentFile, OpenError> {
        let sequence = self.mark.sequence();
        let stored = segments.files.get(&sequence).ok_or_else(|| segments.missing(sequence))?;
        let Stored { name, path, is_packed } = stored[0].clone();
        if is_packed {
            return segments.read(sequence);
        }
        let bytes = segments.disk.read_start(&path, self.end.offset).doing("read", &path)?;
        Ok(SegmentFile { name, path, bytes: Box::new(bytes), is_packed, pack_fault: None })
    }
}
