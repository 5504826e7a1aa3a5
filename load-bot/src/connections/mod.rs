//! Very many players in the `plaza` example, spread out, each sending few inputs.
//!
//! Inputs go in *spells* of a fixed rate, on a fixed schedule. A rate *holds* if every input is
//! sent and 99% are acknowledged in time. The next spell starts once the last has been answered.

mod lattice;
mod troop;

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use worldkeep_client::Target;

use self::lattice::Lattice;
use crate::error::require;
use crate::measure::Latency;
use crate::{Error, Phase, lock, swarm};

const PLAYERS_MAX: usize = 1_000_000;
/// The range of a player's inputs a second. The top is one for each tick.
const HZ_MIN: f64 = 0.001;
const HZ_MAX: f64 = 20.0;
/// How long joining, the last outcomes or the check of the views may make no progress.
const STALL_WAIT: Duration = Duration::from_secs(30);
const STEP: Duration = Duration::from_millis(10);
const TRIALS_MAX: usize = 12;
/// A search ends when a rate that failed is at most this many times one that held.
const SEARCH_RATIO: f64 = 1.25;
/// The share of the best trial's rate at which the window runs, since that was on the edge.
const SEARCH_MARGIN: f64 = 0.9;

/// What to run.
#[derive(Debug, Clone)]
pub struct Config {
    /// The server.
    pub target: Target,
    /// A world that runs the `plaza` example and has no players.
    pub world: String,
    /// Connections.
    pub players: usize,
    /// How many others each player sees: 0, 4 or 8.
    pub neighbours: usize,
    /// Each player's inputs a second.
    pub input_hz: f64,
    /// Whether to search, from `input_hz`, for the highest rate that holds, and measure at that.
    pub searches: bool,
    /// The 99th percentile of the time to an input's outcome, above which a rate does not hold.
    pub hold_ms: u32,
    /// The length of the measured window.
    pub seconds: f64,
    /// The length of the warm-up, or of each trial of a search.
    pub warmup_seconds: f64,
    /// The share of datagrams dropped in each direction.
    pub loss: f64,
    /// Seeds the losses.
    pub seed: u64,
    /// The threads that run clients.
    pub threads: usize,
}

/// How one rate fared.
#[derive(Debug, Clone, Copy, serde::Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// Each player's inputs a second, by the schedule.
    pub input_hz: f64,
    /// Whether that rate held.
    pub held: bool,
    /// Inputs that were acknowledged, in a second.
    pub inputs_per_s: f64,
    /// From an input's place on the schedule to its outcome, which comes with the next update.
    pub commit_p50_ms: f64,
    /// The same at the 99th percentile.
    pub commit_p99_ms: f64,
    /// Inputs held back as too many were unanswered. Each counts with the time that it waited.
    pub inputs_unsent: u64,
    /// The UDP payload that all players received, in a second.
    pub received_bytes_per_s: f64,
}

/// The result of a run.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The players asked for.
    pub players: usize,
    /// Those that joined, got a view and stayed to the end.
    pub connected: usize,
    /// How many others each one held at the end, on average.
    pub neighbours: f64,
    /// From the first handshake to the last view.
    pub connect_seconds: f64,
    /// Connections that were lost before their welcome, and made again.
    pub redials: usize,
    /// The length of the measured window.
    pub seconds: f64,
    /// The measured window.
    #[serde(flatten)]
    pub measured: Trial,
    /// The warm-up, or the trials of a search.
    pub trials: Vec<Trial>,
    /// Inputs acknowledged as durable, in the whole run.
    pub inputs_committed: u64,
    /// Players whose view did not end with each neighbour where it stopped.
    pub mismatched_clients: usize,
}

impl Report {
    /// What was wrong, as opposed to slow. Empty after a correct run.
    pub fn faults(&self) -> Vec<String> {
        let stale = self.mismatched_clients;
        let stale = (stale > 0).then(|| format!("{stale} players ended with a wrong view"));
        let is_idle = self.measured.inputs_per_s == 0.0;
        stale.into_iter().chain(is_idle.then(|| "no input was committed in time".into())).collect()
    }
}

#[derive(Debug, Clone, Copy)]
struct Spell {
    start: Instant,
    end: Instant,
    hz: f64,
}

