//! Why an operation on saved worlds failed.

use std::path::PathBuf;

use crate::history::HistoryError;
use crate::log::{DiskError, LockError, OpenError, WriteError};

/// Why an operation on saved worlds failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpsError {
    /// A server, or another command, has the data directory.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// The disk failed, the world is damaged, or the moment is not kept.
    #[error(transparent)]
    History(#[from] HistoryError),
    /// A backup is damaged, or is not one.
    #[error("{file} {why}")]
    Backup {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The request does not fit what is there. Nothing was changed.
    #[error("{0}")]
    Refused(String),
}

impl From<DiskError> for OpsError {
    fn from(error: DiskError) -> Self {
        Self::History(error.into())
    }
}

impl From<OpenError> for OpsError {
    fn from(error: OpenError) -> Self {
        Self::History(error.into())
    }
}

impl From<WriteError> for OpsError {
    fn from(error: WriteError) -> Self {
        Self::History(error.into())
    }
}
