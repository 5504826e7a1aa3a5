//! `worldkeep supervise`: keeps any game server running, and restarts it without harming its save.
//!
//! One thread makes every decision. It must keep these true, wherever it is killed:
//! - The server is not asked to exit while a save is being written.
//! - It is started only on a save that has passed its checks, and never twice.
//! - Nothing is signalled but the server's own processes.

mod alerts;
pub mod control;
mod game;
mod input;
mod keeper;
mod native;
mod offline;
mod orders;
mod process;
pub mod profile;
mod running;
pub mod saves;
mod saving;
pub mod socket;
mod starting;
mod state;
mod stopping;
mod triggers;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;
use worldkeep::limits::{BACKOFF_MAX, BACKUPS_SHOWN_MAX};

use self::alerts::Alerts;
use self::control::{BackupSummary, Control, Outcome, Phase, Request, Thresholds};
use self::game::Game;
use self::input::Input;
use self::keeper::Keeper;
pub use self::native::Serving;
pub use self::offline::{Offline, unpack_elsewhere};
use self::process::Tree;
use self::profile::Profile;
use self::saves::{Backup, Folder, Kind, Shelf};
use self::state::Ledger;
use self::triggers::Triggers;
use crate::times::written;

/// How often a wait looks at the processes, the signals and the clock.
const TICK: Duration = Duration::from_millis(50);
/// A server that has been healthy for this long is not in a crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(10 * 60);

pub struct Settings {
    pub command: Vec<OsString>,
    pub profile: Profile,
    pub password: Option<String>,
    pub ca: Option<PathBuf>,
    /// The program that verifies a Worldkeep server's files.
    pub worldkeep: PathBuf,
    /// The save folder and the backup folder, as absolute paths.
    pub saves: Option<(PathBuf, PathBuf)>,
    pub state_dir: PathBuf,
    pub backup_keep: usize,
    pub backup_every: Option<Duration>,
    pub thresholds: Thresholds,
    pub restart_at: Vec<jiff::civil::Time>,
    pub restart_on_exit: bool,
    pub times: Times,
    pub crash_limit: u32,
    pub name: String,
    pub webhook: Option<String>,
    /// Whether to stay for orders when the server is not to be started.
    pub waits_when_halted: bool,
}

pub struct Times {
    pub save: Duration,
    pub exit: Duration,
    pub term: Duration,
    pub start: Duration,
    pub health_every: Duration,
    pub unhealthy_after: Duration,
    pub backoff: Duration,
    /// Before a restart that was called off is tried again.
    pub retry: Duration,
}

/// The server is down, and starting it again would do no good.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Halted(String);

/// How a run of the server ended.
enum Ending {
    Planned,
    /// By its own choice, with status 0.
    Left,
    Crashed(String),
}

pub struct Supervisor {
    settings: Settings,
    triggers: Triggers,
    ledger: Ledger,
    keeper: Option<Keeper>,
    game: Game,
    input: Input,
    control: Control,
    requests: Receiver<Request>,
    signals: Signals,
    /// Signals for the server, held while it saves.
    held: Vec<(Signal, Instant)>,
    is_ending: bool,
    /// Crashes with no stable run between them.
    crashes: u32,
    /// When the present run was first healthy. It is cleared when the run ends.
    healthy_since: Option<Instant>,
    /// Who waits to hear that the server is healthy again.
    waiting: Option<SyncSender<Outcome>>,
    /// Last, so that the lock is free while the last alerts leave.
    alerts: Alerts,
}

