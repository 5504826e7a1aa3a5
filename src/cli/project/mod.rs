//! A Cargo package that holds a module: naming it, building it, and noticing when it changes.

mod manifest;
pub mod names;
pub mod sdk;
mod stamp;
mod toolchain;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::manifest::Manifest;
pub use self::stamp::SourceStamp;
use self::toolchain::Toolchain;

/// A module's package.
pub struct Project {
    dir: PathBuf,
    package: String,
}

impl Project {
    /// The package in this directory, or the one that this `Cargo.toml` describes.
    pub fn at(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut dir =
            path.canonicalize().with_context(|| format!("cannot open {}", path.display()))?;
        if dir.ends_with(manifest::FILE) {
            dir.pop();
        }
        let package = Manifest::read(&dir)?.package_name()?.into();
        Ok(Self { dir, package })
    }

    /// The name that its world has unless another is given.
    pub fn world_name(&self) -> String {
        names::world_name(&self.package)
    }

    /// Builds it, with cargo's diagnostics on standard error, and returns the `.wasm` file.
    pub fn build(&self) -> Result<PathBuf> {
        // The SDK comes first, so that `cargo test` works even where the wasm target is missing.
        let mut dependencies = Manifest::read(&self.dir)?.local_dependencies().into_iter();
        if dependencies.any(|path| path.starts_with(self.dir.join(sdk::DIR))) {
            sdk::refresh(&self.dir)?;
        }
        Toolchain::find(&self.dir)?.build(&self.dir)
    }

    /// A value that changes when a source or a manifest does, here or in a local dependency.
    /// It reads no source, so it is cheap enough to poll.
    pub fn source_stamp(&self) -> SourceStamp {
        SourceStamp::of(&self.dir)
    }
}
