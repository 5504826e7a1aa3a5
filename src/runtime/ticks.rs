//! When tick reducers are due. Each run is due a whole number of periods after the start, so the
//! rate does not drift, and late runs are made up for, within a bound.

use std::time::{Duration, Instant};

use worldkeep_schema::{ReducerId, Schema, Trigger};

use crate::limits::TICKS_BEHIND_MAX;

struct Tick {
    reducer: ReducerId,
    period: Duration,
    due: Instant,
}

pub(crate) struct Ticks(Vec<Tick>);

impl Ticks {
    pub fn new(schema: &Schema, start: Instant) -> Self {
        let ticks = schema.reducers.iter().enumerate().filter_map(|(at, def)| {
            let Trigger::Tick { period_ms } = def.trigger else { return None };
            let period = Duration::from_millis(period_ms.into());
            Some(Tick { reducer: ReducerId(at as u16), period, due: start + period })
        });
        Self(ticks.collect())
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.iter().map(|tick| tick.due).min()
    }

    /// Calls `run` once for each run that is due by `now`.
    pub fn take_due(&mut self, now: Instant, mut run: impl FnMut(ReducerId)) {
        for tick in &mut self.0 {
            let Some(late) = now.checked_duration_since(tick.due) else { continue };
            let runs = (late.as_nanos() / tick.period.as_nanos()) as u32 + 1;
            (0..runs.min(TICKS_BEHIND_MAX)).for_each(|_| run(tick.reducer));
            tick.due += tick.period * runs;
        }
    }
}

#[cfg(test)]
mod tests {
    use worldkeep_schema::ReducerDef;

    use super::*;

    fn every_50_ms(start: Instant) -> Ticks {
        let tick = ReducerDef { trigger: Trigger::Tick { period_ms: 50 }, ..ReducerDef::default() };
        Ticks::new(&Schema { tables: vec![], reducers: vec![ReducerDef::default(), tick] }, start)
    }

    #[test]
    fn a_slow_body_and_late_wakes_do_not_slow_the_rate() {
        let start = Instant::now();
        let (mut ticks, mut now, mut runs) = (every_50_ms(start), start, 0);
        while now < start + Duration::from_secs(60) {
            now = now.max(ticks.next_due().unwrap()) + Duration::from_millis(3);
            ticks.take_due(now, |reducer| runs += u32::from(reducer == ReducerId(1)));
            now += Duration::from_millis(10);
        }
        assert_eq!(runs, 1200);
    }

    #[test]
    fn a_long_stall_is_made_up_for_only_in_part_and_keeps_the_phase() {
        let start = Instant::now();
        let (mut ticks, mut runs) = (every_50_ms(start), 0);
        ticks.take_due(start + Duration::from_millis(10_020), |_| runs += 1);
        assert_eq!(runs, TICKS_BEHIND_MAX);
        assert_eq!(ticks.next_due(), Some(start + Duration::from_millis(10_050)));
    }
}
