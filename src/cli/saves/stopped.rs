//! The flags of commands that work on a data directory while its server is stopped.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use worldkeep::log::LockError;
use worldkeep::ops::{DataDir, OpsError};

use crate::cli::remote::Remote;

/// The flags of a command that needs the server stopped.
#[derive(clap::Args, Clone)]
pub struct Stopped {
    /// The data directory; its server must be stopped
    #[arg(long, env = "WORLDKEEP_DATA", default_value = "worldkeep-data", value_name = "DIR")]
    pub data: PathBuf,
    /// The server's archive folder, for history that has moved there
    #[arg(long, env = "WORLDKEEP_ARCHIVE", value_name = "DIR")]
    archive: Option<PathBuf>,
}

impl Stopped {
    /// Locks a data directory that is there.
    pub fn lock(&self) -> Result<DataDir> {
        lock_existing(&self.data, self.archive.as_deref())
    }

    /// Locks the data directory, creating it if need be.
    pub fn lock_or_create(&self) -> Result<DataDir> {
        lock(&self.data, self.archive.as_deref())
    }
}

/// The flags of a command that asks a running server, or else reads a stopped one's directory.
#[derive(clap::Args, Clone)]
pub struct Place {
    /// Work on this data directory, whose server is stopped, and not through --server
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// With --data, the server's archive folder
    #[arg(long, env = "WORLDKEEP_ARCHIVE", value_name = "DIR")]
    archive: Option<PathBuf>,
    #[command(flatten)]
    pub remote: Remote,
}

impl Place {
    /// The locked data directory; `None` if the server is to be asked.
    pub fn lock(&self) -> Result<Option<DataDir>> {
        self.data.as_ref().map(|data| lock_existing(data, self.archive.as_deref())).transpose()
    }
}

fn lock_existing(data: &Path, archive: Option<&Path>) -> Result<DataDir> {
    let shown = data.display();
    ensure!(
        data.join("worlds").is_dir(),
        "{shown} is not a data directory: it has no `worlds` folder"
    );
    lock(data, archive)
}

fn lock(data: &Path, archive: Option<&Path>) -> Result<DataDir> {
    match DataDir::lock(data, archive) {
        Err(OpsError::Lock(LockError::Held { pid, .. })) => {
            let holder = pid.map_or("another process".into(), |pid| format!("process {pid}"));
            bail!("{} is in use by {holder}; stop the server first", data.display())
        }
        locked => Ok(locked?),
    }
}
