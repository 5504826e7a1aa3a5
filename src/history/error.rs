//! Why a saved world cannot be opened, saved or looked back on.

use std::path::PathBuf;

use crate::log::{DiskError, OpenError, WriteError};

/// A snapshot that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("snapshot {file} cannot be used: {why}")]
#[non_exhaustive]
pub struct SnapshotFault {
    /// The file at fault.
    pub file: PathBuf,
    /// What is wrong, and at which offset.
    pub why: String,
}

/// Why a saved world cannot be opened, saved or looked back on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HistoryError {
    /// The disk failed.
    #[error(transparent)]
    Disk(#[from] DiskError),
    /// The log cannot be written.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// The log cannot be replayed from any snapshot that can be used.
    #[error("{}{cause}", skipped.iter().map(|fault| format!("{fault}; and ")).collect::<String>())]
    Log {
        /// What is wrong with the log.
        cause: OpenError,
        /// The later snapshots that would have made that part of it needless.
        skipped: Vec<SnapshotFault>,
    },
    /// The directory holds no transaction.
    #[error(
        "{0} holds no log. Nothing was changed; restore a backup, or move the world's directory away"
    )]
    NoLog(PathBuf),
    /// A module's file is missing or damaged.
    #[error("module {file} {why}; put the published file back, or restore a backup")]
    Module {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The reader stopped waiting.
    #[error("reading the past was given up")]
    GivenUp,
    /// The moment asked for is not in the history that is kept.
    #[error("{0}")]
    OutOfRange(String),
}

impl From<OpenError> for HistoryError {
    fn from(cause: OpenError) -> Self {
        match cause {
            OpenError::Disk(error) => Self::Disk(error),
            cause => Self::Log { cause, skipped: Vec::new() },
        }
    }
}

impl HistoryError {
    pub(super) fn after_skipping(mut self, faults: &[SnapshotFault]) -> Self {
        if let Self::Log { skipped, .. } = &mut self {
            *skipped = faults.to_vec();
        }
        self
    }
}
