//! `worldkeep publish`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use ureq::http::Method;

use super::Output;
use super::project::Project;
use super::remote::{Remote, escaped, printable, world_path};

/// Create a world, or change its module while its players stay connected
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("module").required(true))]
pub struct Args {
    /// The world's name
    world: String,
    /// A .wasm file, or a project's folder, which is built first
    #[arg(group = "module")]
    path: Option<PathBuf>,
    /// A built-in example instead, such as bank
    #[arg(long, group = "module", value_name = "NAME")]
    example: Option<String>,
    #[command(flatten)]
    care: Care,
    #[command(flatten)]
    remote: Remote,
}

/// The flags of every command that changes a world's module.
#[derive(clap::Args, Clone, Copy)]
pub struct Care {
    /// Try it on a copy and print the plan, changing nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Allow steps that lose saved values, such as dropping a column
    #[arg(long)]
    pub destroy_data: bool,
}

impl Care {
    pub fn query(self) -> String {
        format!("?dry_run={}&destroy_data={}", self.dry_run, self.destroy_data)
    }

    /// The server's report of a publish, for a person.
    pub fn describe(self, world: &str, report: &Value) -> String {
        let module = short_name(&report["module"]);
        let mut text = match (report["changed"] == true, self.dry_run, report["created"] == true) {
            (false, ..) => format!("world `{world}` already runs {module}"),
            (_, true, true) => format!("world `{world}` would be created with {module}"),
            (_, true, false) => format!("world `{world}` would change to {module}"),
            (_, false, true) => format!("world `{world}` is created, and runs {module}"),
            (_, false, false) => {
                let pause_ms = report["pause_ms"].as_f64().unwrap_or_default();
                format!("world `{world}` now runs {module}; commits paused for {pause_ms:.1} ms")
            }
        };
        for step in report["steps"].as_array().into_iter().flatten() {
            let warning = if step["destroys_data"] == true { "  (destroys data)" } else { "" };
            text +=
                &format!("\n  {}{warning}", printable(step["text"].as_str().unwrap_or_default()));
        }
        text
    }
}

/// A module's name, with a hash cut to a length that people can compare.
pub fn short_name(module: &Value) -> String {
    format!("`{:.19}`", module.as_str().unwrap_or_default())
}

/// Sends a .wasm file, and returns the server's report.
pub fn send(remote: &Remote, world: &str, wasm: &Path, care: Care) -> Result<Value> {
    let bytes = std::fs::read(wasm).with_context(|| format!("cannot read {}", wasm.display()))?;
    anyhow::ensure!(!bytes.is_empty(), "{} is empty", wasm.display());
    remote.request(Method::PUT, &(world_path(world) + &care.query()), bytes)
}

pub fn run(Args { world, path, example, care, remote }: &Args, output: Output) -> Result<()> {
    // Asked first, so that a wrong token or address does not cost a build or an upload.
    remote.request(Method::GET, "/v1/worlds", Vec::new())?;
    let report = match path {
        Some(folder) if folder.is_dir() => {
            send(remote, world, &Project::at(folder)?.build()?, *care)?
        }
        Some(wasm) => send(remote, world, wasm, *care)?,
        None => {
            let example = escaped(example.as_deref().unwrap_or_default());
            let path = format!("{}{}&example={example}", world_path(world), care.query());
            remote.request(Method::PUT, &path, Vec::new())?
        }
    };
    output.print(&report, &care.describe(world, &report))
}
