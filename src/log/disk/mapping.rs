//! Maps a file read-only.
//!
//! Every page is read before the map is handed out, so that a bad sector is an error here and not
//! a SIGBUS in the reader.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::{Advice, Mmap};
use rustix::io::Errno;

use super::FileBytes;

pub(super) fn map(path: &Path) -> io::Result<FileBytes> {
    let file = File::open(path)?;
    if file.metadata()?.len() == 0 {
        return Ok(Box::new(Vec::new()));
    }
    // SAFETY: a map is sound while its file does not change. `Disk::read` demands that of this
    // process, and the directory lock keeps other servers out.
    let map = unsafe { Mmap::map(&file)? };
    match map.advise(Advice::PopulateRead).map_err(|error| Errno::from_io_error(&error)) {
        // This is how the kernel says that touching a page would raise SIGBUS.
        Err(Some(Errno::FAULT)) => Err(Errno::IO.into()),
        // Kernels before 5.14 lack the advice, and read each page when it is touched.
        _ => Ok(Box::new(map)),
    }
}
