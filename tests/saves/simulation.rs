//! The real executor, log, snapshots, packing, retention and archive, on a disk that loses, tears
//! and reorders what is not synced and fails calls, through lives that each end in a crash.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;
use worldkeep::history::{self, HistoryError, Moment, Opened, Past, Retention, WorldFiles};
use worldkeep_schema::Timestamp;

use crate::game::call;
use crate::harm::Harm;
use crate::session::{Record, Session, WORLD, files_on, open, segments_of};
use crate::sim_disk::{Lie, SimDisk};

const LIVES: usize = 6;
const SEEDS_BY_DEFAULT: u64 = 300;

/// How often each thing has happened.
#[derive(Debug, Default, PartialEq)]
struct Counts(BTreeMap<&'static str, u64>);

impl Counts {
    fn note(&mut self, what: &'static str, has_happened: bool) {
        *self.0.entry(what).or_default() += u64::from(has_happened);
    }
}

/// What the engine has promised so far.
#[derive(Default)]
struct Promises {
    through_kill: u64,
    through_power_cut: u64,
    snapshot: u64,
    /// Retention has been given leave to delete what is from before this.
    kept_since: Timestamp,
}

struct Simulation {
    rng: Rng,
    disk: SimDisk,
    archive: Option<&'static Path>,
    promised: Promises,
    counts: Counts,
}

impl Simulation {
    fn files_on(&self, disk: &SimDisk) -> WorldFiles {
        files_on(disk).with_archive(self.archive)
    }

    fn step(&mut self, session: &mut Session<'_>) -> Result<(), HistoryError> {
        let Self { rng, promised, counts, .. } = self;
        let is_synced = match rng.u8(..32) {
            0..15 => {
                let calls: Vec<_> = (0..rng.u8(1..5)).map(|_| call("act", rng.u64(..))).collect();
                session.run(&calls)?;
                match rng.u8(..6) {
                    0 => return Ok(()),
                    1 => session.log.write().map(|()| false)?,
                    2 => session.log.seal().map(|()| true)?,
                    _ => session.log.commit().map(|()| true)?,
                }
            }
            15 => {
                session.switch(rng.bool())?;
                session.log.commit()?;
                counts.note("publishes", true);
                true
            }
            16 => {
                let known = &session.record.versions;
                session.rewind(*known.keys().nth(rng.usize(..known.len())).unwrap())?;
                counts.note("rewinds", true);
                true
            }
            17..23 => {
                let saved = session.snapshot()?;
                counts.note("full snapshots", saved.full);
                counts.note("deltas", !saved.full);
                promised.snapshot = saved.txn;
                true
            }
            23..28 => {
                for _ in 0..rng.u8(1..4) {
                    counts.note("segments packed", session.pack_one()?);
                }
                return Ok(());
            }
            _ => {
                let (now, seconds) = (session.record.now, rng.u64(..12));
                let (keep, since) = match rng.bool() {
                    true => (Retention { age: None, bytes: Some(seconds * 4096) }, now),
                    false => {
                        let age = Some(Duration::from_secs(seconds));
                        (
                            Retention { age, bytes: None },
                            Timestamp(now.0 - seconds as i64 * 1_000_000),
                        )
                    }
                };
                if self.archive.is_none() {
                    promised.kept_since = promised.kept_since.max(since);
                }
                let has_expired = session.keeper.expire(keep, now)? > 0;
                counts.note("expiries that deleted", has_expired && self.archive.is_none());
                counts.note("expiries that archived", has_expired && self.archive.is_some());
                return Ok(());
            }
        };
        promised.through_kill = session.txn();
        if is_synced {
            promised.through_power_cut = session.txn();
        }
        Ok(())
    }

    /// Works until the log fails. As in the server, a failure of upkeep does not end the world.
    fn work(&mut self, mut session: Session<'_>) -> Result<(), String> {
        if session.record.versions.len() == 1 {
            let tiles = [0u32, 40, 600, 1100][self.rng.usize(..4)];
            session.run(&[call("pave", (0u32, tiles))]).unwrap();
        }
        for _ in 0..self.rng.usize(..24) {
            match self.step(&mut session) {
                Ok(()) => {}
                Err(error) if !self.disk.has_failed() => return Err(format!("failed: {error}")),
                Err(HistoryError::Write(_)) => {
                    self.counts.note("failures of the log", true);
                    break;
                }
                Err(_) => self.counts.note("failures of upkeep", true),
            }
        }
        Ok(())
    }

    /// Checks a recovery. From then on all that it found is promised.
    fn check_recovery(&mut self, opened: &Opened, record: &Record) -> Result<(), String> {
        let (txn, promised) = (opened.version.txn().0, &mut self.promised);
        if txn < promised.through_kill {
            return Err(format!("lost commits: it is at {txn} of {}", promised.through_kill));
        }
        record.check(&opened.version)?;
        (promised.through_kill, promised.through_power_cut) = (txn, txn);
        let from = opened.snapshot.map_or(0, |txn| txn.0);
        if !self.disk.has_failed() && (from < promised.snapshot || !opened.skipped.is_empty()) {
            return Err(format!(
                "lost the snapshot at {}: {:?}",
                promised.snapshot, opened.skipped
            ));
        }
        self.counts.note("recoveries", true);
        self.counts.note("recoveries from a snapshot and a tail", from > 0 && from < txn);
        self.counts.note("torn tails", opened.recovery.torn_tail.is_some());
        Ok(())
    }

    fn check_past(&mut self, record: &Record) -> Result<(), String> {
        let then = record.versions.values().nth(self.rng.usize(..record.versions.len())).unwrap();
        let moment =
            if self.rng.bool() { Moment::Txn(then.txn()) } else { Moment::Time(then.time()) };
        match Past::new(self.files_on(&self.disk.copy())).version_at(moment) {
            Ok(found) if found.txn() == then.txn() => {
                self.counts.note("moments read", true);
                record.check(&found)
            }
            Ok(found) => Err(format!("lost history: {moment} gives transaction {}", found.txn())),
            Err(HistoryError::OutOfRange(_)) if then.time() <= self.promised.kept_since => {
                self.counts.note("moments no longer kept", true);
                Ok(())
            }
            Err(error) => Err(format!("lost history at {moment}: {error}")),
        }
    }

    fn check_fallback(&mut self, record: &Record) -> Result<(), String> {
        let (copy, dir) = (self.disk.copy(), format!("{WORLD}/snapshots"));
        let mut snapshots = copy.files(&dir);
        snapshots.remove("draft");
        let back = if self.rng.bool() { 0 } else { self.rng.usize(..snapshots.len().max(1)) };
        let Some((name, bytes)) = snapshots.iter().nth_back(back) else { return Ok(()) };
        let harm = Harm::any(&mut self.rng, bytes);
        copy.put(&format!("{dir}/{name}"), harm.done_to(bytes));
        let lost = |why: String| format!("lost the world to {harm:?} in {name}: {why}");
        let opened = open(&self.files_on(&copy)).map_err(|why| lost(why.to_string()))?;
        self.counts.note("fallbacks", !opened.skipped.is_empty());
        match opened.version.txn() == record.latest().txn() {
            true => record.check(&opened.version).map_err(lost),
            false => Err(lost(format!("it is at {}", opened.version.txn()))),
        }
    }

    fn live(&mut self, record: &mut Record, is_last: bool) -> Result<(), String> {
        if !is_last && self.rng.u8(..6) > 0 {
            // A recovery takes some 20 calls, and a life some 150.
            let span = if self.rng.u8(..4) == 0 { 24 } else { 160 };
            let failing = if self.rng.u8(..3) == 0 { 1 } else { u64::MAX };
            self.disk.fail(self.rng.u64(..span), failing, ErrorKind::StorageFull);
        }
        let options = segments_of(self.rng.u64(4..9));
        match history::open(&self.files_on(&self.disk), options, &mut |_| {}) {
            Ok(opened) => {
                self.check_recovery(&opened, record)?;
                let session = Session::new(opened, record);
                self.check_past(session.record)?;
                self.check_fallback(session.record)?;
                if !is_last {
                    self.work(session)?;
                }
            }
            Err(_) if self.disk.has_failed() => self.counts.note("crashes in recovery", true),
            Err(error) => return Err(format!("refused: {error}")),
        }
        self.disk.heal();
        let is_power_cut = self.rng.u8(..3) > 0;
        if is_power_cut {
            self.disk.cut_power();
            self.promised.through_kill = self.promised.through_power_cut;
        }
        self.counts.note("power cuts", is_power_cut);
        self.counts.note("kills", !is_power_cut);
        Ok(())
    }
}

fn simulate(seed: u64, lie: Option<Lie>) -> Result<(Counts, SimDisk), String> {
    let mut rng = Rng::with_seed(seed);
    let (disk, archive) =
        (SimDisk::new(rng.u64(..), lie), (seed % 3 == 1).then(|| Path::new("archive")));
    let mut record = Record::create(&files_on(&disk), rng.u8(..4) == 0);
    let (promised, counts) = Default::default();
    let mut simulation = Simulation { rng, disk, archive, promised, counts };
    for life in 0..=LIVES {
        simulation.live(&mut record, life == LIVES).map_err(|why| format!("life {life}: {why}"))?;
    }
    Ok((simulation.counts, simulation.disk))
}

/// Shares the seeds out among the cores. Each runs on one thread, with a rayon pool to itself.
fn on_all_cores(seeds: Range<u64>, run: impl Fn(u64) + Sync) {
    let seeds = Mutex::new(seeds);
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| alone(|| std::iter::from_fn(next).for_each(&run)));
        }
    });
}

