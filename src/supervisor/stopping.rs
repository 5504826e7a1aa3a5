//! Stopping the server: countdown, save, exit, and force only after time limits.

use std::time::{Duration, Instant};

use anyhow::Result;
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
/// For what a start script has left, to end by itself.
pub(super) const LEFTOVER_GRACE: Duration = Duration::from_secs(1);
pub(super) const RESTARTING: &str = "The server is restarting.";

impl Supervisor {
    /// A planned restart, up to the server's end. An error means that it was called off and that
    /// the server is still running, since its memory then holds the only sound world.
    pub(super) fn restart(&mut self, tree: &mut Tree, reason: &str) -> Result<Ending, String> {
        self.alerts.raise("restart", &format!("restarting the server: {reason}"));
        self.record(Step::Restarting);
        self.count_down(tree);
        if self.ledger.state.to_restore.is_some() {
            // The world in its memory is to be replaced anyway.
            return Ok(self.stop_regardless(tree, RESTARTING));
        }
        match (self.save_for_exit(tree), tree.end()) {
            (_, Some(End::Exited(0))) => Ok(Ending::Planned),
            (_, Some(end)) => Ok(Ending::Crashed(format!("{end} during a restart"))),
            (Ok(()), None) => Ok(self.ask_to_exit(tree, RESTARTING, Instant::now())),
            (Err(why), None) => {
                let why =
                    format!("the restart is called off, and the server left running: {why:#}");
                self.alerts.raise("restart_called_off", &why);
                self.resume_saves(tree);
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
        let began = Instant::now();
        let saved = self.save_for_exit(tree);
        match tree.end() {
            Some(End::Exited(0)) => return Ending::Planned,
            Some(end) => return Ending::Crashed(end.to_string()),
            None => {}
        }
        if let Err(why) = saved {
            self.alerts.raise("save_failed", &format!("stopping without a fresh save: {why:#}"));
        }
        self.ask_to_exit(tree, text, began)
    }

    fn save_for_exit(&mut self, tree: &mut Tree) -> Result<()> {
        self.pause_saves(tree).and_then(|()| self.save(tree))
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

    /// `since` is when the wait for a quiet moment began.
    fn ask_to_exit(&mut self, tree: &mut Tree, text: &str, since: Instant) -> Ending {
        self.enter(Phase::Stopping);
        self.record(Step::AskedToExit);
        // Writing that down took a sync, which is time enough for an autosave to begin.
        while !tree.is_empty() && !self.may_interrupt(tree, since) {
            self.tick(tree);
        }
        tracing::info!("asking the server to exit");
        let (exit, words) = (&self.settings.profile.actions.exit, Words { text, seconds: None });
        match self.game.ask(exit, words, tree, GAME_ANSWER_TIME_MAX) {
            Err(why) if !why.is::<HungUp>() => tracing::warn!("the order to exit failed: {why:#}"),
            _ => {}
        }
        self.see_out(tree)
    }

    /// Waits for a server that has been asked to exit, and forces it if it must.
    pub(super) fn see_out(&mut self, tree: &mut Tree) -> Ending {
        self.enter(Phase::Stopping);
        let saved = self.stamp();
        tree.forget_mishaps();
        self.wait_then_quiet(tree, self.settings.times.exit, |tree| tree.end().is_some());
        if tree.end().is_none() {
            let limit = written(self.settings.times.exit);
            let text = format!("the server has not exited within {limit}; sending TERM");
            self.alerts.raise("slow_exit", &text);
            tree.signal_all(Signal::TERM);
            if self.kill_after_limit(tree) {
                return Ending::Crashed("had to be killed".into());
            }
        }
        // A script that has handled the signal has probably passed it on, and a second is unsafe.
        let was_passed_on = !matches!(tree.end(), Some(End::Killed(_))) && tree.any_handles_term();
        self.clear_up(tree, if was_passed_on { self.settings.times.exit } else { LEFTOVER_GRACE });
        // Many games crash on their way out, which matters only if they were writing.
        if tree.has_had_mishap() && self.is_quiet(tree).is_ok() && self.stamp() != saved {
            self.ledger.note(|state| state.has_crashed = true);
        }
        Ending::Planned
    }

    /// Stops what the first process has left behind, which may be the game itself.
    pub(super) fn clear_up(&mut self, tree: &mut Tree, grace: Duration) {
        self.wait_then_quiet(tree, grace, Tree::is_empty);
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
        while !is_done(tree) {
            if self.may_interrupt(tree, deadline) && Instant::now() >= deadline {
                return;
            }
            self.tick(tree);
        }
    }
}
