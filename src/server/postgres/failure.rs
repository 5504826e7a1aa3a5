//! Errors as Postgres clients expect them: a SQLSTATE, a message and a position.

use std::fmt::Display;
use std::io;

use pgwire::error::PgWireError;

use crate::query::{ErrorKind, QueryError};
use crate::server::Refusal;
use crate::server::sql::SqlError;

pub(super) type Result<T> = std::result::Result<T, Failure>;

/// The SQLSTATEs that are given in more than one place.
pub(super) mod code {
    pub const PROTOCOL: &str = "08P01";
    pub const UNSUPPORTED: &str = "0A000";
    pub const BAD_VALUE: &str = "22023";
    pub const NO_BLOCK: &str = "25P01";
    pub const IN_BLOCK: &str = "25001";
    pub const TURNED_AWAY: &str = "28000";
    pub const SYNTAX: &str = "42601";
    pub const UNKNOWN_OBJECT: &str = "42704";
    pub const TOO_MANY_CONNECTIONS: &str = "53300";
    pub const LIMIT: &str = "54000";
}

#[derive(Debug)]
pub(super) struct Failure {
    pub code: &'static str,
    message: String,
    pub hint: Option<String>,
    /// The characters of the client's text that come before the place.
    pub offset: Option<usize>,
    /// Whether the connection cannot go on.
    pub is_fatal: bool,
}

impl Failure {
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self { code, message: message.to_string(), hint: None, offset: None, is_fatal: false }
    }

    pub fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    pub fn inside(self, what: impl Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    /// A refusal of the connection, and not of one statement.
    pub fn turned_away(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::Unauthenticated(_) => "28P01",
            Refusal::NotFound(_) => "3D000",
            Refusal::Limited { .. } | Refusal::Overloaded => code::TOO_MANY_CONNECTIONS,
            Refusal::Unavailable(_) => "57P03",
            _ => code::TURNED_AWAY,
        };
        Self::new(code, refusal).fatal()
    }

    /// The fields of an error or a notice. A NUL would end one early, and psql prints them raw.
    pub fn fields(self, severity: &str) -> Vec<(u8, String)> {
        let printable = |text: String| text.replace(char::is_control, "\u{fffd}");
        let mut fields = vec![
            (b'S', severity.into()),
            (b'V', severity.into()),
            (b'C', self.code.into()),
            (b'M', printable(self.message)),
        ];
        fields.extend(self.hint.map(|hint| (b'H', printable(hint))));
        fields.extend(self.offset.map(|offset| (b'P', (offset + 1).to_string())));
        fields
    }
}

impl From<QueryError> for Failure {
    fn from(error: QueryError) -> Self {
        let message = error.message();
        let code = match error.kind() {
            ErrorKind::Syntax => code::SYNTAX,
            ErrorKind::Unsupported => code::UNSUPPORTED,
            ErrorKind::UnknownTable => "42P01",
            ErrorKind::UnknownName if message.starts_with("there is no function") => "42883",
            ErrorKind::UnknownName => "42703",
            ErrorKind::Type => "42804",
            ErrorKind::Value if message == "division by zero" => "22012",
            ErrorKind::Value => "22000",
            ErrorKind::Denied => "42501",
            ErrorKind::Limit => code::LIMIT,
            ErrorKind::Timeout | ErrorKind::Cancelled => "57014",
            ErrorKind::Stale => "40001",
            ErrorKind::Source => "58000",
        };
        Self::new(code, message)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let code = match &refusal {
            Refusal::Invalid(_) => code::BAD_VALUE,
            Refusal::Unauthenticated(_) => code::TURNED_AWAY,
            Refusal::Forbidden(_) => "42501",
            Refusal::NotFound(_) => code::UNKNOWN_OBJECT,
            Refusal::Conflict(_) => "55000",
            Refusal::Failed(why) if why.ends_with("already exists") => "23505",
            Refusal::Failed(_) => "23000",
            Refusal::Limited { .. } => "53400",
            Refusal::Overloaded => "53000",
            Refusal::Unavailable(_) => "58000",
        };
        Self::new(code, refusal)
    }
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        match error {
            SqlError::Query(error) => error.into(),
            SqlError::Refused(refusal) => refusal.into(),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new("08006", format_args!("the connection failed: {error}")).fatal()
    }
}

impl From<PgWireError> for Failure {
    fn from(error: PgWireError) -> Self {
        Self::new(code::PROTOCOL, format_args!("the message is not valid: {error}")).fatal()
    }
}
