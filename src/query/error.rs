//! Why a statement was refused or stopped, and where in its text.

use std::fmt;

use crate::limits::SQL_ERROR_CHARS_SHOWN;

pub(crate) type Result<T> = std::result::Result<T, QueryError>;

/// What sort of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not SQL, or breaks one of its rules.
    Syntax,
    /// SQL that Worldkeep does not run.
    Unsupported,
    /// No such table, for this viewer.
    UnknownTable,
    /// No such column, field, variant, function or type, or more than one.
    UnknownName,
    /// Types that do not go together.
    Type,
    /// A value that cannot be computed, converted or stored.
    Value,
    /// The viewer may not do this.
    Denied,
    /// Past a limit of size, nesting or memory.
    Limit,
    /// The deadline passed.
    Timeout,
    /// The cancel flag was set.
    Cancelled,
    /// The statement was prepared for another schema or viewer. Prepare it again.
    Stale,
    /// A virtual table could not be read.
    Source,
}

/// A place in a statement's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
}

/// Why a statement was refused or stopped. It names nothing that its viewer may not see.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueryError(Box<(ErrorKind, String, Option<Place>)>);

impl QueryError {
    /// An error with no place. Control characters in the message are replaced.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string().chars().map(printable).collect(), None)))
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// Where in the text. An error that depends on the data has no place.
    pub fn place(&self) -> Option<Place> {
        self.0.2
    }

    /// The message, then the line of `text` with a caret under the place.
    pub fn render(&self, text: &str) -> String {
        let found = self.place().and_then(|at| Some((at, text.split('\n').nth(at.line - 1)?)));
        let Some((Place { column, .. }, line)) = found else { return self.to_string() };
        let skipped = column.saturating_sub(SQL_ERROR_CHARS_SHOWN * 3 / 4);
        let shown = line.trim_end().chars().skip(skipped).take(SQL_ERROR_CHARS_SHOWN);
        let shown: String = shown.map(printable).collect();
        format!("{self}\n  {shown}\n  {:>width$}", '^', width = column - skipped)
    }

    /// Gives the error a place, unless it has one.
    pub(crate) fn at(mut self, place: Option<Place>) -> Self {
        self.0.2 = self.0.2.or(place);
        self
    }

    /// Whether one row's values caused it, and not the budget.
    pub(crate) fn is_about_a_value(&self) -> bool {
        self.kind() == ErrorKind::Value
    }

    pub(crate) fn inside(mut self, what: impl fmt::Display) -> Self {
        self.0.1 = format!("{what}: {}", self.0.1);
        self
    }
}

impl fmt::Display for QueryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.place().map_or(Ok(()), |at| write!(f, " (line {}, column {})", at.line, at.column))
    }
}

impl std::error::Error for QueryError {}

fn printable(character: char) -> char {
    match character {
        '\t' | '\n' | '\r' => ' ',
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// The start of a user's text, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(SQL_ERROR_CHARS_SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// An error of the given [`ErrorKind`], with a formatted message.
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => {
        $crate::query::QueryError::new($crate::query::ErrorKind::$kind, format_args!($($message)+))
    };
}
pub(crate) use fault;
