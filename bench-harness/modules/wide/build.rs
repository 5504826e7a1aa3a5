//! Writes the crate: the sources in the folder `WIDE_SOURCES`, and `WIDE_TABLES` more tables.
//! Without those variables it is empty, so that the default build pays nothing for it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The macros of `src/lib.rs`.
const SHAPES: [&str; 5] = ["keyed", "named", "placed", "paired", "fleeting"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=WIDE_SOURCES\ncargo::rerun-if-env-changed=WIDE_TABLES");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let (Ok(sources), Ok(tables)) = (env::var("WIDE_SOURCES"), env::var("WIDE_TABLES")) else {
        return fs::write(out.join("lib.rs"), "");
    };
    println!("cargo::rerun-if-changed={sources}");
    copy(Path::new(&sources), &out)?;
    // An included file may not open with a crate's comments or attributes.
    let root = fs::read_to_string(out.join("lib.rs"))?;
    let root = root.lines().skip_while(|line| line.starts_with("//!") || line.starts_with("#!["));
    let extras = (0..tables.parse().map_err(io::Error::other)?)
        .map(|at: usize| format!("{} Extra{at} extra{at},", SHAPES[at % SHAPES.len()]));
    let (root, extras) = (Vec::from_iter(root).join("\n"), String::from_iter(extras));
    fs::write(out.join("lib.rs"), format!("{root}\nextras!({extras});\n"))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { fs::copy(from, to).map(drop) }
    })
}
