//! The flags of `serve` for RCON, and where its password comes from. A password is never a flag's
//! value, since every user of the host can read those.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use worldkeep::server::{RconConfig, Role};

use crate::cli::secret::{self, PASSWORD_VARIABLE};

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

/// From `file`, which `flag` names, or else from the environment.
pub(super) fn password(file: Option<&Path>, flag: &str) -> Result<String> {
    secret::read(file, PASSWORD_VARIABLE)?
        .with_context(|| format!("RCON needs a password: set {PASSWORD_VARIABLE}, or give {flag}"))
}
