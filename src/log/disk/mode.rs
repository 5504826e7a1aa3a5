//! The choice of system calls for writing, and its spelling on the command line.
//!
//! The choice never changes the bytes written.

use std::fmt;
use std::str::FromStr;

/// How a [`FileDisk`](super::FileDisk) writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IoMode {
    /// io_uring where the kernel allows it, otherwise `Pwrite`.
    #[default]
    Auto,
    /// io_uring, with each sync linked to its write.
    Uring,
    /// `pwrite` and `fdatasync`.
    Pwrite,
}

/// Text that names no [`IoMode`].
#[derive(Debug, thiserror::Error)]
#[error("unknown I/O mode {0:?}: use auto, uring or pwrite")]
pub struct UnknownIoMode(String);

impl fmt::Display for IoMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            IoMode::Auto => "auto",
            IoMode::Uring => "uring",
            IoMode::Pwrite => "pwrite",
        })
    }
}

impl FromStr for IoMode {
    type Err = UnknownIoMode;

    fn from_str(text: &str) -> Result<IoMode, UnknownIoMode> {
        match text {
            "auto" => Ok(IoMode::Auto),
            "uring" | "io_uring" | "io-uring" => Ok(IoMode::Uring),
            "pwrite" => Ok(IoMode::Pwrite),
            _ => Err(UnknownIoMode(text.to_owned())),
        }
    }
}
