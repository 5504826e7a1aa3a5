//! `worldkeep repair`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use worldkeep::history::format_time;
use worldkeep::ops::{Loss, Repair};
use worldkeep_schema::Timestamp;

use super::Stopped;
use crate::cli::Output;

/// Say what can be kept of a damaged world and, if you agree, keep it and move the damage aside
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// Do not ask
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
    /// Only say what it would do
    #[arg(long)]
    dry_run: bool,
    /// If the world's module is lost: its .wasm file, or a new build to publish in its place
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    #[command(flatten)]
    stopped: Stopped,
}

pub fn run(Args { world, yes, dry_run, module, stopped }: &Args, output: Output) -> Result<()> {
    let read = |path: &PathBuf| {
        std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let (module, data) = (module.as_ref().map(read).transpose()?, stopped.lock()?);
    let stored = data.world(world)?;
    let plan = stored.plan_repair()?;
    let mut report = json!({ "plan": plan, "repaired": null });
    if plan.problems.is_empty() {
        return output
            .print(&report, &format!("world `{world}` is sound; there is nothing to repair"));
    }
    if *dry_run {
        return output.print(&report, &describe(world, &plan));
    }
    match output.json {
        true => eprintln!("{}", describe(world, &plan)),
        false => println!("{}", describe(world, &plan)),
    }
    if !yes {
        eprint!("Go ahead? [y/N] ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        ensure!(agrees, "nothing was changed; answer yes, or pass --yes, to go ahead");
    }
    let repaired = stored.repair(&plan, module.as_deref())?;
    report["repaired"] = json!(repaired);
    let mut text = format!("world `{world}` is repaired, at transaction {}", repaired.txn);
    if repaired.moved_to.exists() {
        text += &format!("; the damaged files are in {}", repaired.moved_to.display());
    }
    output.print(&report, &text)
}

fn describe(world: &str, plan: &Repair) -> String {
    let mut lines = vec![format!("world `{world}` is damaged:")];
    lines.extend(plan.problems.iter().map(|problem| format!("  {problem}")));
    let (txn, time) = (plan.keeps_txn, format_time(Timestamp(plan.keeps_time)));
    lines.push(format!("A repair keeps the world as it was at transaction {txn} ({time})."));
    lines.push(match plan.loss {
        None => "No transaction is lost.".into(),
        Some(Loss { first_txn, last_txn: Some(last), .. }) => {
            format!("Transactions {first_txn} to {last} would be lost. A backup may have them.")
        }
        Some(Loss { first_txn, .. }) => {
            format!("Any transactions from {first_txn} on would be lost; there is no trace of any.")
        }
    });
    lines.extend(
        plan.forgets_before.map(|txn| {
            format!("History from before transaction {txn} can then no longer be read.")
        }),
    );
    lines.extend(
        plan.lost_module.iter().map(|name| format!("Module `{name}` must be given with --module.")),
    );
    if !plan.files.is_empty() {
        lines.push("These files are kept in the world's `damaged` folder:".into());
        lines.extend(plan.files.iter().map(|file| format!("  {}", file.display())));
    }
    lines.join("\n")
}
