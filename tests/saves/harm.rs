//! Ways to damage one file, and reading and writing whole folders.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::sim_disk::Files;

#[derive(Debug, Clone, Copy)]
pub enum Harm {
    /// An offset, and the bits to change there.
    Flip(usize, u8),
    CutTo(usize),
    Delete,
}

impl Harm {
    pub fn any(rng: &mut Rng, bytes: &[u8]) -> Self {
        match rng.u8(..6) {
            0 => Self::Delete,
            1 => Self::CutTo(0),
            2 => Self::CutTo(rng.usize(..bytes.len())),
            _ => Self::Flip(rng.usize(..bytes.len()), 1 << rng.u8(..8)),
        }
    }

    /// Deleting the file, cutting it, and flipping a bit in one byte of each `stride`. Long runs of
    /// zeros, which are padding, are only sampled.
    pub fn each(bytes: &[u8], stride: usize) -> Vec<Self> {
        let length = bytes.len();
        let is_worth = |&at: &usize| {
            at % 509 < stride
                || bytes[at.saturating_sub(16)..length.min(at + 16)].iter().any(|&b| b != 0)
        };
        let flips =
            (0..length).step_by(stride).filter(is_worth).map(|at| Self::Flip(at, 1 << (at % 8)));
        let cuts = (0..length)
            .step_by(stride.max(1024).next_multiple_of(1024))
            .chain(length.checked_sub(1));
        flips.chain(cuts.map(Self::CutTo)).chain([Self::Delete]).collect()
    }

    /// What is left of the file.
    pub fn done_to(self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut bytes = bytes.to_vec();
        match self {
            Self::Flip(at, bits) => bytes[at] ^= bits,
            Self::CutTo(length) => bytes.truncate(length),
            Self::Delete => return None,
        }
        Some(bytes)
    }

    pub fn done_among(self, files: &Files, name: &str) -> Files {
        let mut files = files.clone();
        let left = self.done_to(&files.remove(name).unwrap());
        files.extend(left.map(|bytes| (name.to_owned(), bytes)));
        files
    }

    /// Flips a bit of a real file.
    pub fn flip(path: &Path, at: impl FnOnce(&[u8]) -> usize) {
        let bytes = fs::read(path).unwrap();
        fs::write(path, Self::Flip(at(&bytes), 1).done_to(&bytes).unwrap()).unwrap();
    }
}

/// Every file below `dir`, with its size. Files may come and go meanwhile.
pub fn sizes_in(dir: &Path) -> Vec<(String, u64)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        match entry.metadata() {
            Ok(file) if file.is_file() => found.push((name, file.len())),
            _ => found.extend(
                sizes_in(&entry.path())
                    .into_iter()
                    .map(|(below, size)| (format!("{name}/{below}"), size)),
            ),
        }
    }
    found.sort();
    found
}

pub fn read_files(dir: &Path) -> Files {
    let read = |(name, _): (String, u64)| (name.clone(), fs::read(dir.join(name)).unwrap());
    sizes_in(dir).into_iter().map(read).collect()
}

pub fn write_files(dir: &Path, files: &Files) {
    for (name, bytes) in files {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), bytes).unwrap();
    }
}
