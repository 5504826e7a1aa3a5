//! Watching a running server: its memory, its health, its save and the clock.

use std::time::{Duration, Instant};

use bytesize::ByteSize;
use jiff::tz::TimeZone;
use worldkeep::limits::GAME_ANSWER_TIME_MAX;

use super::control::Phase;
use super::game::{self, Words};
use super::process::{End, Tree};
use super::state::Step;
use super::stopping::{LEFTOVER_GRACE, RESTARTING};
use super::{Ending, Supervisor, TICK};
use crate::times::{now_ms, since, written};

/// Without a health check, a server that has lasted this long has started.
const UP_AFTER: Duration = Duration::from_millis(500);
/// A start script that ends well within this time has left the server running as a daemon.
const DAEMON_WITHIN: Duration = Duration::from_secs(10);
const HEALTH_EVERY_WHILE_STARTING: Duration = Duration::from_millis(250);
/// Looking at every process on the host takes at most this share of the time.
const WATCH_SHARE: u32 = 100;
const WATCH_EVERY_MAX: Duration = Duration::from_secs(1);

/// What is known of one run.
struct Watch {
    started_ms: i64,
    /// When this supervisor first saw it.
    since: Instant,
    next_health: Instant,
    failing_since: Option<Instant>,
    daily_ms: Option<i64>,
    no_restart_before: Instant,
    last_backup: Instant,
    has_told_of_loss: bool,
}

impl Supervisor {
    /// Returns when none of the server's processes is left.
    pub(super) fn attend(&mut self, mut tree: Tree) -> Ending {
        let ending = self.watch(&mut tree);
        self.clear_up(&mut tree, LEFTOVER_GRACE);
        _ = self.input.drain();
        if !self.is_ending {
            self.ledger.state.restarts += 1;
        }
        ending
    }

    fn watch(&mut self, tree: &mut Tree) -> Ending {
        let run = self.ledger.state.run.clone().expect("a server is recorded before it starts");
        self.control.update(|status| status.started_ms = Some(run.started_ms));
        let now = Instant::now();
        let mut watch = Watch {
            started_ms: run.started_ms,
            since: now,
            next_health: now,
            failing_since: None,
            daily_ms: None,
            no_restart_before: now,
            last_backup: now,
            has_told_of_loss: false,
        };
        match run.step {
            Step::Running if self.ledger.state.to_restore.is_none() => {}
            Step::AskedToExit => return self.see_out(tree),
            Step::Running | Step::Restarting => {
                match self.restart(tree, "the last supervisor had begun a restart") {
                    Ok(ending) => return ending,
                    Err(_) => watch.no_restart_before = Instant::now() + self.settings.times.retry,
                }
            }
        }
        let mut pause = TICK;
        loop {
            if let Ok(request) = self.requests.recv_timeout(pause) {
                match self.obey_while_up(request, tree) {
                    Some(ending) => return ending,
                    None => watch.daily_ms = None,
                }
            }
            let began = Instant::now();
            let memory_bytes = self.refresh(tree);
            pause = (began.elapsed() * WATCH_SHARE).clamp(TICK * 2, WATCH_EVERY_MAX);
            if let Some(ending) = self.notice_end(tree, &watch) {
                return ending;
            }
            if self.is_ending {
                return self.stop_regardless(tree, "The server is shutting down.");
            }
            self.watch_save(tree, &mut watch);
            self.forward_signals(tree);
            if let Some(what) = self.watch_health(tree, &mut watch) {
                self.alerts.raise("unhealthy", &format!("stopping the server, which {what}"));
                self.stop_regardless(tree, RESTARTING);
                return Ending::Crashed(what);
            }
            if let Some(reason) = self.restart_due(&mut watch, memory_bytes) {
                match self.restart(tree, &reason) {
                    Ok(ending) => return ending,
                    Err(_) => watch.no_restart_before = Instant::now() + self.settings.times.retry,
                }
            }
            if self.is_up()
                && self.settings.backup_every.is_some_and(|it| watch.last_backup.elapsed() >= it)
            {
                _ = self.back_up_running(tree);
                watch.last_backup = Instant::now();
            }
        }
    }

    /// Whether this run of the server has been healthy yet.
    fn is_up(&self) -> bool {
        self.healthy_since.is_some()
    }

    fn notice_end(&mut self, tree: &mut Tree, watch: &Watch) -> Option<Ending> {
        match tree.end()? {
            End::Exited(0)
                if !tree.is_empty()
                    && (!self.is_up() || since(watch.started_ms) < DAEMON_WITHIN) =>
            {
                tree.follow_daemon();
                let record = tree.record().clone();
                self.ledger.note(|state| {
                    state.run.iter_mut().for_each(|run| run.processes = record.clone())
                });
                None
            }
            End::Exited(0) => Some(Ending::Left),
            end => Some(Ending::Crashed(end.to_string())),
        }
    }

