//! `worldkeep generate`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use ureq::http::Method;
use worldkeep::runtime::{WasmOptions, WasmRuntime};
use worldkeep_schema::Schema;

use super::project::{Project, clients};
use super::remote::{Remote, world_path};
use super::{Output, Reported};

/// Write typed client code for a module or a live world
#[derive(clap::Args)]
pub struct Args {
    /// A project's folder, which is built first, or a .wasm file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Read this world of a running server instead
    #[arg(long, conflicts_with = "path")]
    world: Option<String>,
    #[command(flatten)]
    clients: clients::Flags,
    /// Write nothing, and fail if a file is missing or out of date
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { path, world, clients, check, remote }: &Args, output: Output) -> Result<()> {
    let is_project = world.is_none() && (path.is_dir() || path.ends_with("Cargo.toml"));
    let project = is_project.then(|| Project::at(path)).transpose()?;
    let clients = clients.clients(project.as_ref().map_or(Path::new("."), Project::dir))?;
    ensure!(
        !clients.is_empty(),
        "say what to write, with --lang and --out or a `[[generate]]` in worldkeep.toml"
    );
    ensure!(
        is_project || clients.client_wasm.is_none(),
        "a client build is made from source; give the project's folder, or only --lang and --out"
    );
    let schema = match (world, &project) {
        (Some(world), _) => of_world(remote, world, clients.shows_private())?,
        (None, Some(project)) => of_file(&project.build()?)?,
        (None, None) => of_file(path)?,
    };
    let client_build = project.filter(|_| clients.client_wasm.is_some());
    let client_build = client_build.map(|project| project.build_client()).transpose()?;
    let stale = clients.stale(&schema, client_build.as_deref())?;
    if !check {
        stale.iter().try_for_each(clients::Stale::write)?;
    }

    let paths: Vec<_> = stale.iter().map(|file| file.path.display().to_string()).collect();
    let (key, verb) = if *check { ("stale", "out of date:") } else { ("written", "wrote") };
    let lines: Vec<_> = paths.iter().map(|path| format!("{verb} {path}")).collect();
    let text = if lines.is_empty() { "every file is up to date".into() } else { lines.join("\n") };
    output.print(&json!({ key: paths }), &text)?;
    ensure!(!check || stale.is_empty(), Reported("run it again without --check".into()));
    Ok(())
}

fn of_file(path: &Path) -> Result<Schema> {
    let wasm = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let module = WasmRuntime::new(WasmOptions::default())?.load(&wasm);
    Ok(module.with_context(|| format!("in {}", path.display()))?.schema().clone())
}

fn of_world(remote: &Remote, world: &str, with_private: bool) -> Result<Schema> {
    if with_private {
        // Anyone else would be shown the public part, and never learn that the rest is missing.
        let worlds = remote.request(Method::GET, "/v1/worlds", Vec::new());
        worlds.context("cannot read private tables")?;
    }
    let answer = remote.signed_in()?.request(Method::GET, &world_path(world), Vec::new())?;
    let parts = json!({ "tables": answer["tables"], "reducers": answer["reducers"] });
    let schema: Schema = serde_json::from_value(parts).context("the server sent no schema")?;
    schema.check()?;
    Ok(schema)
}
