//! When a planned restart is due.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use worldkeep::ops::host::MemoryLimit;

use super::control::Thresholds;
use crate::times::{duration, period};

/// [`Thresholds`], read.
#[derive(Debug, Clone)]
pub struct Triggers {
    pub as_given: Thresholds,
    pub memory_bytes: Option<u64>,
    pub every: Option<Duration>,
    pub countdown: Duration,
}

impl Triggers {
    pub fn new(given: Thresholds) -> Result<Self> {
        let on = |text: &Option<String>| {
            text.clone().filter(|it| !it.trim().eq_ignore_ascii_case("off"))
        };
        let memory = |text: String| -> Result<u64> {
            Ok(text.parse::<MemoryLimit>().map_err(|why| anyhow!("{why}"))?.bytes()?)
        };
        let every = on(&given.restart_every).map(|text| period(&text).map_err(anyhow::Error::msg));
        let countdown =
            on(&given.countdown).map(|text| duration(&text).map_err(anyhow::Error::msg));
        Ok(Self {
            memory_bytes: on(&given.memory_limit)
                .map(memory)
                .transpose()
                .context("the memory limit")?,
            every: every.transpose().context("the time between restarts")?,
            countdown: countdown.transpose().context("the countdown")?.unwrap_or_default(),
            as_given: given,
        })
    }

    pub fn with(&self, change: Thresholds) -> Result<Self> {
        let old = self.as_given.clone();
        Self::new(Thresholds {
            memory_limit: change.memory_limit.or(old.memory_limit),
            restart_every: change.restart_every.or(old.restart_every),
            countdown: change.countdown.or(old.countdown),
        })
    }

    /// When the countdown must begin for a server that started at `started_ms`, so that it ends
    /// at the first of the daily `times`.
    pub fn next_daily_ms(&self, times: &[Time], zone: &TimeZone, started_ms: i64) -> Option<i64> {
        let countdown_ms = self.countdown.as_millis() as i64;
        let earliest = Timestamp::from_millisecond(started_ms + countdown_ms).ok()?;
        let today = earliest.to_zoned_datetime(zone.clone()).date();
        let days = [today, today.checked_add(1.day()).ok()?];
        let moments = times.iter().flat_map(|&time| days.map(|day| day.to_datetime(time)));
        let moments = moments.filter_map(|moment| zone.to_timestamp(moment).ok());
        Some(moments.filter(|&moment| moment > earliest).min()?.as_millisecond() - countdown_ms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daily_restart_comes_once_on_the_days_that_the_clocks_change() {
        let countdown = Some("1m".into());
        let triggers = Triggers::new(Thresholds { countdown, ..Thresholds::default() }).unwrap();
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let next = |started: &str| {
            let started = started.parse::<Timestamp>().unwrap().as_millisecond();
            let next = triggers.next_daily_ms(&[Time::constant(2, 30, 0, 0)], &zone, started);
            Timestamp::from_millisecond(next.unwrap()).unwrap().to_string()
        };
        assert_eq!(next("2026-01-10T12:00:00Z"), "2026-01-11T01:29:00Z");
        assert_eq!(next("2026-03-28T12:00:00Z"), "2026-03-29T01:29:00Z");
        assert_eq!(next("2026-10-24T12:00:00Z"), "2026-10-25T00:29:00Z");
        assert_eq!(next("2026-10-25T00:30:20Z"), "2026-10-26T01:29:00Z");
    }
}
