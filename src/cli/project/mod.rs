//! A Cargo package that holds a module: naming it, building it, and noticing when it changes.

pub mod clients;
mod manifest;
pub mod names;
pub mod sdk;
mod stamp;
mod toolchain;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::manifest::Manifest;
pub use self::stamp::SourceStamp;
use self::toolchain::{Toolchain, is_client_build};

/// Who a build is for.
#[derive(Clone, Copy, PartialEq)]
enum Build {
    Server,
    Client,
}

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

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The name that its world has unless another is given.
    pub fn world_name(&self) -> String {
        names::world_name(&self.package)
    }

    /// Builds it, with cargo's diagnostics on standard error, and returns the `.wasm` file.
    pub fn build(&self) -> Result<PathBuf> {
        self.build_for(Build::Server)
    }

    /// Likewise, with only predictable reducers and public tables.
    pub fn build_client(&self) -> Result<PathBuf> {
        self.build_for(Build::Client)
    }

    fn build_for(&self, build: Build) -> Result<PathBuf> {
        // The SDK comes first, so that `cargo test` works even where the wasm target is missing.
        let mut dependencies = Manifest::read(&self.dir)?.local_dependencies().into_iter();
        if dependencies.any(|path| path.starts_with(self.dir.join(sdk::DIR))) {
            sdk::refresh(&self.dir)?;
        }
        let built = Toolchain::find(&self.dir)?.build(&self.dir, build)?;
        let wasm = std::fs::read(&built)?;
        ensure!(
            is_client_build(&wasm) == (build == Build::Client),
            "{} is not the kind of build that was asked for. Another may have run beside this one, \
             or `worldkeep-module` may be older than this program",
            built.display()
        );
        // Cargo puts both kinds at one path, so each gets a copy, in `target/worldkeep`.
        let target = built.ancestors().nth(3).context("cargo named no target directory")?;
        let copy = target.join("worldkeep").join(built.file_name().unwrap_or_default());
        let copy = copy.with_extension(if build == Build::Client { "client.wasm" } else { "wasm" });
        if !std::fs::read(&copy).is_ok_and(|earlier| earlier == wasm) {
            clients::replace(&copy, &wasm)?;
        }
        Ok(copy)
    }

    /// A value that changes when a source or a manifest does, here or in a local dependency.
    /// It reads no source, so it is cheap enough to poll.
    pub fn source_stamp(&self) -> SourceStamp {
        SourceStamp::of(&self.dir)
    }
}
