//! `worldkeep build`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::Output;
use super::project::Project;

/// Build a module to WebAssembly, and print the path of the file
///
/// It uses the cargo on PATH, or the cargo and rustc in the directory that
/// WORLDKEEP_WASM_TOOLCHAIN names.
#[derive(clap::Args)]
pub struct Args {
    /// The directory of the module's Cargo.toml
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Build what players may be given: only predictable reducers and public tables
    #[arg(long)]
    client: bool,
}

pub fn run(args: &Args, output: Output) -> Result<()> {
    let project = Project::at(&args.path)?;
    let wasm = if args.client { project.build_client() } else { project.build() };
    let wasm = wasm?.display().to_string();
    output.print(&json!({ "wasm": wasm, "world": project.world_name() }), &wasm)
}
