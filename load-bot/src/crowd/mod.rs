//! A crowd in one square of the `plaza` example, all in sight of each other and all walking.
//!
//! The calling thread leads the run through its phases and reports progress. The bots run on
//! threads of their own, which never wait for it.

mod census;
mod plaza;
mod sessions;
mod troop;
#[doc(hidden)]
pub mod venue;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use worldkeep_client::{Identity, Target};

use self::census::Census;
use self::plaza::{Square, Walker};
use self::venue::Venue;
use crate::error::require;
pub use crate::measure::Figures;
use crate::measure::{PERIOD, Schedule, Tally, Trails, rounds_in};
use crate::{Error, Phase, swarm};

/// The largest crowd whose square fits in one area view.
pub const PLAYERS_MAX: usize = 50_000;
/// How often the leading thread looks at the bots.
const LEAD_STEP: Duration = Duration::from_millis(10);
const PROGRESS_GAP: Duration = Duration::from_secs(1);
/// The wait, after the ramp, for every view to hold the whole crowd.
const JOIN_WAIT: Duration = Duration::from_secs(60);
/// The wait for the last outcomes, and then again for the caches to converge.
const SETTLE_WAIT: Duration = Duration::from_secs(5);
/// Comparing keeps the bots busy, so the last inputs get this long to be seen first.
const QUIET_WAIT: Duration = Duration::from_millis(500);

/// What to run.
#[derive(Debug, Clone)]
pub struct Config<V = Target> {
    /// The server.
    pub target: V,
    /// A world that runs the `plaza` example. It may hold players of earlier runs.
    pub world: String,
    /// The size of the crowd.
    pub players: usize,
    /// The length of the measured window, or `None` to run until stopped.
    pub seconds: Option<f64>,
    /// How long the crowd walks before it is measured.
    pub warmup_seconds: f64,
    /// Identities to resume. Players beyond these are new guests.
    pub tokens: Vec<String>,
    /// The share of datagrams dropped in each direction.
    pub loss: f64,
    /// Seeds the places, the paths and the losses.
    pub seed: u64,
    /// The threads that run bots.
    pub threads: usize,
    /// How many players, evenly spread over the round, time what they see.
    pub observers: usize,
}

impl<V> Config<V> {
    /// New guests on a perfect link, who walk until stopped.
    pub fn new(target: V, world: &str, players: usize) -> Self {
        Self {
            target,
            world: world.into(),
            players,
            seconds: None,
            warmup_seconds: 2.0,
            tokens: Vec::new(),
            loss: 0.0,
            seed: 1,
            threads: 1,
            observers: 16,
        }
    }
}

/// The state of a run, given once a second and at the start of each phase.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Progress<'a> {
    /// How far the run has come.
    pub phase: Phase,
    /// The players whose `join` is committed.
    pub joined: usize,
    /// The players that see the whole crowd.
    pub ready: usize,
    /// The last second's figures. `None` at the start of a phase and while nobody walks.
    pub figures: Option<Figures>,
    /// Each player's token, for [`Config::tokens`]. Empty until all have joined.
    #[serde(skip)]
    pub tokens: &'a [String],
}

/// The result of a run. Counts of inputs include the warm-up; the rest is of the measured window.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Report {
    /// The size of the crowd.
    pub players: usize,
    /// The length of the measured window.
    pub seconds: f64,
    /// Rates and delays.
    #[serde(flatten)]
    pub figures: Figures,
    /// The lowest mean update rate of any player, near or far, at any observer.
    pub slowest_hz: f64,
    /// The longest time for which any player stood still in any observer's cache.
    pub longest_gap_ms: f64,
    /// The samples behind the visible latency.
    pub visible_samples: u64,
    /// Those that never became visible. Each counts with the time that was spent waiting for it.
    pub visible_unseen: u64,
    /// Calls of `walk`.
    pub inputs_sent: u64,
    /// Those acknowledged as durable.
    pub inputs_committed: u64,
    /// Those refused.
    pub inputs_failed: u64,
    /// Those with no outcome. Each counts with the time that was spent waiting for it.
    pub inputs_unanswered: u64,
    /// The reason for one refused input.
    pub first_failure: Option<String>,
    /// Players that the server does not have where they last asked to be.
    pub misplaced_players: usize,
    /// Clients whose cache never came to equal both the server's rows and the last inputs.
    pub mismatched_clients: usize,
}

impl Report {
    /// What was wrong, as opposed to slow. Empty after a correct run.
    pub fn faults(&self) -> Vec<String> {
        let counts = [
            (self.inputs_failed, "inputs failed"),
            (self.inputs_unanswered, "inputs got no answer"),
            (self.misplaced_players as u64, "players are not where they last walked to"),
            (self.mismatched_clients as u64, "clients have a wrong cache"),
        ];
        let faults = counts.iter().filter(|fault| fault.0 > 0);
        faults.map(|(count, what)| format!("{count} {what}")).collect()
    }
}

