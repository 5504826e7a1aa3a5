//! When a world was last saved and backed up. Both are read from the disk, so a restart keeps them.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use worldkeep_schema::Timestamp;

use super::World;
use crate::ops::Image;
use crate::ops::private::write_private;
use crate::runtime::Clock;

/// In the world's directory: the time of its last backup, in microseconds since the Unix epoch.
const LAST_BACKUP_FILE: &str = "last-backup";
const LAST_BACKUP_HEAD: &str = "worldkeep-last-backup-1\n";

impl World {
    pub(in crate::server) fn snapshot_time(&self) -> Option<Timestamp> {
        let written = fs::metadata(self.save_status().snapshot?.file).ok()?.modified().ok()?;
        Some(Timestamp(written.duration_since(UNIX_EPOCH).ok()?.as_micros() as i64))
    }

    /// Of the last backup that a server took, on its schedule or when asked.
    pub(in crate::server) fn backup_time(&self) -> Option<Timestamp> {
        let noted = fs::read_to_string(self.files.dir().join(LAST_BACKUP_FILE)).ok();
        let noted = noted.and_then(|text| text.strip_prefix(LAST_BACKUP_HEAD)?.trim().parse().ok());
        noted.max(self.save_status().backup_time).map(Timestamp)
    }

    /// Records that a backup begun at `time` is complete: in `path`, or else sent to a client.
    pub(in crate::server) fn note_backup(
        &self,
        image: &Image,
        time: Timestamp,
        path: Option<&Path>,
    ) {
        let (event, world, txn) = ("backup", &self.name, image.version.txn().0);
        let bytes = path.and_then(|path| Some(path.metadata().ok()?.len()));
        let place = path.map_or("to a client".into(), |path| format!("in {}", path.display()));
        let ms = (Clock::system() - time).0 / 1000;
        tracing::info!(event, world, txn, bytes, ms, "world `{world}` is backed up {place}");
        let file = self.files.dir().join(LAST_BACKUP_FILE);
        if let Err(why) = write_private(&file, format!("{LAST_BACKUP_HEAD}{}\n", time.0).as_bytes())
        {
            tracing::warn!(world, "cannot note a backup in {}: {why}", file.display());
        }
    }
}