impl Supervisor {
    pub fn new(settings: Settings) -> Result<Self> {
        // One that is ignored, as by `nohup`, stays so, for the server too.
        let forwarded =
            [SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2].into_iter().filter(|&it| !process::is_ignored(it));
        let signals = Signals::new(forwarded.chain([SIGINT, SIGTERM]))?;
        let given = Triggers::new(settings.thresholds.clone())?;
        let (control, requests) = Control::new();
        let alerts = Alerts::new(control.clone(), settings.name.clone(), settings.webhook.clone())?;
        let dir = &settings.state_dir;
        let mut ledger = Ledger::open(dir)?.with_context(|| {
            format!("another supervisor is running with its state in {}", dir.display())
        })?;
        ledger.state.thresholds.take_if(|changed| changed.from != settings.thresholds);
        let changed = ledger.state.thresholds.as_ref();
        let triggers =
            changed.and_then(|changed| Triggers::new(changed.to.clone()).ok()).unwrap_or(given);
        let keeper = settings.saves.clone().map(|(path, backups)| keeper(&settings, path, backups));
        if let (Some(old), Some(new)) = (&ledger.state.folder, &keeper) {
            anyhow::ensure!(
                old.path == new.folder.path,
                "{} holds the backups of {}. Give each server its own --backup-dir, or if the save \
                 has moved, run `worldkeep backups --accept` with both folders",
                new.shelf.dir.display(),
                old.path.display()
            );
        }
        let input = Input::create(dir)?;
        let save_dir = keeper.as_ref().map(|keeper| keeper.folder.path.clone());
        let secrets = (settings.password.clone(), settings.ca.as_deref());
        let game = Game::new(&settings.profile, secrets, save_dir, input.for_actions()?)?;
        control.update(|status| status.profile.clone_from(&settings.profile.name));
        let supervisor = Self {
            settings,
            triggers,
            ledger,
            keeper,
            game,
            input,
            control,
            requests,
            signals,
            held: Vec::new(),
            is_ending: false,
            crashes: 0,
            healthy_since: None,
            waiting: None,
            alerts,
        };
        supervisor.show();
        socket::listen(&supervisor.ledger.dir, supervisor.control())?;
        supervisor.input.relay()?;
        Ok(supervisor)
    }

    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Runs until it is told to end, or the server leaves by itself, or it is [`Halted`].
    pub fn run(mut self) -> Result<()> {
        let mut server = self.take_over();
        loop {
            if let Some(tree) = server.take() {
                let ending = self.attend(tree);
                if !self.recover_from(ending)? {
                    return Ok(());
                }
            }
            match self.prepare_save() {
                Err(why) => self.halt("bad_save", why)?,
                Ok(()) if self.is_told_to_end() => return Ok(()),
                Ok(()) => match self.start() {
                    Ok(tree) => server = Some(tree),
                    Err(why) => self.halt("cannot_start", format!("{why:#}"))?,
                },
            }
            if server.is_none() && self.is_ending {
                return Ok(());
            }
        }
    }

    /// False if the supervisor's work is done.
    fn recover_from(&mut self, ending: Ending) -> Result<bool> {
        if self.healthy_since.take().is_some_and(|since| since.elapsed() >= STABLE_AFTER) {
            self.crashes = 0;
        }
        let has_crashed = matches!(ending, Ending::Crashed(_));
        self.ledger.note(|state| {
            (state.run, state.has_crashed) = (None, state.has_crashed || has_crashed)
        });
        self.control.update(|it| (it.started_ms, it.players, it.memory_bytes) = (None, None, 0));
        let what = match ending {
            Ending::Planned => {
                self.crashes = 0;
                return Ok(true);
            }
            Ending::Left if !self.settings.restart_on_exit => {
                let text =
                    "the server has exited by itself with status 0, and is not started again";
                self.alerts.raise("exited", text);
                self.is_ending |= !self.settings.waits_when_halted;
                if self.is_ending {
                    return Ok(true);
                }
                match self.prepare_save() {
                    Err(why) => self.halt("bad_save", why)?,
                    Ok(()) => self.stay_down(text.into())?,
                }
                return Ok(!self.is_ending);
            }
            Ending::Left => "exited by itself with status 0".into(),
            Ending::Crashed(what) => what,
        };
        self.answer(Err(format!("the server {what}")));
        self.crashes += 1;
        if self.is_told_to_end() || self.ledger.state.to_restore.is_some() {
            self.alerts.raise("crash", &format!("the server {what}"));
        } else if self.crashes >= self.settings.crash_limit {
            let text = format!(
                "crash loop: the server has failed {} times in a row, and last {what}",
                self.crashes
            );
            self.halt("crash_loop", text)?;
            return Ok(!self.is_ending);
        } else {
            let pause = self.settings.times.backoff.saturating_mul(1 << (self.crashes - 1).min(16));
            let pause = pause.min(BACKOFF_MAX.max(self.settings.times.backoff));
            self.alerts.raise(
                "crash",
                &format!("the server {what}; it starts again in {}", written(pause)),
            );
            self.enter(Phase::BackingOff);
            self.wait_for_orders(Some(Instant::now() + pause));
        }
        Ok(true)
    }

