//! A project's own copy of the SDK and the test kit, which this binary carries.
//!
//! A file that is already right is left alone, so that cargo has no cause to build it again.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

/// Where the copy is, inside a project.
pub const DIR: &str = ".worldkeep";

/// Each file's path and text, as listed by `build.rs`.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

/// Makes the copy in `project` the same as this binary's.
pub fn refresh(project: &Path) -> Result<()> {
    let root = project.join(DIR);
    write_changed(&root)
        .and_then(|()| remove_stale(&root, &root))
        .with_context(|| format!("cannot write the SDK to {}", root.display()))
}

fn write_changed(root: &Path) -> io::Result<()> {
    for (path, text) in FILES {
        let path = root.join(path);
        if !fs::read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(&path, text)?;
        }
    }
    Ok(())
}

/// Removes sources that another version left: `a.rs` beside a new `a/mod.rs` would not compile.
fn remove_stale(root: &Path, dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let path = entry.path();
        let is_known =
            || FILES.iter().any(|(known, _)| path.strip_prefix(root) == Ok(Path::new(known)));
        if entry.file_type()?.is_dir() {
            remove_stale(root, &path)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") && !is_known() {
            fs::remove_file(&path)?;
        }
    }
    Ok(())
}
