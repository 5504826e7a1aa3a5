//! Interpolation: which tick it is now, and where a row was a moment ago.
//!
//! Updates are placed by their tick. Arrival times only place the ticks as a whole, by the earliest
//! of them. Neither the tick nor a row's delay ever jumps, so neither does the row.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::limits::{
    ARRIVALS_KEPT_S, DELAY_SLEW, TIMELINE_ERROR_S_MAX, TIMELINE_SLEW, TRACK_SAMPLES_MAX,
    UPDATE_GAP_TICKS_MAX,
};

/// The server's ticks on the client's clock. Times are seconds since `origin`.
#[derive(Debug)]
pub(crate) struct Timeline {
    origin: Instant,
    /// Counts connections, each of which may number its ticks anew.
    epoch: u64,
    tick_s: f64,
    newest_tick: u32,
    /// For each recent tick: when it came, and when tick 0 would have come.
    arrivals: VecDeque<(f64, f64)>,
    /// When tick 0 is taken to have come.
    zero_s: Option<f64>,
    now_s: f64,
    /// The tick that would arrive now by the quickest way.
    tick: f64,
}

impl Timeline {
    pub fn new(origin: Instant) -> Self {
        let (epoch, newest_tick, arrivals, zero_s, now_s, tick) = Default::default();
        Self { origin, epoch, tick_s: 1.0, newest_tick, arrivals, zero_s, now_s, tick }
    }

    pub fn restart(&mut self, tick_length: Duration) {
        let tick_s = tick_length.as_secs_f64().max(1e-3);
        *self = Self { epoch: self.epoch + 1, tick_s, ..Self::new(self.origin) };
    }

    pub fn observe(&mut self, now: Instant, tick: u32) {
        if tick > self.newest_tick {
            let now_s = now.saturating_duration_since(self.origin).as_secs_f64();
            self.newest_tick = tick;
            while self.arrivals.pop_front_if(|old| old.0 < now_s - ARRIVALS_KEPT_S).is_some() {}
            self.arrivals.push_back((now_s, now_s - f64::from(tick) * self.tick_s));
        }
        self.advance(now);
    }

    pub fn advance(&mut self, now: Instant) {
        let now_s = now.saturating_duration_since(self.origin).as_secs_f64().max(self.now_s);
        let step = (now_s - std::mem::replace(&mut self.now_s, now_s)) * TIMELINE_SLEW;
        let Some(earliest) = self.arrivals.iter().map(|it| it.1).reduce(f64::min) else { return };
        let zero_s = match self.zero_s.filter(|it| (earliest - it).abs() < TIMELINE_ERROR_S_MAX) {
            Some(zero_s) => earliest.clamp(zero_s - step, zero_s + step),
            None => earliest,
        };
        self.zero_s = Some(zero_s);
        self.tick = self.tick.max((now_s - zero_s) / self.tick_s);
    }
}

/// The leaves of a table that are interpolated, and the one that names its space.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Moving {
    pub leaves: Rc<[usize]>,
    pub space: Option<usize>,
}

/// One row's recent values.
#[derive(Debug)]
pub(crate) struct Track {
    moving: Moving,
    space: u64,
    epoch: u64,
    /// Ticks and values, oldest first. Never empty.
    samples: VecDeque<(f64, Rc<[f32]>)>,
    /// The last gaps between updates. Their median passes over one loss or one pause.
    gaps: Option<[u32; 3]>,
    /// The delay in ticks when the gaps last changed, and the timeline's tick then.
    delay: (f64, f64),
}

impl Track {
    pub fn new(moving: &Moving, space: u64, tick: u32, values: Rc<[f32]>, now: &Timeline) -> Self {
        let (moving, samples) = (moving.clone(), [(tick.into(), values)].into());
        Self { moving, space, epoch: now.epoch, samples, gaps: None, delay: (2.0, now.tick) }
    }

    /// Whether a line can be drawn from its samples to a new one.
    pub fn continues(&self, moving: &Moving, space: u64, now: &Timeline) -> bool {
        (self.epoch, self.space, &self.moving) == (now.epoch, space, moving)
    }

    fn gap(&self) -> f64 {
        let mut gaps = self.gaps.unwrap_or([1; 3]);
        gaps.sort_unstable();
        gaps[1].into()
    }

    fn delay(&self, now: &Timeline) -> f64 {
        let (from, since) = self.delay;
        let step = (now.tick - since) * DELAY_SLEW;
        (self.gap() + 1.0).clamp(from - step, from + step)
    }

    pub fn push(&mut self, tick: u32, values: Rc<[f32]>, now: &Timeline) {
        let (tick, delay) = (f64::from(tick), self.delay(now));
        let (last_tick, last) = self.samples.back().cloned().expect("a track has a sample");
        if tick < last_tick || values == last {
            return;
        }
        if tick == last_tick {
            self.samples.pop_back();
            return self.samples.push_back((tick, values));
        }
        let gap = (tick - last_tick) as u32;
        if gap <= UPDATE_GAP_TICKS_MAX {
            let [_, second, third] = self.gaps.unwrap_or([gap; 3]);
            (self.gaps, self.delay) = (Some([second, third, gap]), (delay, now.tick));
        }
        // A row that is being shown at rest sets off from where and when it is.
        let shown_tick = now.tick - delay;
        if shown_tick > last_tick {
            self.samples.push_back((shown_tick.max(tick - self.gap()).min(tick), last));
        }
        self.samples.push_back((tick, values));
        while self.samples.len() > TRACK_SAMPLES_MAX
            || self.samples[1].0 < shown_tick && self.samples.len() > 2
        {
            self.samples.pop_front();
        }
    }

    /// Each moving leaf and its value; `None` if the samples are from an earlier connection.
    pub fn values(&self, now: &Timeline) -> Option<impl Iterator<Item = (usize, f32)>> {
        if self.epoch != now.epoch {
            return None;
        }
        let tick = now.tick - self.delay(now);
        let next = self.samples.partition_point(|sample| sample.0 <= tick);
        let from = &self.samples[next.saturating_sub(1)];
        let to = self.samples.get(next).unwrap_or(from);
        let share = if to.0 > from.0 { (tick - from.0) / (to.0 - from.0) } else { 0.0 };
        let between = move |(&from, &to): (&f32, &f32)| {
            let value = (f64::from(from) + (f64::from(to) - f64::from(from)) * share) as f32;
            if value.is_finite() { value } else { from }
        };
        Some(self.moving.leaves.iter().copied().zip(from.1.iter().zip(&*to.1).map(between)))
    }
}
