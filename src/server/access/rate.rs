//! Rates, where a limit applies, and the counter that holds a caller to a rate.

use std::fmt;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const PERIOD_MAX: Duration = Duration::from_secs(7 * 86_400);

/// Reads a length of time such as `90s`, `12h` or `30d`.
pub(super) fn parse_duration(text: &str) -> Result<Duration, String> {
    let span = text.trim().parse::<jiff::Span>().ok();
    let signed = span.and_then(|s| s.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    (signed.and_then(|signed| Duration::try_from(signed).ok()).filter(|time| !time.is_zero()))
        .ok_or_else(|| format!("{:?} is not a time such as 90s, 15m, 12h or 30d", clip(text)))
}

/// As much of a user's text as an error may quote.
pub(super) fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(128)]
}

/// So many in a period, all of which may come at once. Written `2/s`, `600/m` or `5/10s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    count: NonZeroU32,
    step_ns: u64,
    period_ms: u32,
}

impl Rate {
    pub(super) const fn new(count: u32, period: Duration) -> Self {
        let count = NonZeroU32::new(count).expect("a rate is above zero");
        let step_ns = (period.as_nanos() as u64).div_ceil(count.get() as u64);
        Self { count, step_ns, period_ms: period.as_millis() as u32 }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(count, period)| {
            let has_number = period.trim().starts_with(|c: char| c.is_ascii_digit());
            let period = format!("{}{}", if has_number { "" } else { "1" }, period.trim());
            let period = parse_duration(&period).ok()?;
            let count: NonZeroU32 = count.trim().parse().ok()?;
            let is_in_range = (Duration::from_millis(1)..=PERIOD_MAX).contains(&period);
            is_in_range.then(|| Self::new(count.get(), period))
        });
        parsed.ok_or_else(|| {
            format!("{:?} is not a rate such as 2/s, 600/m or 5/10s, over 7d at most", clip(text))
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let fitting = units.into_iter().find(|unit| self.period_ms.is_multiple_of(unit.0));
        let (unit_ms, unit) = fitting.unwrap_or((1, "ms"));
        match self.period_ms / unit_ms {
            1 => write!(f, "{}/{unit}", self.count),
            several => write!(f, "{}/{several}{unit}", self.count),
        }
    }
}

/// A limit, and whom it holds. From text it is `off`, or a value that holds everywhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit<T> {
    /// Nobody.
    Off,
    /// All but callers on loopback, such as scripts and load tests. The defaults are like this.
    Remote(T),
    /// Callers on loopback too.
    Everywhere(T),
}

impl<T: Copy> Limit<T> {
    pub(super) fn at(self, address: IpAddr) -> Option<T> {
        match self {
            Self::Off => None,
            Self::Remote(value) => (!address.to_canonical().is_loopback()).then_some(value),
            Self::Everywhere(value) => Some(value),
        }
    }
}

impl<T: FromStr> FromStr for Limit<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        match text.trim().eq_ignore_ascii_case("off") {
            true => Ok(Self::Off),
            false => text.trim().parse().map(Self::Everywhere),
        }
    }
}

/// The time, in nanoseconds, at which all that was taken has been paid off. Being one atomic, it is
/// shared among threads without a lock.
#[derive(Default)]
pub(super) struct Bucket(AtomicU64);

impl Bucket {
    /// Takes `cost` if there is room for one, so that any cost can be paid. If not, says how long
    /// until there is.
    #[inline]
    pub fn take(&self, rate: Rate, cost: u64, now_ns: u64) -> Result<(), Duration> {
        let room_until = now_ns + rate.step_ns * u64::from(rate.count.get() - 1);
        let charge = |paid_at: u64| {
            (paid_at <= room_until).then(|| paid_at.max(now_ns) + rate.step_ns * cost)
        };
        let taken = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, charge);
        taken.map(drop).map_err(|paid_at| Duration::from_nanos(paid_at - room_until))
    }

    pub fn is_paid_off(&self, now_ns: u64) -> bool {
        self.0.load(Ordering::Relaxed) <= now_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn a_bucket_gives_its_burst_and_then_its_rate() {
        let (bucket, rate) = (Bucket::default(), "4/2s".parse().unwrap());
        let taken_at = |now| (0..100).filter(|_| bucket.take(rate, 1, now).is_ok()).count();
        assert_eq!(taken_at(0), 4);
        assert_eq!(bucket.take(rate, 1, SECOND / 10), Err(Duration::from_millis(400)));
        assert_eq!([SECOND / 2, 3 * SECOND / 2, 100 * SECOND].map(taken_at), [1, 2, 4]);
        assert_eq!(bucket.take(rate, 10, 200 * SECOND), Ok(()));
        assert_eq!(bucket.take(rate, 1, 200 * SECOND), Err(Duration::from_millis(3500)));
    }

    #[test]
    fn rates_read_as_they_print() {
        for text in ["2/s", "600/m", "5/10s", "1/h", "3/2d", "7/250ms"] {
            assert_eq!(text.parse::<Rate>().unwrap().to_string(), text);
        }
        for text in ["", "2", "0/s", "2/", "2/0s", "-1/s", "2/-1s", "2/8d", "2/ns", "2/fortnight"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_default_spares_only_loopback() {
        for (address, is_held) in
            [("127.0.0.2", false), ("::1", false), ("::ffff:127.0.0.1", false), ("192.0.2.1", true)]
        {
            assert_eq!(Limit::Remote(1).at(address.parse().unwrap()).is_some(), is_held);
        }
    }
}