    /// Follows the size of each finished save, so that a crash is judged against the latest.
    fn watch_save(&mut self, tree: &Tree, watch: &mut Watch) {
        let Some(keeper) = self.keeper.as_mut() else { return };
        if keeper.sighting.as_ref().is_some_and(|last| !last.is_due()) || keeper.look(tree).is_err()
        {
            return;
        }
        let Some(seen) = &keeper.sighting else { return };
        if !seen.is_quiet_for(self.settings.profile.save.quiet) && keeper.worldkeep.is_none() {
            return;
        }
        match keeper.loss(&self.ledger.state, &seen.inventory) {
            None => {
                watch.has_told_of_loss = false;
                // A Worldkeep folder's size never rests, and is not judged.
                let state = &self.ledger.state;
                let has_new_worlds = || super::native::worlds(&keeper.folder.path) != state.worlds;
                if keeper.worldkeep.is_none()
                    || state.measure == Default::default()
                    || has_new_worlds()
                {
                    keeper.remember_sighting(&mut self.ledger);
                }
            }
            Some(loss) if !std::mem::replace(&mut watch.has_told_of_loss, true) => {
                let dir = keeper.folder.path.display();
                let text = format!(
                    "the save in {dir} {loss}. Unless that mends, the server will not be started on it again"
                );
                self.alerts.raise("bad_save", &text);
            }
            Some(_) => {}
        }
    }

    /// Most signals end a program that does not expect them, so none is sent in mid-save.
    fn forward_signals(&mut self, tree: &Tree) {
        let Some(&(_, oldest)) = self.held.first() else { return };
        let keeper = self.keeper.as_mut().filter(|keeper| keeper.worldkeep.is_none());
        let is_saving =
            keeper.is_some_and(|it| it.look(tree).is_ok_and(|seen| seen.open_file.is_some()));
        if !is_saving || oldest.elapsed() >= self.settings.times.save {
            self.held.drain(..).for_each(|(signal, _)| tree.signal(signal));
        }
    }

    /// Says what is wrong, once that has gone on for too long.
    fn watch_health(&mut self, tree: &Tree, watch: &mut Watch) -> Option<String> {
        if Instant::now() < watch.next_health {
            return None;
        }
        let is_up = self.is_up();
        let (actions, times) = (&self.settings.profile.actions, &self.settings.times);
        let mut ask = |action| self.game.ask(action, Words::default(), tree, GAME_ANSWER_TIME_MAX);
        let health = match &actions.health {
            Some(action) => ask(action).map(drop),
            None if watch.since.elapsed() < UP_AFTER => return None,
            None => Ok(()),
        };
        if let Err(why) = health {
            let began = *watch.failing_since.get_or_insert_with(Instant::now);
            let (every, limit, what) = match is_up {
                true => (times.health_every, times.unhealthy_after, "failed its health check for"),
                false => {
                    (HEALTH_EVERY_WHILE_STARTING, times.start, "did not become healthy within")
                }
            };
            watch.next_health = Instant::now() + every;
            return (began.elapsed() >= limit)
                .then(|| format!("{what} {} ({why:#})", written(limit)));
        }
        let players = actions.players.as_ref().and_then(|it| game::count(it, &ask(it).ok()?));
        self.control.update(|status| status.players = players);
        (watch.failing_since, watch.next_health) = (None, Instant::now() + times.health_every);
        if !is_up {
            tracing::info!("the server is healthy");
            // The last supervisor may have been killed in the midst of a backup.
            self.resume_saves(tree);
            self.healthy_since = Some(Instant::now());
            self.enter(Phase::Running);
            self.answer(Ok("the server is up and healthy".into()));
        }
        None
    }

    fn restart_due(&self, watch: &mut Watch, memory_bytes: u64) -> Option<String> {
        if !self.is_up() || Instant::now() < watch.no_restart_before {
            return None;
        }
        if let Some(limit) = self.triggers.memory_bytes.filter(|&limit| memory_bytes > limit) {
            let [used, limit] = [memory_bytes, limit].map(ByteSize);
            return Some(format!("it uses {used} of memory, and the limit is {limit}"));
        }
        let up_by_then = since(watch.started_ms) + self.triggers.countdown;
        if let Some(every) =
            self.triggers.every.filter(|&it| up_by_then >= it.max(self.triggers.countdown * 2))
        {
            return Some(format!("it is restarted every {}", written(every)));
        }
        let times = &self.settings.restart_at;
        if watch.daily_ms.is_none() && !times.is_empty() {
            watch.daily_ms =
                self.triggers.next_daily_ms(times, &TimeZone::system(), watch.started_ms);
        }
        watch.daily_ms.is_some_and(|due| now_ms() >= due).then(|| "it is the daily time".into())
    }
}
