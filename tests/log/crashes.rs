//! Kills, power cuts and failing calls at any step, on the simulated disk.

use std::io::ErrorKind;
use std::path::Path;

use fastrand::Rng;
use worldkeep::log::{Log, LogOptions, OpenError, WriteError};

use crate::history::{History, replay, segments_of};
use crate::sim_disk::{Lie, SimDisk};

const LIVES: usize = 16;

/// What was appended, and how many of those frames the log has promised to keep.
#[derive(Default)]
struct Promises {
    history: History,
    through_kill: usize,
    through_power_cut: usize,
}

impl Promises {
    fn work(&mut self, log: &mut Log, rng: &mut Rng) -> Result<(), WriteError> {
        for _ in 0..rng.usize(..30) {
            match rng.u8(..10) {
                0..6 => {
                    self.history.append_any(log, rng)?;
                    continue;
                }
                6 | 7 => log.write()?,
                step => {
                    if step == 8 {
                        log.commit()?
                    } else {
                        log.seal()?
                    }
                    self.through_power_cut = self.history.frames.len();
                }
            }
            self.through_kill = self.history.frames.len();
        }
        Ok(())
    }

    /// Checks a replay. From then on all of it is promised, and nothing else may come back.
    fn settle(&mut self, replayed: History) -> Result<(), String> {
        let count = replayed.frames.len();
        if !self.history.frames.starts_with(&replayed.frames) {
            return Err("replayed frames that were dropped or never appended".to_owned());
        }
        if count < self.through_kill {
            return Err(format!("lost frames: {count} of {} are left", self.through_kill));
        }
        *self = Promises { history: replayed, through_kill: count, through_power_cut: count };
        Ok(())
    }
}

/// Runs one log through many lives, each ending in a crash. Returns how many tails were torn.
fn simulate(seed: u64, lie: Option<Lie>, prepare_ahead: bool) -> Result<usize, String> {
    let mut rng = Rng::with_seed(seed);
    let disk = SimDisk::new(rng.u64(..), lie);
    let mut promises = Promises::default();
    let mut torn_tails = 0;
    for life in 0..=LIVES {
        let faulty = life < LIVES && rng.u8(..5) > 0;
        if faulty {
            // Recovery reads each file and then makes up to 20 calls; later ones are the writer's.
            let span = disk.files("log").len() as u64 + if rng.bool() { 20 } else { 60 };
            disk.fail(rng.u64(..span), if rng.bool() { 1 } else { u64::MAX }, ErrorKind::Other);
        }
        let options = LogOptions { prepare_ahead, ..segments_of(rng.u64(4..24)) };
        match replay(disk.shared(), Path::new("log"), options) {
            Ok((mut log, recovery, replayed)) => {
                promises.settle(replayed).map_err(|why| format!("life {life}: {why}"))?;
                torn_tails += usize::from(recovery.torn_tail.is_some());
                match promises.work(&mut log, &mut rng) {
                    Ok(()) => {}
                    Err(WriteError::Disk(_)) if faulty => {}
                    Err(error) => return Err(format!("life {life}: {error}")),
                }
            }
            Err(OpenError::Disk(_)) if faulty => {}
            Err(error) => return Err(format!("life {life}: refused: {error}")),
        }
        disk.heal();
        if rng.u8(..3) > 0 {
            disk.cut_power();
            promises.through_kill = promises.through_power_cut;
        }
    }
    Ok(torn_tails)
}

/// Runs `seeds` seeds, or as many as `WORLDKEEP_LOG_SEEDS` says.
fn survives(seeds: u64, prepare_ahead: bool) {
    let seeds = std::env::var("WORLDKEEP_LOG_SEEDS").map_or(seeds, |text| text.parse().unwrap());
    let mut torn_tails = 0;
    for seed in 0..seeds {
        let outcome = std::panic::catch_unwind(|| simulate(seed, None, prepare_ahead));
        let outcome = outcome.unwrap_or(Err("panicked".to_owned()));
        torn_tails += outcome.unwrap_or_else(|why| panic!("seed {seed}: {why}"));
    }
    assert!(torn_tails as u64 > seeds, "only {torn_tails} crashes tore a write");
}

#[test]
fn no_crash_loses_a_commit_or_causes_a_refusal() {
    survives(600, false);
}

#[test]
fn no_crash_does_harm_while_a_thread_prepares_segments() {
    survives(100, true);
}

#[test]
fn a_disk_that_ignores_syncs_fails_the_check() {
    for lie in [Lie::FileSyncs(""), Lie::DirectorySyncs] {
        let caught = (0..20).filter(|&seed| simulate(seed, Some(lie), false).is_err()).count();
        assert!(caught >= 15, "{lie:?} was caught on only {caught} of 20 seeds");
    }
}

#[test]
fn the_first_failure_is_permanent_and_the_disk_is_left_alone() {
    // Twelve calls reach from a commit's write and sync through every step of a rotation.
    for healthy in 0..12 {
        for (kind, cause) in
            [(ErrorKind::StorageFull, "disk is full"), (ErrorKind::ReadOnlyFilesystem, "read-only")]
        {
            let disk = SimDisk::new(healthy, None);
            let (mut log, _, mut history) =
                replay(disk.shared(), Path::new("saves"), segments_of(4)).unwrap();
            disk.fail(healthy, 1, kind);
            let failure = (0..3)
                .find_map(|_| {
                    history.append(&mut log, 1, &[7; 5000]).and_then(|()| log.commit()).err()
                })
                .expect("the failure is reported")
                .to_string();
            assert!(failure.contains("saves") && failure.contains(cause), "{failure}");

            let calls = disk.calls();
            for later in [log.commit(), log.write(), log.seal(), history.append(&mut log, 1, b"")] {
                assert_eq!(later.unwrap_err().to_string(), failure);
            }
            drop(log);
            assert_eq!(disk.calls(), calls);
        }
    }
}

#[test]
fn frames_replayed_after_a_kill_survive_a_power_cut() {
    for seed in 0..20 {
        let disk = SimDisk::new(seed, None);
        let open = || replay(disk.shared(), Path::new("log"), segments_of(16)).unwrap();
        let (mut log, _, mut history) = open();
        history.append(&mut log, 1, &[1; 9000]).unwrap();
        log.write().unwrap();
        drop(log);
        assert_eq!(open().2, history, "seed {seed}");
        disk.cut_power();
        assert_eq!(open().2, history, "seed {seed}");
    }
}

#[test]
fn losing_the_newest_segment_is_noticed_however_its_hand_over_was_cut_off() {
    for seed in 0..120 {
        let disk = SimDisk::new(seed, None);
        let open = |disk: &SimDisk| replay(disk.shared(), Path::new("log"), segments_of(4));
        let (mut log, _, mut history) = open(&disk).unwrap();
        history.append(&mut log, 1, &[1; 5000]).unwrap();
        log.commit().unwrap();
        disk.fail(seed % 10, 1, ErrorKind::Other);
        assert!(log.seal().is_err(), "seed {seed}");
        drop(log);

        let (mut log, _, mut history) = open(&disk).unwrap();
        history.append(&mut log, 1, b"in the second segment").unwrap();
        log.commit().unwrap();
        disk.cut_power();
        let mut files = disk.files("log");
        files.retain(|name, _| !name.starts_with("0000000002-"));
        let opened = open(&SimDisk::holding("log", &files));
        assert!(matches!(opened, Err(OpenError::MissingSegment { .. })), "seed {seed}");
    }
}
