//! The segment being written, and the hand-over from one segment to the next.
//!
//! Writes only move forward, a block at a time, so no sector that holds a frame is written twice.
//! A hand-over has four steps, each durable before the next begins: the old segment's frames, the
//! new header, the new name, and the old segment's successor mark. Only then may the new segment
//! take a frame. So a marked segment without a successor proves that one was lost.

use std::path::{Path, PathBuf};

use super::disk::{Block, Disk, DiskFile};
use super::error::{Context, DiskError};
use super::format::{Cursor, FRAMES_OFFSET, SPARE_FILE, SUCCESSOR_OFFSET, SegmentHeader};
use super::group::Group;
use super::spare::Spare;
use super::writer::LogStats;

pub(super) struct Segment {
    file: Box<dyn DiskFile>,
    path: PathBuf,
    pub header: SegmentHeader,
    /// The place after the last frame written.
    pub end: Cursor,
    durable_offset: u64,
    /// Totals since the log was opened, carried on from segment to segment.
    pub stats: LogStats,
}

impl Segment {
    /// Turns `spare` into the first segment of a new log.
    pub fn first(
        disk: &dyn Disk,
        dir: &Path,
        spare: Spare,
        first_txn: u64,
    ) -> Result<Segment, DiskError> {
        // Odd, so that a run of zeros never looks like the start of a frame.
        let salt = disk.draw_salt().doing("draw a salt for", dir)? | 1;
        let nothing = Cursor { offset: 0, chain: 0, next_txn: first_txn };
        let header = SegmentHeader::new(salt, 1, spare.bytes, nothing);
        Segment::install(disk, dir, spare, header, LogStats::default())
    }

    /// Opens a recovered segment, and makes durable whatever a killed process left unsynced in it.
    pub fn resume(
        disk: &dyn Disk,
        dir: &Path,
        header: SegmentHeader,
        end: Cursor,
    ) -> Result<Segment, DiskError> {
        let path = dir.join(header.name().file_name());
        let file = disk.open(&path).doing("open", &path)?;
        let mut segment =
            Segment { file, path, header, end, durable_offset: 0, stats: LogStats::default() };
        segment.sync()?;
        Ok(segment)
    }

    /// Ends this segment at `self.end`, and carries on in `spare`.
    pub fn rotate(&mut self, disk: &dyn Disk, dir: &Path, spare: Spare) -> Result<(), DiskError> {
        self.sync()?;
        let SegmentHeader { salt, sequence, .. } = self.header;
        let header = SegmentHeader::new(salt, sequence + 1, spare.bytes, self.end);
        let next = Segment::install(disk, dir, spare, header, self.stats)?;
        self.stats = next.stats;
        self.put(SUCCESSOR_OFFSET, &[self.header.successor_block()], true)?;
        *self = Segment { stats: self.stats, ..next };
        Ok(())
    }

    /// Whether `bytes` more would run past the zeroed part. An empty segment takes any amount.
    pub fn is_full_for(&self, bytes: usize) -> bool {
        self.end.offset > FRAMES_OFFSET && self.end.offset + bytes as u64 > self.header.zeroed_bytes
    }

    /// Writes `group` and empties it.
    pub fn append(&mut self, group: &mut Group, sync: bool) -> Result<(), DiskError> {
        let (blocks, end) = group.finish(self.header.sequence, self.end, self.durable_offset);
        self.put(self.end.offset, blocks, sync)?;
        group.clear();
        self.end = end;
        if sync {
            self.durable_offset = end.offset;
        }
        Ok(())
    }

    /// Makes every frame written so far durable. Does nothing if they are.
    pub fn sync(&mut self) -> Result<(), DiskError> {
        if self.durable_offset < self.end.offset {
            self.file.sync().doing("sync", &self.path)?;
            self.durable_offset = self.end.offset;
            self.stats.syncs += 1;
        }
        Ok(())
    }

    fn install(
        disk: &dyn Disk,
        dir: &Path,
        spare: Spare,
        header: SegmentHeader,
        stats: LogStats,
    ) -> Result<Segment, DiskError> {
        let mut segment = Segment {
            file: spare.file,
            path: dir.join(SPARE_FILE),
            header,
            end: header.start(),
            durable_offset: FRAMES_OFFSET,
            stats,
        };
        segment.put(0, &[header.block()], true)?;
        let path = dir.join(header.name().file_name());
        disk.rename(&segment.path, &path).doing("create", &path)?;
        disk.sync_dir(dir).doing("sync", dir)?;
        Ok(Segment { path, ..segment })
    }

    fn put(&mut self, offset: u64, blocks: &[Block], sync: bool) -> Result<(), DiskError> {
        if sync {
            self.file.write_and_sync(offset, blocks).doing("write and sync", &self.path)?;
            self.stats.syncs += 1;
        } else {
            self.file.write(offset, blocks).doing("write", &self.path)?;
        }
        self.stats.bytes_written += size_of_val(blocks) as u64;
        Ok(())
    }
}
