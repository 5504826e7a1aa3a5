//! `worldkeep supervisor`.

use anyhow::{Context, Result};
use bytesize::ByteSize;
use serde::Deserialize;

use super::places::Places;
use crate::cli::Output;
use crate::cli::remote::printable;
use crate::supervisor::control::{Order, Status};
use crate::supervisor::socket;
use crate::times::{since, written};

/// Ask a supervisor on this machine how it is doing, or give it an order
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    places: Places,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Its phase, memory, players, last backup and alerts
    Status,
    /// A planned restart; it ends when the server is healthy again
    Restart,
    /// A backup, while the server stays up
    Backup,
    /// Tell the players something
    Broadcast { text: String },
}

pub fn run(Args { places, action }: Args, output: Output) -> Result<()> {
    let dir = places
        .state_dir()?
        .context("give the supervisor's --save-dir, --backup-dir or --state-dir")?;
    let order = match action {
        Action::Status => None,
        Action::Restart => Some(Order::Restart),
        Action::Backup => Some(Order::Backup),
        Action::Broadcast { text } => Some(Order::Broadcast { text }),
    };
    let answer = socket::ask(&dir, order.as_ref())?;
    let text = match answer["done"].as_str() {
        Some(done) => done.into(),
        None => describe(&Status::deserialize(&answer)?),
    };
    output.print(&answer, &printable(&text))
}

fn describe(status: &Status) -> String {
    let ago = |time_ms| written(std::time::Duration::from_secs(since(time_ms).as_secs()));
    let limit = status.memory_limit_bytes.map(|limit| format!(" of {}", ByteSize(limit)));
    let rows = [
        ("phase", Some(status.phase.words().into())),
        ("because", status.halted_for.clone()),
        ("up for", status.started_ms.map(ago)),
        ("restarts", Some(status.restarts.to_string())),
        ("memory", Some(format!("{}{}", ByteSize(status.memory_bytes), limit.unwrap_or_default()))),
        ("players", status.players.map(|count| count.to_string())),
        (
            "backup",
            status.backups.first().map(|it| format!("{}, {} ago", it.name, ago(it.time_ms))),
        ),
    ];
    let alerts = status
        .alerts
        .iter()
        .take(5)
        .map(|it| ("alert", Some(format!("{} ago: {}", ago(it.time_ms), it.text))));
    let lines = rows
        .into_iter()
        .chain(alerts)
        .filter_map(|(name, value)| Some(format!("{name:<9} {}", value?)));
    lines.collect::<Vec<_>>().join("\n")
}
