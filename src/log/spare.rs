//! Makes the file that becomes the next segment, away from the commit path.
//!
//! The file is written full of zeros and synced. Overwriting it then changes no metadata, which
//! halves the time of a sync; `fallocate` would leave each extent to be converted on first write.
//! A spare holds no data, so recovery deletes any that it finds.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use bytemuck::Zeroable;

use super::disk::{Block, Disk, DiskFile};
use super::error::{Context, DiskError};
use super::format::SPARE_FILE;
use crate::limits::{BLOCK_BYTES, ZEROING_STEP_BYTES};

/// A file of `bytes` durable zeros, named [`SPARE_FILE`].
pub(super) struct Spare {
    pub file: Box<dyn DiskFile>,
    pub bytes: u64,
}

impl Spare {
    /// Makes a spare on the calling thread.
    pub fn make(disk: &dyn Disk, dir: &Path, bytes: u64) -> Result<Spare, DiskError> {
        Spare::make_until(disk, dir, bytes, &AtomicBool::new(false))
    }

    fn make_until(
        disk: &dyn Disk,
        dir: &Path,
        bytes: u64,
        stop: &AtomicBool,
    ) -> Result<Spare, DiskError> {
        let path = dir.join(SPARE_FILE);
        let mut spare = Spare { file: disk.create(&path).doing("create", &path)?, bytes: 0 };
        let zeros = vec![Block::zeroed(); ZEROING_STEP_BYTES.min(bytes as usize) / BLOCK_BYTES];
        while spare.bytes < bytes {
            let step = ZEROING_STEP_BYTES.min((bytes - spare.bytes) as usize);
            let blocks = &zeros[..step / BLOCK_BYTES];
            spare.file.write_and_sync(spare.bytes, blocks).doing("write", &path)?;
            spare.bytes += step as u64;
            if stop.load(Ordering::Relaxed) {
                break;
            }
        }
        Ok(spare)
    }
}

/// A spare in the making, on a thread that ends before this is dropped.
pub(super) struct PendingSpare {
    thread: Option<JoinHandle<Result<Spare, DiskError>>>,
    stop: Arc<AtomicBool>,
}

impl PendingSpare {
    pub fn start(disk: Arc<dyn Disk>, dir: &Path, bytes: u64) -> Result<PendingSpare, DiskError> {
        let stop = Arc::new(AtomicBool::new(false));
        let (thread_dir, thread_stop) = (dir.to_owned(), stop.clone());
        let thread = thread::Builder::new()
            .name("log-spare".to_owned())
            .spawn(move || Spare::make_until(&*disk, &thread_dir, bytes, &thread_stop))
            .doing("start a thread to prepare a segment in", dir)?;
        Ok(PendingSpare { thread: Some(thread), stop })
    }

    /// Takes the spare as it is after the current step. A smaller segment is better than a commit
    /// that waits for a whole one to be zeroed.
    pub fn take(mut self) -> Result<Spare, DiskError> {
        self.stop.store(true, Ordering::Relaxed);
        let thread = self.thread.take().expect("only this and drop take the thread");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for PendingSpare {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            // Nobody will use this spare, so how it ended does not matter.
            let _ = thread.join();
        }
    }
}
