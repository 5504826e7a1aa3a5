//! `worldkeep logs`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;
use worldkeep::server::LogEntry;

use super::Output;
use super::remote::{Remote, printable, world_path};

/// How often a follower asks for new lines.
pub const POLL_GAP: Duration = Duration::from_millis(200);

/// Show what a world's module has logged since the server started
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// Keep printing new lines; with --json, one object for each
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    remote: Remote,
}

/// Reads a world's log from where it last stopped.
#[derive(Default)]
pub struct Follower {
    last_time: i64,
}

impl Follower {
    fn fetch(&mut self, remote: &Remote, world: &str) -> Result<Vec<LogEntry>> {
        let path = format!("{}/logs?after={}", world_path(world), self.last_time);
        let entries: Vec<LogEntry> =
            serde_json::from_value(remote.request(Method::GET, &path, Vec::new())?)?;
        self.last_time = entries.last().map_or(self.last_time, |entry| entry.time);
        Ok(entries)
    }

    pub fn print_new(&mut self, remote: &Remote, world: &str, output: Output) -> Result<()> {
        self.fetch(remote, world)?
            .iter()
            .try_for_each(|entry| output.print(&json!(entry), &line(entry)))
    }
}

/// The time of day is UTC. Further lines are indented, so that a player's text cannot pass for an entry.
fn line(LogEntry { time, level, reducer, text, .. }: &LogEntry) -> String {
    let ms = (time / 1000).rem_euclid(86_400_000);
    let (hours, minutes, seconds) = (ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60);
    let text = printable(text.trim_end()).replace('\n', "\n    ");
    format!("{hours:02}:{minutes:02}:{seconds:02}.{:03}Z {level:<5} {reducer}: {text}", ms % 1000)
}

pub fn run(Args { world, follow, remote }: &Args, output: Output) -> Result<()> {
    let mut follower = Follower::default();
    if output.json && !follow {
        return output.print(&json!(follower.fetch(remote, world)?), "");
    }
    loop {
        follower.print_new(remote, world, output)?;
        if !follow {
            return Ok(());
        }
        std::thread::sleep(POLL_GAP);
    }
}
