//! The one interface through which the engine reaches a disk.
//!
//! Callers may assume only this. After a power cut, a file holds what it held at its last sync,
//! and any part of what was written since. A directory holds the names it held at its last sync,
//! and any of the changes made since, each rename whole or not at all.

mod file;
mod lock;
mod mapping;
mod mode;
mod ring;

use std::io;
use std::ops::Deref;
use std::path::Path;

use bytemuck::{Pod, Zeroable};

use crate::limits::BLOCK_BYTES;

pub(crate) use file::create_dir_durably;
pub use file::{FileDisk, UringUnavailable};
pub use lock::{DirLock, LockError};
pub use mode::{IoMode, UnknownIoMode};

/// The unit of writing, aligned in memory as direct I/O needs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4096))]
pub struct Block(pub [u8; BLOCK_BYTES]);

/// The contents of a file, readable until dropped.
pub type FileBytes = Box<dyn Deref<Target = [u8]> + Send>;

/// Directories and the files in them.
pub trait Disk: Send + Sync {
    /// Makes sure that `dir` and its parents exist and will survive a power cut.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;

    /// The names in `dir`, in any order. Fails with `NotFound` if there is no such directory.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    /// Creates an empty file. Fails if the name is taken.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Opens an existing file for writing, leaving its contents as they are.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Reads a whole file. Nobody may change the file while the result is alive.
    fn read(&self, path: &Path) -> io::Result<FileBytes>;

    /// Copies up to `bytes` from the start of a file. What follows them may change meanwhile, which
    /// the default allows only if [`Disk::read`] copies too.
    fn read_start(&self, path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
        let all = self.read(path)?;
        Ok(all[..all.len().min(bytes as usize)].to_vec())
    }

    /// The length of a file.
    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(self.read(path)?.len() as u64)
    }

    /// Renames a file within its directory, replacing any of that name. Open handles follow it.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes every earlier create, rename and remove in `dir` durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// A random number for a new log. A simulated disk draws its own, so that a seed repeats.
    fn draw_salt(&self) -> io::Result<u64> {
        Ok(getrandom::u64()?)
    }
}

/// A file open for writing. After an error its contents are unknown, and it must not be used again.
pub trait DiskFile: Send {
    /// Writes all of `blocks` at `offset`, a multiple of the block size, growing the file if need
    /// be. They then survive the death of the process, but not yet a power cut.
    fn write(&mut self, offset: u64, blocks: &[Block]) -> io::Result<()>;

    /// Makes the file's contents and length durable, whoever wrote them.
    fn sync(&mut self) -> io::Result<()>;

    /// A write and then a sync, in one system call where the disk can do that.
    fn write_and_sync(&mut self, offset: u64, blocks: &[Block]) -> io::Result<()> {
        self.write(offset, blocks)?;
        self.sync()
    }
}
