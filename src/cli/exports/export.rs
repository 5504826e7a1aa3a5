//! `worldkeep export`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use worldkeep::history::{Moment, format_time};
use worldkeep::ops::Image;
use worldkeep::ops::exports::{ExportOptions, Format, export};

use crate::cli::Output;
use crate::cli::saves::Stopped;

/// Write a world as text, with a file for each table, to read, compare or edit
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// Where to write; it is created if need be
    folder: PathBuf,
    /// JSON Lines, or CSV for a spreadsheet
    #[arg(long, value_name = "json|csv", default_value = "json")]
    format: Format,
    /// The world as it was: at a transaction, a time such as 2026-03-01T18:30:00Z, or "10m ago"
    #[arg(long, value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    at: Option<Moment>,
    /// Replace an export that is in the folder; other files move to a subfolder
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    stopped: Stopped,
}

pub fn run(args: &Args, output: Output) -> Result<()> {
    let Args { world, folder, format, at, force, stopped } = args;
    let Image { version, modules } =
        stopped.lock()?.world(world)?.image_at(at.unwrap_or(Moment::Latest))?;
    let options = ExportOptions { format: *format, force: *force };
    let mut exported = export(world, &version, &modules, folder, options)?;
    exported.notes.iter().for_each(|note| eprintln!("note: {note}"));
    exported.rows.retain(|table, rows| *rows > 0 || !table.starts_with('$'));
    let (txn, time, folder) = (version.txn().0, format_time(version.time()), folder.display());
    let tables = exported.rows.iter().map(|(table, rows)| match rows {
        1 => format!("{table}: 1 row\n"),
        _ => format!("{table}: {rows} rows\n"),
    });
    output.print(
        &json!({ "world": world, "folder": folder.to_string(), "txn": txn, "rows": exported.rows }),
        &format!(
            "{}world `{world}` at transaction {txn} ({time}) is exported to {folder}",
            tables.collect::<String>()
        ),
    )
}
