//! A text file as numbered lines of bounded length, whatever its encoding and line ends.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::{ExportError, Fault};
use crate::limits::EXPORT_LINE_BYTES_MAX;

/// Opens a file as UTF-8. A byte-order mark says what it is in, or else `encoding` does.
pub(super) fn decoded(
    path: &Path,
    encoding: Option<&'static Encoding>,
) -> Result<impl Read + use<>, ExportError> {
    let file = File::open(path).map_err(ExportError::io("open", path))?;
    // Passing UTF-8 through keeps its bad bytes, to be refused and not replaced.
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(encoding.is_none())
        .strip_bom(true)
        .build(file))
}

pub(super) struct Lines<'a> {
    pub path: &'a Path,
    /// The number of the last line given.
    pub number: u64,
    reader: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    follows_cr: bool,
}

impl<'a> Lines<'a> {
    pub fn open(path: &'a Path, encoding: Option<&'static Encoding>) -> Result<Self, ExportError> {
        let reader = BufReader::new(Box::new(decoded(path, encoding)?) as Box<dyn Read>);
        Ok(Self { path, number: 0, reader, line: Vec::new(), follows_cr: false })
    }

    /// The next line, without its end.
    pub fn next(&mut self) -> Result<Option<&str>, ExportError> {
        self.line.clear();
        let (path, number) = (self.path, self.number + 1);
        let refuse = |why: &str| Fault::new(why).at(path, number);
        loop {
            let buffer = self.reader.fill_buf().map_err(ExportError::io("read", path))?;
            if buffer.is_empty() && self.line.is_empty() {
                return Ok(None);
            }
            if std::mem::take(&mut self.follows_cr) && buffer.first() == Some(&b'\n') {
                self.reader.consume(1);
                continue;
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0));
            let (length, last) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
            self.line.extend_from_slice(&buffer[..length]);
            self.reader.consume(length + usize::from(last.is_some()));
            if last == Some(0) {
                return Err(refuse("it holds a zero byte, so it is not text; save it as UTF-8"));
            }
            if self.line.len() > EXPORT_LINE_BYTES_MAX {
                return Err(refuse(&too_long()));
            }
            if last.is_some() || length == 0 {
                self.follows_cr = last == Some(b'\r');
                break;
            }
        }
        self.number = number;
        let line = str::from_utf8(&self.line).map_err(|_| {
            refuse(
                "it is not UTF-8; save the file as UTF-8 (in Excel, \"CSV UTF-8\"), or name a CSV \
                 file's encoding, as in --encoding windows-1252",
            )
        })?;
        // Files that have been joined have a byte-order mark at each seam.
        Ok(Some(line.trim_start_matches('\u{feff}')))
    }
}

pub(super) fn too_long() -> String {
    format!("a row's text is past the limit of {EXPORT_LINE_BYTES_MAX} bytes")
}