/// What a spell came to, for the `players` whose threads have handed it in.
#[derive(Debug, Default)]
struct Outcome {
    players: usize,
    latency: Latency,
    committed: u64,
    in_time: u64,
    unsent: u64,
    received_bytes: u64,
}

impl Outcome {
    fn add(&mut self, other: &Self) {
        self.players += other.players;
        self.latency.add(&other.latency);
        self.committed += other.committed;
        self.in_time += other.in_time;
        self.unsent += other.unsent;
        self.received_bytes += other.received_bytes;
    }
}

/// What the threads share.
struct Stage<'a> {
    config: &'a Config,
    lattice: Lattice,
    opened: Instant,
    joined: AtomicUsize,
    redials: AtomicUsize,
    spells: Mutex<Vec<Spell>>,
    outcome: Mutex<Outcome>,
    /// How many inputs each player has sent.
    steps: Vec<AtomicU32>,
    is_checking: AtomicBool,
    views_matched: AtomicUsize,
    entities_held: AtomicUsize,
    is_over: AtomicBool,
}

/// Runs the players, and calls `progress` with the phase and how many have joined: at the start of
/// each phase, and every few seconds of joining.
///
/// # Errors
///
/// If a setting is out of range, a player cannot join or loses its connection, or an input is
/// refused or never answered.
pub fn run(config: &Config, progress: impl FnMut(Phase, usize)) -> Result<Report, Error> {
    let &Config { players, threads, input_hz, .. } = config;
    swarm::check_settings(threads, config.loss, config.warmup_seconds, Some(config.seconds))?;
    require((1..=PLAYERS_MAX).contains(&players), format!("use 1 to {PLAYERS_MAX} players"))?;
    let rule = format!("send {HZ_MIN} to {HZ_MAX} inputs a second");
    require((HZ_MIN..=HZ_MAX).contains(&input_hz), rule)?;
    require((1..=10_000).contains(&config.hold_ms), "a rate holds within 1 to 10,000 ms")?;
    let stage = &Stage {
        config,
        lattice: Lattice::new(players, config.neighbours)?,
        opened: Instant::now(),
        joined: AtomicUsize::new(0),
        redials: AtomicUsize::new(0),
        spells: Mutex::default(),
        outcome: Mutex::default(),
        steps: (0..players).map(|_| AtomicU32::new(0)).collect(),
        is_checking: AtomicBool::new(false),
        views_matched: AtomicUsize::new(0),
        entities_held: AtomicUsize::new(0),
        is_over: AtomicBool::new(false),
    };
    let mut report = None;
    let lead = || stage.lead(progress).map(|made| report = Some(made));
    swarm::run_threads(players, threads, &stage.is_over, |share| troop::run(stage, share), lead)?;
    Ok(report.expect("the leader succeeded"))
}

