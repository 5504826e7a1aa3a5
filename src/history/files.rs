//! Where a world's files are: its log, its snapshots, its modules and its archive.

use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use ring::digest::{SHA256, digest};

use super::HistoryError;
use super::snapshot::Catalog;
use crate::log::{Disk, DiskError, Mark, Segments};

pub(super) const LOG_DIR: &str = "log";
pub(super) const SNAPSHOTS_DIR: &str = "snapshots";
pub(crate) const WASM_PREFIX: &str = "sha256:";

/// The name by which a world knows a WebAssembly module.
pub fn wasm_name(wasm: &[u8]) -> String {
    format!("{WASM_PREFIX}{}", hex::encode(digest(&SHA256, wasm)))
}

/// One world's directory.
#[derive(Clone)]
pub struct WorldFiles {
    pub(crate) disk: Arc<dyn Disk>,
    dir: PathBuf,
    archive: Option<PathBuf>,
    /// Read while the past is being read, and written while a file is removed.
    pub(super) in_use: Arc<RwLock<()>>,
}

impl WorldFiles {
    /// The world in `dir`.
    pub fn new(disk: Arc<dyn Disk>, dir: &Path) -> Self {
        Self { disk, dir: dir.into(), archive: None, in_use: Arc::default() }
    }

    /// History that retention lets go moves to a folder under `archive`, and is read from there.
    pub fn with_archive(self, archive: Option<&Path>) -> Self {
        Self { archive: archive.map(Path::to_owned), ..self }
    }

    /// The world's directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn log_dir(&self) -> PathBuf {
        self.dir.join(LOG_DIR)
    }

    pub(crate) fn snapshots_dir(&self) -> PathBuf {
        self.dir.join(SNAPSHOTS_DIR)
    }

    /// The log's own id is in the name, since a world's name can be used again.
    pub(super) fn archive_dir(&self, mark: &Mark) -> Option<PathBuf> {
        let name = self.dir.file_name()?.to_string_lossy();
        Some(self.archive.as_ref()?.join(format!("{name}-{:08x}", mark.log_id())))
    }

    /// The segments and snapshots in the world's directory.
    pub(crate) fn list(&self) -> Result<(Segments<'_>, Catalog<'_>), DiskError> {
        let segments = Segments::list(&*self.disk, &self.log_dir())?;
        Ok((segments, Catalog::list(&*self.disk, &self.snapshots_dir())?))
    }

    /// Those, and the ones in its archive. `known` is any mark of the log.
    pub(crate) fn list_all(
        &self,
        known: Option<Mark>,
    ) -> Result<(Segments<'_>, Catalog<'_>), DiskError> {
        let (mut segments, mut catalog) = self.list()?;
        let any_mark = || segments.files.keys().find_map(|&sequence| segments.mark(sequence).ok());
        let mark = self.archive.as_ref().and_then(|_| known.or_else(any_mark));
        if let Some(archive) = mark.and_then(|mark| self.archive_dir(&mark)) {
            segments.add_archive(&archive.join(LOG_DIR))?;
            catalog.add(&archive.join(SNAPSHOTS_DIR))?;
        }
        Ok((segments, catalog))
    }

    /// The file of a WebAssembly module; `None` for a linked one.
    pub(crate) fn module_path(&self, name: &str) -> Option<PathBuf> {
        let hash = name.strip_prefix(WASM_PREFIX)?;
        // A backup or an export may hold any name, and none may lead out of the directory.
        let hash: String = hash.chars().filter(char::is_ascii_hexdigit).take(64).collect();
        Some(self.dir.join("modules").join(hash + ".wasm"))
    }

    /// The bytes of a module that the world has run, checked against its name. A linked module has
    /// none.
    pub fn module(&self, name: &str) -> Result<Option<Vec<u8>>, HistoryError> {
        let Some(file) = self.module_path(name) else { return Ok(None) };
        let why = match self.disk.read(&file) {
            Ok(wasm) if wasm_name(&wasm) == name => return Ok(Some(wasm.to_vec())),
            Ok(_) => "is damaged".to_owned(),
            Err(cause) => format!("cannot be read ({cause})"),
        };
        Err(HistoryError::Module { file, why })
    }
}
