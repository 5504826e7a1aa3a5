//! Passwords and tokens, which come from a file or the environment so that `ps` does not show them.

use std::env::VarError;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub const PASSWORD_VARIABLE: &str = "WORLDKEEP_RCON_PASSWORD";
const FILE_BYTES_MAX: u64 = 1 << 16;

/// The first line of `file` that is not blank, or else the variable, if it is set.
pub fn read(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    let Some(path) = file else {
        return match std::env::var(variable) {
            Err(VarError::NotUnicode(_)) => bail!("{variable} is not UTF-8"),
            secret => Ok(secret.ok().filter(|secret| !secret.is_empty())),
        };
    };
    let (mut text, shown) = (String::new(), path.display());
    (File::open(path).and_then(|file| file.take(FILE_BYTES_MAX).read_to_string(&mut text)))
        .with_context(|| format!("cannot read {shown} as UTF-8 text"))?;
    let line = text.trim_start_matches('\u{feff}').lines().find(|line| !line.trim().is_empty());
    Ok(Some(line.with_context(|| format!("{shown} is empty"))?.into()))
}
