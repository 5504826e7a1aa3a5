//! Finding a module by the name that a world's log gives it.
//!
//! A linked module has its plain name. A WebAssembly module is named by its SHA-256, and its file is
//! durable in the world's `modules/` before any frame names it.

use std::sync::Arc;

use worldkeep_module::host::Module;

use super::Refusal;
use crate::history::{HistoryError, WorldFiles, wasm_name};
use crate::runtime::{LinkedModules, WasmRuntime};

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

impl Library {
    /// A module that a world has run.
    pub fn reload(&self, files: &WorldFiles, name: &str) -> Result<Loaded<'static>, String> {
        let module = match files.module(name).map_err(|why| why.to_string())? {
            None => self.linked.get(name)?,
            Some(wasm) => self.wasm.load(&wasm).map_err(|why| format!("module `{name}`: {why}"))?,
        };
        Ok(Loaded { name: name.into(), module, wasm: None })
    }

    pub fn load_linked(&self, name: &str) -> Result<Loaded<'static>, Refusal> {
        let module = self.linked.get(name).map_err(Refusal::NotFound)?;
        Ok(Loaded { name: name.into(), module, wasm: None })
    }

    pub fn load_wasm<'a>(&self, wasm: &'a [u8]) -> Result<Loaded<'a>, Refusal> {
        let module = self.wasm.load(wasm).map_err(|why| Refusal::Invalid(why.to_string()))?;
        Ok(Loaded { name: wasm_name(wasm), module, wasm: Some(wasm) })
    }
}

impl Loaded<'_> {
    /// Makes sure that the world has what it needs to run this module after a restart.
    pub fn store(&self, files: &WorldFiles) -> Result<(), HistoryError> {
        Ok(self.wasm.map_or(Ok(()), |wasm| files.store_module(&self.name, wasm))?)
    }
}
