//! Carrying out orders, from the fleet's hub or from the same machine.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use worldkeep::limits::{GAME_ANSWER_TIME_MAX, SUPERVISOR_BROADCAST_BYTES_MAX};

use super::control::{Order, Outcome, Phase, Request, Thresholds};
use super::game::Words;
use super::keeper::Keeper;
use super::process::Tree;
use super::saves::{Backup, Kind};
use super::state::Changed;
use super::{Ending, Supervisor, TICK};

const NO_SAVE_DIR: &str = "the supervisor was started without --save-dir";

fn outcome(result: Result<String>) -> Outcome {
    result.map_err(|why| format!("{why:#}"))
}

impl Supervisor {
    /// Gives the server's ending if the order has stopped it.
    pub(super) fn obey_while_up(&mut self, request: Request, tree: &mut Tree) -> Option<Ending> {
        let Request { order, reply } = request;
        let reason = match order {
            Order::Restart => Ok("it was ordered".to_owned()),
            Order::Restore { backup } => {
                self.choose_backup(&backup).map(|name| format!("to restore {name}"))
            }
            order => {
                _ = reply.send(outcome(self.do_small(order, Some(tree))));
                return None;
            }
        };
        match outcome(reason).and_then(|reason| self.restart(tree, &reason)) {
            Ok(ending) => {
                self.answer(
                    Err("another restart was ordered before the server was healthy".into()),
                );
                self.waiting = Some(reply);
                Some(ending)
            }
            Err(why) => {
                _ = reply.send(Err(why));
                None
            }
        }
    }

    /// While the server is down: returns at `until`, when an order calls for a start, or when the
    /// supervisor is told to end.
    pub(super) fn wait_for_orders(&mut self, until: Option<Instant>) {
        while !self.is_told_to_end() && until.is_none_or(|until| Instant::now() < until) {
            let Ok(Request { order, reply }) = self.requests.recv_timeout(TICK) else { continue };
            let answer = match order {
                Order::Restart => None,
                Order::Restore { backup } => self.choose_backup(&backup).err().map(Err),
                order => Some(self.do_small(order, None)),
            };
            match answer {
                Some(answer) => _ = reply.send(outcome(answer)),
                None => return self.waiting = Some(reply),
            }
        }
    }

    fn choose_backup(&mut self, name: &str) -> Result<String> {
        let backup = self.keeper.as_ref().context(NO_SAVE_DIR)?.shelf.find(name)?;
        self.ledger.note(|state| state.to_restore = Some(backup.name.clone()));
        Ok(backup.name)
    }

    /// The orders that neither stop nor start the server.
    fn do_small(&mut self, order: Order, tree: Option<&mut Tree>) -> Result<String> {
        match (order, tree) {
            (Order::SetThresholds { thresholds }, _) => self.set_thresholds(thresholds),
            (Order::Broadcast { text }, Some(tree)) => self.broadcast(&text, tree),
            (Order::Backup, Some(tree)) => {
                Ok(format!("backed up as {}", self.back_up_running(tree)?.name))
            }
            _ => bail!("the server is not running"),
        }
    }

    fn set_thresholds(&mut self, change: Thresholds) -> Result<String> {
        let triggers = self.triggers.with(change)?;
        let changed =
            Changed { from: self.settings.thresholds.clone(), to: triggers.as_given.clone() };
        self.ledger.update(|state| state.thresholds = Some(changed))?;
        tracing::info!(thresholds = ?triggers.as_given, "the thresholds have been changed");
        self.triggers = triggers;
        self.show();
        Ok("the thresholds are changed".into())
    }

    fn broadcast(&mut self, text: &str, tree: &Tree) -> Result<String> {
        let profile = &self.settings.profile;
        let action = profile.actions.broadcast.as_ref();
        let action =
            action.with_context(|| format!("the profile `{}` cannot broadcast", profile.name))?;
        ensure!(!text.trim().is_empty(), "there is no text to broadcast");
        ensure!(
            text.len() <= SUPERVISOR_BROADCAST_BYTES_MAX,
            "a broadcast has at most {SUPERVISOR_BROADCAST_BYTES_MAX} bytes"
        );
        self.game.ask(action, Words { text, seconds: None }, tree, GAME_ANSWER_TIME_MAX)?;
        Ok("the players have been told".into())
    }

    /// A backup while the server stays up.
    pub(super) fn back_up_running(&mut self, tree: &mut Tree) -> Result<Backup> {
        let is_worldkeep = self.keeper.as_ref().context(NO_SAVE_DIR)?.worldkeep.is_some();
        let phase = self.control.status().phase;
        let backup = self.pause_saves(tree).and_then(|()| match is_worldkeep {
            true => self.copy_worldkeep(),
            false => self.copy_between_saves(tree),
        });
        self.resume_saves(tree);
        self.enter(phase);
        backup.inspect_err(|why| {
            self.alerts.raise("backup_failed", &format!("no backup was taken: {why:#}"))
        })
    }

    fn copy_worldkeep(&mut self) -> Result<Backup> {
        self.enter(Phase::BackingUp);
        let Some(keeper @ Keeper { worldkeep: Some(program), folder, .. }) = &self.keeper else {
            bail!(NO_SAVE_DIR);
        };
        if let Some(loss) = keeper.loss(&self.ledger.state, &folder.list()?) {
            bail!("the save {loss}");
        }
        let (url, token) = self.game.http_access()?;
        keeper.back_up_copy(|copy| {
            program.copy_running(&folder.path, (&url, &token.unwrap_or_default()), copy)
        })
    }

    /// If an autosave begins during the copy, it is made again.
    fn copy_between_saves(&mut self, tree: &mut Tree) -> Result<Backup> {
        let mut tries = 1..3;
        loop {
            self.save(tree)?;
            self.enter(Phase::BackingUp);
            let keeper = self.keeper.as_ref().context(NO_SAVE_DIR)?;
            let inventory = &keeper.sighting.as_ref().context("the save was not seen")?.inventory;
            if let Some(loss) = keeper.loss(&self.ledger.state, inventory) {
                bail!("the save {loss}");
            }
            match keeper.back_up(&mut self.ledger, inventory, Kind::Good) {
                Err(_) if tries.next().is_some() => {}
                backup => return backup?.context("the save folder is empty"),
            }
        }
    }
}
