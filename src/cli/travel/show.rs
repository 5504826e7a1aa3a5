//! Pacing a replay, and showing it to subscribers.

use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use worldkeep::history::WorldFiles;
use worldkeep::limits::{REPLAY_PAUSE_S_MAX, REPLAY_SHOW_MS};
use worldkeep::ops::travel::Scene;
use worldkeep::server::{Config, Playback};
use worldkeep::txn::Events;
use worldkeep_schema::Timestamp;

use crate::cli::{Output, serve};

/// How often a wait looks at the server.
const POLL_GAP: Duration = Duration::from_millis(5);

/// Recorded time over real time.
#[derive(Clone, Copy)]
pub struct Speed(f64);

impl Speed {
    pub const MAX: Self = Self(f64::INFINITY);
    pub const REAL: Self = Self(1.0);
}

impl FromStr for Speed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let factor = text.trim_end_matches('x').parse().ok().filter(|&factor: &f64| factor > 0.0);
        (factor.map(Self).or((text == "max").then_some(Self::MAX)))
            .ok_or("a speed is a number above 0, such as 0.5 or 10, or `max`")
    }
}

/// A server to start once there is a world to show.
pub struct Venue {
    pub config: Config,
    pub world: String,
    pub files: WorldFiles,
    pub waits_for_subscriber: bool,
    pub output: Output,
}

pub struct Show {
    speed: Speed,
    stop: Receiver<()>,
    is_stopped: bool,
    venue: Option<Venue>,
    playback: Option<Playback>,
    /// The recorded time of the last transaction, and when it was due.
    last: Option<(Timestamp, Instant)>,
    events: Events,
    shown_at: Instant,
}

impl Show {
    pub fn new(speed: Speed, venue: Option<Venue>, stop: Receiver<()>) -> Self {
        let (is_stopped, playback, last, events) = Default::default();
        Self { speed, stop, is_stopped, venue, playback, last, events, shown_at: Instant::now() }
    }

    /// Shows a scene, and waits until the next transaction is due.
    pub fn watch(&mut self, scene: &Scene<'_>) -> Result<ControlFlow<()>> {
        if let Some(venue) = self.venue.take() {
            self.open(venue, scene)?;
        }
        let now = Instant::now();
        let pause = scene.next.map_or(Duration::ZERO, |next| self.due(next, now) - now);
        if let Some(playback) = &mut self.playback {
            self.events.extend(scene.events);
            let is_stale = now + pause >= self.shown_at + Duration::from_millis(REPLAY_SHOW_MS);
            if is_stale || scene.is_last_of_schema {
                playback.show(scene.version, &std::mem::take(&mut self.events));
                self.shown_at = now;
                ensure_serving(playback)?;
            }
        }
        self.sleep(pause);
        Ok(if self.is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn due(&mut self, time: Timestamp, now: Instant) -> Instant {
        let (last_time, last_due) = self.last.unwrap_or((time, now));
        let gap_s = time.0.saturating_sub(last_time.0).max(0) as f64 / 1e6 / self.speed.0;
        let due = last_due + Duration::from_secs_f64(gap_s.min(REPLAY_PAUSE_S_MAX as f64));
        self.last.insert((time, due)).1
    }

    fn sleep(&mut self, pause: Duration) {
        self.is_stopped = self.is_stopped
            || match pause.is_zero() {
                true => self.stop.try_recv().is_ok(),
                false => self.stop.recv_timeout(pause) != Err(RecvTimeoutError::Timeout),
            };
    }

    fn open(&mut self, venue: Venue, scene: &Scene<'_>) -> Result<()> {
        let Venue { config, world, files, waits_for_subscriber, output } = venue;
        let data = config.data.clone();
        let playback =
            self.playback.insert(Playback::start(config, (&world, &files), scene.version)?);
        let addresses = playback.addresses();
        output.print(&json!(addresses), &serve::describe(addresses, &data))?;
        if waits_for_subscriber {
            tracing::info!("waiting for a subscriber at transaction {}", scene.version.txn());
            self.wait_until(Playback::has_had_subscriber)?;
            self.let_updates_out()?;
        }
        Ok(())
    }

    fn wait_until(&mut self, holds: impl Fn(&Playback) -> bool) -> Result<()> {
        while let Some(playback) = self.playback.as_ref().filter(|p| !self.is_stopped && !holds(p))
        {
            ensure_serving(playback)?;
            self.sleep(POLL_GAP);
        }
        Ok(())
    }

    /// Waits until subscribers have been sent what is shown.
    pub fn let_updates_out(&mut self) -> Result<()> {
        let ticks = self.playback.as_ref().map_or(0, Playback::ticks);
        self.wait_until(|playback| playback.ticks() >= ticks + 2)
    }

    /// Serves the last state until a signal comes.
    pub fn hold(&mut self) -> Result<()> {
        self.wait_until(|_| false)
    }
}

fn ensure_serving(playback: &Playback) -> Result<()> {
    let failure = playback.failure();
    ensure!(failure.is_none(), "the server stopped: {}", failure.unwrap_or_default());
    Ok(())
}
