//! Backups on a schedule. The folder is the only state, so a restart neither skips nor repeats one.
//!
//! A world is known by its name and its log's id. One that is made afresh after a loss therefore never
//! rotates out the backups of the one that was lost.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use worldkeep_schema::Timestamp;

use super::{Image, OpsError, backup};
use crate::log::Context;
use crate::runtime::Pace;

const STAMP: &str = "%Y%m%dT%H%M%SZ";

/// Where and how often each world is backed up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackupSchedule {
    /// Each world has a folder under this one.
    pub dir: PathBuf,
    /// The time between two backups of a world, of at least a second.
    pub every: Duration,
    /// How many of a world's backups are kept.
    pub keep: NonZeroUsize,
}

struct Stoppable<'a> {
    out: &'a mut dyn Write,
    may_go_on: &'a dyn Fn() -> io::Result<()>,
    pace: Pace,
}

impl Write for Stoppable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pace.rest();
        (self.may_go_on)().and_then(|()| self.out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A world's backups with their times, oldest first, and what crashes have left of others.
type Listing = (Vec<(Timestamp, PathBuf)>, Vec<PathBuf>);

impl BackupSchedule {
    pub(crate) fn list(&self, (world, log_id): (&str, u32)) -> Result<Listing, OpsError> {
        let (dir, mut backups, mut partial) = (self.dir.join(world), Vec::new(), Vec::new());
        let entries = match fs::read_dir(&dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((backups, partial)),
            entries => entries.doing("list", &dir)?,
        };
        for entry in entries {
            let path = entry.doing("list", &dir)?.path();
            let parsed = || {
                let name = path.file_name()?.to_str()?.strip_prefix(world)?.strip_prefix('-')?;
                let (stamp, rest) = name.split_once(&format!("-{log_id:08x}.backup"))?;
                let time =
                    TimeZone::UTC.to_timestamp(DateTime::strptime(STAMP, stamp).ok()?).ok()?;
                Some((Timestamp(time.as_microsecond()), rest.to_owned()))
            };
            match parsed() {
                Some((time, rest)) if rest.is_empty() => backups.push((time, path)),
                Some((_, rest)) if rest.ends_with(".partial") => partial.push(path),
                _ => {}
            }
        }
        backups.sort();
        Ok((backups, partial))
    }

    /// When the world's newest backup was taken, leaving out any from after `now`.
    pub(crate) fn last_taken(
        &self,
        world: (&str, u32),
        now: Timestamp,
    ) -> Result<Option<Timestamp>, OpsError> {
        Ok(self.list(world)?.0.into_iter().map(|backup| backup.0).rfind(|&time| time <= now))
    }

    /// Takes a backup. Only once that has verified are the oldest removed. Other files stay.
    /// `may_go_on` is asked before each write.
    pub(crate) fn take(
        &self,
        (world, log_id): (&str, u32),
        image: &Image,
        now: Timestamp,
        may_go_on: &dyn Fn() -> io::Result<()>,
    ) -> Result<PathBuf, OpsError> {
        let dir = self.dir.join(world);
        crate::log::create_dir_durably(&dir).doing("create", &dir)?;
        let (older, partial) = self.list((world, log_id))?;
        partial.iter().try_for_each(|path| fs::remove_file(path).doing("remove", path))?;
        let stamp = jiff::Timestamp::from_microsecond(now.0).unwrap_or_default().strftime(STAMP);
        let path = dir.join(format!("{world}-{stamp}-{log_id:08x}.backup"));
        let (pace, mut checking) = (Pace::default(), Pace::default());
        backup::save_gently(
            &path,
            |out| backup::write(world, image, Stoppable { out, may_go_on, pace }),
            || checking.rest(),
        )?;
        let others = older.iter().map(|backup| &backup.1).filter(|old| **old != path).rev();
        for old in others.skip(self.keep.get() - 1) {
            fs::remove_file(old).doing("remove", old)?;
        }
        Ok(path)
    }
}
