//! Putting a trap into words: a short reason for the caller, and a backtrace for the module's log.

use std::fmt::{self, Display, Write};
use std::time::Duration;

use wasmtime::{Error, Trap, WasmBacktrace};

/// Frames of Rust's panic machinery, which stand between the engine and the line that panicked.
const PANIC_FRAMES: [&str; 5] =
    ["std::panicking", "core::panicking", "std::sys::backtrace", "rust_begin_unwind", "start_v1::"];

/// Why an instance stopped.
#[derive(Debug, Clone, Default)]
pub(super) struct Failure {
    /// What it did, as the rest of a sentence such as "the reducer ...".
    pub reason: String,
    /// Where, in lines that each start with a line break.
    pub trace: String,
    pub timed_out: bool,
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.reason, self.trace)
    }
}

impl std::error::Error for Failure {}

/// An error with which an import stops the instance.
#[cold]
pub(super) fn stop(reason: impl Display) -> Error {
    Error::new(Failure { reason: reason.to_string(), ..Failure::default() })
}

/// Stops an instance that has not kept to the ABI.
#[cold]
pub(super) fn violation(what: impl Display) -> Error {
    stop(format_args!("broke the ABI: {what}"))
}

impl Failure {
    #[cold]
    pub fn of(error: &Error, time_allowed: Duration) -> Box<Self> {
        let trap = error.downcast_ref::<Trap>();
        let mut failure = error.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self {
            reason: match trap {
                Some(Trap::Interrupt) => format!("ran past its time limit of {time_allowed:?}"),
                Some(Trap::StackOverflow) => "overflowed its stack".into(),
                // Compilers keep a second stack in the memory, and its overflow looks like this.
                Some(Trap::MemoryOutOfBounds) => {
                    "reached outside its memory, or overflowed its stack".into()
                }
                Some(trap) => {
                    format!("trapped: {}", trap.to_string().trim_start_matches("wasm trap: "))
                }
                None => format!("failed: {}", error.root_cause()),
            },
            trace: String::new(),
            timed_out: trap == Some(&Trap::Interrupt),
        });
        if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
            append_frames(&backtrace.to_string(), &mut failure.trace);
        }
        Box::new(failure)
    }
}

/// wasmtime demangles names only when it displays a backtrace, as `N: offset - module!function`.
fn append_frames(displayed: &str, out: &mut String) {
    let names = displayed.lines().filter_map(|line| Some(without_hash(line.split_once('!')?.1)));
    let names: Vec<_> = names.collect();
    let is_machinery = |name: &str| PANIC_FRAMES.iter().any(|part| name.contains(part));
    let first = names.iter().take_while(|name| is_machinery(name)).count();
    for run in names[first..].chunk_by(|a, b| a == b) {
        _ = write!(out, "\n  in {:.200}", run[0]);
        if run.len() > 1 {
            _ = write!(out, " ({} frames)", run.len());
        }
    }
}

/// Rust's two manglings leave hashes as `function::h0123456789abcdef` and as `core[0123abcd]::`.
fn without_hash(name: &str) -> String {
    let is_hash = |text: &str| text.len() >= 8 && text.bytes().all(|b| b.is_ascii_hexdigit());
    let name = name.rsplit_once("::h").filter(|(_, end)| is_hash(end)).map_or(name, |it| it.0);
    let mut parts = name.split('[');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(']').filter(|(inside, _)| is_hash(inside)) {
            Some((_, rest)) => plain.push_str(rest),
            None => plain.extend(["[", part]),
        }
    }
    plain
}