/// What the threads share. Counters only pace the leader; data goes through the locks.
struct Stage<'a, V> {
    config: &'a Config<V>,
    square: Square,
    /// Where everyone starts.
    walkers: Vec<Walker>,
    trails: Trails,
    opened: Instant,
    members: Vec<OnceLock<(Identity, String)>>,
    roster: OnceLock<HashMap<Identity, u32>>,
    views_complete: AtomicUsize,
    schedule: OnceLock<Schedule>,
    /// The first measured round, and the first in which nobody walks.
    first_round: u32,
    end_round: AtomicU32,
    live: Mutex<Tally>,
    answers: AtomicUsize,
    bots_answered: AtomicUsize,
    census: OnceLock<Census>,
    views_converged: AtomicUsize,
    is_over: AtomicBool,
}

impl<'a, V> Stage<'a, V> {
    fn new(config: &'a Config<V>) -> Self {
        let walkers = Walker::crowd(config.players, config.seed);
        let first_round = rounds_in(config.warmup_seconds);
        let end_round = config.seconds.map_or(u32::MAX, |seconds| first_round + rounds_in(seconds));
        Self {
            config,
            square: Square::holding(config.players),
            trails: Trails::new(walkers.iter().map(Walker::spot).collect()),
            walkers,
            opened: Instant::now(),
            members: vec![OnceLock::new(); config.players],
            roster: OnceLock::new(),
            views_complete: AtomicUsize::new(0),
            schedule: OnceLock::new(),
            first_round,
            end_round: AtomicU32::new(end_round),
            live: Mutex::default(),
            answers: AtomicUsize::new(0),
            bots_answered: AtomicUsize::new(0),
            census: OnceLock::new(),
            views_converged: AtomicUsize::new(0),
            is_over: AtomicBool::new(false),
        }
    }

    fn live(&self) -> MutexGuard<'_, Tally> {
        crate::lock(&self.live)
    }

    /// The identity and token of each player that has joined.
    fn members(&self) -> impl Iterator<Item = &(Identity, String)> {
        self.members.iter().filter_map(OnceLock::get)
    }
}

/// Runs a crowd. Setting `stop` ends the walk early; the caches are still checked.
///
/// # Errors
///
/// If a setting is out of range, a bot loses its connection, or the crowd cannot assemble.
pub fn run(
    config: &Config<impl Venue>,
    stop: &AtomicBool,
    progress: impl FnMut(&Progress<'_>),
) -> Result<Report, Error> {
    swarm::check_settings(config.threads, config.loss, config.warmup_seconds, config.seconds)?;
    let rule = format!("a crowd has 1 to {PLAYERS_MAX} players");
    require((1..=PLAYERS_MAX).contains(&config.players), rule)?;
    let stage = &Stage::new(config);
    let play = |share| troop::run(stage, share);
    let lead = || {
        let (phase, reported_at, tokens) = (None, stage.opened, Vec::new());
        let mut leader = Leader { stage, stop, progress, phase, reported_at, tokens };
        leader.assemble()?;
        leader.walk()?;
        leader.settle()
    };
    let outcomes = swarm::run_threads(config.players, config.threads, &stage.is_over, play, lead)?;
    Ok(report(stage, &outcomes))
}

struct Leader<'a, V, F> {
    stage: &'a Stage<'a, V>,
    stop: &'a AtomicBool,
    progress: F,
    phase: Option<Phase>,
    reported_at: Instant,
    tokens: Vec<String>,
}

