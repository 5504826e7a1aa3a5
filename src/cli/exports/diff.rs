//! `worldkeep diff`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use worldkeep::ops::backup;
use worldkeep::ops::exports::{Contents, Folder};
use worldkeep::store::Version;

use super::flags::{Listing, Reading};
use crate::cli::Output;

/// Show how two exports or backups differ, by table, key and field
#[derive(clap::Args)]
pub struct Args {
    /// The earlier one: an export's folder, or a backup file
    a: PathBuf,
    /// The later one
    b: PathBuf,
    /// Exit with 1 if they differ, and with 2 on an error
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    reading: Reading,
}

/// A backup's world; or a folder, with the empty world of its `world.json`.
struct Side {
    folder: Option<Folder>,
    world: Option<Version>,
}

impl Side {
    fn open(path: &Path) -> Result<Self> {
        if path.is_file() {
            ensure!(
                backup::is_backup(path),
                "{} is not a backup; for an export, give its folder",
                path.display()
            );
            return Ok(Self { folder: None, world: Some(backup::read(path)?.image.version) });
        }
        let folder = Folder::open(path)?;
        Ok(Self { world: folder.empty_world()?, folder: Some(folder) })
    }

    /// `other` stands in for a `world.json` that this side lacks.
    fn read(&self, other: Option<&Contents>, reading: &Reading) -> Result<Contents> {
        let base = self.world.as_ref().or(other.map(|other| &other.version));
        let base = base.context("neither folder has a world.json to give the tables' types")?;
        self.folder.as_ref().map_or(Ok(base.clone().into()), |folder| reading.read(folder, base))
    }
}

pub fn run(args: &Args, output: Output) -> Result<()> {
    match compare(args, output) {
        Ok(false) if args.exit_code => std::process::exit(1),
        Err(error) if args.exit_code => {
            output.fail(&error);
            std::process::exit(2)
        }
        result => result.map(drop),
    }
}

/// Returns whether the sides are the same.
fn compare(Args { a, b, listing, reading, .. }: &Args, output: Output) -> Result<bool> {
    let (a, b) = (Side::open(a)?, Side::open(b)?);
    let (before, after) = match (&a.world, &b.world) {
        (Some(_), Some(_)) => {
            let (before, after) = rayon::join(|| a.read(None, reading), || b.read(None, reading));
            (before?, after?)
        }
        (Some(_), None) => {
            let before = a.read(None, reading)?;
            b.read(Some(&before), reading).map(|after| (before, after))?
        }
        (None, _) => {
            let after = b.read(None, reading)?;
            (a.read(Some(&after), reading)?, after)
        }
    };
    let changes = listing.compare(&before, &after);
    listing.print(
        output,
        &changes,
        (&changes, if changes.same { "no differences\n" } else { "" }),
    )?;
    Ok(changes.same)
}
