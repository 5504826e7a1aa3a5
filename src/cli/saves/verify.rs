//! `worldkeep verify`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Map, json};
use worldkeep::history::format_time;
use worldkeep::ops::{Depth, Verdict, backup};

use super::Stopped;
use crate::cli::remote::printable;
use crate::cli::{Output, Reported};

/// Check every file of a data directory, or a backup. It changes nothing
#[derive(clap::Args)]
pub struct Args {
    /// A backup, or one world of the data directory [default: every world]
    #[arg(value_name = "FILE_OR_WORLD")]
    target: Option<PathBuf>,
    /// Also replay all history, and compare each snapshot with it
    #[arg(long)]
    deep: bool,
    #[command(flatten)]
    stopped: Stopped,
}

pub fn run(Args { target, deep, stopped }: &Args, output: Output) -> Result<()> {
    let is_path = |path: &&PathBuf| path.is_file() || path.to_string_lossy().contains(['/', '.']);
    let mut stopped = stopped.clone();
    let target = match target {
        Some(dir) if dir.join("worlds").is_dir() => {
            stopped.data.clone_from(dir);
            None
        }
        _ => target.as_ref(),
    };
    if let Some(file) = target.filter(is_path).or(Some(&stopped.data).filter(|data| data.is_file()))
    {
        return verify_backup(file, output);
    }
    let data = stopped.lock()?;
    let names =
        target.map_or_else(|| data.worlds(), |name| Ok(vec![name.to_string_lossy().into()]))?;
    let (mut worlds, mut lines, mut damaged) = (Map::new(), Vec::new(), Vec::new());
    for name in names {
        let verdict =
            data.world(&name)?.verify(if *deep { Depth::History } else { Depth::Files })?;
        describe(&name, &verdict, &mut lines);
        damaged.extend(verdict.problems.first().map(|first| format!("world `{name}`: {first}")));
        worlds.insert(name, json!(verdict));
    }
    let problems = worldkeep::server::check_own_files(&stopped.data);
    lines.extend(problems.iter().cloned());
    damaged.extend(problems.iter().cloned());
    if lines.is_empty() {
        lines.push(format!("{} has no worlds", stopped.data.display()));
    }
    let mut report = json!({ "ok": damaged.is_empty(), "worlds": worlds, "problems": problems });
    let Some(first) = damaged.first() else { return output.print(&report, &lines.join("\n")) };
    report["error"] = json!(first);
    output.print(&report, &lines.join("\n"))?;
    bail!(Reported(first.clone()))
}

fn describe(name: &str, verdict: &Verdict, lines: &mut Vec<String>) {
    let Verdict { txn, rows, segments, snapshots, problems, notes, .. } = verdict;
    lines.push(match txn.zip(*rows) {
        Some((txn, rows)) if problems.is_empty() => format!(
            "world `{name}` is sound: transaction {txn}, {rows} rows, {snapshots} snapshots, {segments} log segments"
        ),
        Some((txn, _)) => format!("world `{name}` has damaged files, but starts with nothing lost, at transaction {txn}"),
        None => format!("world `{name}` is damaged, and will not start"),
    });
    lines.extend(problems.iter().chain(notes).map(|line| format!("  {}", printable(line))));
}

fn verify_backup(file: &Path, output: Output) -> Result<()> {
    let backup::Backup { label, image, .. } = backup::read(file)?;
    let (world, time) = (printable(&label.world), format_time(image.version.time()));
    let (txn, rows, file) = (label.txn, label.rows, file.display());
    let text = format!(
        "{file} is sound: world `{world}` at transaction {txn}, of {time}, with {rows} rows"
    );
    output.print(&json!({ "ok": true, "backup": label }), &text)
}
