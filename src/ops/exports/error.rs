//! What went wrong and where, in words that are safe to print whatever the files held.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use super::json_output::printable;
use crate::limits::EXPORT_VALUE_CHARS_SHOWN;

/// Why an export could not be written or read.
#[derive(Debug, thiserror::Error)]
#[error("{}", printable(&self.describe()))]
#[non_exhaustive]
pub struct ExportError {
    /// The file or folder.
    pub path: PathBuf,
    /// The line, counted from 1.
    pub line: Option<u64>,
    /// The table's column, and the path to the value inside it.
    pub column: Option<String>,
    /// The cause.
    pub why: String,
}

impl ExportError {
    pub(super) fn of(path: &Path, why: impl Display) -> Self {
        Self { path: path.into(), line: None, column: None, why: why.to_string() }
    }

    pub(super) fn io(action: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |why| Self::of(path, format_args!("cannot {action} it: {why}"))
    }

    fn describe(&self) -> String {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        let column = self.column.as_ref().map(|c| format!(", column `{c}`")).unwrap_or_default();
        format!("{}{line}{column}: {}", self.path.display(), self.why)
    }
}

/// What is wrong with a row or a value, before its file and line are known.
#[derive(Debug)]
pub(super) struct Fault {
    path: String,
    why: String,
}

impl Fault {
    pub fn new(why: impl Display) -> Self {
        Self { path: String::new(), why: why.to_string() }
    }

    pub fn expected(what: impl Display, found: &str) -> Self {
        match found {
            "" => Self::new(format_args!("expected {what}, found nothing")),
            _ => Self::new(format_args!("expected {what}, found `{}`", excerpt(found))),
        }
    }

    /// Puts a field's name, or an index in brackets, in front of the path.
    pub fn inside(mut self, part: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{part}{dot}{}", self.path);
        self
    }

    pub fn at(self, file: &Path, line: u64) -> ExportError {
        let column = Some(self.path).filter(|path| !path.is_empty());
        ExportError { path: file.into(), line: Some(line), column, why: self.why }
    }
}

/// The start of a text that may be long.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXPORT_VALUE_CHARS_SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}
