//! Reads one segment: checks its header, follows its chain of frames, and searches past a break.
//!
//! Only reads. No length is believed before the header that holds it has verified.

use std::path::{Path, PathBuf};

use super::Frame;
use super::disk::{Disk, FileBytes};
use super::error::{Context, Damage, OpenError};
use super::format::{
    Cursor, FRAME_ALIGN, FRAME_HEADER_BYTES, FRAMES_OFFSET, FrameHeader, HeaderFault,
    SegmentHeader, SegmentName, payload_checksum,
};

/// A segment's bytes, nothing about them verified.
pub(super) struct SegmentFile {
    pub name: SegmentName,
    pub path: PathBuf,
    pub bytes: FileBytes,
}

impl SegmentFile {
    pub fn read(disk: &dyn Disk, dir: &Path, name: SegmentName) -> Result<SegmentFile, OpenError> {
        let path = dir.join(name.file_name());
        let bytes = disk.read(&path).doing("read", &path)?;
        Ok(SegmentFile { name, path, bytes })
    }

    /// The header, if the segment is at full length, under its own name and has the log's `salt`.
    pub fn header(&self, salt: Option<u64>) -> Result<SegmentHeader, OpenError> {
        let length = self.bytes.len() as u64;
        let truncated = || self.damaged(length, Damage::Truncated, self.name.first_txn, None);
        let header = SegmentHeader::read(&self.bytes).map_err(|fault| match fault {
            HeaderFault::Newer(version) => {
                OpenError::NewerFormat { file: self.path.clone(), version }
            }
            HeaderFault::Invalid if length < FRAMES_OFFSET => truncated(),
            HeaderFault::Invalid => {
                self.damaged(0, Damage::SegmentHeader, self.name.first_txn, None)
            }
        })?;
        if salt.is_some_and(|salt| salt != header.salt) {
            return Err(OpenError::ForeignSegment { file: self.path.clone() });
        }
        if header.name() != self.name {
            let reason = format!("it was written as {}", header.name().file_name());
            return Err(OpenError::MisplacedSegment { file: self.path.clone(), reason });
        }
        if length < header.zeroed_bytes {
            return Err(truncated());
        }
        Ok(header)
    }

    /// The frame at `cursor`, if it is whole and follows from the one before.
    pub fn frame_at(&self, salt: u64, cursor: Cursor) -> Result<(FrameHeader, Frame<'_>), Damage> {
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
