//! Why a server cannot start or go on, and why it turns a request down.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::history::HistoryError;
use crate::log::{DiskError, LockError, UringUnavailable};
use crate::ops::OpsError;
use crate::runtime::LoadError;

/// Why a server cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// Another process has the data directory.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// The worlds' directory cannot be made or read.
    #[error(transparent)]
    Disk(#[from] DiskError),
    /// io_uring was asked for and is not to be had.
    #[error(transparent)]
    Uring(#[from] UringUnavailable),
    /// A UDP listener or the certificate cannot be set up.
    #[error(transparent)]
    Transport(#[from] worldkeep_net::transport::Error),
    /// The WebAssembly runtime cannot be set up.
    #[error(transparent)]
    Wasm(#[from] LoadError),
    /// A world's files are damaged or unreadable.
    #[error("world `{world}` cannot be opened: {cause}")]
    Open {
        /// The world.
        world: String,
        /// What is wrong, and where.
        cause: HistoryError,
    },
    /// A world cannot be run, or has stopped.
    #[error("world `{world}`: {why}")]
    World {
        /// The world.
        world: String,
        /// The cause.
        why: String,
    },
    /// The settings are not valid.
    #[error("{0}")]
    Setting(String),
    /// A file, socket or thread cannot be made or used.
    #[error("{what}: {cause}")]
    Io {
        /// What was being done.
        what: String,
        /// The system's error.
        cause: io::Error,
    },
    /// The server stopped because it could no longer keep its promises.
    #[error("stopped: {0}")]
    Failed(String),
}

impl ServerError {
    pub(super) fn io(what: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { what: what.into(), cause }
    }

    pub(super) fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        Self::io(format!("cannot {verb} {}", path.display()))
    }
}

/// Why a request was turned down.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The request is not well formed.
    #[error("{0}")]
    Invalid(String),
    /// The token is absent or is not good.
    #[error("{0}")]
    Unauthenticated(&'static str),
    /// The caller may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// There is no such world, reducer or module.
    #[error("{0}")]
    NotFound(String),
    /// It is at odds with what is there.
    #[error("{0}")]
    Conflict(String),
    /// The reducer ran and failed.
    #[error("{0}")]
    Failed(String),
    /// The caller is over one of its limits.
    #[error("{why}")]
    Limited {
        /// Which limit.
        why: String,
        /// When there will be room.
        retry_after: Duration,
    },
    /// Too much is waiting already.
    #[error("the server is overloaded; try again shortly")]
    Overloaded,
    /// The server is stopping, or cannot save.
    #[error("{0}")]
    Unavailable(String),
}

impl Refusal {
    pub(super) fn stopping() -> Self {
        Self::Unavailable("the world is stopping".into())
    }
}

impl From<ServerError> for Refusal {
    fn from(error: ServerError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<HistoryError> for Refusal {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::OutOfRange(why) => Self::NotFound(why),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl From<OpsError> for Refusal {
    fn from(error: OpsError) -> Self {
        match error {
            OpsError::History(error) => error.into(),
            other => Self::Conflict(other.to_string()),
        }
    }
}