    fn halt(&mut self, kind: &str, why: String) -> Result<()> {
        self.alerts.raise(kind, &why);
        self.stay_down(why)
    }

    /// Returns when an order calls for a start, or when it is told to end.
    fn stay_down(&mut self, why: String) -> Result<()> {
        self.enter(Phase::Halted);
        self.control.update(|status| status.halted_for = Some(why.clone()));
        self.answer(Err(why.clone()));
        if !self.settings.waits_when_halted || self.is_ending {
            return Err(Halted(why).into());
        }
        self.crashes = 0;
        self.wait_for_orders(None);
        Ok(())
    }

    fn answer(&mut self, outcome: Outcome) {
        if let Some(waiting) = self.waiting.take() {
            _ = waiting.send(outcome);
        }
    }

    fn enter(&self, phase: Phase) {
        self.control.update(|status| (status.phase, status.halted_for) = (phase, None));
        self.show();
    }

    /// Brings up to date the parts of the status that change seldom.
    fn show(&self) {
        let all = self.keeper.iter().flat_map(|keeper| keeper.shelf.list().unwrap_or_default());
        let sound = all.filter(|backup| backup.kind != Kind::Rejected).take(BACKUPS_SHOWN_MAX);
        let summary = |Backup { name, time_ms, bytes, .. }| BackupSummary { name, time_ms, bytes };
        let backups = sound.map(summary).collect();
        self.control.update(|status| {
            (status.backups, status.restarts) = (backups, self.ledger.state.restarts);
            status.thresholds.clone_from(&self.triggers.as_given);
            status.memory_limit_bytes = self.triggers.memory_bytes;
        });
    }

    /// Takes in the signals that have come.
    fn is_told_to_end(&mut self) -> bool {
        for number in self.signals.pending() {
            match (number, Signal::from_named_raw(number)) {
                (SIGINT | SIGTERM, _) if self.is_ending => {
                    tracing::info!("stopping already, as fast as is safe for the save");
                }
                (SIGINT | SIGTERM, _) => self.is_ending = true,
                (_, Some(signal)) if self.held.iter().all(|held| held.0 != signal) => {
                    self.held.push((signal, Instant::now()));
                }
                _ => {}
            }
        }
        self.is_ending
    }

    /// One step of any wait while the server is up.
    fn tick(&mut self, tree: &mut Tree) {
        std::thread::sleep(TICK);
        self.refresh(tree);
    }

    fn refresh(&mut self, tree: &mut Tree) -> u64 {
        self.is_told_to_end();
        tree.refresh();
        let bytes = tree.memory_bytes(self.triggers.memory_bytes);
        self.control.update(|status| status.memory_bytes = bytes);
        bytes
    }
}

fn keeper(settings: &Settings, path: PathBuf, backups: PathBuf) -> Keeper {
    let profile::Save {
        stays_open,
        unwatched,
        left_out,
        vital,
        check,
        shrink_percent,
        is_worldkeep,
        ..
    } = settings.profile.save.clone();
    let (program, ca) = (settings.worldkeep.clone(), settings.ca.clone());
    // A large world takes minutes to verify, and longer to copy gently beside play.
    let time_limit = settings.times.save * 12;
    Keeper {
        folder: Folder { path, stays_open, unwatched, left_out, vital },
        shelf: Shelf { dir: backups },
        keep: settings.backup_keep,
        shrink_percent,
        check,
        check_time: settings.times.save,
        worldkeep: is_worldkeep.then_some(native::Program { path: program, ca, time_limit }),
        sighting: None,
    }
}
