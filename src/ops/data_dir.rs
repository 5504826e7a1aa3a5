//! The worlds in a data directory: finding them, adding one and moving one aside.
//!
//! A world is made under another name and renamed once its log is durable. A world's directory
//! therefore always holds a world, and one that seems empty is refused, never started afresh.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use worldkeep_schema::TxnId;

use super::{Image, OpsError, StoredWorld};
use crate::history::{Keeper, WorldFiles, append_load, create_log};
use crate::limits::WORLD_NAME_BYTES_MAX;
use crate::log::{
    Context, DirLock, Disk, DiskError, FileDisk, IoMode, LockError, LogOptions, names_in,
};
use crate::runtime::Clock;

/// Not a name that a world can have.
pub(crate) const DRAFT_DIR: &str = ".new";

/// For a log that is written once and closed.
pub(super) const ONE_OFF: LogOptions =
    LogOptions { segment_bytes: crate::limits::SEGMENT_BYTES_DEFAULT, prepare_ahead: false };

pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    if (1..=WORLD_NAME_BYTES_MAX).contains(&name.len()) && name.bytes().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "a world's name is 1 to {WORLD_NAME_BYTES_MAX} lower-case letters, digits, `-` and `_`"
    ))
}

/// The worlds' directories. Whoever holds the data directory's lock makes one world at a time.
pub(crate) struct WorldDirs {
    pub disk: Arc<dyn Disk>,
    pub data: PathBuf,
    pub archive: Option<PathBuf>,
}

impl WorldDirs {
    pub fn root(&self) -> PathBuf {
        self.data.join("worlds")
    }

    pub fn files(&self, name: &str) -> WorldFiles {
        WorldFiles::new(self.disk.clone(), &self.root().join(name))
            .with_archive(self.archive.as_deref())
    }

    /// The worlds, in order.
    pub fn names(&self) -> Result<Vec<String>, DiskError> {
        let mut names = names_in(&*self.disk, &self.root())?;
        names.retain(|name| {
            let path = self.root().join(name);
            let is_world = check_name(name).is_ok() && !path.is_file();
            if !is_world && name != DRAFT_DIR {
                tracing::warn!("{} is not a world, and is left alone", path.display());
            }
            is_world
        });
        names.sort();
        Ok(names)
    }

    /// An empty place to make a world in.
    pub fn new_draft(&self) -> Result<WorldFiles, DiskError> {
        let draft = self.files(DRAFT_DIR);
        match fs::remove_dir_all(draft.dir()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(draft),
            removed => removed.doing("remove", draft.dir()).map(|()| draft.clone()),
        }
    }

    /// Makes the draft a world whose first transaction loads `image`, and returns that transaction.
    pub fn fill_draft(&self, image: &Image, reason: &str) -> Result<TxnId, OpsError> {
        let (draft, world) = (self.new_draft()?, &image.version);
        image.modules.iter().try_for_each(|(name, wasm)| draft.store_module(name, wasm))?;
        let no_module = || OpsError::Refused("the world to be made names no module".into());
        draft.module(world.module().ok_or_else(no_module)?)?;
        let txn = TxnId(world.txn().0 + 1);
        let mut log = create_log(&draft, ONE_OFF, txn)?;
        let version =
            append_load(&mut log, world, (txn, Clock::after(world.time()).now()), reason)?;
        Keeper::new(draft, None).snapshot(&version, &log.checkpoint(0)?)?;
        Ok(txn)
    }

    pub fn name_draft(&self, name: &str) -> Result<(), DiskError> {
        let (root, target) = (self.root(), self.root().join(name));
        (self.disk.rename(&root.join(DRAFT_DIR), &target).and_then(|()| self.disk.sync_dir(&root)))
            .doing("create", &target)
    }

    /// Moves a world's directory to `deleted/`, and returns where it is.
    pub fn move_aside(&self, name: &str) -> Result<PathBuf, DiskError> {
        let (disk, bin) = (&self.disk, self.data.join("deleted"));
        disk.create_dir(&bin).doing("create", &bin)?;
        let target = bin.join(format!("{name}-{}", Clock::system().0));
        (fs::rename(self.root().join(name), &target).and_then(|()| disk.sync_dir(&bin)))
            .and_then(|()| disk.sync_dir(&self.root()))
            .doing("move the world to", &target)?;
        Ok(target)
    }
}

/// A data directory that no server is using. It stays locked until this is dropped.
pub struct DataDir {
    dirs: WorldDirs,
    _lock: Option<DirLock>,
}

impl DataDir {
    /// Locks a data directory, which is created if need be. `archive` is the server's, if it has one.
    pub fn lock(data: &Path, archive: Option<&Path>) -> Result<Self, OpsError> {
        let lock = match DirLock::acquire(data) {
            // Nobody can be writing there, and what is there may be all that is left.
            Err(LockError::Disk(error)) if error.cause.kind() == ErrorKind::ReadOnlyFilesystem => {
                None
            }
            lock => Some(lock?),
        };
        let disk = Arc::new(FileDisk::new(IoMode::Pwrite).expect("only io_uring can be absent"));
        let dirs = WorldDirs { disk, data: data.into(), archive: archive.map(Path::to_owned) };
        Ok(Self { dirs, _lock: lock })
    }

    /// The names of its worlds, in order.
    pub fn worlds(&self) -> Result<Vec<String>, OpsError> {
        Ok(self.dirs.names()?)
    }

    /// Whether there is a world of this name, sound or not.
    pub fn has_world(&self, name: &str) -> bool {
        check_name(name).is_ok() && self.dirs.root().join(name).symlink_metadata().is_ok()
    }

    /// A world that is there.
    pub fn world(&self, name: &str) -> Result<StoredWorld<'_>, OpsError> {
        if self.has_world(name) {
            return Ok(StoredWorld::new(self.dirs.files(name)));
        }
        let known = match self.worlds()?.join(", ") {
            none if none.is_empty() => "it has none".to_owned(),
            names => format!("it has {names}"),
        };
        let data = self.dirs.data.display();
        Err(OpsError::Refused(format!("there is no world `{name:.64}` in {data}; {known}")))
    }

    /// Makes a new world. Its first transaction, which is returned, is the one after the image's.
    pub fn create_world(&self, name: &str, image: &Image, reason: &str) -> Result<TxnId, OpsError> {
        if self.has_world(name) {
            return Err(OpsError::Refused(format!("there is a world `{name}` already")));
        }
        self.put_world(name, image, reason).map(|(txn, _)| txn)
    }

    /// Likewise, in place of any world of that name. That one is moved aside once the new one is
    /// whole, and its new path is returned.
    pub fn put_world(
        &self,
        name: &str,
        image: &Image,
        reason: &str,
    ) -> Result<(TxnId, Option<PathBuf>), OpsError> {
        check_name(name).map_err(OpsError::Refused)?;
        let txn = self.dirs.fill_draft(image, reason)?;
        let old = self.has_world(name).then(|| self.dirs.move_aside(name)).transpose()?;
        self.dirs.name_draft(name)?;
        Ok((txn, old))
    }
}
