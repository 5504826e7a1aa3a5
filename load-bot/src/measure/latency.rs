//! A distribution of delays. Rounding goes up, so a percentile is never flattered.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// Longer delays are recorded as this. Every wait in a run ends well before it.
const DELAY_US_MAX: u64 = 600_000_000;
/// The most samples of one value that a file may hold, so that sums cannot overflow.
const COUNT_MAX: u64 = 1 << 40;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Counts", try_from = "Counts")]
pub(crate) struct Latency(Histogram<u64>);

/// A whole histogram in a file.
#[derive(Serialize, Deserialize)]
struct Counts {
    digits: u8,
    /// Microseconds, and how many samples had them.
    counts: Vec<(u64, u64)>,
}

impl From<Latency> for Counts {
    fn from(Latency(histogram): Latency) -> Self {
        let counts =
            histogram.iter_recorded().map(|at| (at.value_iterated_to(), at.count_at_value()));
        Self { digits: histogram.sigfig(), counts: counts.collect() }
    }
}

impl TryFrom<Counts> for Latency {
    type Error = &'static str;

    fn try_from(Counts { digits, counts }: Counts) -> Result<Self, Self::Error> {
        let mut latency = match digits {
            2 | 3 => Self::with_digits(digits),
            _ => return Err("a histogram has 2 or 3 digits"),
        };
        for (delay_us, count) in counts {
            if count > COUNT_MAX || latency.0.record_n(delay_us, count).is_err() {
                return Err("a histogram has a value out of range");
            }
        }
        Ok(latency)
    }
}

impl Default for Latency {
    fn default() -> Self {
        Self::with_digits(3)
    }
}

impl Latency {
    pub fn coarse() -> Self {
        Self::with_digits(2)
    }

    fn with_digits(digits: u8) -> Self {
        Self(Histogram::new_with_max(DELAY_US_MAX, digits).expect("the bounds are valid"))
    }

    #[inline]
    pub fn record(&mut self, delay: Duration) {
        let delay_us = delay.as_secs() * 1_000_000 + u64::from(delay.subsec_nanos().div_ceil(1000));
        self.0.saturating_record(delay_us);
    }

    pub fn add(&mut self, other: &Self) {
        self.0.add(&other.0).expect("all histograms have the same bounds");
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// NaN, which is `null` in JSON, if nothing was recorded.
    pub fn percentile_ms(&self, percent: f64) -> f64 {
        if self.0.is_empty() { f64::NAN } else { self.0.value_at_percentile(percent) as f64 / 1e3 }
    }
}
