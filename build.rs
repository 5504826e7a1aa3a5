//! Lists the sources of the module SDK and the test kit, for the binary to embed and hand to
//! projects. They keep their places in the tree, so relative paths between them still hold.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use toml::{Table, Value};

const PACKAGES: [&str; 5] = ["sdk/macros", "sdk/module", "sdk/schema", "sdk/testkit", "simd"];
/// The parts of the engine that `sdk/testkit/src/lib.rs` compiles in.
const ENGINE: [&str; 4] = ["src/limits", "src/runtime/scheduler.rs", "src/store", "src/txn"];

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let workspace = read_manifest("Cargo.toml")?;
    let mut files = Vec::new();
    for package in PACKAGES {
        let path = format!("{package}/Cargo.toml");
        let manifest = standalone(read_manifest(&path)?, &workspace["workspace"]);
        files.push((path.into(), manifest.to_string()));
    }
    let sources = PACKAGES.map(|package| format!("{package}/src"));
    for path in sources.iter().map(String::as_str).chain(ENGINE) {
        println!("cargo::rerun-if-changed={path}");
        gather(Path::new(path), &mut files)?;
    }
    files.sort();
    fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk_files.rs"), format!("&{files:?}"))?;
    Ok(())
}

fn read_manifest(path: &str) -> Result<Table> {
    println!("cargo::rerun-if-changed={path}");
    Ok(fs::read_to_string(path)?.parse()?)
}

/// The manifest with nothing left to inherit, and nothing that only its own tests need.
fn standalone(mut manifest: Table, workspace: &Value) -> Table {
    manifest.remove("lints");
    manifest.remove("dev-dependencies");
    for section in ["package", "dependencies"] {
        for (key, value) in
            manifest.get_mut(section).and_then(Value::as_table_mut).into_iter().flatten()
        {
            if value.get("workspace").is_some() {
                *value = workspace[section][key].clone();
            }
        }
    }
    manifest
}

fn gather(path: &Path, files: &mut Vec<(PathBuf, String)>) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| gather(&entry?.path(), files))?;
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        files.push((path.into(), fs::read_to_string(path)?));
    }
    Ok(())
}
