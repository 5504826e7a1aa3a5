//! The few things that must be known from a `Cargo.toml` without running cargo.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

pub const FILE: &str = "Cargo.toml";

pub struct Manifest {
    pub dir: PathBuf,
    root: Value,
}

impl Manifest {
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        ensure!(
            path.is_file(),
            "{} has no {FILE}; make a project with `worldkeep new PATH`",
            dir.display()
        );
        let in_file = || format!("in {}", path.display());
        let text = std::fs::read_to_string(&path).with_context(in_file)?;
        let table: Table = text.trim_start_matches('\u{feff}').parse().with_context(in_file)?;
        Ok(Self { dir: dir.into(), root: table.into() })
    }

    pub fn package_name(&self) -> Result<&str> {
        self.get(&["package", "name"]).and_then(Value::as_str).with_context(|| {
            let path = self.dir.join(FILE);
            format!(
                "{} names no package; give the directory of the module's own {FILE}",
                path.display()
            )
        })
    }

    /// The directory of the library's root file.
    pub fn source_dir(&self) -> PathBuf {
        let root = self.get(&["lib", "path"]).and_then(Value::as_str).unwrap_or("src/lib.rs");
        let mut dir = self.dir.join(root);
        dir.pop();
        dir
    }

    /// The nearest manifest, at or above this one, that declares a workspace.
    pub fn workspace(&self) -> Option<Self> {
        let mut manifests = self.dir.ancestors().filter_map(|dir| Self::read(dir).ok());
        manifests.find(|manifest| manifest.get(&["workspace"]).is_some())
    }

    /// The directories of the path dependencies that building the library needs.
    pub fn local_dependencies(&self) -> Vec<PathBuf> {
        let workspace = self.workspace();
        let targets = entries(self.get(&["target"])).map(|(_, target)| target);
        let lists = targets
            .chain([&self.root])
            .flat_map(|scope| [scope.get("dependencies"), scope.get("build-dependencies")]);
        let direct = lists.flat_map(entries).filter_map(|(name, dependency)| {
            if dependency.get("workspace").is_none() {
                return self.path_of(dependency);
            }
            let workspace = workspace.as_ref()?;
            workspace.path_of(workspace.get(&["workspace", "dependencies", name])?)
        });
        let top = workspace.as_ref().unwrap_or(self);
        let patches = entries(top.get(&["patch"])).flat_map(|(_, list)| entries(Some(list)));
        direct.chain(patches.filter_map(|(_, patch)| top.path_of(patch))).collect()
    }

    fn path_of(&self, dependency: &Value) -> Option<PathBuf> {
        Some(self.dir.join(dependency.get("path")?.as_str()?))
    }

    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.root, |value, key| value.get(key))
    }
}

fn entries(table: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    table.and_then(Value::as_table).into_iter().flatten()
}
