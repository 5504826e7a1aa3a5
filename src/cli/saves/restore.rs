//! `worldkeep restore`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use worldkeep::history::format_time;
use worldkeep::ops::backup::{self, Backup};

use super::Stopped;
use crate::cli::Output;
use crate::cli::remote::printable;

/// Make a world from a backup, after verifying it
#[derive(clap::Args)]
pub struct Args {
    /// The name that the world is to have
    world: String,
    /// The backup
    file: PathBuf,
    /// Replace a world of that name; its files move to DIR/deleted
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    stopped: Stopped,
}

pub fn run(Args { world, file, force, stopped }: &Args, output: Output) -> Result<()> {
    let Backup { label, image, .. } = backup::read(file)?;
    let data = stopped.lock_or_create()?;
    ensure!(
        *force || !data.has_world(world),
        "there is a world `{world}` already. Restore under another name, or pass --force to move it \
         aside"
    );
    let source = printable(&label.world);
    let reason = format!("restore of `{source}` at transaction {}", label.txn);
    let (txn, old) = data.put_world(world, &image, &reason)?;
    if !stopped.data.join("identity.key").exists() {
        tracing::warn!(
            "{} has no identity.key. Copy the old server's there before serving, or its guests' \
             tokens will not be accepted",
            stopped.data.display()
        );
    }
    let (from, time) = (label.txn, format_time(image.version.time()));
    let mut text = format!(
        "world `{world}` is restored to transaction {from}, of {time} ({} rows)",
        label.rows
    );
    let old = old.map(|old| old.display().to_string());
    text.extend(old.iter().map(|old| format!("\nthe world that was there is in {old}")));
    output.print(&json!({ "world": world, "from_txn": from, "txn": txn.0, "rows": label.rows, "moved_to": old }), &text)
}
