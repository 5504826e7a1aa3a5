//! Deciding whether a save is sound, and backing it up or putting it back.
//!
//! A save that is not sound stays where it is, and a copy goes aside. Moving it would leave an empty
//! folder, in which the game would make a new world if someone started it by hand.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::native::{self, Program};
use super::process::{Tree, errand, files_written_by_anyone};
use super::saves::{Backup, Folder, Inventory, Kind, Measure, Shelf};
use super::state::{Ledger, State};

/// A crash in mid-write leaves a file cut short, which is no sharp loss if it had got far. The
/// measure is seconds old, so little else explains a smaller file.
const SHRINK_PERCENT_AFTER_CRASH: u8 = 5;
/// Listing the folder takes at most this share of the supervisor's time.
const LISTING_SHARE: u32 = 20;

/// The last listing of a running server's folder.
pub struct Sighting {
    pub inventory: Inventory,
    stamp: u64,
    /// Since when nothing has changed or been open.
    quiet_since: Instant,
    /// Since when nothing has changed.
    pub same_since: Instant,
    pub open_file: Option<String>,
    next: Instant,
}

pub struct Keeper {
    pub folder: Folder,
    pub shelf: Shelf,
    pub keep: usize,
    pub shrink_percent: u8,
    pub check: Option<Vec<String>>,
    pub check_time: Duration,
    pub worldkeep: Option<Program>,
    pub sighting: Option<Sighting>,
}

impl Sighting {
    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    /// Whether the files have been closed and unchanged for `period`.
    pub fn is_quiet_for(&self, period: Duration) -> bool {
        self.open_file.is_none() && self.quiet_since.elapsed() >= period
    }

    /// What shows that a save is under way.
    pub fn activity(&self) -> String {
        match (&self.open_file, self.inventory.changed_last()) {
            (Some(file), _) => {
                format!("{file} is open for writing (if it always is, give --stays-open)")
            }
            (None, Some(file)) => {
                format!(
                    "{} keeps changing (if it always does, give --unwatched or a shorter --quiet)",
                    file.display()
                )
            }
            (None, None) => "the folder keeps changing".into(),
        }
    }
}

impl Keeper {
    /// Lists the folder while the server runs.
    pub fn look(&mut self, tree: &Tree) -> Result<&Sighting> {
        let began = Instant::now();
        // Open files are read on both sides of the listing: one that is closed between them was open
        // before, and one that is opened between them is open after or has changed by the next look.
        let mut written = tree.written_files();
        let inventory = self.folder.list()?;
        written.extend(tree.written_files());
        let open_file =
            self.folder.open_file(&inventory, &written).map(|path| path.display().to_string());
        let (stamp, now) = (inventory.stamp(), Instant::now());
        let last = self.sighting.take().filter(|last| last.stamp == stamp);
        let same_since = last.as_ref().map_or(now, |last| last.same_since);
        let was_closed = |last: &Sighting| last.open_file.is_none() && open_file.is_none();
        let quiet_since = last.filter(was_closed).map_or(now, |last| last.quiet_since);
        let next = now + (now - began) * LISTING_SHARE;
        Ok(self.sighting.insert(Sighting {
            inventory,
            stamp,
            quiet_since,
            same_since,
            open_file,
            next,
        }))
    }

    /// Runs the operator's check, if there is one.
    pub fn run_check(&self) -> Result<()> {
        let Some(check) = &self.check else { return Ok(()) };
        let mut command = super::game::command(check, Some(&self.folder.path));
        errand::run(&mut command, self.check_time)?.into_stdout().map(drop)
    }

    /// What it has lost since it was last sound.
    pub fn loss(&self, state: &State, inventory: &Inventory) -> Option<String> {
        let is_strict = state.has_crashed && self.shrink_percent < 100;
        let percent =
            self.shrink_percent.min(if is_strict { SHRINK_PERCENT_AFTER_CRASH } else { 100 });
        // Sizes compare only under the patterns with which they were taken.
        let as_before = state
            .folder
            .as_ref()
            .filter(|old| **old != self.folder)
            .and_then(|old| old.list().ok());
        let inventory = as_before.as_ref().unwrap_or(inventory);
        let world = native::lost_world(&self.folder.path, &state.worlds);
        state
            .measure
            .loss(inventory, percent)
            .or(world.map(|name| format!("has lost the world `{name}`")))
    }

    /// Takes the save as it is for the one to compare with.
    pub fn remember(&self, ledger: &mut Ledger, inventory: &Inventory) -> Result<()> {
        let mut next = ledger.state.clone();
        (next.folder, next.has_crashed) = (Some(self.folder.clone()), false);
        next.measure = Measure::of(&self.folder, inventory);
        next.worlds =
            self.worldkeep.iter().flat_map(|_| native::worlds(&self.folder.path)).collect();
        if next == ledger.state { Ok(()) } else { ledger.update(|state| *state = next) }
    }

