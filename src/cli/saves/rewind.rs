//! `worldkeep rewind`.

use anyhow::Result;
use serde_json::json;
use worldkeep::history::{Moment, format_time};

use super::Stopped;
use crate::cli::Output;

/// Put a world back as it was. What happened since stays in its history, so this can be undone
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// A transaction, a time such as 2026-03-01T18:30:00Z, or "10m ago"
    #[arg(long, value_name = "TXN_OR_TIME", allow_hyphen_values = true)]
    to: Moment,
    #[command(flatten)]
    stopped: Stopped,
}

pub fn run(Args { world, to, stopped }: &Args, output: Output) -> Result<()> {
    let data = stopped.lock()?;
    let stored = data.world(world)?;
    let then = stored.version_at(*to)?;
    let (to, time) = (then.txn().0, format_time(then.time()));
    let txn = stored.replace(&then, &format!("rewind to transaction {to}"))?.0;
    let (undo, dir) = (txn - 1, stopped.data.display());
    output.print(
        &json!({ "world": world, "to_txn": to, "txn": txn, "undo_txn": undo }),
        &format!(
            "world `{world}` is as it was at transaction {to} ({time})\n\
             to undo this: worldkeep rewind {world} --to {undo} --data {dir}"
        ),
    )
}
