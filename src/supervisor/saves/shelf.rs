//! The backup folder. A backup gets its name only once it is durable and has been read back.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Folder, Inventory, archive};
use crate::private::write_private;

const STAMP: &str = "%Y%m%dT%H%M%S%.3fZ";
const EXTENSION: &str = ".tar.zst";
const DRAFT: &str = ".draft";
const DAY_MS: i64 = 24 * 3600 * 1000;
const DAYS_KEPT: i64 = 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Of a save that was finished and passed every check.
    Good,
    /// It passed the checks too, but nobody saw it finish. These never push out a good one.
    Crash,
    /// Of a save that failed a check. Never removed.
    Rejected,
    /// Of what a restore replaced. Never removed.
    Replaced,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Good, Self::Crash, Self::Rejected, Self::Replaced];

    pub fn word(self) -> &'static str {
        ["good", "crash", "rejected", "replaced"][self as usize]
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Backup {
    pub name: String,
    pub kind: Kind,
    pub time_ms: i64,
    pub bytes: u64,
    #[serde(skip)]
    pub path: PathBuf,
}

impl Backup {
    fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
        let (stamp, word) = name.split_once('-')?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.word() == word)?;
        let time = TimeZone::UTC.to_timestamp(DateTime::strptime(STAMP, stamp).ok()?).ok()?;
        let (name, bytes) = (name.into(), path.metadata().ok()?.len());
        Some(Self { name, kind, time_ms: time.as_millisecond(), bytes, path })
    }

    pub fn verify(&self) -> Result<()> {
        let check = || {
            let (path, mut line) = (checksum_path(&self.path), String::new());
            (File::open(&path).and_then(|file| file.take(1024).read_to_string(&mut line)))
                .with_context(|| format!("cannot read {}", path.display()))?;
            let sum = line.trim_start_matches('\u{feff}').split_whitespace().next();
            archive::verify(&self.path, sum.unwrap_or_default())
        };
        check().with_context(|| format!("backup {} is damaged", self.name))
    }

    /// Replaces the files of the save with this backup's. If it is cut off, it can be run again.
    pub fn put_back(&self, folder: &Folder) -> Result<()> {
        for entry in folder.list()?.entries.iter().rev() {
            let path = folder.path.join(&entry.path);
            if entry.metadata.is_file() {
                fs::remove_file(&path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
            } else {
                // It stays if it is a link, or holds what is left out.
                _ = fs::remove_dir(&path);
            }
        }
        archive::unpack(&self.path, &folder.path)
    }
}

fn checksum_path(archive: &Path) -> PathBuf {
    archive.with_added_extension("sha256")
}

pub struct Shelf {
    pub dir: PathBuf,
}

impl Shelf {
    /// Newest first.
    pub fn list(&self) -> Result<Vec<Backup>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(why) if why.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.dir.display()))?,
        };
        let mut backups: Vec<_> =
            entries.flatten().filter_map(|it| Backup::at(it.path())).collect();
        backups.sort_by_key(|backup| std::cmp::Reverse(backup.time_ms));
        Ok(backups)
    }

    /// A backup that verifies: the one with this name, or for `latest`, the newest good one. The
    /// name is only compared with the list, and never made into a path.
    pub fn find(&self, name: &str) -> Result<Backup> {
        let (mut backups, dir) = (self.list()?.into_iter(), self.dir.display());
        if name.eq_ignore_ascii_case("latest") {
            let is_sound =
                |it: &Backup| it.verify().inspect_err(|why| tracing::warn!("{why:#}")).is_ok();
            let latest = backups.find(|backup| {
                if backup.kind == Kind::Crash {
                    tracing::warn!("{} is newer, but was taken after a crash", backup.name);
                }
                backup.kind == Kind::Good && is_sound(backup)
            });
            return latest.with_context(|| format!("{dir} has no good backup"));
        }
        let bare = name.strip_suffix(EXTENSION).unwrap_or(name);
        let Some(backup) = backups.find(|backup| backup.name.eq_ignore_ascii_case(bare)) else {
            bail!("{dir} has no backup {:?}", format!("{name:.100}"));
        };
        backup.verify().map(|()| backup)
    }

    /// Backs up `folder` as `inventory` shows it. It fails if a watched file changes meanwhile.
    pub fn take(&self, folder: &Folder, inventory: &Inventory, kind: Kind) -> Result<Backup> {
        // Names go on rising if the clock is set back, so that rotation takes the oldest.
        let after_newest = self.list()?.first().map_or(0, |newest| newest.time_ms + 1);
        let time = jiff::Timestamp::from_millisecond(crate::times::now_ms().max(after_newest))?;
        let file = format!("{}-{}{EXTENSION}", time.strftime(STAMP), kind.word());
        let (draft, path) = (self.dir.join(DRAFT), self.dir.join(&file));
        let write = || {
            fs::create_dir_all(&self.dir)?;
            _ = fs::remove_file(&draft);
            let sum = archive::write(&draft, &folder.path, inventory)?;
            ensure!(folder.list()?.stamp() == inventory.stamp(), "the save changed meanwhile");
            archive::verify(&draft, &sum).context("it does not read back")?;
            write_private(&checksum_path(&path), format!("{sum}  {file}\n").as_bytes())?;
            fs::rename(&draft, &path)?;
            File::open(&self.dir)?.sync_all()?;
            Backup::at(path.clone()).context("it has gone")
        };
        (write().inspect_err(|_| _ = fs::remove_file(&draft)))
            .with_context(|| format!("cannot write a backup in {}", self.dir.display()))
    }

    /// Thins out those of the kind of `newest`, which has just been verified and stays. Beyond the
    /// newest `keep`, each recent day keeps its last, so that a burst of restarts costs no history.
    pub fn rotate(&self, newest: &Backup, keep: usize) -> Result<()> {
        let day_of = |backup: &Backup| backup.time_ms.div_euclid(DAY_MS);
        let is_older = |it: &Backup| it.kind == newest.kind && it.name != newest.name;
        let mut last_day = day_of(newest);
        for (rank, old) in (1..).zip(self.list()?.into_iter().filter(is_older)) {
            let is_last_of_day = std::mem::replace(&mut last_day, day_of(&old)) != day_of(&old);
            if rank < keep || is_last_of_day && day_of(newest) - day_of(&old) <= DAYS_KEPT {
                continue;
            }
            fs::remove_file(&old.path).with_context(|| format!("cannot remove {}", old.name))?;
            _ = fs::remove_file(checksum_path(&old.path));
        }
        Ok(())
    }
}
