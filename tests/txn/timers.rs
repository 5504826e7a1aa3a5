//! Timers and ticks in virtual time, on the serial and the parallel path.

use serde_json::json;
use worldkeep::limits::CATCH_UP_MS;
use worldkeep::runtime::Scheduler;
use worldkeep::txn::{Committed, Strategy};
use worldkeep_module::host::{Host, HostError, Invocation};
use worldkeep_schema::{Data, Duration, ReducerId, TableId, TimerId, Timestamp, Trigger, Type};

use crate::stage::{Release, Stage, table};
use crate::world::{assert_fails, rows};

const PATHS: [Strategy; 2] = [Strategy::Serial, Strategy::Parallel];
const RING: ReducerId = ReducerId(1);
const MINUTE_MS: i64 = 60_000;

fn at_ms(ms: i64) -> Timestamp {
    Timestamp(ms * 1000)
}

fn note_run(host: &mut dyn Host, call: &Invocation<'_>) -> Result<(), HostError> {
    host.insert(TableId(0), &mut (call.time.0 / 1000).to_bytes())
}

fn runs_table() -> Release {
    Release::of([table("run", &[("ms", Type::I64)])])
}

/// A stage and its scheduler, driven as a server drives them.
struct Clock {
    stage: Stage,
    scheduler: Scheduler,
    release: Release,
}

impl Clock {
    fn new(strategy: Strategy, release: Release) -> Self {
        let stage = Stage::on(strategy, &release);
        Self { scheduler: Scheduler::new(stage.version().schema(), stage.now), stage, release }
    }

    /// On each path, a tick and a repeating timer with this period.
    fn repeating(period_ms: i64) -> impl Iterator<Item = Self> {
        PATHS.into_iter().flat_map(move |path| {
            let tick = Trigger::Tick { period_ms: period_ms as u32 };
            let mut timer =
                Self::new(path, runs_table().with("ring", Trigger::Scheduled, note_run));
            timer.set(period_ms, Some(period_ms), ());
            [timer, Self::new(path, runs_table().with("tick", tick, note_run))]
        })
    }

    fn set(&mut self, due_ms: i64, period_ms: Option<i64>, args: impl Data) -> TimerId {
        let (args, period) = (args.to_bytes(), period_ms.map(Duration::from_millis));
        self.stage.call(move |host| host.schedule(RING, &args, at_ms(due_ms), period)).unwrap()
    }

    fn reschedule(&mut self) {
        self.scheduler = Scheduler::new(self.stage.version().schema(), self.stage.now);
    }

    fn next_due(&self) -> Option<Timestamp> {
        self.scheduler.next_due(self.stage.version())
    }

    fn run_due(&mut self) -> Committed {
        let mut batch = self.stage.batch();
        self.scheduler.add_due(self.stage.version(), &mut batch);
        self.stage.run(&batch)
    }

    /// Runs all that is due by `end_ms`, each batch taking `body_ms`.
    fn run_until(&mut self, end_ms: i64, body_ms: i64) {
        let end = at_ms(end_ms);
        while let Some(now) =
            self.next_due().map(|due| due.max(self.stage.now)).filter(|&t| t <= end)
        {
            self.stage.now = now;
            self.run_due();
            self.stage.now = now + Duration::from_millis(body_ms);
        }
        self.stage.now = self.stage.now.max(end);
    }

    fn runs_ms(&self) -> Vec<i64> {
        rows(self.stage.version(), "run")
    }
}

#[test]
fn a_50_ms_period_with_a_10_ms_body_runs_1200_times_a_minute() {
    for mut clock in Clock::repeating(50) {
        clock.run_until(MINUTE_MS, 10);
        assert!(clock.runs_ms().into_iter().eq((1..=1200).map(|run| run * 50)));
    }
}

#[test]
fn publishing_the_same_module_three_times_leaves_one_run_a_period() {
    for mut clock in Clock::repeating(100) {
        for end_ms in [100, 250, 499] {
            clock.run_until(end_ms, 0);
            clock.stage.publish(&clock.release).unwrap();
            clock.reschedule();
        }
        clock.run_until(700, 0);
        assert_eq!(clock.runs_ms(), [100, 200, 300, 400, 500, 600, 700]);
    }
}

#[test]
fn a_restart_40_minutes_into_an_hour_leaves_20_to_wait() {
    for mut clock in Clock::repeating(60 * MINUTE_MS) {
        clock.run_until(100 * MINUTE_MS, 0);
        clock.stage.restart();
        clock.reschedule();
        clock.run_until(130 * MINUTE_MS, 0);
        assert_eq!(clock.runs_ms(), [60 * MINUTE_MS, 120 * MINUTE_MS]);
    }
}

#[test]
fn after_a_stall_only_recent_runs_are_made_up_for_and_the_phase_is_kept() {
    for mut clock in Clock::repeating(50) {
        clock.stage.now = at_ms(10_020);
        clock.run_until(10_020, 0);
        assert_eq!(clock.runs_ms().len() as i64, 1 + CATCH_UP_MS / 50);
        assert_eq!(clock.next_due(), Some(at_ms(10_050)));
    }
}

