//! Listing a save folder, to tell whether it is being written.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use worldkeep::limits::SAVE_ENTRIES_MAX;
use xxhash_rust::xxh3::Xxh3;

use crate::supervisor::process::FileId;

/// Names with `*` for any text. One matches a file, or a folder with all that is in it, at any
/// depth; a leading `/` holds it to the top.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patterns(pub Vec<String>);

impl Patterns {
    pub fn contain(&self, path: &Path) -> bool {
        let names: Vec<_> = path.iter().map(OsStrExt::as_bytes).collect();
        self.0.iter().any(|pattern| {
            let parts: Vec<_> = pattern.split('/').filter(|part| !part.is_empty()).collect();
            let depths = if pattern.starts_with('/') { 1 } else { usize::MAX };
            let fits =
                |names: &[&[u8]]| parts.iter().zip(names).all(|(a, b)| fits(a.as_bytes(), b));
            !parts.is_empty() && names.windows(parts.len()).take(depths).any(fits)
        })
    }
}

fn fits(pattern: &[u8], name: &[u8]) -> bool {
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let after = |rest: &'_ [u8], piece: &[u8]| {
        (0..=rest.len()).find(|&at| rest[at..].starts_with(piece)).map(|at| at + piece.len())
    };
    let rest = pieces.try_fold(rest, |rest, piece| Some(&rest[after(rest, piece)?..]));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// Where a save is, and which of its files are which.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folder {
    pub path: PathBuf,
    /// Held open for as long as the server runs, so that only a change tells of a save.
    pub stays_open: Patterns,
    /// Backed up, but neither waited for nor measured.
    pub unwatched: Patterns,
    /// No part of the save.
    pub left_out: Patterns,
    /// May not vanish or shrink sharply, however small a share of the save they are.
    pub vital: Patterns,
}

pub struct Entry {
    /// From the top of the folder.
    pub path: PathBuf,
    pub metadata: Metadata,
    pub is_watched: bool,
}

/// A folder's files and folders at one time, each folder before what is in it.
pub struct Inventory {
    pub entries: Vec<Entry>,
}

impl Folder {
    /// Links are followed, since what they lead to is part of the world. A folder that is not
    /// there is empty.
    pub fn list(&self) -> Result<Inventory> {
        let mut entries = Vec::new();
        let mut pending = vec![PathBuf::new()];
        let mut seen: HashSet<_> = self.path.metadata().iter().map(id_of).collect();
        while let Some(dir) = pending.pop() {
            let full = self.path.join(&dir);
            let cannot_read = |path: &Path| format!("cannot read {}", path.display());
            let listing = match fs::read_dir(&full) {
                Err(why) if why.kind() == ErrorKind::NotFound => continue,
                listing => listing.with_context(|| cannot_read(&full))?,
            };
            for entry in listing {
                let path = dir.join(entry.with_context(|| cannot_read(&full))?.file_name());
                let metadata = match fs::metadata(self.path.join(&path)) {
                    _ if self.left_out.contain(&path) => continue,
                    Err(why) if why.kind() == ErrorKind::NotFound => continue,
                    metadata => metadata.with_context(|| cannot_read(&self.path.join(&path)))?,
                };
                if metadata.is_dir() && seen.insert(id_of(&metadata)) {
                    pending.push(path.clone());
                } else if !metadata.is_file() {
                    continue;
                }
                let is_watched = metadata.is_file() && !self.unwatched.contain(&path);
                entries.push(Entry { path, metadata, is_watched });
                ensure!(
                    entries.len() <= SAVE_ENTRIES_MAX,
                    "{} holds more than {SAVE_ENTRIES_MAX} files",
                    self.path.display()
                );
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Inventory { entries })
    }

    /// A watched file that is among `written`, and should not be.
    pub fn open_file<'a>(&self, all: &'a Inventory, written: &HashSet<FileId>) -> Option<&'a Path> {
        let open = all.watched().filter(|file| written.contains(&id_of(&file.metadata)));
        open.map(|file| file.path.as_path()).find(|path| !self.stays_open.contain(path))
    }
}

fn id_of(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

impl Inventory {
    pub fn watched(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_watched)
    }

    pub fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.metadata.is_file())
    }

    /// Any file at all that is among `written`.
    pub fn any_open(&self, written: &HashSet<FileId>) -> Option<&Path> {
        Some(&self.files().find(|file| written.contains(&id_of(&file.metadata)))?.path)
    }

    /// Changes when a watched file does.
    pub fn stamp(&self) -> u64 {
        stamp(self.watched())
    }

    /// Changes when any file does.
    pub fn stamp_of_all(&self) -> u64 {
        stamp(self.files())
    }

    pub fn changed_last(&self) -> Option<&Path> {
        let time = |file: &&Entry| (file.metadata.ctime(), file.metadata.ctime_nsec());
        Some(&self.watched().max_by_key(time)?.path)
    }
}

fn stamp<'a>(files: impl Iterator<Item = &'a Entry>) -> u64 {
    let mut hash = Xxh3::new();
    for Entry { path, metadata: it, .. } in files {
        hash.update(path.as_os_str().as_bytes());
        // Unlike the time of modification, the time of change cannot be set back.
        let facts = [it.ino(), it.len(), it.ctime() as u64, it.ctime_nsec() as u64];
        hash.update(bytemuck::bytes_of(&facts));
    }
    hash.digest()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_names_at_any_depth_unless_held_to_the_top() {
        let has = |pattern: &str, path: &str| Patterns(vec![pattern.into()]).contain(path.as_ref());
        assert!(has("*.mca", "region/r.0.0.mca") && !has("*.mca", "region/r.mca.tmp"));
        assert!(has("backup", "0/AB/backup/world/Level.sav") && !has("backup", "backups/a"));
        assert!(has("/cache", "cache/a") && !has("/cache", "worlds/cache/log"));
        assert!(has("Players/*.sav", "0/Players/1.sav") && !has("Players/*.sav", "0/1.sav"));
        assert!(has("a*b*b", "abb") && !has("a*b*b", "ab") && !has("", "a"));
    }
}
