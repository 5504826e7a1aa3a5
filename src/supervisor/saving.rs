//! Having a running server save, and telling when it has finished.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use worldkeep::limits::GAME_ANSWER_TIME_MAX;

use super::Supervisor;
use super::control::Phase;
use super::game::Words;
use super::process::Tree;
use crate::times::written;

/// Saves that may fail the check before a restart is called off.
const SAVE_TRIES: usize = 3;

impl Supervisor {
    /// Turns the game's own saving off, if it can be: a busy world is otherwise never quiet.
    pub(super) fn pause_saves(&mut self, tree: &Tree) -> Result<()> {
        let Some(action) = &self.settings.profile.actions.pause_saves else { return Ok(()) };
        let answer = self.game.ask(action, Words::default(), tree, GAME_ANSWER_TIME_MAX);
        answer.map(drop).context("the order to pause saves failed")
    }

    pub(super) fn resume_saves(&mut self, tree: &Tree) {
        let Some(action) = &self.settings.profile.actions.resume_saves else { return };
        if let Err(why) = self.game.ask(action, Words::default(), tree, GAME_ANSWER_TIME_MAX) {
            self.alerts.raise("saves_paused", &format!("the server may not be saving: {why:#}"));
        }
    }

    /// Asks for a save, and returns once it has finished and passed the check.
    pub(super) fn save(&mut self, tree: &mut Tree) -> Result<()> {
        self.enter(Phase::Saving);
        let (limit, rules) = (self.settings.times.save, self.settings.profile.save.clone());
        let deadline = Instant::now() + limit;
        let mut failure = anyhow!("the save changed while it was being checked");
        let mut failures = 0;
        while failures < SAVE_TRIES && Instant::now() < deadline {
            // Two saves at once could spoil each other.
            self.wait_for_quiet(tree, deadline)?;
            let before = self.stamp();
            if let Some(action) = &self.settings.profile.actions.save {
                tracing::info!("asking for a save");
                self.game
                    .ask(action, Words::default(), tree, limit)
                    .context("the order to save failed")?;
                if rules.is_worldkeep {
                    return Ok(());
                }
                self.wait_for_change(tree, before, rules.begins_within);
                self.wait_for_quiet(tree, deadline)?;
            }
            let saved = self.stamp();
            let Some(keeper) = self.keeper.as_mut() else { return Ok(()) };
            let is_empty =
                keeper.sighting.as_ref().is_none_or(|it| it.inventory.watched().next().is_none());
            let checked = if is_empty || rules.is_worldkeep { Ok(()) } else { keeper.run_check() };
            let mut checked = checked.context("the save fails its check");
            // With no order to save, the game may yet mend its save as it exits.
            let seen =
                keeper.sighting.as_ref().filter(|_| self.settings.profile.actions.save.is_some());
            if let Some(loss) =
                seen.and_then(|seen| keeper.loss(&self.ledger.state, &seen.inventory))
            {
                checked = Err(anyhow!("the save {loss}"));
            }
            let seen = keeper.look(tree)?;
            let is_same = rules.is_worldkeep
                || seen.open_file.is_none() && Some(seen.inventory.stamp()) == saved;
            match checked {
                Ok(()) if is_same => {
                    tracing::info!("the save is finished");
                    keeper.remember_sighting(&mut self.ledger);
                    return Ok(());
                }
                Err(why) if is_same => {
                    (failure, failures) = (why, failures + 1);
                    std::thread::sleep(rules.quiet);
                }
                _ => {}
            }
        }
        Err(failure)
    }

    pub(super) fn stamp(&self) -> Option<u64> {
        Some(self.keeper.as_ref()?.sighting.as_ref()?.inventory.stamp())
    }

    /// Many games answer an order to save before they begin. With no folder to watch, all that can
    /// be done is to wait.
    fn wait_for_change(&mut self, tree: &mut Tree, before: Option<u64>, limit: Duration) {
        let deadline = Instant::now() + limit;
        while Instant::now() < deadline && tree.end().is_none() {
            self.tick(tree);
            let seen = self.keeper.as_mut().and_then(|keeper| keeper.look(tree).ok());
            if seen.is_some_and(|it| it.open_file.is_some() || Some(it.inventory.stamp()) != before)
            {
                return;
            }
        }
    }

    /// Whether the files have been closed and unchanged for the quiet period.
    pub(super) fn is_quiet(&mut self, tree: &Tree) -> Result<bool> {
        let Some(keeper) = self.keeper.as_mut().filter(|it| it.worldkeep.is_none()) else {
            return Ok(true);
        };
        Ok(keeper.look(tree)?.is_quiet_for(self.settings.profile.save.quiet))
    }

    fn wait_for_quiet(&mut self, tree: &mut Tree, deadline: Instant) -> Result<()> {
        loop {
            if let Some(end) = tree.end() {
                bail!("the server {end}");
            }
            if self.is_quiet(tree)? {
                return Ok(());
            }
            if Instant::now() >= deadline {
                let seen = self.keeper.as_ref().and_then(|keeper| keeper.sighting.as_ref());
                let activity = seen.map(|seen| seen.activity()).unwrap_or_default();
                bail!(
                    "the save did not finish within {}: {activity}",
                    written(self.settings.times.save)
                );
            }
            self.tick(tree);
        }
    }

    /// Whether a stop that has waited `since` may go ahead. Past the time limit it takes any moment
    /// with no file open, and past twice that, any at all: a server must be stopped some time.
    pub(super) fn may_interrupt(&mut self, tree: &Tree, since: Instant) -> bool {
        if self.is_quiet(tree).unwrap_or(true) {
            return true;
        }
        let (limit, waited) = (self.settings.times.save, since.elapsed());
        let seen = self.keeper.as_ref().and_then(|keeper| keeper.sighting.as_ref());
        // A file that has been open and unchanged for all that time is not being written.
        let is_stalled = seen.is_some_and(|seen| seen.same_since.elapsed() >= limit);
        let is_closed = seen.is_some_and(|seen| seen.open_file.is_none());
        is_stalled || is_closed && waited >= limit || waited >= limit * 2
    }
}
