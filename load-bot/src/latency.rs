//! A distribution of delays. Rounding goes up, so a percentile is never flattered.

use std::time::Duration;

use hdrhistogram::Histogram;

/// Longer delays are recorded as this. Every wait in a run ends well before it.
const DELAY_US_MAX: u64 = 600_000_000;

#[derive(Debug, Clone)]
pub(crate) struct Latency(Histogram<u64>);

impl Default for Latency {
    fn default() -> Self {
        Self(Histogram::new_with_max(DELAY_US_MAX, 3).expect("the bounds are valid"))
    }
}

impl Latency {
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
