//! The commit log: opaque frames, made durable in groups and replayed in order.
//!
//! What [`Log::commit`] has returned for survives any crash. When it has been damaged since,
//! [`Log::open`] refuses and changes nothing. `docs/formats.md` draws the bytes and lists every
//! case of recovery.
//!
//! ```
//! use std::sync::Arc;
//! use worldkeep::log::{FileDisk, Frame, IoMode, Log, LogOptions};
//!
//! let dir = tempfile::tempdir()?;
//! let disk = Arc::new(FileDisk::new(IoMode::Auto)?);
//!
//! let (mut log, _) = Log::open(disk.clone(), dir.path(), LogOptions::default(), |_| Ok(()))?;
//! log.append(Frame { first_txn: 1, txn_count: 2, payload: b"two transactions" })?;
//! log.commit()?;
//! drop(log);
//!
//! let (_, recovery) = Log::open(disk, dir.path(), LogOptions::default(), |_| Ok(()))?;
//! assert_eq!(recovery.last_txn, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod disk;
mod draft;
mod error;
mod format;
mod group;
mod live;
mod pack;
mod recovery;
mod salvage;
mod scan;
mod segment;
mod segments;
mod spare;
mod unpacked;
mod writer;

pub(crate) use disk::create_dir_durably;
pub use disk::{Block, DirLock, Disk, DiskFile, FileBytes, FileDisk, IoMode};
pub use disk::{LockError, UnknownIoMode, UringUnavailable};
pub(crate) use draft::{Draft, copy_into, names_in, remove_durably};
pub(crate) use error::Context;
pub use error::{Damage, DiskError, OpenError, WriteError};
pub use format::Mark;
pub(crate) use live::{Start, Tip};
pub(crate) use recovery::{Findings, Refused, Stretch};
pub use recovery::{Recovery, TornTail};
pub(crate) use salvage::Salvage;
pub(crate) use segments::Segments;
pub(crate) use unpacked::Unpacked;
pub use writer::{Log, LogOptions, LogStats};

/// One batch of transactions, as it is appended and as it is replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// One more than the last transaction before this frame, even when `txn_count` is 0.
    /// Transactions are numbered from 1 with no gaps.
    pub first_txn: u64,
    /// How many transactions the frame holds. The early parts of a load hold none.
    pub txn_count: u32,
    /// Bytes that the log does not interpret.
    pub payload: &'a [u8],
}
