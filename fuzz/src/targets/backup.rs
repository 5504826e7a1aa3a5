//! A backup file. Every second part is compressed first, so that mutations reach its records.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{MemfdFlags, memfd_create};

use super::{Target, Verdict};
use crate::contents::contents;
use crate::ops::{Image, backup};
use crate::{parts, sample};

/// Backups. A world that is read from one must have sound rows and indexes.
pub const BACKUP: Target = Target { name: "backup", decode, seeds };

fn decode(input: &[u8]) -> Verdict {
    let mut file = File::from(memfd_create("backup", MemfdFlags::CLOEXEC).unwrap());
    for (at, part) in parts::split(input).into_iter().enumerate() {
        let packed = (at % 2 == 1).then(|| zstd::bulk::compress(part, 1).unwrap());
        file.write_all(packed.as_deref().unwrap_or(part)).unwrap();
    }
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    contents(&backup::read(Path::new(&path))?.image.version);
    Ok(())
}

fn seeds() -> Vec<Vec<u8>> {
    let (version, modules) = (sample::world().clone(), vec![("second".into(), b"\0asm".to_vec())]);
    let mut file = Vec::new();
    backup::write("world", &Image { version, modules }, &mut file).unwrap();
    let (head, rest) = file.split_at(12);
    let (packed, checksum) = rest.split_at(rest.len() - 16);
    vec![parts::join([head, &zstd::decode_all(packed).unwrap(), checksum]), file]
}
