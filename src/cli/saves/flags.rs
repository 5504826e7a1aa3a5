//! The flags of `serve` for snapshots, retention and scheduled backups.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use worldkeep::ops::BackupSchedule;
use worldkeep::server::Saving;

use crate::times::{duration, period};

#[derive(clap::Args)]
#[command(next_help_heading = "Saves")]
pub struct Flags {
    /// How often a world that has changed gets a snapshot [default: 5m]
    #[arg(long, env = "WORLDKEEP_SNAPSHOT_EVERY", value_name = "TIME", value_parser = period)]
    snapshot_every: Option<Duration>,
    /// The log after which it gets one sooner [default: 64MiB]
    #[arg(long, env = "WORLDKEEP_SNAPSHOT_AFTER", value_name = "SIZE")]
    snapshot_after: Option<ByteSize>,
    /// How far back history is kept, or `forever` [default: 7d]
    #[arg(long, env = "WORLDKEEP_KEEP_FOR", value_name = "TIME", value_parser = age)]
    keep_for: Option<Bound<Duration>>,
    /// How much history is kept for each world, or `unlimited` [default: 2GiB, unless forever]
    #[arg(long, env = "WORLDKEEP_KEEP_SIZE", value_name = "SIZE", value_parser = size)]
    keep_size: Option<Bound<u64>>,
    /// Move older history to this folder instead of deleting it
    #[arg(long, env = "WORLDKEEP_ARCHIVE", value_name = "DIR")]
    archive: Option<PathBuf>,
    /// Back every world up into this folder, on a schedule
    #[arg(long, env = "WORLDKEEP_BACKUP_DIR", value_name = "DIR")]
    backup_dir: Option<PathBuf>,
    /// The time between those backups [default: 6h]
    #[arg(long, env = "WORLDKEEP_BACKUP_EVERY", value_name = "TIME", value_parser = period)]
    backup_every: Option<Duration>,
    /// How many of each world's are kept [default: 12]
    #[arg(long, env = "WORLDKEEP_BACKUP_KEEP", value_name = "N")]
    backup_keep: Option<NonZeroUsize>,
}

/// `None` is no bound.
#[derive(Clone, Copy)]
struct Bound<T>(Option<T>);

fn is_unbounded(text: &str) -> bool {
    ["forever", "unlimited"].iter().any(|word| word.eq_ignore_ascii_case(text.trim()))
}

fn age(text: &str) -> Result<Bound<Duration>, String> {
    (!is_unbounded(text)).then(|| duration(text)).transpose().map(Bound)
}

fn size(text: &str) -> Result<Bound<u64>, String> {
    let bytes =
        (!is_unbounded(text)).then(|| text.parse().map(|ByteSize(bytes)| bytes)).transpose();
    bytes.map(Bound).map_err(|_| "give a size such as 500MB or 2GiB, or `unlimited`".into())
}

impl Flags {
    pub fn into_saving(self) -> anyhow::Result<Saving> {
        let mut saving = Saving::default();
        saving.snapshot_every = self.snapshot_every.unwrap_or(saving.snapshot_every);
        saving.snapshot_log_bytes =
            self.snapshot_after.map_or(saving.snapshot_log_bytes, |size| size.0);
        if let Some(Bound(age)) = self.keep_for {
            (saving.retention.age, saving.retention.bytes) = (age, age.and(saving.retention.bytes));
        }
        saving.retention.bytes = self.keep_size.map_or(saving.retention.bytes, |size| size.0);
        saving.archive = self.archive;
        anyhow::ensure!(
            self.backup_dir.is_some() || self.backup_every.is_none() && self.backup_keep.is_none(),
            "--backup-every and --backup-keep need --backup-dir"
        );
        saving.backups = self.backup_dir.map(|dir| BackupSchedule {
            dir,
            every: self.backup_every.unwrap_or(Duration::from_secs(6 * 3600)),
            keep: self.backup_keep.unwrap_or(NonZeroUsize::new(12).expect("not zero")),
        });
        Ok(saving)
    }
}
