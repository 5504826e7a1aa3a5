//! The audit log's files, each named after its first entry. Bytes are only ever added to one, so a
//! line that a crash has torn stays, is ended, and is passed over by readers.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::limits::{AUDIT_FILE_BYTES, AUDIT_FILES_MAX, AUDIT_PAGE_DEFAULT, AUDIT_PAGE_MAX};
use crate::log::create_dir_durably;
use crate::server::{Refusal, ServerError};

fn path_of(dir: &Path, first_seq: u64) -> PathBuf {
    dir.join(format!("{first_seq:012}.jsonl"))
}

/// The first entry of each file, in order.
fn list(dir: &Path) -> io::Result<Vec<u64>> {
    let mut firsts = Vec::new();
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(firsts),
        entries => entries?,
    };
    for entry in entries {
        let path = entry?.path();
        let first = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        firsts.extend(first.filter(|&first| path_of(dir, first) == path));
    }
    firsts.sort_unstable();
    Ok(firsts)
}

/// What every version of an entry has.
#[derive(Deserialize)]
struct Head<'a> {
    seq: u64,
    action: &'a str,
}

/// The whole entries among `bytes`, each with its line.
fn entries(bytes: &[u8]) -> impl DoubleEndedIterator<Item = (Head<'_>, &[u8])> {
    let lines = bytes.split(|&byte| byte == b'\n');
    lines.filter_map(|line| Some((serde_json::from_slice(line).ok()?, line)))
}

struct Open {
    file: File,
    bytes: u64,
    next_seq: u64,
}

pub(super) struct Appender<'a> {
    dir: &'a Path,
    /// Dropped on any failure, so that the next entry starts from what is on the disk.
    open: Option<Open>,
}

impl<'a> Appender<'a> {
    pub fn new(dir: &'a Path) -> Self {
        Self { dir, open: None }
    }

    pub fn append(&mut self, line_for: impl FnOnce(u64) -> Vec<u8>) -> io::Result<()> {
        let mut open = self.open.take().map_or_else(|| self.open_newest(), Ok)?;
        if open.bytes >= AUDIT_FILE_BYTES {
            open.file.sync_data()?;
            open = self.open_file(open.next_seq)?;
            for &old in list(self.dir)?.iter().rev().skip(AUDIT_FILES_MAX) {
                fs::remove_file(path_of(self.dir, old))?;
            }
        }
        let line = line_for(open.next_seq);
        open.file.write_all(&line)?;
        open.bytes += line.len() as u64;
        open.next_seq = open.next_seq.saturating_add(1);
        self.open = Some(open);
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.open.iter().try_for_each(|open| open.file.sync_data())
    }

    fn open_newest(&self) -> io::Result<Open> {
        create_dir_durably(self.dir)?;
        self.open_file(list(self.dir)?.pop().unwrap_or(1))
    }

    fn open_file(&self, first_seq: u64) -> io::Result<Open> {
        let path = path_of(self.dir, first_seq);
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        File::open(self.dir)?.sync_all()?;
        let held = fs::read(&path)?;
        if held.last().is_some_and(|&byte| byte != b'\n') {
            file.write_all(b"\n")?;
        }
        let after_last = entries(&held).next_back().map(|(head, _)| head.seq.saturating_add(1));
        // A file with no whole entry uses its number up, so that the next has another name.
        let least = first_seq.saturating_add(u64::from(held.len() as u64 >= AUDIT_FILE_BYTES));
        Ok(Open { file, bytes: held.len() as u64, next_seq: after_last.unwrap_or(0).max(least) })
    }
}

/// The newest entries, or with `after`, the oldest that follow it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct Selection {
    after: Option<u64>,
    before: Option<u64>,
    action: Option<String>,
    limit: Option<usize>,
}

impl Selection {
    pub(super) fn read(&self, dir: &Path) -> Result<Value, Refusal> {
        let limit = self.limit.unwrap_or(AUDIT_PAGE_DEFAULT);
        if limit > AUDIT_PAGE_MAX {
            return Err(Refusal::Invalid(format!("`limit` may be {AUDIT_PAGE_MAX} at most")));
        }
        let (after, before) = (self.after.unwrap_or(0), self.before.unwrap_or(u64::MAX));
        let mut firsts = list(dir).map_err(ServerError::file("list", dir))?;
        firsts.retain(|&first| first < before);
        firsts.drain(..firsts.iter().rposition(|&first| first <= after).unwrap_or(0));
        let is_backwards = self.after.is_none();
        let is_wanted = |(head, _): &(Head<'_>, &[u8])| {
            (after < head.seq && head.seq < before)
                && self.action.as_ref().is_none_or(|action| action == head.action)
        };
        let (mut files, mut found) = (firsts.into_iter(), Vec::<Value>::new());
        while found.len() < limit
            && let Some(first) = next_of(&mut files, is_backwards)
        {
            let path = path_of(dir, first);
            let bytes = match fs::read(&path) {
                // It has just been rotated out.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                bytes => bytes.map_err(ServerError::file("read", &path))?,
            };
            let mut wanted = entries(&bytes).filter(is_wanted);
            while found.len() < limit
                && let Some((_, line)) = next_of(&mut wanted, is_backwards)
            {
                found.extend(serde_json::from_slice(line).ok());
            }
        }
        if is_backwards {
            found.reverse();
        }
        Ok(json!({ "entries": found }))
    }
}

fn next_of<T>(items: &mut impl DoubleEndedIterator<Item = T>, is_backwards: bool) -> Option<T> {
    if is_backwards { items.next_back() } else { items.next() }
}
