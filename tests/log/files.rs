//! The log on real files, through io_uring and through pwrite.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use fastrand::Rng;
use worldkeep::limits::{FRAME_BYTES_MAX, WRITE_BYTES_MAX};
use worldkeep::log::{DirLock, Disk, FileDisk, Frame, IoMode, LogOptions, OpenError, WriteError};

use crate::history::{History, replay, segments_of};

fn disks() -> Vec<Arc<dyn Disk>> {
    let mut disks: Vec<Arc<dyn Disk>> = vec![Arc::new(FileDisk::new(IoMode::Pwrite).unwrap())];
    match FileDisk::new(IoMode::Uring) {
        Ok(disk) => disks.push(Arc::new(disk)),
        Err(error) => eprintln!("skipping io_uring: {error}"),
    }
    disks
}

#[test]
fn modes_parse_as_they_print_and_auto_prefers_io_uring() {
    for mode in [IoMode::Auto, IoMode::Uring, IoMode::Pwrite] {
        assert_eq!(mode.to_string().parse::<IoMode>().unwrap(), mode);
    }
    assert!("aio".parse::<IoMode>().unwrap_err().to_string().contains("auto, uring or pwrite"));
    let best = FileDisk::new(IoMode::Uring).map_or(IoMode::Pwrite, |disk| disk.mode());
    assert_eq!(FileDisk::new(IoMode::default()).unwrap().mode(), best);
}

#[test]
fn each_mode_reads_and_continues_what_the_other_wrote() {
    let tmpfs = tempfile::tempdir_in("/dev/shm").ok();
    for (seed, root) in (0..).zip([tempfile::tempdir().unwrap()].into_iter().chain(tmpfs)) {
        let mut rng = Rng::with_seed(seed);
        let dir = root.path().join("not/yet/there");
        let options = LogOptions { prepare_ahead: true, ..segments_of(32) };
        let mut history = History::default();
        for disk in disks().into_iter().cycle().take(5) {
            let (mut log, recovery, replayed) = replay(disk, &dir, options).unwrap();
            assert_eq!((recovery.torn_tail, &replayed), (None, &history), "seed {seed}");
            for _ in 0..60 {
                history.append_any(&mut log, &mut rng).unwrap();
                match rng.u8(..6) {
                    0 => log.commit().unwrap(),
                    1 => log.write().unwrap(),
                    2 => log.seal().unwrap(),
                    _ => {}
                }
            }
            log.commit().unwrap();
        }
        assert!(fs::read_dir(&dir).unwrap().count() > 4, "seed {seed}: too few rotations");
    }
}

#[test]
fn a_frame_may_be_larger_than_a_segment_and_than_one_write() {
    let mut payload = vec![0; WRITE_BYTES_MAX + 5000];
    Rng::with_seed(0).fill(&mut payload);
    for disk in disks() {
        let dir = tempfile::tempdir().unwrap();
        let open = || replay(disk.clone(), dir.path(), LogOptions::default()).unwrap();
        let (mut log, _, mut history) = open();
        for payload in [b"before", &payload[..], b"after"] {
            history.append(&mut log, 1, payload).unwrap();
        }
        log.seal().unwrap();
        drop(log);
        assert_eq!(open().2, history);
    }
}

#[test]
fn a_group_costs_one_sync_and_an_idle_log_none() {
    for disk in disks() {
        let dir = tempfile::tempdir().unwrap();
        let (mut log, _, mut history) = replay(disk, dir.path(), LogOptions::default()).unwrap();
        let start = log.stats();
        let cost = |log: &worldkeep::log::Log| {
            (log.stats().syncs - start.syncs, log.stats().bytes_written - start.bytes_written)
        };
        log.seal().unwrap();
        (0..10).for_each(|_| history.append(&mut log, 1, &[1; 100]).unwrap());
        assert_eq!(cost(&log), (0, 0));
        log.commit().unwrap();
        log.commit().unwrap();
        assert_eq!(cost(&log), (1, 4096));
        history.append(&mut log, 1, b"async").unwrap();
        log.write().unwrap();
        assert_eq!(cost(&log), (1, 8192));
        log.commit().unwrap();
        assert_eq!(cost(&log), (2, 8192));
        log.seal().unwrap();
        log.seal().unwrap();
        assert_eq!(cost(&log), (3, 12288));
    }
}

#[test]
fn a_tiny_world_stays_tiny_over_many_restarts() {
    let dir = tempfile::tempdir().unwrap();
    for disk in disks().into_iter().cycle().take(20) {
        let (mut log, _, mut history) = replay(disk, dir.path(), LogOptions::default()).unwrap();
        history.append(&mut log, 1, b"hello").unwrap();
        log.seal().unwrap();
    }
    let sizes = fs::read_dir(&dir).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert_eq!(sizes.sum::<u64>(), 1 << 20);
}

