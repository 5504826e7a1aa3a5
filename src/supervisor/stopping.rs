//! Stopping the server: countdown, save, wait, exit, and force only after time limits.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::Signal;
use worldkeep::limits::GAME_ANSWER_TIME_MAX;
use worldkeep::ops::host::memory_available_bytes;

use super::control::Phase;
use super::game::{HungUp, Words};
use super::process::{End, Tree};
use super::state::Step;
use super::{Ending, Supervisor};
use crate::times::written;

/// Seconds before a restart at which the players are told again.
const REMINDERS: [u64; 8] = [1800, 900, 600, 300, 120, 60, 30, 10];
/// A countdown is cut short when the server has this share of all memory.
const DANGER_PERCENT: u64 = 95;
/// Saves that may fail the check before a restart is called off.
const SAVE_TRIES: usize = 3;
/// For what a start script has left, to end by itself.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);

impl Supervisor {
    /// A planned restart, up to the server's end. An error means that it was called off and that
    /// the server is still running, since its memory then holds the only sound world.
    pub(super) fn restart(&mut self, tree: &mut Tree, reason: &str) -> Result<Ending, String> {
        self.alerts.raise("restart", &format!("restarting the server: {reason}"));
        self.record(Step::Restarting);
        self.count_down(tree);
        let saved = self.save(tree);
        match (saved, tree.end()) {
            (_, Some(End::Exited(0))) => Ok(Ending::Planned),
            (_, Some(end)) => Ok(Ending::Crashed(format!("{end} during a restart"))),
            (Ok(()), None) => Ok(self.ask_to_exit(tree, "The server is restarting.")),
            (Err(why), None) => {
                let why =
                    format!("the restart is called off, and the server left running: {why:#}");
                self.alerts.raise("restart_called_off", &why);
                self.record(Step::Running);
                self.tell(tree, Words { text: "The restart is called off.", seconds: None });
                self.enter(Phase::Running);
                Err(why)
            }
        }
    }

    /// Goes on without a fresh save if there can be none, but still not in the midst of one.
    pub(super) fn stop_regardless(&mut self, tree: &mut Tree, text: &str) -> Ending {
        self.record(Step::Restarting);
        self.tell(tree, Words { text, seconds: None });
        let deadline = Instant::now() + self.settings.times.save;
        if let Err(why) = self.save(tree).or_else(|why| tree.end().map(drop).ok_or(why)) {
            self.alerts.raise("save_failed", &format!("stopping without a fresh save: {why:#}"));
            // A file that is open and has not changed for all that time is not being written.
            while self.wait_for_quiet(tree, deadline).is_err()
                && self.is_changing()
                && !self.has_overrun(deadline)
            {
                self.tick(tree);
            }
        }
        match tree.end() {
            None => self.ask_to_exit(tree, text),
            Some(End::Exited(0)) => Ending::Planned,
            Some(end) => Ending::Crashed(end.to_string()),
        }
    }

    fn is_changing(&self) -> bool {
        let seen = self.keeper.as_ref().and_then(|keeper| keeper.sighting.as_ref());
        seen.is_some_and(|seen| seen.same_since.elapsed() < self.settings.profile.save.quiet)
    }

    /// A server that writes without end must be stopped some time.
    fn has_overrun(&self, deadline: Instant) -> bool {
        Instant::now() >= deadline + self.settings.times.save
    }

    fn record(&mut self, step: Step) {
        self.ledger.note(|state| state.run.iter_mut().for_each(|run| run.step = step));
    }

    fn tell(&mut self, tree: &Tree, words: Words) {
        let Some(action) = &self.settings.profile.actions.broadcast else { return };
        if let Err(why) = self.game.ask(action, words, tree, GAME_ANSWER_TIME_MAX) {
            tracing::warn!("the players could not be told: {why:#}");
        }
    }

