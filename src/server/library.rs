//! Finding a module by the name that a world's log gives it.
//!
//! A linked module has its plain name. A WebAssembly module is named by its SHA-256, and its file is
//! durable in the world's `modules/` before any frame names it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ring::digest::{SHA256, digest};
use worldkeep_module::host::Module;

use super::files::write_private;
use super::{Refusal, ServerError};
use crate::log::Disk;
use crate::runtime::{LinkedModules, WasmRuntime};

const WASM_PREFIX: &str = "sha256:";

/// What to publish.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Source<'a> {
    /// A module compiled into the server.
    Linked(&'a str),
    /// The bytes of a WebAssembly module.
    Wasm(&'a [u8]),
    /// The module that the world ran before its present one.
    Earlier,
}

/// A module that is ready to run.
pub(super) struct Loaded<'a> {
    pub name: String,
    pub module: Arc<dyn Module>,
    /// Set if the world may not have the file yet.
    wasm: Option<&'a [u8]>,
}

pub(super) struct Library {
    pub linked: LinkedModules,
    pub wasm: WasmRuntime,
}

fn name_of(wasm: &[u8]) -> String {
    format!("{WASM_PREFIX}{}", hex::encode(digest(&SHA256, wasm)))
}

fn path_of(world_dir: &Path, name: &str) -> Option<PathBuf> {
    Some(world_dir.join("modules").join(format!("{}.wasm", name.strip_prefix(WASM_PREFIX)?)))
}

impl Library {
    /// A module that a world has run.
    pub fn reload(&self, world_dir: &Path, name: &str) -> Result<Loaded<'static>, String> {
        let module = match path_of(world_dir, name) {
            None => self.linked.get(name)?,
            Some(path) => {
                let shown = path.display();
                let wasm =
                    std::fs::read(&path).map_err(|why| format!("cannot read {shown}: {why}"))?;
                if name_of(&wasm) != name {
                    return Err(format!("{shown} is damaged; put the published file back"));
                }
                self.wasm.load(&wasm).map_err(|why| format!("{shown}: {why}"))?
            }
        };
        Ok(Loaded { name: name.into(), module, wasm: None })
    }

    pub fn load_linked(&self, name: &str) -> Result<Loaded<'static>, Refusal> {
        let module = self.linked.get(name).map_err(Refusal::NotFound)?;
        Ok(Loaded { name: name.into(), module, wasm: None })
    }

    pub fn load_wasm<'a>(&self, wasm: &'a [u8]) -> Result<Loaded<'a>, Refusal> {
        let module = self.wasm.load(wasm).map_err(|why| Refusal::Invalid(why.to_string()))?;
        Ok(Loaded { name: name_of(wasm), module, wasm: Some(wasm) })
    }
}

impl Loaded<'_> {
    /// Makes sure that the world has what it needs to run this module after a restart.
    pub fn store(&self, disk: &dyn Disk, world_dir: &Path) -> Result<(), ServerError> {
        let Some((wasm, path)) = self.wasm.zip(path_of(world_dir, &self.name)) else {
            return Ok(());
        };
        (disk.create_dir(&world_dir.join("modules")).and_then(|()| write_private(&path, wasm)))
            .map_err(ServerError::file("write", &path))
    }
}