impl Stage<'_> {
    fn hold(&self) -> Duration {
        Duration::from_millis(self.config.hold_ms.into())
    }

    fn lead(&self, mut progress: impl FnMut(Phase, usize)) -> Result<Report, Error> {
        let &Config { players, seconds, warmup_seconds, .. } = self.config;
        let mut next_news = self.opened;
        let connected = self.await_all(Instant::now(), || {
            let joined = self.joined.load(Relaxed);
            if Instant::now() >= next_news {
                progress(Phase::Joining, joined);
                next_news += Duration::from_secs(5);
            }
            joined
        })?;
        if connected < players {
            return Err(Error::TimedOut(format!("with {connected} of {players} players joined")));
        }
        let connect_seconds = self.opened.elapsed().as_secs_f64();

        progress(Phase::WarmingUp, players);
        let (mut trials, mut inputs_committed, mut hz) = (Vec::new(), 0, self.config.input_hz);
        let mut play = |hz, seconds, at_end: &mut dyn FnMut()| {
            self.play(hz, seconds, at_end).map(|(trial, committed)| {
                inputs_committed += committed;
                trial
            })
        };
        trials.push(play(hz, warmup_seconds, &mut || {})?);
        if self.config.searches {
            while let Some(next) = next_rate(&trials) {
                trials.push(play(next, warmup_seconds, &mut || {})?);
            }
            let best = trials.iter().filter(|it| it.held).map(|it| it.input_hz).reduce(f64::max);
            hz = best.map_or(trials[trials.len() - 1].input_hz, |best| best * SEARCH_MARGIN);
        }
        progress(Phase::Measuring, players);
        let measured = play(hz, seconds, &mut || progress(Phase::Settling, players))?;
        self.is_checking.store(true, Relaxed);
        let matched = self.await_all(Instant::now(), || self.views_matched.load(Relaxed))?;
        Ok(Report {
            players,
            connected,
            neighbours: self.entities_held.load(Relaxed) as f64 / matched as f64 - 1.0,
            connect_seconds,
            redials: self.redials.load(Relaxed),
            seconds,
            measured,
            trials,
            inputs_committed,
            mismatched_clients: players - matched,
        })
    }

    /// Plays one spell. Returns how it fared, and how many inputs were committed.
    fn play(&self, hz: f64, seconds: f64, at_end: &mut dyn FnMut()) -> Result<(Trial, u64), Error> {
        let start = Instant::now();
        let (end, mut at_end) = (start + Duration::from_secs_f64(seconds), Some(at_end));
        lock(&self.spells).push(Spell { start, end, hz });
        let answered = self.await_all(end, || {
            let answered = lock(&self.outcome).players;
            at_end.take_if(|_| Instant::now() >= end).into_iter().for_each(|call| call());
            answered
        })?;
        if answered < self.config.players {
            return Err(Error::TimedOut("waiting for the outcomes of inputs".into()));
        }
        let outcome = std::mem::take(&mut *lock(&self.outcome));
        let commit_p99_ms = outcome.latency.percentile_ms(99.0);
        let trial = Trial {
            input_hz: hz,
            held: outcome.unsent == 0 && commit_p99_ms <= f64::from(self.config.hold_ms),
            inputs_per_s: outcome.in_time as f64 / seconds,
            commit_p50_ms: outcome.latency.percentile_ms(50.0),
            commit_p99_ms,
            inputs_unsent: outcome.unsent,
            received_bytes_per_s: outcome.received_bytes as f64 / seconds,
        };
        Ok((trial, outcome.committed))
    }

    /// Waits until `count` is all the players, or has stalled after `from`. Returns its last value.
    fn await_all(&self, from: Instant, mut count: impl FnMut() -> usize) -> Result<usize, Error> {
        let (mut counted, mut changed_at) = (0, from);
        while !self.is_over.load(Relaxed) {
            let before = std::mem::replace(&mut counted, count());
            if counted != before {
                changed_at = Instant::now();
            }
            if counted == self.config.players || changed_at.elapsed() > STALL_WAIT {
                return Ok(counted);
            }
            std::thread::sleep(STEP);
        }
        Err(Error::Stopped)
    }
}

/// The next rate of a search: doubled or halved until the limit lies between two, then bisected.
fn next_rate(trials: &[Trial]) -> Option<f64> {
    let rates = |held| trials.iter().filter(move |it| it.held == held).map(|it| it.input_hz);
    let next = match (rates(true).reduce(f64::max), rates(false).reduce(f64::min)) {
        (Some(held), Some(failed)) => {
            (failed > held * SEARCH_RATIO).then(|| (held * failed).sqrt())
        }
        (Some(held), None) => (held < HZ_MAX).then(|| (held * 2.0).min(HZ_MAX)),
        (None, failed) => failed.map(|failed| failed / 2.0).filter(|&next| next >= HZ_MIN),
    };
    next.filter(|_| trials.len() < TRIALS_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_closes_in_on_the_limit_from_either_side_and_always_ends() {
        let best = |limit: f64| {
            let trial = |input_hz| Trial {
                input_hz,
                held: input_hz <= limit,
                inputs_per_s: 0.0,
                commit_p50_ms: 0.0,
                commit_p99_ms: 0.0,
                inputs_unsent: 0,
                received_bytes_per_s: 0.0,
            };
            let mut trials = vec![trial(1.0)];
            while let Some(next) = next_rate(&trials) {
                trials.push(trial(next));
            }
            trials.iter().filter(|it| it.held).map(|it| it.input_hz).reduce(f64::max)
        };
        for limit in [0.03, 0.9, 1.0, 7.0] {
            assert!((limit / SEARCH_RATIO..=limit).contains(&best(limit).unwrap()), "{limit}");
        }
        assert_eq!((best(99.0), best(0.0)), (Some(HZ_MAX), None));
    }
}
