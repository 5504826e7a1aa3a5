//! Putting an export in its folder so that a part of one never passes for the whole.
//!
//! Files are written and synced in a subfolder, and then moved out of it. Readers refuse a folder
//! that has that subfolder, which is durable before anything else is touched and goes last. A
//! failure while writing therefore leaves an earlier export as it was.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::error::ExportError;
use super::folder::{self, ENGINE, MANIFEST, UNFINISHED};
use super::manifest::Manifest;

pub(super) struct Staging<'a> {
    folder: &'a Path,
    dir: PathBuf,
    /// Keeps a second export out of the folder.
    _lock: File,
    /// Whether what is outside the subfolder may be a mix of two exports.
    is_mixed: bool,
}

fn sync(dir: &Path) -> Result<(), ExportError> {
    File::open(dir).and_then(|dir| dir.sync_all()).map_err(ExportError::io("sync", dir))
}

fn remove(path: &Path) -> Result<(), ExportError> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.map_err(ExportError::io("remove", path))
}

fn create(dir: &Path) -> Result<(), ExportError> {
    fs::create_dir_all(dir).map_err(ExportError::io("create", dir))
}

fn move_into(dir: &Path, path: &Path) -> Result<(), ExportError> {
    let target = dir.join(path.file_name().expect("a listed file has a name"));
    fs::rename(path, &target).map_err(ExportError::io("write", &target))
}

impl<'a> Staging<'a> {
    pub fn begin(folder: &'a Path, force: bool) -> Result<Self, ExportError> {
        let whole_path = std::path::absolute(folder).map_err(ExportError::io("find", folder))?;
        let missing = whole_path.ancestors().take_while(|dir| !dir.exists()).count();
        create(folder)?;
        whole_path.ancestors().skip(1).take(missing).try_for_each(sync)?;
        let lock = File::open(folder).map_err(ExportError::io("open", folder))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(ExportError::of(folder, "another export is being written to it"));
        }
        if !force && !folder::list(folder)?.is_empty() {
            let why = "the folder is not empty; choose another, or pass --force to replace it";
            return Err(ExportError::of(folder, why));
        }
        let dir = folder.join(UNFINISHED);
        let staging = Self { folder, is_mixed: dir.exists(), dir, _lock: lock };
        create(&staging.dir)?;
        folder::list(&staging.dir)?.iter().try_for_each(|path| remove(path))?;
        create(&staging.dir.join(ENGINE))?;
        sync(folder).map(|()| staging)
    }

    pub fn write<T>(
        &self,
        name: &Path,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> Result<T, ExportError> {
        let written = File::create_new(self.dir.join(name)).and_then(|file| {
            let mut out = BufWriter::with_capacity(1 << 16, &file);
            let result = fill(&mut out)?;
            out.flush().and_then(|()| file.sync_all()).map(|()| result)
        });
        written.map_err(ExportError::io("write", &self.folder.join(name)))
    }

    /// Returns the subfolder that other files were moved to, if there were any.
    pub fn finish(mut self) -> Result<Option<PathBuf>, ExportError> {
        sync(&self.dir.join(ENGINE))?;
        self.is_mixed = true;
        let set_aside = self.clear_folder()?;
        folder::list(&self.dir)?.iter().try_for_each(|path| move_into(self.folder, path))?;
        sync(self.folder)?;
        remove(&self.dir)?;
        sync(self.folder).map(|()| set_aside)
    }

    /// Removes the earlier export. Other files that an import would trip on are someone's own, so
    /// they are only moved.
    fn clear_folder(&self) -> Result<Option<PathBuf>, ExportError> {
        let earlier = Manifest::read(&self.folder.join(MANIFEST)).ok();
        let engine = Some(self.folder.join(ENGINE)).filter(|dir| dir.is_dir());
        let mut others = Vec::new();
        for path in folder::files(self.folder)?.chain(engine.clone()) {
            let table = folder::table_in(&path).map(|(table, _)| table);
            let is_exported = earlier.as_ref().is_some_and(|earlier| {
                folder::is_manifest(&path)
                    || Some(&path) == engine.as_ref()
                    || table.as_ref().is_some_and(|table| earlier.rows.contains_key(table))
            });
            if is_exported { remove(&path)? } else { others.push(path) }
        }
        if others.is_empty() {
            return Ok(None);
        }
        let mut places = (1..).map(|number| self.folder.join(format!("set-aside-{number}")));
        let place = places.find(|place| !place.exists()).expect("some number is free");
        create(&place)?;
        others.iter().try_for_each(|path| move_into(&place, path))?;
        sync(&place).map(|()| Some(place))
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if !self.is_mixed {
            _ = fs::remove_dir_all(&self.dir);
        }
    }
}
