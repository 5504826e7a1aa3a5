//! Choosing which calls to run speculatively, from what earlier ones cost and how often they stood.
//!
//! Speculating on a call saves its cost when the run stands, and always spends its share of the
//! parallel phase plus the commit. Estimates that say "no" go stale, since nothing measures them,
//! so the planner probes now and then, ever more rarely while probes keep failing.

use std::ops::Range;
use std::time::Duration;

use worldkeep_schema::ReducerId;

use super::Batch;
use crate::limits::{WINDOW_CALLS_PER_THREAD, WINDOW_CALLS_PER_THREAD_MAX};

/// What a speculative run adds on a worker: noting reads, private page copies, and the undo.
const TRACKING_NS: f32 = 600.0;
/// What the committer spends validating and applying a run, at best.
const COMMIT_NS: f32 = 250.0;
/// Waking the workers and waiting for the last.
const FORK_NS: f32 = 40_000.0;
/// Windows between probes. A failed probe costs about half a window, so at most 1 part in 500.
const PROBE_GAP_MIN: u32 = 16;
const PROBE_GAP_MAX: u32 = 256;

/// How the executor runs a batch. The outcome is the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Speculate where measurements say that it pays.
    #[default]
    Adaptive,
    /// One call after another, with no tracking.
    Serial,
    /// Speculate on every call.
    Parallel,
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    cost_ns: f32,
    /// The share of speculative runs that had to run again.
    aborts: f32,
}

pub(super) struct Planner {
    reducers: Vec<Estimate>,
    threads: f32,
    /// Work done per unit of time in the parallel phase: below `threads` on a busy host.
    speedup: f32,
    /// What a run has cost the committer of late. Scattered writes make it copy pages.
    commit_ns: f32,
    calls_per_thread: usize,
    probe_gap: u32,
    windows_since_probe: u32,
}

fn blend(estimate: &mut f32, sample: f32, weight: f32) {
    *estimate += (sample - *estimate) * weight;
}

impl Estimate {
    fn gain_ns(self, speedup: f32, commit_ns: f32) -> f32 {
        self.cost_ns * (1.0 - self.aborts) - (self.cost_ns + TRACKING_NS) / speedup - commit_ns
    }
}

impl Planner {
    pub fn new(reducers: usize, threads: usize) -> Self {
        Self {
            reducers: vec![Estimate::default(); reducers],
            threads: threads as f32,
            speedup: threads as f32,
            commit_ns: COMMIT_NS,
            calls_per_thread: WINDOW_CALLS_PER_THREAD,
            probe_gap: PROBE_GAP_MIN,
            windows_since_probe: 0,
        }
    }

    /// How many calls to plan at once.
    pub fn window_calls(&self) -> usize {
        self.calls_per_thread * self.threads as usize
    }

    /// Widens the window while under 1 run in 50 aborts, and narrows it above 1 in 10.
    pub fn note_window(&mut self, speculated: usize, aborted: usize, commit_time: Duration) {
        blend(&mut self.commit_ns, commit_time.as_nanos() as f32 / speculated as f32, 1.0 / 8.0);
        if aborted * 50 < speculated {
            self.calls_per_thread = (self.calls_per_thread * 2).min(WINDOW_CALLS_PER_THREAD_MAX);
        } else if aborted * 10 > speculated {
            self.calls_per_thread = WINDOW_CALLS_PER_THREAD;
        }
    }

    /// Fills `chosen` with the calls of `window` to speculate on.
    pub fn choose(&mut self, batch: &Batch, window: Range<usize>, chosen: &mut Vec<usize>) {
        let measured =
            |estimate: Estimate| estimate.gain_ns(self.speedup, self.commit_ns.max(COMMIT_NS));
        let hopeful = |estimate: Estimate| {
            Estimate { aborts: 0.0, ..estimate }.gain_ns(self.threads, COMMIT_NS)
        };
        let worthwhile = self.pick(batch, window.clone(), measured, chosen);
        let mut held_back = Vec::new();
        if !self.pick(batch, window, hopeful, &mut held_back) || held_back.len() == chosen.len() {
            self.probe_gap = if worthwhile { PROBE_GAP_MIN } else { self.probe_gap };
            return;
        }
        self.windows_since_probe += 1;
        if self.windows_since_probe >= self.probe_gap {
            self.windows_since_probe = 0;
            self.probe_gap = (self.probe_gap * 2).min(PROBE_GAP_MAX);
            *chosen = held_back;
        }
    }

