//! Timed shutdowns, and the warnings of a restart that players who join late must still get.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::AbortHandle;
use tokio::time::{sleep_until, timeout};
use worldkeep_net::wire::Notice;

use super::players::check_text;
use crate::limits::{COUNTDOWN_MARKS_S, COUNTDOWN_S_MAX, SHUTDOWN_GRACE_MS};
use crate::server::Refusal;
use crate::server::health::lock;
use crate::server::lifecycle::Shared;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct Shutdown {
    #[serde(default)]
    seconds: f64,
    text: Option<String>,
}

#[derive(Clone)]
pub(super) struct Announcement {
    pub text: String,
    /// `None` is every world.
    pub world: Option<String>,
    /// When the server goes down, if this warns of that.
    pub due: Option<Instant>,
}

impl Announcement {
    fn time_left(&self) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let restart_in_ms = self.time_left().map(|left| left.as_micros().div_ceil(1000) as u32);
        Notice::Announcement { text: &self.text, restart_in_ms }.encode(out);
    }
}

pub(super) fn time_from_now(field: &str, seconds: f64) -> Result<Instant, Refusal> {
    match (0.0..=COUNTDOWN_S_MAX as f64).contains(&seconds) {
        true => Ok(Instant::now() + Duration::from_secs_f64(seconds)),
        false => Err(Refusal::Invalid(format!("`{field}` must be from 0 to {COUNTDOWN_S_MAX}"))),
    }
}

#[derive(Default)]
struct State {
    shutdown: Option<(Announcement, AbortHandle)>,
    /// Restarts that someone else will carry out: one at most for each world, and one for all.
    warnings: Vec<Announcement>,
}

#[derive(Default)]
pub(in crate::server) struct Countdowns(Mutex<State>);

impl Countdowns {
    /// Adds the nearest restart, if one is coming, to a new connection's notices.
    pub fn tell_newcomer(&self, world: &str, out: &mut Vec<u8>) {
        let mut state = lock(&self.0);
        state.warnings.retain(|warning| warning.time_left() > Some(Duration::ZERO));
        let all = state.shutdown.iter().map(|shutdown| &shutdown.0).chain(&state.warnings);
        let own = all.filter(|it| it.world.as_ref().is_none_or(|name| name == world));
        own.min_by_key(|it| it.due).into_iter().for_each(|nearest| nearest.encode(out));
    }

    pub(super) fn keep_for_newcomers(&self, new: &Announcement) {
        if new.due.is_some() {
            let warnings = &mut lock(&self.0).warnings;
            warnings.retain(|old| new.world.is_some() && old.world != new.world);
            warnings.push(new.clone());
        }
    }

    pub(super) fn show_shutdown(&self) -> Option<Value> {
        let state = lock(&self.0);
        let (notice, _) = state.shutdown.as_ref()?;
        Some(
            json!({ "in_s": notice.time_left()?.as_secs_f64().ceil() as u64, "text": notice.text }),
        )
    }
}

impl Shared {
    /// Starts a countdown, in the place of any other.
    pub(in crate::server) async fn shut_down(
        self: &Arc<Self>,
        Shutdown { seconds, text }: Shutdown,
    ) -> Result<Value, Refusal> {
        let text = text.filter(|text| !text.trim().is_empty());
        let text = text.unwrap_or_else(|| "The server is shutting down.".into());
        check_text(&text)?;
        let due = time_from_now("seconds", seconds)?;
        let notice = Announcement { text, world: None, due: Some(due) };
        {
            let mut state = lock(&self.admin.countdowns.0);
            let timer = tokio::spawn(self.clone().count_down(notice.clone(), due)).abort_handle();
            let replaced = state.shutdown.replace((notice.clone(), timer));
            replaced.into_iter().for_each(|(_, timer)| timer.abort());
        }
        let players = self.announce(&notice).await?;
        Ok(json!({ "in_s": seconds.ceil() as u64, "players": players }))
    }

    async fn count_down(self: Arc<Self>, notice: Announcement, due: Instant) {
        for mark in COUNTDOWN_MARKS_S.map(Duration::from_secs) {
            if notice.time_left() > Some(mark) {
                sleep_until((due - mark).into()).await;
                _ = self.announce(&notice).await;
            }
        }
        sleep_until(due.into()).await;
        let grace = Duration::from_millis(SHUTDOWN_GRACE_MS);
        let _idle = timeout(grace, self.admin.in_progress.write()).await;
        // An abort comes too late for a task that is running, so the lock decides.
        let state = lock(&self.admin.countdowns.0);
        if state.shutdown.as_ref().is_some_and(|(_, timer)| timer.id() == tokio::task::id()) {
            tracing::info!("stopping, as an operator asked");
            self.health.stop(None);
        }
    }

    /// Calls off a shutdown, and withdraws every warning of a restart.
    pub(in crate::server) async fn cancel_shutdown(&self) -> Result<Value, Refusal> {
        let State { shutdown, warnings } = std::mem::take(&mut *lock(&self.admin.countdowns.0));
        self.health.complaint().map_or(Ok(()), |why| Err(Refusal::Unavailable(why)))?;
        let is_coming = |warning: &&Announcement| warning.time_left() > Some(Duration::ZERO);
        let mut worlds: Vec<_> = warnings.iter().filter(is_coming).map(|it| &it.world).collect();
        shutdown.iter().for_each(|(_, timer)| timer.abort());
        if shutdown.is_some() || worlds.contains(&&None) {
            worlds = vec![&None];
        }
        for &world in &worlds {
            let text = "The shutdown has been cancelled.".into();
            // The world may have been deleted since.
            _ = self.announce(&Announcement { text, world: world.clone(), due: None }).await;
        }
        Ok(json!({ "cancelled": !worlds.is_empty() }))
    }
}
