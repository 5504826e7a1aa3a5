//! Plays a scenario with a game's bots.
//!
//! Phases follow the clock alone, so hosts that start together stay together. The calling thread
//! reports progress, and the bots run on threads of their own, which never wait for it.

mod game;
mod seat;
mod troop;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use worldkeep_client::{Identity, Target};

pub use self::game::{Game, Place, Sighting, Turn};
use self::troop::FLUSH_ROUNDS;
use crate::error::require;
use crate::measure::{PERIOD, Schedule, Spot, Tally, Trails, rounds_in};
use crate::results::Timeline;
use crate::{Error, Figures, Phase, Results, Scenario, Share, lock, swarm};

/// How often the leading thread looks at the bots.
const LEAD_STEP: Duration = Duration::from_millis(10);
/// The wait for the last outcomes, and then again for the caches to converge.
const SETTLE_WAIT: Duration = Duration::from_secs(10);
/// Comparing keeps the bots busy, so the last steps get this long to be seen first.
const QUIET_WAIT: Duration = Duration::from_millis(500);
/// A later start is more likely a time in the wrong unit than a plan.
const START_WAIT_MAX: Duration = Duration::from_secs(86_400);

/// This host's part in a run.
#[derive(Debug, Clone)]
pub struct Cast {
    /// The server, by the scenario's transport.
    pub target: Target,
    /// Which of the players run here.
    pub share: Share,
    /// When to start, in seconds since the Unix epoch, or `None` for now.
    pub start_at: Option<u64>,
    /// The threads that run bots.
    pub threads: usize,
    /// Identities to resume, from [`Progress::tokens`]. Other players are new guests.
    pub tokens: Vec<String>,
}

impl Cast {
    /// All the players, as new guests, on one thread and at once.
    pub fn new(target: Target) -> Self {
        Self { target, share: Share::WHOLE, start_at: None, threads: 1, tokens: Vec::new() }
    }
}

/// The state of a run, given once a second and at the start of each phase.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// How far the run has come.
    pub phase: Phase,
    /// The time since it started.
    pub seconds: f64,
    /// The players that are connected from this host.
    pub online: usize,
    /// The last second's figures. `None` at the start of a phase and while settling.
    pub figures: Option<Figures>,
    /// Each player's token, for [`Cast::tokens`]. Empty until all have joined.
    #[serde(skip)]
    pub tokens: &'a [String],
}

