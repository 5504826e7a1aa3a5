//! The segments of a log as they lie on disk, plain or packed, in its directory or in an archive.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::draft::names_in;
use super::error::{DiskError, OpenError};
use super::format::{Mark, SPARE_FILE, STARTED_FILE, SegmentName};
use super::pack;
use super::scan::SegmentFile;
use super::unpacked::Unpacked;

/// One file that holds a segment.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(super) name: SegmentName,
    pub path: PathBuf,
    pub is_packed: bool,
}

/// A listing of a log's segments.
pub(crate) struct Segments<'a> {
    pub(super) disk: &'a dyn Disk,
    pub(super) dir: PathBuf,
    /// The files with each number, the one to read first. Packing or archiving that a crash cut
    /// off leaves two.
    pub files: BTreeMap<u64, Vec<Stored>>,
    pub(super) has_started: bool,
    pub(super) has_spare: bool,
    /// Where to keep what is unpacked, if anywhere.
    pub unpacked: Option<&'a Unpacked>,
}

impl<'a> Segments<'a> {
    pub fn list(disk: &'a dyn Disk, dir: &Path) -> Result<Self, DiskError> {
        let names = names_in(disk, dir)?;
        let [has_started, has_spare] =
            [STARTED_FILE, SPARE_FILE].map(|name| names.iter().any(|entry| entry == name));
        let mut segments = Self {
            disk,
            dir: dir.into(),
            files: BTreeMap::new(),
            has_started,
            has_spare,
            unpacked: None,
        };
        segments.add(dir, names);
        Ok(segments)
    }

    /// Adds the segments that have moved to `archive`.
    pub fn add_archive(&mut self, archive: &Path) -> Result<(), DiskError> {
        names_in(self.disk, archive).map(|names| self.add(archive, names))
    }

    fn add(&mut self, dir: &Path, mut names: Vec<String>) {
        // A plain segment's name is the start of its packed one's, so it sorts first.
        names.sort_unstable();
        for text in names {
            if let Some((name, is_packed)) = SegmentName::parse(&text) {
                let stored = Stored { name, path: dir.join(text), is_packed };
                self.files.entry(name.sequence).or_default().push(stored);
            }
        }
    }

    /// The first transaction of a segment, going by its name.
    pub fn first_txn(&self, sequence: u64) -> Option<u64> {
        Some(self.files.get(&sequence)?[0].name.first_txn)
    }

    /// The number of the newest segment, or 0.
    pub fn newest(&self) -> u64 {
        self.files.keys().next_back().copied().unwrap_or(0)
    }

    /// The refusal for a segment that is not there.
    pub fn missing(&self, sequence: u64) -> OpenError {
        OpenError::MissingSegment { dir: self.dir.clone(), sequence }
    }

    pub(super) fn read(&self, sequence: u64) -> Result<SegmentFile, OpenError> {
        let files = self.files.get(&sequence).ok_or_else(|| self.missing(sequence))?;
        if let Some(rival) = files.iter().find(|file| file.name != files[0].name) {
            let reason = format!("the next segment should be number {}", sequence + 1);
            return Err(OpenError::MisplacedSegment { file: rival.path.clone(), reason });
        }
        Ok(match self.unpacked {
            Some(unpacked) => unpacked.read(self.disk, &files[0]),
            None => SegmentFile::read(self.disk, &files[0]),
        }?)
    }

    /// Where a segment begins, going by its header.
    pub fn mark(&self, sequence: u64) -> Result<Mark, OpenError> {
        self.read(sequence)?.header(None).map(Mark)
    }

    /// Checks a closed segment against the header of the next, and writes its packed twin. The
    /// plain file is the caller's to remove. `live` is the start of the segment in use.
    pub fn pack(&self, sequence: u64, live: &Mark) -> Result<PathBuf, OpenError> {
        let next = if sequence + 1 == live.sequence() { *live } else { self.mark(sequence + 1)? };
        let file = self.read(sequence)?;
        let header = file.header(Some(live.0.salt))?;
        let end = next.0.previous();
        file.check_end(
            &file.walk(&header, end.offset),
            end,
            &self.dir.join(next.0.name().file_name()),
        )?;
        let plain = file.bytes.get(..end.offset as usize).unwrap_or(&file.bytes);
        Ok(pack::write(self.disk, &self.dir, file.name, plain)?)
    }
}
