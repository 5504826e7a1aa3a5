//! `worldkeep import`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use worldkeep::history::Moment;
use worldkeep::ops::exports::{Contents, Diff, Folder};
use worldkeep::ops::{DataDir, Image};
use worldkeep::store::Version;

use super::flags::{Listing, Reading};
use crate::cli::Output;
use crate::cli::remote::printable;
use crate::cli::saves::Stopped;

/// Replace a world's rows with those of an export, all or nothing; or make a world from one
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// An export, or any folder of TABLE.jsonl and TABLE.csv files
    folder: PathBuf,
    /// Check the files and show what would change, but change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    stopped: Stopped,
}

#[derive(serde::Serialize)]
struct Report<'a> {
    world: &'a str,
    dry_run: bool,
    /// Whether there was no such world.
    new_world: bool,
    /// The transaction that was committed, if one was.
    txn: Option<u64>,
    /// The tables that have no file.
    kept: Vec<String>,
    #[serde(flatten)]
    changes: Diff,
}

pub fn run(args: &Args, output: Output) -> Result<()> {
    let Args { world, dry_run, stopped, .. } = args;
    let folder = Folder::open(&args.folder)?;
    let exported = folder.empty_world()?;
    // A data directory is only made once there is a sound world to put in it.
    let has_data = exported.is_none() || stopped.data.join("worlds").is_dir();
    let data = has_data.then(|| stopped.lock()).transpose()?;
    let stored = data.as_ref().filter(|data| exported.is_none() || data.has_world(world));
    let stored = (stored.map(|data| data.world(world)).transpose())
        .context("the folder has no world.json to make a world from")?;
    let (base, modules) = match &stored {
        Some(stored) => (stored.version_at(Moment::Latest)?, Vec::new()),
        None => (exported.clone().expect("the folder makes the world"), folder.modules()?),
    };
    ensure!(base.module().is_some(), "world.json names no module");
    if let (Some(exported), Some(_)) = (&exported, &stored) {
        warn_of_origin(world, &base, folder.world_name().unwrap_or_default(), exported);
    }

    let Contents { version, absent, .. } = args.reading.read(&folder, &base)?;
    let changes = args.listing.compare(&base.into(), &version.clone().into());
    let reason = format!("import of {}", printable(&args.folder.display().to_string()));
    let create = |data: &DataDir| {
        data.create_world(world, &Image { version: version.clone(), modules }, &reason)
    };
    let txn = match (&stored, &data) {
        _ if *dry_run => None,
        (Some(_), _) if changes.same => None,
        (Some(stored), _) => Some(stored.replace(&version, &reason)?),
        (None, Some(data)) => Some(create(data)?),
        (None, None) => Some(create(&stopped.lock_or_create()?)?),
    };
    let is_worth_telling = |name: &String| {
        let mut tables = version.tables().map(|(_, table)| table);
        !name.starts_with('$') || tables.any(|table| table.def().name == *name && !table.is_empty())
    };
    let kept = absent.into_iter().filter(is_worth_telling).collect();
    let (new_world, txn) = (stored.is_none(), txn.map(|txn| txn.0));
    let report = Report { world, dry_run: *dry_run, new_world, txn, kept, changes };
    args.listing.print(output, &report, (&report.changes, &closing(&report, stopped)))
}

/// An export of another world or moment is often what is wanted, and sometimes a slip.
fn warn_of_origin(name: &str, world: &Version, exported_name: &str, exported: &Version) {
    let (then, now) = (exported.txn(), world.txn());
    if exported_name != name {
        eprintln!("note: this is an export of world `{}`", printable(exported_name));
    } else if then < now {
        eprintln!(
            "note: the export is of transaction {then} and the world is at {now}; its files \
             overwrite what has changed since"
        );
    }
    if exported.schema().tables != world.schema().tables {
        eprintln!(
            "note: the export has another schema; its files must fit the world's present one"
        );
    }
}

fn closing(Report { world, new_world, txn, kept, changes, .. }: &Report, data: &Stopped) -> String {
    let fate = if *new_world { "starts empty" } else { "keeps its rows" };
    let mut text = String::new();
    kept.iter().for_each(|table| _ = writeln!(text, "{table}: has no file, so it {fate}"));
    _ = match (txn, new_world) {
        (None, true) => writeln!(text, "dry run: world `{world}` would be created"),
        (None, false) if changes.same => writeln!(text, "world `{world}` already has these rows"),
        (None, false) => writeln!(text, "dry run: world `{world}` is not changed"),
        (Some(txn), true) => writeln!(text, "world `{world}` is created, at transaction {txn}"),
        (Some(txn), false) => writeln!(
            text,
            "imported into world `{world}` as transaction {txn}\n\
             to undo this: worldkeep rewind {world} --to {} --data {}",
            txn - 1,
            data.data.display()
        ),
    };
    text
}
