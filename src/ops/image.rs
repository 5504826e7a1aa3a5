//! A world at one moment, with all that it needs to run somewhere else.

use super::private::write_private;
use crate::history::{HistoryError, WorldFiles};
use crate::log::{Context, DiskError};
use crate::store::Version;

/// A world at one moment, with all that it needs to run somewhere else.
#[derive(Clone)]
pub struct Image {
    /// Its tables.
    pub version: Version,
    /// The name and the bytes of its WebAssembly module, and of those that a rollback can reach.
    pub modules: Vec<(String, Vec<u8>)>,
}

impl Image {
    /// Adds to a version the modules that it names. Only the present one has to be there.
    pub fn gather(version: Version, files: &WorldFiles) -> Result<Self, HistoryError> {
        let mut modules = Vec::new();
        for name in version.modules() {
            match files.module(name) {
                Ok(_) if modules.iter().any(|(known, _)| known == name) => {}
                Ok(wasm) => modules.extend(wasm.map(|wasm| (name.clone(), wasm))),
                Err(error) if version.module() == Some(name) => return Err(error),
                Err(error) => tracing::warn!("a rollback to it will not be possible: {error}"),
            }
        }
        Ok(Self { version, modules })
    }
}

impl WorldFiles {
    /// Makes a WebAssembly module's file durable. That must come before any frame that names it.
    pub(crate) fn store_module(&self, name: &str, wasm: &[u8]) -> Result<(), DiskError> {
        let Some(path) = self.module_path(name) else { return Ok(()) };
        let dir = path.parent().expect("a module is in a directory");
        (self.disk.create_dir(dir).and_then(|()| write_private(&path, wasm))).doing("write", &path)
    }
}