#[test]
fn a_bad_frame_is_rejected_and_the_log_carries_on() {
    let dir = tempfile::tempdir().unwrap();
    let open = || replay(disks().remove(0), dir.path(), LogOptions::default()).unwrap();
    let (mut log, _, mut history) = open();
    let gap = log.append(Frame { first_txn: 2, txn_count: 1, payload: b"" });
    assert!(matches!(gap, Err(WriteError::OutOfOrder { expected: 1, found: 2 })));
    let payload = &vec![0; FRAME_BYTES_MAX + 1];
    let huge = log.append(Frame { first_txn: 1, txn_count: 1, payload });
    assert!(matches!(huge, Err(WriteError::TooLarge { .. })));
    history.append(&mut log, 1, b"fine").unwrap();
    log.commit().unwrap();
    drop(log);
    assert_eq!(open().2, history);
}

#[test]
fn real_files_are_judged_as_simulated_ones_are() {
    for disk in disks() {
        let dir = tempfile::tempdir().unwrap();
        let open = || replay(disk.clone(), dir.path(), segments_of(8));
        let (mut log, _, mut history) = open().unwrap();
        for _ in 0..2 {
            history.append(&mut log, 1, &[1; 100]).unwrap();
            log.commit().unwrap();
        }
        drop(log);
        let path = dir.path().join("0000000001-00000000000000000001.log");
        let whole = fs::read(&path).unwrap();
        let flipped = |offset: usize| {
            let mut bytes = whole.clone();
            bytes[offset] ^= 1;
            bytes
        };
        for damaged in [flipped(2 * 4096 + 70), Vec::new()] {
            fs::write(&path, &damaged).unwrap();
            assert!(matches!(open(), Err(OpenError::Damaged { .. })));
            assert!(fs::read(&path).unwrap() == damaged);
        }
        fs::write(&path, flipped(3 * 4096 + 70)).unwrap();
        let (_, recovery, _) = open().unwrap();
        assert_eq!((recovery.last_txn, recovery.torn_tail.unwrap().offset), (1, 3 * 4096));
    }
}

/// Runs itself as a child, which writes until it is killed or its files reach the size limit.
#[test]
fn what_was_written_outlives_a_kill_and_a_file_size_limit() {
    const NAME: &str = "files::what_was_written_outlives_a_kill_and_a_file_size_limit";
    if let Ok(dir) = std::env::var("WORLDKEEP_LOG_CHILD_DIR") {
        let mode = std::env::var("WORLDKEEP_LOG_CHILD_MODE").unwrap().parse().unwrap();
        return write_until_stopped(Path::new(&dir), mode);
    }
    // The shell counts in units of 512 bytes. This limit cuts a write short inside a block.
    for (mode, limit) in ["auto", "pwrite"].into_iter().flat_map(|m| [(m, "unlimited"), (m, "131")])
    {
        let dir = tempfile::tempdir().unwrap();
        let mut child = Command::new("sh")
            .args(["-c", "trap '' XFSZ; ulimit -f $0; exec \"$@\"", limit])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", NAME, "--nocapture"])
            .env("WORLDKEEP_LOG_CHILD_DIR", dir.path())
            .env("WORLDKEEP_LOG_CHILD_MODE", mode)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let lines: Vec<_> = output.by_ref().take(60).collect();
        child.kill().unwrap();
        child.wait().unwrap();
        let written = lines.iter().filter(|line| line.ends_with("written")).count();
        let failed = lines.iter().any(|line| line.contains(".log: File too large"));
        assert!(written >= 20 && failed == (limit != "unlimited"), "{mode}: {lines:?}");

        let _lock = DirLock::acquire(dir.path()).unwrap();
        let (_, recovery, _) = replay(disks().remove(0), dir.path(), segments_of(8)).unwrap();
        assert!(recovery.last_txn >= written as u64, "{mode}: {recovery:?} of {written}");
    }
}

fn write_until_stopped(dir: &Path, mode: IoMode) {
    let _lock = DirLock::acquire(dir).unwrap();
    let disk = Arc::new(FileDisk::new(mode).unwrap());
    let (mut log, _, mut history) = replay(disk, dir, segments_of(8)).unwrap();
    for txn in 0..10_000 {
        history.append(&mut log, 1, &vec![1; if txn == 20 { 100_000 } else { 5000 }]).unwrap();
        match if txn % 4 == 0 { log.commit() } else { log.write() } {
            Ok(()) => println!("written"),
            Err(error) => return println!("{error}"),
        }
    }
}
