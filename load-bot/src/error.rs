//! Why a run gave no report.

/// Why a run gave no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("{0}")]
    Config(String),
    /// The server did not say where to connect.
    #[error("cannot read {url}: {cause}; is `worldkeep serve` running there?")]
    Discovery {
        /// What was asked for.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// A connection failed or was closed.
    #[error(transparent)]
    Client(#[from] worldkeep_client::Error),
    /// The server refused something that the run cannot do without.
    #[error("the server refused {what}: {reason}")]
    Refused {
        /// What was asked for.
        what: String,
        /// The server's reason.
        reason: String,
    },
    /// The server answered a call twice, or one that was never made.
    #[error("the server answered call {0}, which was not in flight")]
    StrayOutcome(u64),
    /// Setting up took longer than its bound.
    #[error("timed out {0}")]
    TimedOut(String),
    /// The run was stopped before every client had joined.
    #[error("stopped before every client had joined")]
    Stopped,
}

impl From<worldkeep_client::transport::Error> for Error {
    fn from(error: worldkeep_client::transport::Error) -> Self {
        Self::Client(error.into())
    }
}

/// Fails with `rule` unless it holds.
pub(crate) fn require(holds: bool, rule: impl Into<String>) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Config(rule.into())) }
}
