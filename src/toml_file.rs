//! Reading a TOML file that a person has edited.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use toml::Table;

const FILE_BYTES_MAX: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Table> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, "the file is larger than {FILE_BYTES_MAX} bytes");
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text
        .context("the file is not UTF-8; save it with that encoding")?
        .trim_start_matches('\u{feff}')
        .parse()?)
}
