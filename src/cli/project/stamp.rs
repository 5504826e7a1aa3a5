//! Noticing that a package's sources have changed, from the sizes and times of its files.
//!
//! Nothing that a build or a running world writes is counted, or each build would cause another.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::manifest::{self, Manifest};
use super::sdk;

/// How deep to look under a source directory. It also ends a loop of symbolic links.
const DEPTH_MAX: usize = 16;

/// Stands for the state of a package's sources, and those of its local dependencies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SourceStamp(u64);

impl SourceStamp {
    /// A file that cannot be read counts as absent, as it is for a moment while an editor saves.
    pub(super) fn of(package: &Path) -> Self {
        let (mut files, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = vec![package.to_path_buf()];
        while let Some(dir) = pending.pop() {
            let Ok(dir) = dir.canonicalize() else { continue };
            if dir.starts_with(package.join(sdk::DIR)) || !seen.insert(dir.clone()) {
                continue;
            }
            files.extend([manifest::FILE, "build.rs"].map(|name| dir.join(name)));
            let Ok(manifest) = Manifest::read(&dir) else { continue };
            files.extend(manifest.workspace().map(|top| top.dir.join(manifest::FILE)));
            // A directory of sources may hold data for `include_str!`; a package's root holds more.
            let sources = manifest.source_dir();
            list(&sources, sources == dir, DEPTH_MAX, &mut files);
            pending.extend(manifest.local_dependencies());
        }
        let mut hasher = DefaultHasher::new();
        for file in files {
            let state = file.metadata().ok().map(|meta| (meta.len(), meta.modified().ok()));
            (file, state).hash(&mut hasher);
        }
        Self(hasher.finish())
    }
}

fn list(dir: &Path, only_rust: bool, depth_left: usize, files: &mut BTreeSet<PathBuf>) {
    for entry in dir.read_dir().into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        if name.starts_with(['.', '#']) || name.ends_with('~') || (only_rust && name == "target") {
            continue;
        }
        if path.is_dir() {
            if depth_left > 0 {
                list(&path, only_rust, depth_left - 1, files);
            }
        } else if !only_rust || name.ends_with(".rs") {
            files.insert(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Project;

    #[test]
    fn it_follows_sources_manifests_and_local_dependencies_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let append = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, std::fs::read_to_string(&path).unwrap_or_default() + text)
                .unwrap();
        };
        append("Cargo.toml", "[workspace.dependencies]\nitems.path = 'items'\n");
        append("game/Cargo.toml", "package.name = 'My_Game'\ndependencies.maps.path = '../maps'\n");
        append("maps/Cargo.toml", "lib.path = 'lib.rs'\ndependencies.items.workspace = true\n");
        append("items/Cargo.toml", "dependencies.game.path = '../game'\n");
        let project = Project::at(root.path().join("game/Cargo.toml")).unwrap();
        assert_eq!(project.world_name(), "my_game");

        for (path, counts) in [
            ("game/src/lib.rs", true),
            ("game/src/lib.rs", true),
            ("game/src/data/loot.csv", true),
            ("game/Cargo.toml", true),
            ("game/build.rs", true),
            ("Cargo.toml", true),
            ("maps/lib.rs", true),
            ("items/src/lib.rs", true),
            ("game/Cargo.lock", false),
            ("game/src/.lib.rs.swp", false),
            ("game/worldkeep-data/log", false),
            ("maps/target/out.rs", false),
            ("maps/notes.txt", false),
        ] {
            let before = project.source_stamp();
            append(path, "\n");
            assert_eq!(project.source_stamp() != before, counts, "{path}");
        }
    }
}
