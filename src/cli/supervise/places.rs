//! The three folders by which a supervised server is known.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
#[group(skip)]
pub struct Places {
    /// The folder that the server saves in [default for `worldkeep serve`: its --data]
    #[arg(long, value_name = "DIR", global = true)]
    pub save_dir: Option<PathBuf>,
    /// The folder for its backups [default: SAVE_DIR-backups]
    #[arg(long, value_name = "DIR", global = true)]
    backup_dir: Option<PathBuf>,
    /// The folder for the supervisor's own state [default: BACKUP_DIR/.supervisor]
    #[arg(long, value_name = "DIR", global = true)]
    state_dir: Option<PathBuf>,
}

/// One spelling for each place, whether or not it is there yet.
fn resolved(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).context("a folder's name is empty")?;
    ensure!(!path.is_file(), "{} is a file, and not a folder", path.display());
    let real = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    let real = path.ancestors().find_map(real).unwrap_or(path);
    ensure!(real.to_str().is_some(), "the name of {} is not UTF-8", real.display());
    Ok(real.components().collect())
}

impl Places {
    pub fn save_dir(&self) -> Result<Option<PathBuf>> {
        self.save_dir.as_deref().map(resolved).transpose()
    }

    pub fn backup_dir(&self) -> Result<Option<PathBuf>> {
        // Beside the name that was given, which stays put if it is a link whose target is lost.
        let beside = |save: &PathBuf| {
            let named = std::path::absolute(save).ok().filter(|it| it.file_name().is_some());
            let save: PathBuf = named.or_else(|| resolved(save).ok())?.components().collect();
            Some(PathBuf::from(format!("{}-backups", save.display())))
        };
        let dir = self.backup_dir.clone().or_else(|| self.save_dir.as_ref().and_then(beside));
        dir.map(|dir| self.outside_save(&dir, "--backup-dir")).transpose()
    }

    pub fn state_dir(&self) -> Result<Option<PathBuf>> {
        match &self.state_dir {
            Some(dir) => self.outside_save(dir, "--state-dir").map(Some),
            None => Ok(self.backup_dir()?.map(|dir| dir.join(".supervisor"))),
        }
    }

    fn outside_save(&self, dir: &Path, flag: &str) -> Result<PathBuf> {
        let dir = resolved(dir)?;
        let is_inside = self.save_dir()?.is_some_and(|save| dir.starts_with(save));
        ensure!(!is_inside, "{flag} must be outside the save folder, or it would be lost with it");
        Ok(dir)
    }
}
