//! `worldkeep new`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::Output;
use super::project::{names, sdk};

/// Each file of a new project. `{{name}}` stands for its name.
const STARTER: [(&str, &str); 9] = [
    (".gitignore", include_str!("../../templates/starter/gitignore")),
    // Cargo trims this to what the project uses: the versions that the SDK was tested with.
    ("Cargo.lock", include_str!("../../Cargo.lock")),
    ("Cargo.toml", include_str!("../../templates/starter/Cargo.toml.in")),
    ("README.md", include_str!("../../templates/starter/README.md")),
    ("src/lib.rs", include_str!("../../templates/starter/src/lib.rs")),
    ("web/game.js", include_str!("../../templates/starter/web/game.js")),
    ("web/index.html", include_str!("../../templates/starter/web/index.html")),
    ("web/style.css", include_str!("../../templates/starter/web/style.css")),
    ("worldkeep.toml", include_str!("../../templates/starter/worldkeep.toml")),
];

/// Make a project with a small game in it, ready to build and test
#[derive(clap::Args)]
pub struct Args {
    /// A directory that is empty or does not exist yet
    path: PathBuf,
    /// What to name the package and the world after [default: the directory]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(Args { path, name }: &Args, output: Output) -> Result<()> {
    let shown = path.display().to_string();
    match fs::read_dir(path).map(|mut entries| entries.next()) {
        Ok(None) => {}
        Ok(Some(_)) => bail!("{shown} is not empty; name a new or empty directory"),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error).context(format!("cannot make a project in {shown}")),
    }
    // `.` has a name only once it is resolved.
    let resolved = path.canonicalize().unwrap_or_else(|_| path.clone());
    let folder = resolved.file_name().unwrap_or_default().to_string_lossy();
    let name = names::package_name(name.as_deref().unwrap_or(&folder))?;
    write_starter(path, &name).with_context(|| format!("cannot make a project in {shown}"))?;
    let text = format!(
        "Made `{name}` in {shown}. In that directory:\n\n  \
         worldkeep dev    serves the world and its page, and swaps in each change you save\n  \
         cargo test       tests its rules"
    );
    output.print(&json!({ "path": shown, "world": name }), &text)
}

fn write_starter(dir: &Path, name: &str) -> Result<()> {
    ["src", "web"].iter().try_for_each(|folder| fs::create_dir_all(dir.join(folder)))?;
    for (path, text) in STARTER {
        fs::write(dir.join(path), text.replace("{{name}}", name))?;
    }
    sdk::refresh(dir)
}
