//! The modules that workloads run, as WebAssembly or linked into the server.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// How the server runs a workload's module.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// In the sandbox, as a studio's module runs.
    Wasm,
    /// Compiled into the server.
    Linked,
}

/// A workspace package as WebAssembly. The first use finds a toolchain and builds it.
pub fn build(package: &str) -> Result<Vec<u8>> {
    build_with(package, &[])
}

/// Likewise, with `tables` more tables and the reducer `fill_extras`.
pub fn build_widened(package: &str, tables: u32) -> Result<Vec<u8>> {
    let folders = ["modules", "../examples"]
        .map(|folder| format!("{}/{folder}/{package}/src", env!("CARGO_MANIFEST_DIR")));
    let sources = folders.into_iter().find(|folder| Path::new(folder).is_dir());
    let sources = sources.with_context(|| format!("cannot find the sources of `{package}`"))?;
    eprintln!("building `{package}` with {tables} more tables");
    build_with("wide", &[("WIDE_SOURCES", &sources), ("WIDE_TABLES", &tables.to_string())])
}

fn build_with(package: &str, variables: &[(&str, &str)]) -> Result<Vec<u8>> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/build-modules");
    let built = Command::new(&script)
        .arg(package)
        .envs(variables.iter().copied())
        .stderr(Stdio::inherit())
        .output();
    let built = built.with_context(|| format!("cannot run {}", script.display()))?;
    ensure!(
        built.status.success(),
        "cannot build `{package}`; `--backend linked` needs no toolchain"
    );
    let path = String::from_utf8(built.stdout)?;
    std::fs::read(path.trim()).with_context(|| format!("cannot read {}", path.trim()))
}

/// The same code under another hash, so that a server compiles it and swaps it in.
pub fn relabelled(wasm: &[u8], label: u32) -> Vec<u8> {
    // A custom section: its id, its size, and a name of five bytes, followed by four more.
    [wasm, &[0, 10, 5], b"label", &label.to_le_bytes()].concat()
}
