//! The snapshots on disk, going by their names. Nothing here has been verified.

use std::path::{Path, PathBuf};

use worldkeep_schema::{Timestamp, TxnId};

use crate::log::{Disk, DiskError, names_in};

/// What a snapshot's file name says. Orders by age.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    /// The log segment that follows it.
    pub sequence: u64,
    pub txn: TxnId,
    pub time: Timestamp,
    pub is_full: bool,
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_suffix(".snap")?.split('-');
        let name = Self {
            sequence: parts.next()?.parse().ok()?,
            txn: TxnId(parts.next()?.parse().ok()?),
            time: Timestamp(parts.next()?.parse::<u64>().ok()?.cast_signed()),
            is_full: parts.next()? == "full",
        };
        (name.file_name() == text).then_some(name)
    }

    pub fn file_name(&self) -> String {
        let (time, kind) =
            (self.time.0.cast_unsigned(), if self.is_full { "full" } else { "delta" });
        format!("{:010}-{:020}-{time}-{kind}.snap", self.sequence, self.txn.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Listed {
    pub name: Name,
    pub path: PathBuf,
}

pub(crate) struct Catalog<'a> {
    pub disk: &'a dyn Disk,
    /// Oldest first.
    pub snapshots: Vec<Listed>,
}

impl<'a> Catalog<'a> {
    pub fn list(disk: &'a dyn Disk, dir: &Path) -> Result<Self, DiskError> {
        let mut catalog = Self { disk, snapshots: Vec::new() };
        catalog.add(dir).map(|()| catalog)
    }

    /// Adds those in `dir` that are not listed yet.
    pub fn add(&mut self, dir: &Path) -> Result<(), DiskError> {
        let listed =
            |text: String| Some(Listed { name: Name::parse(&text)?, path: dir.join(text) });
        self.snapshots.extend(names_in(self.disk, dir)?.into_iter().filter_map(listed));
        self.snapshots.sort_by_key(|listed| listed.name);
        self.snapshots.dedup_by_key(|listed| listed.name);
        Ok(())
    }

    /// The files that make up a snapshot: the nearest full one, and the deltas from there to it.
    pub fn chain(&self, at: usize) -> &[Listed] {
        let up_to = &self.snapshots[..=at];
        &up_to[up_to.iter().rposition(|listed| listed.name.is_full).unwrap_or(0)..]
    }
}
