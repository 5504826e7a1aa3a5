//! Telling from its sizes that a save has vanished or shrunk.

use std::cmp::Reverse;
use std::collections::HashMap;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use worldkeep::limits::SAVE_FILES_MEASURED_MAX;

use super::{Folder, Inventory};

/// Below this, a counter that loses a digit would look like a lost world. Only emptying counts.
const BYTES_TOO_FEW_TO_JUDGE: u64 = 64;
/// A file with this share of the save is judged by itself too.
const MAIN_FILE_PERCENT: u64 = 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct File {
    path: String,
    bytes: u64,
    is_vital: bool,
}

/// The sizes of a save that was sound.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measure {
    bytes: u64,
    main_files: Vec<File>,
}

impl Measure {
    pub fn of(folder: &Folder, inventory: &Inventory) -> Self {
        let bytes: u64 = inventory.watched().map(|file| file.metadata.len()).sum();
        let files = inventory.watched().map(|file| File {
            path: file.path.to_string_lossy().into(),
            bytes: file.metadata.len(),
            is_vital: folder.vital.contain(&file.path),
        });
        let is_main = |file: &File| file.is_vital || file.bytes >= bytes / 100 * MAIN_FILE_PERCENT;
        let mut main_files: Vec<_> = files.filter(is_main).collect();
        main_files.sort_by_key(|file| Reverse(file.bytes));
        main_files.truncate(SAVE_FILES_MEASURED_MAX);
        Self { bytes, main_files }
    }

    /// What the save has lost since, if that is more than `percent` of it or of a main file.
    pub fn loss(&self, now: &Inventory, percent: u8) -> Option<String> {
        let sizes: HashMap<_, _> =
            now.watched().map(|file| (file.path.to_string_lossy(), file.metadata.len())).collect();
        if sizes.is_empty() && self.bytes > 0 {
            return Some(format!("has vanished; it held {}", ByteSize(self.bytes)));
        }
        let shrunk = |before: u64, after: u64| {
            let is_sharp = u128::from(after) * 100 < u128::from(before) * u128::from(100 - percent);
            (is_sharp && (before >= BYTES_TOO_FEW_TO_JUDGE || after == 0))
                .then(|| format!("has shrunk from {} to {}", ByteSize(before), ByteSize(after)))
        };
        let of_file = |File { path, bytes, is_vital }: &File| match sizes.get(path.as_str()) {
            Some(&after) => Some(format!("has a file, {path}, that {}", shrunk(*bytes, after)?)),
            // Other files may be numbered, and so come and go.
            None => is_vital.then(|| format!("has lost {path}")),
        };
        self.main_files
            .iter()
            .find_map(of_file)
            .or_else(|| shrunk(self.bytes, sizes.values().sum()))
    }
}
