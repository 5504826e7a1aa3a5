//! Keeps a data directory to one process.
//!
//! The lock is the kernel's, so it ends with its holder and never needs clearing by hand. The
//! file's contents serve only to name the holder. It is never removed: two processes could then
//! lock two different files.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::file::create_dir_durably;
use crate::limits::{LOCK_RETRY_MS, LOCK_WAIT_MS};
use crate::log::error::{Context, DiskError};

const LOCK_FILE: &str = "lock";

/// Sole use of a directory, until dropped.
#[derive(Debug)]
pub struct DirLock {
    _file: File,
}

/// Why a directory could not be locked.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    /// Somebody else has it.
    #[error(
        "{dir} is in use by {}: stop that process or choose another directory",
        pid.map_or("another process".to_owned(), |pid| format!("process {pid}"))
    )]
    Held {
        /// The directory.
        dir: PathBuf,
        /// The holder, if it has written its id yet.
        pid: Option<u32>,
    },
    /// The directory or its lock file could not be made.
    #[error(transparent)]
    Disk(#[from] DiskError),
}

impl DirLock {
    /// Creates `dir` durably if need be, and locks it, waiting briefly for a holder to finish dying.
    pub fn acquire(dir: &Path) -> Result<DirLock, LockError> {
        create_dir_durably(dir).doing("create", dir)?;
        let path = dir.join(LOCK_FILE);
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(&path);
        let file = file.doing("open", &path)?;
        if !wait_for(&file).doing("lock", &path)? {
            let pid = fs::read_to_string(&path).ok().and_then(|text| text.trim().parse().ok());
            return Err(LockError::Held { dir: dir.to_owned(), pid });
        }
        // At a fixed width each id covers the last in place, which works on a full disk too.
        let pid = format!("{:<10}\n", std::process::id());
        file.write_all_at(pid.as_bytes(), 0).doing("write", &path)?;
        Ok(DirLock { _file: file })
    }
}

/// Locks `file` exclusively. Returns false if it is still held after [`LOCK_WAIT_MS`].
pub(super) fn wait_for(file: &File) -> io::Result<bool> {
    let deadline = Instant::now() + Duration::from_millis(LOCK_WAIT_MS);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => {
                std::thread::sleep(Duration::from_millis(LOCK_RETRY_MS));
            }
        }
    }
}
