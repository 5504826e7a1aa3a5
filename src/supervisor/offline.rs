//! Changing a save while no supervisor is running.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::keeper::Keeper;
use super::process::Tree;
use super::saves::{Backup, Folder, Shelf};
use super::state::{Ledger, supervised_folder};

/// A drill, or a look at an old world, which leaves the supervised save and its server alone.
/// `None` if `to` is not elsewhere.
pub fn unpack_elsewhere(
    state_dir: &Path,
    shelf: &Shelf,
    name: &str,
    to: &Path,
) -> Result<Option<Backup>> {
    if supervised_folder(state_dir).is_none_or(|own| own.path == to) {
        return Ok(None);
    }
    let (folder, shown) = (Folder { path: to.into(), ..Folder::default() }, to.display());
    ensure!(
        folder.list()?.entries.is_empty(),
        "{shown} is not the save that these are backups of, and is not empty"
    );
    let backup = shelf.find(name)?;
    backup.put_back(&folder).map(|()| Some(backup))
}

/// A stopped server's save. No supervisor can start while this is held.
pub struct Offline {
    ledger: Ledger,
    keeper: Keeper,
}

impl Offline {
    /// `None` if a supervisor is running. Without `save_dir`, it is the one that was last supervised.
    pub fn open(state_dir: &Path, shelf: Shelf, save_dir: Option<PathBuf>) -> Result<Option<Self>> {
        let Some(ledger) = Ledger::open(state_dir)? else { return Ok(None) };
        let server = ledger.state.run.clone().and_then(|run| Tree::find(run.processes));
        ensure!(
            server.is_none(),
            "the server is still running, though its supervisor is not. Start the supervisor, which \
             takes it over"
        );
        let known = ledger.state.folder.clone();
        let path = save_dir.or(known.as_ref().map(|folder| folder.path.clone()));
        let folder = Folder {
            path: path.context("say where the save is, with --save-dir")?,
            ..known.unwrap_or_default()
        };
        let keeper = Keeper {
            folder,
            shelf,
            keep: usize::MAX,
            shrink_percent: 100,
            check: None,
            check_time: Duration::ZERO,
            worldkeep: None,
            sighting: None,
        };
        Ok(Some(Self { ledger, keeper }))
    }

    pub fn save_dir(&self) -> &Path {
        &self.keeper.folder.path
    }

    /// Gives the backup, and the copy of what it replaced.
    pub fn restore(&mut self, name: &str) -> Result<(Backup, Option<Backup>)> {
        let backup = self.keeper.shelf.find(name)?;
        self.keeper.restore(&mut self.ledger, &backup).map(|replaced| (backup, replaced))
    }

    /// Takes the save as it is, however it has shrunk. It must still pass any check.
    pub fn accept(&mut self) -> Result<()> {
        ensure!(
            self.ledger.state.restoring.is_none(),
            "a restore was cut off; restore again first"
        );
        self.keeper.remember(&mut self.ledger, &self.keeper.folder.list()?)?;
        self.ledger.update(|state| (state.run, state.to_restore) = (None, None))
    }
}
