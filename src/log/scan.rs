//! Reads one segment: checks its header, follows its chain of frames, and searches past a break.
//!
//! Only reads. No length is believed before the header that holds it has verified.

use std::path::{Path, PathBuf};

use super::disk::{Disk, FileBytes};
use super::error::{Context, Damage, DiskError, OpenError};
use super::format::{
    Cursor, FRAME_ALIGN, FRAME_HEADER_BYTES, FRAMES_OFFSET, FrameHeader, HeaderFault,
    SegmentHeader, SegmentName, payload_checksum,
};
use super::segments::Stored;
use super::{Frame, pack};

/// A segment's bytes, nothing about them verified.
pub(super) struct SegmentFile {
    pub name: SegmentName,
    pub path: PathBuf,
    pub bytes: FileBytes,
    pub is_packed: bool,
    /// What is wrong with a packed file. `bytes` are then as much as unpacks.
    pub pack_fault: Option<HeaderFault>,
}

/// How far a segment's chain reaches, and the frames on the way.
pub(super) struct Walk<'a> {
    /// Without the seals.
    pub frames: Vec<Frame<'a>>,
    /// Where each of them begins.
    pub starts: Vec<Cursor>,
    pub end: Cursor,
    pub last_flags: u64,
    /// What is wrong at `end`, unless the walk stopped there by request.
    pub broken_by: Option<Damage>,
}

impl SegmentFile {
    pub fn read(disk: &dyn Disk, stored: &Stored) -> Result<SegmentFile, DiskError> {
        let Stored { name, path, is_packed } = stored.clone();
        let (mut bytes, mut pack_fault) = (disk.read(&path).doing("read", &path)?, None);
        if is_packed {
            let plain = pack::read(&bytes).inspect_err(|&fault| pack_fault = Some(fault));
            bytes = Box::new(plain.unwrap_or_else(|_| pack::read_remains(&bytes)));
        }
        Ok(SegmentFile { name, path, bytes, is_packed, pack_fault })
    }

    /// The header, if the segment is under its own name and has the log's `salt`.
    pub fn header(&self, salt: Option<u64>) -> Result<SegmentHeader, OpenError> {
        let header = match (self.pack_fault, SegmentHeader::read(&self.bytes)) {
            (Some(HeaderFault::Newer(version)), _) | (None, Err(HeaderFault::Newer(version))) => {
                return Err(OpenError::NewerFormat { file: self.path.clone(), version });
            }
            (_, Ok(header)) => header,
            _ => {
                self.check_length(FRAMES_OFFSET)?;
                return Err(self.damaged(0, Damage::SegmentHeader, self.name.first_txn, None));
            }
        };
        if salt.is_some_and(|salt| salt != header.salt) {
            return Err(OpenError::ForeignSegment { file: self.path.clone() });
        }
        if header.name() != self.name {
            let reason = format!("it was written as {}", header.name().file_name());
            return Err(OpenError::MisplacedSegment { file: self.path.clone(), reason });
        }
        Ok(header)
    }

    /// Checks that a plain segment is no shorter than `least`.
    pub fn check_length(&self, least: u64) -> Result<(), OpenError> {
        match self.bytes.len() as u64 {
            length if length < least && !self.is_packed => {
                Err(self.damaged(length, Damage::Truncated, self.name.first_txn, None))
            }
            _ => Ok(()),
        }
    }

    /// Whether another segment is known to have followed. Only a closed segment is packed.
    pub fn has_successor(&self, header: &SegmentHeader) -> bool {
        self.is_packed || header.has_successor(&self.bytes)
    }

    /// Follows the chain until it breaks or reaches the offset `limit`.
    pub fn walk(&self, header: &SegmentHeader, limit: u64) -> Walk<'_> {
        // A segment's header does the work of a seal for all that came before it.
        let last_flags = FrameHeader::SEAL | FrameHeader::ENDS_WRITE;
        let (frames, starts, end) = (Vec::new(), Vec::new(), header.start());
        let mut walk = Walk { frames, starts, end, last_flags, broken_by: None };
        while walk.end.offset < limit {
            let (frame_header, frame) = match self.frame_at(header.salt, walk.end) {
                Ok(found) => found,
                Err(damage) => return Walk { broken_by: Some(damage), ..walk },
            };
            if frame_header.flags & FrameHeader::SEAL == 0 {
                walk.frames.push(frame);
                walk.starts.push(walk.end);
            }
            walk.end = frame_header.after(walk.end.offset);
            walk.last_flags = frame_header.flags;
        }
        walk
    }

    /// Checks a walk against `end`, where `successor` says that the segment ends. All of that was
    /// durable.
    pub fn check_end(
        &self,
        walk: &Walk<'_>,
        end: Cursor,
        successor: &Path,
    ) -> Result<(), OpenError> {
        if let Some(damage) = walk.broken_by {
            let Cursor { offset, next_txn, .. } = walk.end;
            let damage = self.pack_fault.map_or(damage, |_| Damage::Packed);
            return Err(self.damaged(offset, damage, next_txn, Some(end.next_txn)));
        }
        if walk.end != end {
            let reason = format!("it continues a different copy of {}", self.name.file_name());
            return Err(OpenError::MisplacedSegment { file: successor.to_owned(), reason });
        }
        Ok(())
    }

    /// The frame at `cursor`, if it is whole and follows from the one before.
    fn frame_at(&self, salt: u64, cursor: Cursor) -> Result<(FrameHeader, Frame<'_>), Damage> {
        let start = cursor.offset as usize + FRAME_HEADER_BYTES;
        let rest = self.bytes.get(start..).ok_or(Damage::Truncated)?;
        let header = FrameHeader::read(&self.bytes, salt, self.name.sequence, cursor.offset)
            .ok_or(Damage::FrameHeader)?;
        if header.previous != cursor.chain || header.first_txn != cursor.next_txn {
            return Err(Damage::Chain);
        }
        let payload = rest.get(..header.payload_bytes as usize).ok_or(Damage::Truncated)?;
        if payload_checksum(salt, payload) != header.payload_checksum {
            return Err(Damage::Payload);
        }
        Ok((header, Frame { first_txn: header.first_txn, txn_count: header.txn_count, payload }))
    }

    /// Every genuine frame header that begins in `from..to`, chained or not.
    pub fn headers_in(&self, salt: u64, from: u64, to: u64) -> impl Iterator<Item = FrameHeader> {
        (from..to).step_by(FRAME_ALIGN).filter_map(move |offset| {
            FrameHeader::read(&self.bytes, salt, self.name.sequence, offset)
        })
    }

    /// The offset after the last byte that is not zero, or `from` if there is none after it.
    pub fn written_end(&self, from: u64) -> u64 {
        const ZEROS: [u8; 1024] = [0; 1024];
        let mut rest = self.bytes.get(from as usize..).unwrap_or_default();
        while let Some(shorter) = rest.strip_suffix(&ZEROS) {
            rest = shorter;
        }
        from + rest.iter().rposition(|&byte| byte != 0).map_or(0, |last| last as u64 + 1)
    }

    /// The refusal for damage at `offset` to transactions from `first_txn` up to before `next_txn`.
    pub fn damaged(
        &self,
        offset: u64,
        damage: Damage,
        first_txn: u64,
        next_txn: Option<u64>,
    ) -> OpenError {
        let last_txn = next_txn.filter(|&next| next > first_txn).map(|next| next - 1);
        OpenError::Damaged { file: self.path.clone(), offset, damage, first_txn, last_txn }
    }
}
