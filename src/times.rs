//! Lengths of time as people type them.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};

/// Periods are bounded so that no sum with the clock overflows.
const PERIOD_MAX: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub fn duration(text: &str) -> Result<Duration, String> {
    let read = || {
        let span = text.trim().to_lowercase().parse::<Span>().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    (text.trim() == "0")
        .then_some(Duration::ZERO)
        .or_else(read)
        .filter(|&time| time <= PERIOD_MAX)
        .ok_or_else(|| "give a time such as 90s, 5m, 6h or 7d".into())
}

/// A time between repeats.
pub fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| time.as_secs() > 0).ok_or_else(|| "the least is 1s".into())
}

/// In a form that [`duration`] reads.
pub fn written(time: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(time).unwrap_or(SignedDuration::MAX))
}

/// Unix milliseconds.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// The time from a moment in Unix milliseconds until now.
pub fn since(time_ms: i64) -> Duration {
    Duration::from_millis(now_ms().saturating_sub(time_ms).max(0) as u64)
}