#[test]
fn a_call_that_fails_neither_sets_nor_cancels_a_timer() {
    for path in PATHS {
        let mut clock = Clock::new(path, runs_table().with("ring", Trigger::Scheduled, note_run));
        let timer = clock.set(30, None, ());
        let failed = clock.stage.call(move |host| {
            host.schedule(RING, &[], at_ms(10), None)?;
            Err::<(), _>(HostError(format!("cancelled: {}", host.cancel(timer)?).into()))
        });
        assert_eq!(failed, Err("cancelled: true".into()));
        clock.run_until(100, 0);
        assert_eq!(clock.runs_ms(), [30]);
        assert_eq!(clock.stage.call(move |host| host.cancel(timer)), Ok(false));
    }
}

#[test]
fn a_timer_does_not_run_once_its_own_batch_has_cancelled_or_fired_it() {
    for path in PATHS {
        let mut clock = Clock::new(path, runs_table().with("ring", Trigger::Scheduled, note_run));
        let [cancelled, ..] = [None, None, Some(50)].map(|period| clock.set(10, period, ()));
        clock.stage.now = at_ms(10);
        let mut batch = clock.stage.batch();
        clock.stage.add_script(&mut batch, move |host| host.cancel(cancelled).map(drop));
        (0..2).for_each(|_| clock.scheduler.add_due(clock.stage.version(), &mut batch));
        assert_eq!(clock.stage.run(&batch).outcomes.iter().flatten().count(), 7);
        assert_eq!((clock.runs_ms(), clock.next_due()), (vec![10, 10], Some(at_ms(60))));
    }
}

#[test]
fn a_timer_whose_reducer_fails_is_used_up_and_its_writes_are_undone() {
    for path in PATHS {
        let release = runs_table().with("ring", Trigger::Scheduled, |host, call| {
            note_run(host, call).and(Err(HostError("no luck".into())))
        });
        let mut clock = Clock::new(path, release);
        clock.set(10, None, ());
        clock.set(10, Some(50), ());
        clock.stage.now = at_ms(10);
        let outcomes = clock.run_due().outcomes;
        (0..2).for_each(|at| assert_fails(&outcomes[at], "no luck"));
        clock.stage.restart();
        assert_eq!((clock.runs_ms(), clock.next_due()), (vec![], Some(at_ms(60))));
        clock.stage.now = at_ms(60);
        assert_eq!(clock.run_due().outcomes.len(), 1);
    }
}

#[test]
fn a_timer_that_could_not_run_is_refused() {
    let mut stage = Stage::new(&runs_table().with("ring", Trigger::Scheduled, note_run));
    for (reducer, args, period, why) in [
        (ReducerId(0), &[][..], None, "not declared as scheduled"),
        (ReducerId(9), &[], None, "no reducer number 9"),
        (RING, &[1], None, "the arguments of a timer"),
        (RING, &[], Some(Duration(0)), "period is at least"),
    ] {
        let refusal = stage.call(move |host| host.schedule(reducer, args, at_ms(1), period));
        assert!(refusal.unwrap_err().contains(why), "{why}");
    }
}

#[test]
fn pending_timers_follow_their_reducers_parameters_or_are_dropped() {
    let taking = |ty: Type, trigger| {
        let release = Release::of([table("run", &[("n", ty.clone())])]);
        let release = release.with("other", Trigger::Call, |_, _| Ok(()));
        let insert = |host: &mut dyn Host, call: &Invocation<'_>| {
            host.insert(TableId(0), &mut call.args.to_vec())
        };
        release.with("ring", trigger, insert).taking(&[("n", ty)])
    };
    let first = runs_table().with("ring", Trigger::Scheduled, note_run).taking(&[("n", Type::U32)]);
    let mut clock = Clock::new(Strategy::Serial, first);
    clock.set(10, Some(100), 7u32);
    clock.set(20, None, 300u32);
    let steps = clock.stage.publish(&taking(Type::U8, Trigger::Scheduled)).unwrap();
    let timer_steps = [
        "convert the arguments of 1 pending timer for `ring`",
        "!drop 1 pending timer for `ring`: 300 does not fit u8",
    ];
    assert_eq!(steps[steps.len() - 2..], timer_steps);
    clock.stage.restart();
    clock.run_until(50, 0);
    assert_eq!(clock.stage.rows("run"), [json!([7])]);

    let kept = clock.stage.version().clone();
    let steps = clock.stage.publish(&taking(Type::U8, Trigger::Call)).unwrap();
    assert_eq!(steps[1], "!drop 1 pending timer for `ring`: it is no longer scheduled");
    assert_eq!(clock.next_due(), None);
    let (gone, steps) = kept.migrate(&Default::default()).unwrap();
    assert_eq!(steps.last().unwrap().text, "drop 1 pending timer for `ring`: the reducer is gone");
    assert_eq!(clock.scheduler.next_due(&gone), None);
}
