//! The program's own log, on standard error: lines for a person, or one JSON object on each line.
//!
//! An event is always one line, whatever text from players or modules it holds.

use std::fmt::Debug;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use clap::ValueEnum;
use tracing::Level;
use tracing::field::Field;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

use super::remote::one_line;

pub const FORMAT_VARIABLE: &str = "WORLDKEEP_LOG_FORMAT";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

static STARTED: OnceLock<Format> = OnceLock::new();

/// Only the first call counts.
pub fn start(level: Level, format: Format) {
    if STARTED.set(format).is_err() {
        return;
    }
    let logs = tracing_subscriber::fmt().with_max_level(level).with_target(false);
    if format == Format::Text {
        let logs = logs.fmt_fields(debug_fn(write_field).delimited(" ")).with_writer(io::stderr);
        return logs.with_ansi(io::stderr().is_terminal()).init();
    }
    let logs = logs.json().flatten_event(true).with_current_span(false).with_span_list(false);
    logs.with_writer(|| JsonLines).init();
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(event = "panic", thread = std::thread::current().name(), "{panic}");
    }));
}

/// Logs the error that ends the program, if the log is JSON. Says whether it is.
pub fn report_as_json(error: &str) -> bool {
    let is_json = STARTED.get().copied().or_else(format_asked_for) == Some(Format::Json);
    if is_json {
        start(Level::ERROR, Format::Json);
        tracing::error!(event = "fatal", "{error}");
    }
    is_json
}

/// For when the command line or the settings could not be read as a whole.
fn format_asked_for() -> Option<Format> {
    let args = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned());
    let args: Vec<_> = args.take_while(|arg| arg != "--").collect();
    let flag = args.iter().enumerate().find_map(|(at, arg)| match arg.as_str() {
        "--log-format" => args.get(at + 1).cloned(),
        _ => arg.strip_prefix("--log-format=").map(String::from),
    });
    Format::from_str(&flag.or_else(|| std::env::var(FORMAT_VARIABLE).ok())?, true).ok()
}

fn write_field(out: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> std::fmt::Result {
    let text = one_line(&format!("{value:?}"));
    match field.name() {
        "message" => out.write_str(&text),
        name => write!(out, "{name}={text}"),
    }
}

/// JSON lets through some characters that terminals obey or that readers take for a line's end.
fn escape_rest(json: &str) -> String {
    let mut line = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                line += &format!("\\u{:04x}", u32::from(c));
            }
            _ => line.push(c),
        }
    }
    line
}

/// It is given one whole event at a time.
struct JsonLines;

impl Write for JsonLines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = escape_rest(&String::from_utf8_lossy(event));
        io::stderr().write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