impl<V: Venue, F: FnMut(&Progress<'_>)> Leader<'_, V, F> {
    fn assemble(&mut self) -> Result<(), Error> {
        let (stage, players) = (self.stage, self.stage.config.players);
        let deadline = stage.opened + swarm::ramp_time(players) + JOIN_WAIT;
        while stage.views_complete.load(Relaxed) < players {
            let (now, joined) = (self.step(Phase::Joining)?, stage.members().count());
            if joined == players && self.tokens.is_empty() {
                let roster = stage.members().map(|member| member.0).zip(0..).collect();
                let roster = stage.roster.get_or_init(|| roster);
                require(roster.len() == players, "two of the tokens are of one identity")?;
                self.tokens = stage.members().map(|member| member.1.clone()).collect();
                self.report(Phase::Joining, None);
            }
            if self.stop.load(Relaxed) {
                return Err(Error::Stopped);
            }
            if now > deadline {
                let ready = stage.views_complete.load(Relaxed);
                return Err(Error::TimedOut(format!(
                    "assembling: of {players} players, {joined} joined and {ready} see everyone"
                )));
            }
        }
        Ok(())
    }

    fn walk(&mut self) -> Result<(), Error> {
        let (stage, mut now) = (self.stage, Instant::now());
        let schedule = Schedule { start: now + PERIOD, players: stage.config.players };
        stage.schedule.get_or_init(|| schedule);
        loop {
            let round = schedule.round_at(now);
            if self.stop.load(Relaxed) {
                // Far enough ahead that every thread stops after the same round.
                stage.end_round.fetch_min(round + 2, Relaxed);
            }
            if round >= stage.end_round.load(Relaxed) {
                return Ok(());
            }
            let is_measured = round >= stage.first_round;
            now = self.step(if is_measured { Phase::Measuring } else { Phase::WarmingUp })?;
        }
    }

    fn settle(&mut self) -> Result<(), Error> {
        let (stage, Config { target, world, players, .. }) = (self.stage, self.stage.config);
        // A server that has fallen behind gets as long as it keeps answering.
        let mut answers = None;
        while answers.replace(stage.answers.load(Relaxed)) != answers
            && stage.bots_answered.load(Relaxed) < *players
        {
            self.wait(SETTLE_WAIT, || stage.bots_answered.load(Relaxed) == *players)?;
        }
        self.wait(QUIET_WAIT, || false)?;
        let (positions, names) = target.tables(world)?;
        let sent = stage.members().enumerate().map(|(at, bot)| (bot.0, stage.trails.last(at)));
        stage.census.get_or_init(|| Census::new(&positions, names, sent, stage.square.sight_m()));
        // The comparison itself takes time, which grows with the square of the crowd.
        let comparing = Duration::from_micros((*players as u64).pow(2));
        self.wait(SETTLE_WAIT + comparing, || stage.views_converged.load(Relaxed) == *players)
    }

    /// Running out of time is no error: what is missing then shows in the report.
    fn wait(&mut self, time_max: Duration, is_done: impl Fn() -> bool) -> Result<(), Error> {
        let deadline = Instant::now() + time_max;
        while self.step(Phase::Settling)? < deadline && !is_done() {}
        Ok(())
    }

    /// Reports progress if that is due, sleeps briefly and returns the time.
    fn step(&mut self, phase: Phase) -> Result<Instant, Error> {
        if self.phase.replace(phase) != Some(phase) {
            self.report(phase, None);
        } else if self.reported_at.elapsed() >= PROGRESS_GAP {
            let tally = std::mem::take(&mut *self.stage.live());
            let seconds = tally.seconds(self.stage.config.players);
            let is_walking = seconds > 0.0 && phase != Phase::Settling;
            self.reported_at = Instant::now();
            self.report(phase, is_walking.then(|| tally.figures(seconds)));
        }
        std::thread::sleep(LEAD_STEP);
        if self.stage.is_over.load(Relaxed) { Err(Error::Stopped) } else { Ok(Instant::now()) }
    }

    fn report(&mut self, phase: Phase, figures: Option<Figures>) {
        let (joined, ready) =
            (self.stage.members().count(), self.stage.views_complete.load(Relaxed));
        (self.progress)(&Progress { phase, joined, ready, figures, tokens: &self.tokens });
    }
}

fn report<V>(stage: &Stage<'_, V>, outcomes: &[troop::Outcome]) -> Report {
    let mut all = troop::Outcome::default();
    for outcome in outcomes {
        all.measured.add(&outcome.measured);
        all.worst.add(outcome.worst);
        all.rounds_measured = all.rounds_measured.max(outcome.rounds_measured);
        all.committed += outcome.committed;
        all.failed += outcome.failed;
        all.first_failure = all.first_failure.or(outcome.first_failure.clone());
    }
    let (players, seconds) = (stage.config.players, (PERIOD * all.rounds_measured).as_secs_f64());
    let inputs_sent: u64 = (0..players).map(|player| u64::from(stage.trails.sent(player))).sum();
    Report {
        players,
        seconds,
        figures: all.measured.figures(seconds),
        slowest_hz: all.worst.updates_min.map_or(f64::NAN, f64::from) / seconds,
        longest_gap_ms: all.worst.gap_max.as_secs_f64() * 1e3,
        visible_samples: all.measured.visible.count(),
        visible_unseen: all.worst.inputs_unseen,
        inputs_sent,
        inputs_committed: all.committed,
        inputs_failed: all.failed,
        inputs_unanswered: inputs_sent.abs_diff(all.committed + all.failed),
        first_failure: all.first_failure,
        misplaced_players: stage.census.get().map_or(players, |census| census.misplaced),
        mismatched_clients: players - stage.views_converged.load(Relaxed),
    }
}
