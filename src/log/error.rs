//! What can go wrong in the log.
//!
//! Each message stands alone: it names the file, the cause and the next step.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::format::VERSION;
use crate::limits::FRAME_BYTES_MAX;

const RESTORE: &str =
    "Nothing was changed; put the file back, restore a backup, or run `worldkeep repair`";

/// A call to the disk that failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action} {path}: {cause}{}", advice(cause))]
pub struct DiskError {
    /// What was being done, as a verb.
    pub action: &'static str,
    /// The file or directory.
    pub path: PathBuf,
    /// What the system said.
    pub cause: Arc<io::Error>,
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            ". The disk is full; free some space and start again"
        }
        ErrorKind::ReadOnlyFilesystem => ". The disk is read-only; check it and mount it writable",
        ErrorKind::PermissionDenied => ". Give this user write access to the data directory",
        _ => "",
    }
}

/// Adds to an I/O error what was being done, and to which file.
pub(crate) trait Context<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, DiskError>;
}

impl<T> Context<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, DiskError> {
        self.map_err(|cause| DiskError { action, path: path.to_owned(), cause: Arc::new(cause) })
    }
}

/// Why frames could not be written.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    /// The disk failed. This is permanent: every later call returns the same error.
    #[error(transparent)]
    Disk(#[from] DiskError),
    /// The frame was not appended, and the log is still usable.
    #[error("a frame of {bytes} bytes is over the limit of {FRAME_BYTES_MAX}: split the batch")]
    TooLarge {
        /// The payload's length.
        bytes: usize,
    },
    /// The frame was not appended, and the log is still usable.
    #[error("a frame starts at transaction {found}, but the log's next is {expected}")]
    OutOfOrder {
        /// The log's next transaction.
        expected: u64,
        /// The frame's first.
        found: u64,
    },
}

/// Why a log could not be opened. Only [`OpenError::Disk`] can follow a change to the directory.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The disk failed.
    #[error(transparent)]
    Disk(#[from] DiskError),
    /// Bytes that had been durable are wrong or gone.
    #[error(
        "{file} is damaged at offset {offset}: {damage}. Transactions {first_txn} {} cannot be \
         replayed. {RESTORE}",
        last_txn.map_or("and later".to_owned(), |last| format!("to {last}"))
    )]
    Damaged {
        /// The segment.
        file: PathBuf,
        /// Where the damaged header or frame begins, or where the file ends too soon.
        offset: u64,
        /// What is wrong there.
        damage: Damage,
        /// The first transaction that was not replayed.
        first_txn: u64,
        /// The last transaction of the damaged segment, where that is known.
        last_txn: Option<u64>,
    },
    /// A segment that once existed is not there.
    #[error(
        "log segment {sequence} is missing from {dir} (its name begins {sequence:010}-), so the \
         transactions in it cannot be replayed. {RESTORE}"
    )]
    MissingSegment {
        /// The log's directory.
        dir: PathBuf,
        /// The segment's number.
        sequence: u64,
    },
    /// A segment carries another salt than the first.
    #[error("{file} belongs to a different log than the segments before it. {RESTORE}")]
    ForeignSegment {
        /// The segment.
        file: PathBuf,
    },
    /// A segment is whole, but not the one that belongs under its name.
    #[error("{file} is out of place: {reason}. {RESTORE}")]
    MisplacedSegment {
        /// The segment.
        file: PathBuf,
        /// What gave it away.
        reason: String,
    },
    /// A later release wrote the segment.
    #[error(
        "{file} has log format {version}, and this release reads up to {VERSION}. Nothing was \
         changed; run a newer release"
    )]
    NewerFormat {
        /// The segment.
        file: PathBuf,
        /// Its format.
        version: u32,
    },
    /// The caller's `apply` refused a frame.
    #[error(
        "cannot replay transaction {first_txn} from {file} at offset {offset}: {reason}. Nothing \
         was changed"
    )]
    Apply {
        /// The segment.
        file: PathBuf,
        /// Where the frame begins.
        offset: u64,
        /// The frame's first transaction.
        first_txn: u64,
        /// What `apply` said.
        reason: String,
    },
}

/// The kinds of harm that recovery finds in a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    /// The segment's own header does not verify.
    #[error("the segment header does not verify")]
    SegmentHeader,
    /// The file is shorter than it was.
    #[error("the file has been cut short")]
    Truncated,
    /// A frame's header does not verify.
    #[error("the header of a durable frame does not verify")]
    FrameHeader,
    /// A frame's payload does not verify.
    #[error("the payload of a durable frame does not verify")]
    Payload,
    /// A packed segment does not verify. The offset counts unpacked bytes.
    #[error("the compressed data does not verify")]
    Packed,
    /// A frame is whole, but was not written after the one that now precedes it.
    #[error("a frame does not follow from the one before")]
    Chain,
}
