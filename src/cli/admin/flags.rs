//! The flags of `serve` for RCON, and where its password comes from. A password is never a flag's
//! value, since every user of the host can read those.

use std::env::{self, VarError};
use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use worldkeep::server::{RconConfig, Role};

const PASSWORD_VARIABLE: &str = "WORLDKEEP_RCON_PASSWORD";
const FILE_BYTES_MAX: u64 = 64 << 10;

#[derive(clap::Args)]
#[group(id = "rcon-listener")]
#[command(next_help_heading = "RCON")]
pub struct Flags {
    /// Also listen for Source RCON, which is not encrypted; the password is WORLDKEEP_RCON_PASSWORD
    #[arg(long, env = "WORLDKEEP_RCON", value_name = "ADDR")]
    rcon: Option<SocketAddr>,
    /// Take the password from this file's first line instead
    #[arg(long, env = "WORLDKEEP_RCON_PASSWORD_FILE", value_name = "FILE")]
    rcon_password_file: Option<PathBuf>,
    /// What the password allows: read-only, admin, or owner, who may also write with SQL
    #[arg(long, env = "WORLDKEEP_RCON_ROLE", default_value = "admin", value_name = "ROLE")]
    rcon_role: Role,
}

impl Flags {
    pub fn into_config(self) -> Result<Option<RconConfig>> {
        let Some(listen) = self.rcon else { return Ok(None) };
        let password = password(self.rcon_password_file.as_deref(), "--rcon-password-file")?;
        let mut config = RconConfig::new(listen, password);
        config.role = self.rcon_role;
        Ok(Some(config))
    }
}

/// The first line of `file`, which `flag` names, or else the environment's password.
pub(super) fn password(file: Option<&Path>, flag: &str) -> Result<String> {
    let Some(path) = file else {
        return match env::var(PASSWORD_VARIABLE) {
            Ok(password) if !password.is_empty() => Ok(password),
            Err(VarError::NotUnicode(_)) => bail!("{PASSWORD_VARIABLE} is not UTF-8"),
            _ => bail!("RCON needs a password: set {PASSWORD_VARIABLE}, or give {flag}"),
        };
    };
    let mut text = String::new();
    let read =
        File::open(path).and_then(|file| file.take(FILE_BYTES_MAX).read_to_string(&mut text));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    let line = text.trim_start_matches('\u{feff}').lines().next().filter(|line| !line.is_empty());
    line.map(String::from).with_context(|| format!("{} starts with no password", path.display()))
}