pub fn alone<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(work)
}

/// `scripts/simulate` runs this with more seeds.
#[test]
fn no_crash_loses_a_commit_a_snapshot_or_history() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, seeds) =
        (setting("WORLDKEEP_FIRST_SEED", 0), setting("WORLDKEEP_SEEDS", SEEDS_BY_DEFAULT));
    let (started, tally) = (Instant::now(), Mutex::new((0u64, Counts::default(), BTreeMap::new())));
    on_all_cores(first..first + seeds, |seed| {
        let outcome = catch_unwind(|| simulate(seed, None)).unwrap_or(Err("panicked".into()));
        let (done, totals, failures) = &mut *tally.lock().unwrap();
        match outcome {
            Ok((counts, _)) => {
                counts.0.iter().for_each(|(what, n)| *totals.0.entry(what).or_default() += n)
            }
            Err(why) => {
                println!("seed {seed}: {why}");
                failures.insert(seed, why);
            }
        }
        *done += 1;
        if done.is_multiple_of(1000) || *done == seeds {
            let (seconds, failed) = (started.elapsed().as_secs_f64(), failures.len());
            let rate = *done as f64 / seconds;
            println!(
                "{done} of {seeds} seeds, {failed} failed, {seconds:.0} s, {rate:.0} a second"
            );
        }
    });
    let (_, Counts(totals), failures) = tally.into_inner().unwrap();
    totals.iter().for_each(|(what, count)| println!("{count:>12} {what}"));
    assert_eq!(failures.first_key_value(), None, "the first of {} failed seeds", failures.len());
    if seeds >= SEEDS_BY_DEFAULT {
        assert_eq!(totals.len(), 18, "something never happened");
        assert_eq!(totals.iter().find(|(_, count)| **count < seeds / 10), None, "too rare");
    }
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in 0..6 {
        let run =
            || simulate(seed, None).map(|(counts, disk)| (counts, disk.calls(), disk.files(WORLD)));
        assert!(alone(run) == alone(run), "seed {seed}");
    }
}

#[test]
fn leaving_out_any_one_kind_of_sync_fails_the_simulation() {
    for (lie, symptom) in [
        (Lie::FileSyncs(".log"), "lost commits"),
        (Lie::FileSyncs("keep/snapshots/draft"), "lost the snapshot"),
        (Lie::FileSyncs("keep/log/draft"), "lost history"),
        (Lie::SyncAfterRename(".log"), "refused"),
        (Lie::SyncAfterRename(".snap"), "lost the snapshot"),
        (Lie::SyncAfterRename(".zst"), "lost history"),
    ] {
        // A lie may also trip the disk's own assertions, which are not what is being tested.
        let shows = |&seed: &u64| matches!(catch_unwind(|| simulate(seed, Some(lie))), Ok(Err(why)) if why.contains(symptom));
        let caught_by = alone(|| (0..SEEDS_BY_DEFAULT).find(shows));
        println!("{lie:?} is caught by seed {caught_by:?}");
        assert!(caught_by.is_some(), "{lie:?} never {symptom}");
    }
}