/// Each behaviour with the sum of the weights up to it.
struct Weights(Vec<(&'static str, f64)>);

/// What the threads share. Counters only pace the leader; data goes through the locks.
struct Stage<'a> {
    scenario: &'a Scenario,
    cast: &'a Cast,
    world: &'a str,
    quantum: f32,
    weights: Weights,
    /// The numbers of this host's players. Elsewhere a seat is counted from the first of them.
    seats: Range<usize>,
    schedule: Schedule,
    trails: Trails,
    roster: RwLock<HashMap<Identity, usize>>,
    tokens: Mutex<Vec<String>>,
    online: AtomicUsize,
    /// The first measured round, and the first in which nobody plays.
    first_round: u32,
    end_round: AtomicU32,
    /// What the leader has not reported yet, and the rounds that it covers, summed over seats.
    live: Mutex<(Tally, usize)>,
    timeline: Mutex<Timeline>,
    seats_answered: AtomicUsize,
    is_comparing: AtomicBool,
    seats_converged: AtomicUsize,
    is_over: AtomicBool,
}

impl<'a> Stage<'a> {
    fn new<G: Game>(scenario: &'a Scenario, cast: &'a Cast, start: Instant) -> Self {
        let seats = cast.share.of_players(scenario.players);
        let trails = Trails::new(vec![Spot(0, 0); seats.len()]);
        (0..seats.len()).for_each(|seat| trails.place(seat, None));
        let mut sum = 0.0;
        let weights = G::BEHAVIOURS.iter().filter_map(|&(name, usual)| {
            let unnamed = if scenario.mix.is_empty() { usual } else { 0.0 };
            let weight = *scenario.mix.get(name).unwrap_or(&unnamed);
            sum += weight;
            (weight > 0.0).then_some((name, sum))
        });
        let first_round = rounds_in(scenario.ramp_seconds + scenario.warmup_seconds);
        Self {
            scenario,
            cast,
            world: scenario.world.as_deref().unwrap_or(G::WORLD),
            quantum: G::QUANTUM,
            weights: Weights(weights.collect()),
            schedule: Schedule { start, players: seats.len() },
            trails,
            roster: RwLock::default(),
            tokens: Mutex::new(vec![String::new(); seats.len()]),
            seats,
            online: AtomicUsize::new(0),
            first_round,
            end_round: AtomicU32::new(first_round + rounds_in(scenario.seconds)),
            live: Mutex::default(),
            timeline: Mutex::default(),
            seats_answered: AtomicUsize::new(0),
            is_comparing: AtomicBool::new(false),
            seats_converged: AtomicUsize::new(0),
            is_over: AtomicBool::new(false),
        }
    }

    fn roster(&self) -> RwLockReadGuard<'_, HashMap<Identity, usize>> {
        self.roster.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn roster_mut(&self) -> RwLockWriteGuard<'_, HashMap<Identity, usize>> {
        self.roster.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn seat_of(&self, identity: Identity) -> Option<usize> {
        self.roster().get(&identity).copied()
    }

    /// Takes what one thread counted up to `round`.
    fn record(&self, round: u32, seat_rounds: usize, tally: &Tally) {
        lock(&self.timeline).add(round / FLUSH_ROUNDS, tally);
        let mut live = lock(&self.live);
        live.0.add(tally);
        live.1 += seat_rounds;
    }
}

/// Plays this host's share of a scenario. Setting `stop` ends it early, with results so far.
///
/// # Errors
///
/// If a setting is out of range, the first player cannot connect, the server refuses a view, or
/// the game gives an error. Refused calls and lost connections are counted in the results.
pub fn play<G: Game>(
    game: &G,
    scenario: &Scenario,
    cast: &Cast,
    stop: &AtomicBool,
    progress: impl FnMut(&Progress<'_>),
) -> Result<Results, Error> {
    scenario.check(G::BEHAVIOURS)?;
    swarm::check_settings(cast.threads, 0.0, 0.0, None)?;
    require(cast.share.of <= scenario.players, "there are more shares than players")?;
    let stage = &Stage::new::<G>(scenario, cast, start_instant(cast.start_at)?);
    let lead =
        || Leader { stage, progress, phase: None, reported_at: stage.schedule.start }.lead(stop);
    let troop = |share| troop::run(game, stage, share);
    let parts = swarm::run_threads(stage.seats.len(), cast.threads, &stage.is_over, troop, lead)?;

    let mut results = Results::new(scenario, cast, std::mem::take(&mut *lock(&stage.timeline)));
    parts.iter().for_each(|part| results.totals.add(part));
    results.played_seconds = (PERIOD * stage.end_round.load(Relaxed)).as_secs_f64();
    results.totals.mismatched = (stage.seats.len() - stage.seats_converged.load(Relaxed)) as u64;
    Ok(results)
}

fn start_instant(start_at: Option<u64>) -> Result<Instant, Error> {
    let Some(start_at) = start_at else { return Ok(Instant::now()) };
    let (now, clock) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let wait = Duration::from_secs(start_at).checked_sub(clock);
    wait.filter(|&wait| wait <= START_WAIT_MAX).map(|wait| now + wait).ok_or_else(|| {
        let clock = clock.as_secs();
        Error::Config(format!("the start, {start_at}, must be in the next day; it is now {clock}"))
    })
}

struct Leader<'a, F> {
    stage: &'a Stage<'a>,
    progress: F,
    phase: Option<Phase>,
    reported_at: Instant,
}

impl<F: FnMut(&Progress<'_>)> Leader<'_, F> {
    fn lead(mut self, stop: &AtomicBool) -> Result<(), Error> {
        let (stage, seats) = (self.stage, self.stage.seats.len());
        let ramp_end = rounds_in(stage.scenario.ramp_seconds);
        loop {
            let round = stage.schedule.round_at(Instant::now());
            if stop.load(Relaxed) {
                if Instant::now() < stage.schedule.start {
                    return Err(Error::Stopped);
                }
                // Far enough ahead that every thread stops after the same round.
                stage.end_round.fetch_min(round + 2, Relaxed);
            }
            self.step(match round {
                _ if round >= stage.end_round.load(Relaxed) => break,
                _ if round >= stage.first_round => Phase::Measuring,
                _ if round >= ramp_end => Phase::WarmingUp,
                _ => Phase::Joining,
            })?;
        }
        self.wait(SETTLE_WAIT, || stage.seats_answered.load(Relaxed) == seats)?;
        self.wait(QUIET_WAIT, || false)?;
        stage.is_comparing.store(true, Relaxed);
        // The comparison itself takes time, which grows with the square of a crowd.
        let comparing = Duration::from_micros(seats as u64 * seats.min(5000) as u64);
        self.wait(SETTLE_WAIT + comparing, || stage.seats_converged.load(Relaxed) == seats)
    }

    /// Running out of time is no error: what is missing then shows in the results.
    fn wait(&mut self, time_max: Duration, is_done: impl Fn() -> bool) -> Result<(), Error> {
        let deadline = Instant::now() + time_max;
        loop {
            self.step(Phase::Settling)?;
            if is_done() || Instant::now() >= deadline {
                return Ok(());
            }
        }
    }

    /// Reports progress if that is due, and sleeps briefly.
    fn step(&mut self, phase: Phase) -> Result<(), Error> {
        let (stage, second) = (self.stage, PERIOD * FLUSH_ROUNDS);
        if self.phase.replace(phase) != Some(phase) {
            self.report(phase, None);
        } else if self.reported_at.elapsed() >= second + second / 2 {
            // Midway between two flushes, so that each report holds one from every thread.
            self.reported_at += second;
            let (tally, seat_rounds) = std::mem::take(&mut *lock(&stage.live));
            let seconds = PERIOD.as_secs_f64() * seat_rounds as f64 / stage.seats.len() as f64;
            let is_playing = seconds > 0.0 && phase != Phase::Settling;
            self.report(phase, is_playing.then(|| tally.figures(seconds)));
        }
        std::thread::sleep(LEAD_STEP);
        if stage.is_over.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    fn report(&mut self, phase: Phase, figures: Option<Figures>) {
        let stage = self.stage;
        let tokens = Some(lock(&stage.tokens)).filter(|all| all.iter().all(|one| !one.is_empty()));
        let tokens = &tokens.map(|all| all.clone()).unwrap_or_default();
        let (seconds, online) =
            (stage.schedule.start.elapsed().as_secs_f64(), stage.online.load(Relaxed));
        (self.progress)(&Progress { phase, seconds, online, figures, tokens });
    }
}
