//! A file that gets its name only once it is whole, durable and has been read back.
//!
//! Until then it is called [`DRAFT_FILE`], which nothing reads and the next draft replaces.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bytemuck::Zeroable;

use super::disk::{Block, Disk, DiskFile};
use super::error::{Context, DiskError};
use crate::limits::{BLOCK_BYTES, DRAFT_STEP_BYTES};

const DRAFT_FILE: &str = "draft";

/// A file in the making. Dropping it unfinished gives its space back.
pub(crate) struct Draft<'a> {
    disk: &'a dyn Disk,
    dir: &'a Path,
    path: PathBuf,
    file: Box<dyn DiskFile>,
    buffer: Vec<Block>,
    buffered: usize,
    written: u64,
    is_named: bool,
}

impl<'a> Draft<'a> {
    pub fn create(disk: &'a dyn Disk, dir: &'a Path) -> Result<Self, DiskError> {
        let path = dir.join(DRAFT_FILE);
        match disk.remove(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.doing("remove", &path)?,
        }
        let file = disk.create(&path).doing("create", &path)?;
        Ok(Self {
            disk,
            dir,
            path,
            file,
            buffer: Vec::new(),
            buffered: 0,
            written: 0,
            is_named: false,
        })
    }

    /// The bytes put so far.
    pub fn len(&self) -> u64 {
        self.written + self.buffered as u64
    }

    /// How many bytes must be put for `last` more to end on a block.
    pub fn padding_before(&self, last: usize) -> usize {
        (self.buffered + last).next_multiple_of(BLOCK_BYTES) - self.buffered - last
    }

    pub fn put(&mut self, mut bytes: &[u8]) -> Result<(), DiskError> {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(DRAFT_STEP_BYTES - self.buffered));
            let end = self.buffered + now.len();
            if self.buffer.len() * BLOCK_BYTES < end {
                self.buffer.resize(end.div_ceil(BLOCK_BYTES), Block::zeroed());
            }
            bytemuck::cast_slice_mut(&mut self.buffer)[self.buffered..end].copy_from_slice(now);
            (self.buffered, bytes) = (end, later);
            if end == DRAFT_STEP_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Each step is synced, so that a commit's cache flush never waits behind more than one.
    fn flush(&mut self) -> Result<(), DiskError> {
        assert!(self.buffered.is_multiple_of(BLOCK_BYTES), "a draft is whole blocks");
        let blocks = &self.buffer[..self.buffered / BLOCK_BYTES];
        self.file.write_and_sync(self.written, blocks).doing("write", &self.path)?;
        self.written += std::mem::take(&mut self.buffered) as u64;
        Ok(())
    }

    /// Reads the file back, and if `is_right` holds of its bytes, names it durably. A file that has
    /// the name already is replaced.
    pub fn finish(
        mut self,
        name: &str,
        is_right: impl FnOnce(&[u8]) -> bool,
    ) -> Result<PathBuf, DiskError> {
        if self.buffered > 0 {
            self.flush()?;
        }
        let bytes = self.disk.read(&self.path).doing("read back", &self.path)?;
        if bytes.len() as u64 != self.written || !is_right(&bytes) {
            let why = io::Error::other("the disk returned other bytes than were written; check it");
            return Err(why).doing("read back", &self.path);
        }
        drop(bytes);
        let target = self.dir.join(name);
        self.disk.rename(&self.path, &target).doing("create", &target)?;
        self.is_named = true;
        self.disk.sync_dir(self.dir).doing("sync", self.dir)?;
        Ok(target)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.is_named {
            // The error that left it unfinished is the one to report.
            let _ = self.disk.remove(&self.path);
        }
    }
}

/// Copies a file of whole blocks into `dir`, under the same name.
pub(crate) fn copy_into(disk: &dyn Disk, file: &Path, dir: &Path) -> Result<(), DiskError> {
    let bytes = disk.read(file).doing("read", file)?;
    disk.create_dir(dir).doing("create", dir)?;
    let mut draft = Draft::create(disk, dir)?;
    draft.put(&bytes)?;
    // Only a file that has been cut short needs this.
    draft.put(&vec![0; draft.padding_before(0)])?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    draft.finish(&name, |copy| copy.starts_with(&bytes)).map(drop)
}

/// Removes a file durably, so that files go in the order in which they are removed.
pub(crate) fn remove_durably(disk: &dyn Disk, file: &Path) -> Result<(), DiskError> {
    let dir = file.parent().expect("a file is in a directory");
    disk.remove(file).doing("remove", file)?;
    disk.sync_dir(dir).doing("sync", dir)
}

/// The names in a directory; none if it does not exist.
pub(crate) fn names_in(disk: &dyn Disk, dir: &Path) -> Result<Vec<String>, DiskError> {
    match disk.list(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing.doing("list", dir),
    }
}
