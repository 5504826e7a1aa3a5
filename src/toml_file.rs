//! Reading a TOML file that a person has edited.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use toml::Table;

const FILE_BYTES_MAX: u64 = 1 << 20;
/// The format of settings and of profiles. A file that names none has version 1.
const VERSION: i64 = 1;

/// The settings in a file, whose `version` is checked and left out.
pub fn read(path: &Path) -> Result<Table> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, "the file is larger than {FILE_BYTES_MAX} bytes");
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.context("the file is not UTF-8; save it with that encoding")?;
    let mut table: Table = text.trim_start_matches('\u{feff}').parse()?;
    for (_, version) in table.iter().filter(|entry| is_version(entry.0)) {
        let is_known = version.as_integer() == Some(VERSION);
        ensure!(is_known, "its format is version {version}, and this Worldkeep reads {VERSION}");
    }
    table.retain(|key, _| !is_version(key));
    Ok(table)
}

fn is_version(key: &str) -> bool {
    key.eq_ignore_ascii_case("version")
}