    /// Collects the calls with a gain, or none if together they do not pay for the fork.
    fn pick(
        &self,
        batch: &Batch,
        window: Range<usize>,
        gain_ns: impl Fn(Estimate) -> f32,
        chosen: &mut Vec<usize>,
    ) -> bool {
        let (mut total, mut last) = (0.0, None);
        for call in window {
            // Calls of one reducer come in runs, so the last answer usually serves.
            let reducer = batch.reducer(call);
            let gain = match last {
                Some((same, gain)) if same == reducer => gain,
                _ => self.reducers.get(reducer.index()).copied().map_or(0.0, &gain_ns),
            };
            last = Some((reducer, gain));
            if gain > 0.0 {
                total += gain;
                chosen.push(call);
            }
        }
        if total <= FORK_NS || chosen.len() < 2 {
            chosen.clear();
        }
        !chosen.is_empty()
    }

    pub fn note_cost(&mut self, reducer: ReducerId, cost: Duration) {
        let Some(Estimate { cost_ns: estimate, .. }) = self.reducers.get_mut(reducer.index())
        else {
            return;
        };
        // A run that the kernel preempted must not make a cheap reducer look dear.
        let sample = (cost.as_nanos() as f32).min(4.0 * *estimate + TRACKING_NS);
        blend(estimate, sample, 1.0 / 8.0);
    }

    pub fn note_attempt(&mut self, reducer: ReducerId, cost: Duration, stood: bool) {
        self.note_cost(reducer, cost.saturating_sub(Duration::from_nanos(TRACKING_NS as u64)));
        if let Some(estimate) = self.reducers.get_mut(reducer.index()) {
            blend(&mut estimate.aborts, f32::from(u8::from(!stood)), 1.0 / 128.0);
        }
    }

    pub fn note_parallel_phase(&mut self, work: Duration, elapsed: Duration) {
        let sample = work.div_duration_f32(elapsed.max(Duration::from_nanos(1)));
        blend(&mut self.speedup, sample.clamp(0.5, self.threads), 1.0 / 8.0);
    }
}

#[cfg(test)]
mod tests {
    use worldkeep_schema::Identity;

    use super::*;

    const WINDOW_CALLS: usize = 512;

    /// What one reducer's calls cost, in nanoseconds, and whether their speculative runs stand.
    type Load = (u64, bool);

    /// Feeds the planner measurements as the executor would, but with no clock. For each of two
    /// reducers, returns in how many windows it was speculated on.
    fn simulate(planner: &mut Planner, loads: [Load; 2], speedup: u32, windows: u32) -> [u32; 2] {
        let mut batch = Batch::default();
        (0..WINDOW_CALLS)
            .for_each(|at| batch.push(ReducerId(at as u16 % 2), Identity::SERVER, &[]));
        let mut speculated = [0; 2];
        for _ in 0..windows {
            let (mut chosen, mut work) = (Vec::new(), Duration::ZERO);
            planner.choose(&batch, 0..WINDOW_CALLS, &mut chosen);
            for &call in &chosen {
                let (cost_ns, stands) = loads[call % 2];
                let cost = Duration::from_nanos(cost_ns + TRACKING_NS as u64);
                planner.note_attempt(batch.reducer(call), cost, stands);
                work += cost;
            }
            if !chosen.is_empty() {
                planner.note_parallel_phase(work, work / speedup);
            }
            for (at, (cost_ns, _)) in loads.into_iter().enumerate() {
                speculated[at] += u32::from(chosen.contains(&at));
                planner.note_cost(ReducerId(at as u16), Duration::from_nanos(cost_ns));
            }
        }
        speculated
    }

    #[test]
    fn cheap_calls_stay_serial_even_if_one_was_preempted() {
        let mut planner = Planner::new(2, 4);
        assert_eq!(simulate(&mut planner, [(150, true); 2], 4, 500), [0, 0]);
        planner.note_cost(ReducerId(0), Duration::from_millis(50));
        assert_eq!(simulate(&mut planner, [(150, true); 2], 4, 500), [0, 0]);
    }

    #[test]
    fn only_the_dear_reducer_of_a_batch_is_speculated_on() {
        let [cheap, dear] =
            simulate(&mut Planner::new(2, 4), [(150, true), (20_000, true)], 4, 500);
        assert!(cheap == 0 && dear > 480, "{cheap} and {dear}");
    }

    #[test]
    fn contention_backs_off_to_rare_probes_and_speculation_returns_when_it_ends() {
        let mut planner = Planner::new(2, 4);
        let [calm, hot] = simulate(&mut planner, [(20_000, true), (20_000, false)], 4, 2000);
        assert!(calm > 1980 && (2..20).contains(&hot), "{calm} and {hot}");
        let [_, cooled] = simulate(&mut planner, [(20_000, true); 2], 4, 1000);
        assert!(cooled >= 1000 - PROBE_GAP_MAX, "{cooled}");
    }

    #[test]
    fn a_host_with_no_core_to_spare_backs_off() {
        let [speculated, _] = simulate(&mut Planner::new(2, 4), [(20_000, true); 2], 1, 2000);
        assert!(speculated < 60, "{speculated}");
    }
}
