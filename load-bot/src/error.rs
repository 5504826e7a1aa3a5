//! Why a run gave no report.

/// Why a run gave no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("{0}")]
    Config(String),
    /// A scenario or a file of results cannot be used, or a report cannot be written.
    #[error("{place}: {cause}")]
    File {
        /// The path, and the line if there is one.
        place: String,
        /// What is wrong.
        cause: String,
    },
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
    /// A connection to a server of another kind failed, or carried something unreadable.
    #[error("{0}")]
    Foreign(String),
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

impl Error {
    pub(crate) fn in_file(path: &std::path::Path, cause: impl ToString) -> Self {
        Self::File { place: path.display().to_string(), cause: printable(&cause.to_string()) }
    }
}

/// Escapes the characters that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escape = |c: char| {
        if c.is_control() || reorders(c) { c.escape_default().collect() } else { c.to_string() }
    };
    text.chars().map(escape).collect()
}

/// Fails with `rule` unless it holds.
pub(crate) fn require(holds: bool, rule: impl Into<String>) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Config(rule.into())) }
}
