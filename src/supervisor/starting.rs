//! From a stopped server to a started one.

use std::process::Command;

use anyhow::{Context, Result, bail};

use super::control::Phase;
use super::process::{self, Record, Tree, errand};
use super::saves::Kind;
use super::state::{Run, Step};
use super::{Serving, Supervisor};
use crate::times::now_ms;

/// Marks the processes that run on a save, for supervisors that do not share a state folder.
const SAVE_VARIABLE: &str = "WORLDKEEP_SUPERVISED_SAVE";

impl Supervisor {
    /// The server that an earlier supervisor left running.
    pub(super) fn take_over(&mut self) -> Option<Tree> {
        let run = self.ledger.state.run.clone()?;
        let tree = Tree::find(run.processes);
        if tree.is_some() {
            self.alerts.raise(
                "taken_over",
                "the last supervisor was killed; its server is still up, and is taken over",
            );
            return tree;
        }
        if run.step != Step::AskedToExit {
            self.alerts.raise("crash", "the server ended while no supervisor was running");
        }
        // Even if it had been asked to exit, nobody saw its last save finish.
        self.ledger.note(|state| (state.run, state.has_crashed) = (None, true));
        None
    }

    /// Carries out any restore, checks the save and backs it up. An error says why the server may
    /// not be started on it.
    pub(super) fn prepare_save(&mut self) -> Result<(), String> {
        let Some(keeper) = &self.keeper else { return Ok(()) };
        let state = &self.ledger.state;
        if let Some(name) = state.to_restore.as_ref().or(state.restoring.as_ref()) {
            let backup = keeper.shelf.find(name);
            self.enter(Phase::Restoring);
            let restored =
                backup.and_then(|it| keeper.restore(&mut self.ledger, &it).map(|_| it.name));
            self.ledger.note(|state| state.to_restore = None);
            let name = restored.map_err(|why| format!("the restore failed: {why:#}"))?;
            self.alerts.raise("restored", &format!("the save has been restored from {name}"));
        }
        self.enter(Phase::BackingUp);
        let (inventory, damage) = match keeper.judge(&self.ledger.state) {
            Ok(sound) => sound,
            Err(why) => {
                let all = keeper.folder.list();
                let aside = match all
                    .and_then(|all| keeper.back_up(&mut self.ledger, &all, Kind::Rejected))
                {
                    Ok(Some(copy)) => format!(" A copy is kept aside as {}.", copy.name),
                    Ok(None) => String::new(),
                    Err(why) => format!(" It could not be copied aside: {why:#}."),
                };
                return Err(format!(
                    "{why:#}. The server is not started on it.{aside} `worldkeep backups --backup-dir {}` \
                     lists the backups; add `--restore latest`, or `--accept` if the loss was meant",
                    keeper.shelf.dir.display()
                ));
            }
        };
        if let Some(damage) = damage {
            self.alerts.raise("damage", &format!("nothing is lost, but {damage}"));
        }
        let kind = if self.ledger.state.has_crashed { Kind::Crash } else { Kind::Good };
        // The save is sound, so a full backup disk is no reason to keep the players out.
        if let Err(why) = keeper.back_up(&mut self.ledger, &inventory, kind) {
            self.alerts.raise("backup_failed", &format!("{why:#}"));
        }
        if let Err(why) = keeper.remember(&mut self.ledger, &inventory) {
            tracing::warn!("{why:#}");
        }
        Ok(())
    }

    pub(super) fn start(&mut self) -> Result<Tree> {
        self.enter(Phase::Starting);
        self.game.forget_connection();
        self.held.clear();
        if let Some(keeper) = &mut self.keeper {
            keeper.sighting = None;
            keeper.worldkeep.iter().for_each(|_| Serving::forget(&keeper.folder.path));
        }
        let (program, arguments) =
            self.settings.command.split_first().context("there is no command")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(self.input.for_server()?);
        errand::PRIVATE_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        let mut run = Run { processes: Record::new()?, started_ms: now_ms(), step: Step::Running };
        if let Some(keeper) = &self.keeper {
            let dir = keeper.folder.path.display().to_string();
            if let Some(pid) = process::find_with_variable(&format!("{SAVE_VARIABLE}={dir}")) {
                bail!("process {pid}, which another supervisor started, is running on {dir}");
            }
            command.env(SAVE_VARIABLE, dir);
        }
        self.ledger.note(|state| state.run = Some(run.clone()));
        let started = Tree::start(run.processes, &mut command);
        let tree = (started.inspect_err(|_| self.ledger.note(|state| state.run = None)))
            .with_context(|| format!("cannot run `{}`", program.to_string_lossy()))?;
        run.processes = tree.record().clone();
        self.ledger.note(|state| state.run = Some(run));
        tracing::info!(pid = tree.first_pid(), "started the server");
        Ok(tree)
    }
}