    /// Likewise with the last listing, unless that shows a loss.
    pub fn remember_sighting(&self, ledger: &mut Ledger) {
        let seen = self.sighting.as_ref().map(|seen| &seen.inventory);
        if let Some(inventory) = seen.filter(|seen| self.loss(&ledger.state, seen).is_none()) {
            _ = self.remember(ledger, inventory);
        }
    }

    /// With the server stopped: an error if it may not be started on this save. Otherwise the
    /// save, and any damage that loses nothing.
    pub fn judge(&self, state: &State) -> Result<(Inventory, Option<String>)> {
        let inventory = self.folder.list()?;
        let the_save = format!("the save in {}", self.folder.path.display());
        if let Some(loss) = self.loss(state, &inventory) {
            bail!("{the_save} {loss}");
        }
        if inventory.watched().next().is_none() {
            // With no state, as on a new disk, the backups tell that there was a world.
            let is_good = |backup: &Backup| matches!(backup.kind, Kind::Good | Kind::Crash);
            if state.folder.is_none() && self.shelf.list()?.iter().any(is_good) {
                bail!(
                    "{the_save} has vanished, and {} holds backups of it",
                    self.shelf.dir.display()
                );
            }
            return Ok((inventory, None));
        }
        let failed = |why| anyhow!("{the_save} fails its check: {why:#}");
        self.run_check().map_err(failed)?;
        let damage = self.worldkeep.as_ref().map(|it| it.verify(&self.folder.path)).transpose();
        // A check may touch what it reads.
        Ok((self.folder.list()?, damage.map_err(failed)?.flatten()))
    }

    /// Backs the save up, unless it is empty or is just as it was for the last such backup.
    pub fn back_up(
        &self,
        ledger: &mut Ledger,
        inventory: &Inventory,
        kind: Kind,
    ) -> Result<Option<Backup>> {
        if inventory.files().next().is_none() {
            return Ok(None);
        }
        let stamp = inventory.stamp_of_all();
        let kept = ledger.state.kept.as_ref().filter(|kept| kept.0 == stamp);
        let serves = |old: &Backup| match kind {
            Kind::Good => old.kind == kind,
            Kind::Crash => matches!(old.kind, Kind::Good | Kind::Crash),
            // What a restore replaces must not be left to a copy that rotation will remove.
            Kind::Rejected | Kind::Replaced => matches!(old.kind, Kind::Rejected | Kind::Replaced),
        };
        if let Some(old) = kept.and_then(|kept| self.shelf.find(&kept.1).ok()).filter(serves) {
            return Ok(Some(old));
        }
        let backup = self.shelf.take(&self.folder, inventory, kind)?;
        ledger.note(|state| state.kept = Some((stamp, backup.name.clone())));
        self.shelved(backup).map(Some)
    }

    /// A backup of a copy of the save, which is then removed.
    pub fn back_up_copy(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<Backup> {
        let copy = Folder { path: self.shelf.dir.join(".copy"), ..self.folder.clone() };
        _ = std::fs::remove_dir_all(&copy.path);
        let backup =
            fill(&copy.path).and_then(|()| self.shelf.take(&copy, &copy.list()?, Kind::Good));
        _ = std::fs::remove_dir_all(&copy.path);
        self.shelved(backup?)
    }

    fn shelved(&self, backup: Backup) -> Result<Backup> {
        tracing::info!(backup = backup.name, bytes = backup.bytes, "backed up and verified");
        if matches!(backup.kind, Kind::Good | Kind::Crash) {
            self.shelf.rotate(&backup, self.keep)?;
        }
        Ok(backup)
    }

    /// Puts a verified backup in place of the save, and gives the copy of what it replaced.
    pub fn restore(&self, ledger: &mut Ledger, backup: &Backup) -> Result<Option<Backup>> {
        let inventory = self.folder.list()?;
        if let Some(file) = inventory.any_open(&files_written_by_anyone()) {
            bail!(
                "{} is open for writing; stop the server first",
                self.folder.path.join(file).display()
            );
        }
        // If a restore was cut off, the folder holds only parts of what has been kept already.
        let replaced = match ledger.state.restoring {
            Some(_) => None,
            None => {
                self.back_up(ledger, &inventory, Kind::Replaced).context("nothing was restored")?
            }
        };
        let folder = Some(self.folder.clone());
        ledger.state.to_restore = None;
        ledger.update(|state| {
            (state.restoring, state.folder) = (Some(backup.name.clone()), folder)
        })?;
        backup.put_back(&self.folder)?;
        let restored = self.folder.list()?;
        self.remember(ledger, &restored)?;
        let kept = Some((restored.stamp_of_all(), backup.name.clone()));
        ledger.update(|state| (state.restoring, state.run, state.kept) = (None, None, kept))?;
        tracing::info!(backup = backup.name, "restored");
        Ok(replaced)
    }
}