    fn count_down(&mut self, tree: &mut Tree) {
        self.enter(Phase::CountingDown);
        let end = Instant::now() + self.triggers.countdown;
        let danger_bytes =
            memory_available_bytes().map_or(u64::MAX, |all| all / 100 * DANGER_PERCENT);
        let mut next = Some(self.triggers.countdown).filter(|left| !left.is_zero());
        while Instant::now() < end && tree.end().is_none() && !self.is_ending {
            if let Some(left) = next.filter(|&left| end - left <= Instant::now()) {
                let seconds = left.as_secs_f64().ceil() as u64;
                let (count, unit) = if seconds.is_multiple_of(60) {
                    (seconds / 60, "minute")
                } else {
                    (seconds, "second")
                };
                let text = format!(
                    "The server restarts in {count} {unit}{}.",
                    if count == 1 { "" } else { "s" }
                );
                tracing::info!(seconds, "counting down");
                self.tell(tree, Words { text: &text, seconds: Some(seconds) });
                next = REMINDERS.into_iter().find(|&it| it < seconds).map(Duration::from_secs);
            }
            std::thread::sleep(super::TICK);
            if self.refresh(tree) > danger_bytes {
                tracing::warn!("the countdown is cut short, since memory is running out");
                return self
                    .tell(tree, Words { text: "The server restarts now.", seconds: Some(0) });
            }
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
                    (failure, failures) = (why.context("the save fails its check"), failures + 1);
                    std::thread::sleep(rules.quiet);
                }
                _ => {}
            }
        }
        Err(failure)
    }

    fn stamp(&self) -> Option<u64> {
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
    fn is_quiet(&mut self, tree: &Tree) -> Result<bool> {
        let Some(keeper) = self.keeper.as_mut().filter(|it| it.worldkeep.is_none()) else {
            return Ok(true);
        };
        let seen = keeper.look(tree)?;
        Ok(seen.open_file.is_none()
            && seen.quiet_since.elapsed() >= self.settings.profile.save.quiet)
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

    fn ask_to_exit(&mut self, tree: &mut Tree, text: &str) -> Ending {
        self.enter(Phase::Stopping);
        self.record(Step::AskedToExit);
        // Writing that down took a sync, which is time enough for an autosave to begin.
        let deadline = Instant::now() + self.settings.times.save;
        while self.is_changing_now(tree) && Instant::now() < deadline {
            self.tick(tree);
        }
        tracing::info!("asking the server to exit");
        self.game.forget_connection();
        let (exit, words) = (&self.settings.profile.actions.exit, Words { text, seconds: None });
        match self.game.ask(exit, words, tree, GAME_ANSWER_TIME_MAX) {
            Err(why) if !why.is::<HungUp>() => tracing::warn!("the order to exit failed: {why:#}"),
            _ => {}
        }
        self.see_out(tree)
    }

    /// Not quiet, and not merely for a file that has been open and idle through a whole time limit.
    fn is_changing_now(&mut self, tree: &Tree) -> bool {
        let is_stalled = |it: &Self| {
            let seen = it.keeper.as_ref().and_then(|keeper| keeper.sighting.as_ref());
            seen.is_some_and(|seen| seen.same_since.elapsed() >= it.settings.times.save)
        };
        !tree.is_empty() && self.is_quiet(tree).is_ok_and(|is_quiet| !is_quiet) && !is_stalled(self)
    }

    /// Waits for a server that has been asked to exit, and forces it if it must.
    pub(super) fn see_out(&mut self, tree: &mut Tree) -> Ending {
        self.enter(Phase::Stopping);
        let saved = self.stamp();
        self.wait_then_quiet(tree, self.settings.times.exit, |tree| tree.end().is_some());
        if tree.end().is_none() {
            let limit = written(self.settings.times.exit);
            self.alerts.raise(
                "slow_exit",
                &format!("the server has not exited within {limit}; sending TERM"),
            );
            tree.signal_all(Signal::TERM);
            if self.kill_after_limit(tree) {
                return Ending::Crashed("had to be killed".into());
            }
        }
        // Many games crash on their way out, which matters only if they were writing.
        let asked = [Signal::TERM, Signal::INT].map(Signal::as_raw);
        let is_clean = match tree.end() {
            Some(End::Exited(code)) => code == 0 || asked.contains(&(code - 128)),
            Some(End::Killed(signal)) => asked.contains(&signal),
            _ => true,
        };
        if !is_clean && self.is_quiet(tree).is_ok() && self.stamp() != saved {
            self.ledger.note(|state| state.has_crashed = true);
        }
        Ending::Planned
    }

    /// Stops what the first process has left behind, which may be the game itself.
    pub(super) fn clear_up(&mut self, tree: &mut Tree) {
        self.wait_then_quiet(tree, LEFTOVER_GRACE, Tree::is_empty);
        if !tree.is_empty() {
            tracing::info!("sending TERM to the processes that the server has left");
            tree.signal(Signal::TERM);
            self.wait_then_quiet(tree, self.settings.times.exit, Tree::is_empty);
            tree.signal_all(Signal::TERM);
            if self.kill_after_limit(tree) {
                self.ledger.note(|state| state.has_crashed = true);
            }
        }
    }

    /// True if it came to that.
    fn kill_after_limit(&mut self, tree: &mut Tree) -> bool {
        self.wait_then_quiet(tree, self.settings.times.term, Tree::is_empty);
        if tree.is_empty() {
            return false;
        }
        let limit = written(self.settings.times.term);
        self.alerts.raise(
            "killed",
            &format!("the server has not ended within {limit} of TERM; sending KILL"),
        );
        while !tree.is_empty() {
            tree.signal_all(Signal::KILL);
            self.tick(tree);
        }
        true
    }

    /// Waits until `is_done`, or until `limit` has passed and no save is being written.
    fn wait_then_quiet(&mut self, tree: &mut Tree, limit: Duration, is_done: fn(&Tree) -> bool) {
        let deadline = Instant::now() + limit;
        while !is_done(tree) && !self.has_overrun(deadline) {
            if !self.is_changing_now(tree) && Instant::now() >= deadline {
                return;
            }
            self.tick(tree);
        }
    }
}
