//! The real disk.
//!
//! Writes bypass the page cache where the file system allows it: that takes a third less CPU, and
//! the cache can then never show recovery bytes that the drive refused. Short and interrupted
//! writes are continued. A sync that failed is never tried again.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{Advice, OFlags, fadvise, fcntl_getfl, fcntl_setfl};

use super::ring::Ring;
use super::{Block, Disk, DiskFile, FileBytes, IoMode, lock, mapping};
use crate::limits::WRITE_BYTES_MAX;

/// The host's file system.
#[derive(Debug)]
pub struct FileDisk {
    mode: IoMode,
}

/// [`IoMode::Uring`] was asked for, and the kernel refuses it.
#[derive(Debug, thiserror::Error)]
#[error(
    "io_uring is unavailable: {0}. Docker 25 and later block it by default; allow it, or use the \
     I/O mode auto or pwrite"
)]
pub struct UringUnavailable(io::Error);

impl FileDisk {
    /// Settles on a way of writing. Only [`IoMode::Uring`] can fail.
    pub fn new(mode: IoMode) -> Result<FileDisk, UringUnavailable> {
        let mode = match mode {
            IoMode::Pwrite => IoMode::Pwrite,
            IoMode::Uring => Ring::probe().map(|()| IoMode::Uring).map_err(UringUnavailable)?,
            IoMode::Auto => match Ring::probe() {
                Ok(()) => IoMode::Uring,
                Err(cause) => {
                    tracing::warn!(
                        "io_uring is unavailable ({cause}): writing with pwrite and fdatasync, \
                         in the same format and as durably"
                    );
                    IoMode::Pwrite
                }
            },
        };
        Ok(FileDisk { mode })
    }

    /// The mode in use, which is never [`IoMode::Auto`].
    pub fn mode(&self) -> IoMode {
        self.mode
    }

    fn writer(&self, path: &Path, options: &mut OpenOptions) -> io::Result<Box<dyn DiskFile>> {
        let file = options.write(true).open(path)?;
        // A killed process's write in flight keeps its lock on this file, so waiting for the lock
        // keeps that write from landing on top of ours.
        if !lock::wait_for(&file)? {
            return Err(io::Error::new(ErrorKind::ResourceBusy, "another writer has it open"));
        }
        let direct = set_direct(&file, true).is_ok();
        let ring = match (self.mode == IoMode::Uring).then(Ring::new).transpose() {
            Ok(ring) => ring,
            // Rings count against a limit on locked memory, which is no reason to stop a world.
            Err(cause) => {
                tracing::warn!("no io_uring for {} ({cause}): using pwrite", path.display());
                None
            }
        };
        Ok(Box::new(OpenFile { file, ring, direct }))
    }
}

impl Disk for FileDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        create_dir_durably(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.writer(path, OpenOptions::new().create_new(true))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.writer(path, &mut OpenOptions::new())
    }

    fn read(&self, path: &Path) -> io::Result<FileBytes> {
        mapping::map(path)
    }

    fn read_start(&self, path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
        let (file, mut start) = (File::open(path)?, Vec::with_capacity(bytes as usize));
        // Reading ahead would put blocks in the page cache that are about to be written around it.
        fadvise(&file, 0, None, Advice::Random)?;
        file.take(bytes).read_to_end(&mut start).map(|_| start)
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.len())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }
}

/// Syncs parents that exist already too, since a process may have died between making and syncing
/// them.
pub(crate) fn create_dir_durably(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let dir = dir.canonicalize()?;
    let device = dir.metadata()?.dev();
    for ancestor in dir.ancestors() {
        // Nothing at or above a mount point, or a directory closed to us, is of our making.
        match File::open(ancestor) {
            Ok(handle) if handle.metadata()?.dev() == device => handle.sync_all()?,
            Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(error),
            _ => break,
        }
    }
    Ok(())
}

fn set_direct(file: &File, direct: bool) -> io::Result<()> {
    let mut flags = fcntl_getfl(file)?;
    flags.set(OFlags::DIRECT, direct);
    Ok(fcntl_setfl(file, flags)?)
}

struct OpenFile {
    file: File,
    ring: Option<Ring>,
    direct: bool,
}

impl OpenFile {
    /// Writes all of `bytes`. Returns the result of a linked sync, if one ran after the last byte.
    fn write_all(
        &mut self,
        mut offset: u64,
        mut bytes: &[u8],
        link_sync: bool,
    ) -> io::Result<Option<io::Result<()>>> {
        while !bytes.is_empty() {
            let piece = &bytes[..bytes.len().min(WRITE_BYTES_MAX)];
            let attempt = match &mut self.ring {
                Some(ring) if link_sync && piece.len() == bytes.len() => {
                    ring.write_and_sync(&self.file, offset, piece)
                }
                Some(ring) => ring.write(&self.file, offset, piece).map(|count| (count, None)),
                None => self.file.write_at(piece, offset).map(|count| (count, None)),
            };
            match attempt {
                Ok((_, Some(Err(error)))) => return Ok(Some(Err(error))),
                Ok((count, synced)) if count == bytes.len() => return Ok(synced),
                Ok((0, _)) => return Err(ErrorKind::WriteZero.into()),
                Ok((count, _)) => {
                    offset += count as u64;
                    bytes = &bytes[count..];
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Some file systems accept the flag and then refuse the alignment, and a short
                // write can leave a rest that is not aligned.
                Err(error) if error.kind() == ErrorKind::InvalidInput && self.direct => {
                    set_direct(&self.file, false)?;
                    self.direct = false;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// After a failed sync Linux marks the unwritten pages clean and keeps them. Evicting them
    /// makes the next recovery read what the drive really holds.
    fn evict_if_failed(&self, synced: io::Result<()>) -> io::Result<()> {
        if synced.is_err() {
            // The sync's error is the one to report.
            let _ = fadvise(&self.file, 0, None, Advice::DontNeed);
        }
        synced
    }
}

impl DiskFile for OpenFile {
    fn write(&mut self, offset: u64, blocks: &[Block]) -> io::Result<()> {
        self.write_all(offset, bytemuck::cast_slice(blocks), false).map(drop)
    }

    fn sync(&mut self) -> io::Result<()> {
        let synced = match &mut self.ring {
            Some(ring) => ring.sync(&self.file),
            None => self.file.sync_data(),
        };
        self.evict_if_failed(synced)
    }

    fn write_and_sync(&mut self, offset: u64, blocks: &[Block]) -> io::Result<()> {
        match self.write_all(offset, bytemuck::cast_slice(blocks), true)? {
            Some(synced) => self.evict_if_failed(synced),
            None => self.sync(),
        }
    }
}
