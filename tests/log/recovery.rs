//! Each row of the recovery table in `docs/formats.md`.

use std::path::Path;

use fastrand::Rng;
use worldkeep::log::{Damage, Log, OpenError, Recovery};

use crate::history::{History, replay, segments_of};
use crate::sim_disk::{Files, SimDisk};

const BLOCK: usize = 4096;
const FRAME_HEADER: usize = 64;
const FIRST: &str = "0000000001-00000000000000000001.log";
const MIDDLE: &str = "0000000002-00000000000000000005.log";
const NEWEST: &str = "0000000003-00000000000000000009.log";
const UNBORN: &str = "0000000004-00000000000000000011.log";

/// The offset of a segment's `index`th write, when each takes one block.
const fn slot(index: usize) -> usize {
    (2 + index) * BLOCK
}

/// A log's files, to be harmed and reopened.
#[derive(Clone)]
struct Saved {
    files: Files,
    history: History,
}

impl Saved {
    fn empty() -> Saved {
        Saved { files: Files::new(), history: History::default() }
    }

    /// Three segments with 4, 4 and 2 commits of one transaction each.
    fn unsealed() -> Saved {
        Saved::empty().commit(10, 1)
    }

    fn sealed() -> Saved {
        Saved::unsealed().then(|log, _| log.seal().unwrap())
    }

    fn commit(self, count: usize, fill: u8) -> Saved {
        self.then(|log, history| {
            for _ in 0..count {
                history.append(log, 1, &[fill; 1000]).unwrap();
                log.commit().unwrap();
            }
        })
    }

    fn then(self, work: impl FnOnce(&mut Log, &mut History)) -> Saved {
        let disk = SimDisk::holding("log", &self.files);
        let (mut log, _, mut history) =
            replay(disk.shared(), Path::new("log"), segments_of(6)).unwrap();
        work(&mut log, &mut history);
        Saved { files: disk.files("log"), history }
    }

    fn edit(mut self, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Saved {
        change(self.files.entry(name.to_owned()).or_default());
        self
    }

    fn without(mut self, names: &[&str]) -> Saved {
        names.iter().for_each(|name| drop(self.files.remove(*name).unwrap()));
        self
    }

    /// Opens the log, and checks that a refusal touches nothing.
    fn open(&self) -> Result<(Recovery, History), OpenError> {
        let disk = SimDisk::holding("log", &self.files);
        let opened = replay(disk.shared(), Path::new("log"), segments_of(6));
        assert!(opened.is_ok() || disk.files("log") == self.files, "a refusal changed the files");
        opened.map(|(_, recovery, history)| (recovery, history))
    }

    /// Checks that exactly the first `frames` come back, and that the log works from there on.
    #[track_caller]
    fn starts_with(&self, frames: usize) -> Recovery {
        let (recovery, replayed) = self.open().unwrap();
        assert!(replayed.frames == self.history.frames[..frames], "replayed {replayed:?}");
        let longer = self.clone().commit(5, 9);
        let (again, replayed) = longer.open().unwrap();
        assert_eq!((again.torn_tail, replayed.frames.len()), (None, frames + 5));
        assert_eq!(replayed, longer.history);
        recovery
    }

    /// Checks for a refusal as damage, and returns its kind and its message.
    #[track_caller]
    fn is_damaged(&self, name: &str, at: usize) -> (Damage, String) {
        let error = self.open().unwrap_err();
        let OpenError::Damaged { file, offset, damage, .. } = &error else { panic!("{error}") };
        assert_eq!((file, *offset), (&Path::new("log").join(name), at as u64), "{error}");
        (*damage, error.to_string())
    }

    #[track_caller]
    fn is_misplaced(&self, name: &str) {
        let error = self.open().unwrap_err();
        let named =
            matches!(&error, OpenError::MisplacedSegment { file, .. } if file.ends_with(name));
        assert!(named, "{error}");
    }
}

#[test]
fn a_whole_log_replays_whether_sealed_or_not() {
    assert_eq!(Saved::empty().starts_with(0), Recovery::default());
    for saved in [Saved::unsealed(), Saved::sealed()] {
        assert!(saved.files.keys().eq([FIRST, MIDDLE, NEWEST, "started"]));
        assert_eq!(saved.starts_with(10).torn_tail, None);
    }
}

#[test]
fn reopening_and_sealing_a_sealed_log_changes_nothing() {
    let saved = Saved::sealed();
    assert!(saved.clone().then(|log, _| log.seal().unwrap()).files == saved.files);
}

#[test]
fn a_torn_last_write_is_dropped_and_reported() {
    let saved = Saved::unsealed().edit(NEWEST, |bytes| bytes[slot(1) + 512..].fill(0));
    assert_eq!(
        saved.starts_with(9).torn_tail.unwrap().to_string(),
        format!("dropped 512 bytes of an unfinished write at offset 12288 of log/{NEWEST}")
    );
}

#[test]
fn whole_frames_beyond_a_hole_are_dropped_and_never_come_back() {
    let saved = Saved::empty().then(|log, history| {
        for _ in 0..3 {
            history.append(log, 1, &[1; 1000]).unwrap();
            log.write().unwrap();
        }
    });
    let torn = saved.edit(FIRST, |bytes| bytes[slot(0)..slot(1)].fill(0));
    assert!(torn.starts_with(0).torn_tail.is_some());
    // The lost frame is written again byte for byte, which is the best chance the others have.
    torn.commit(1, 1).starts_with(1);
}

#[test]
fn a_write_that_lost_its_last_frame_without_trace_keeps_the_rest() {
    let saved = Saved::empty().then(|log, history| {
        history.append(log, 1, &[1; 512 - FRAME_HEADER]).unwrap();
        history.append(log, 1, &[2; 100]).unwrap();
        log.commit().unwrap();
    });
    saved.edit(FIRST, |bytes| bytes[slot(0) + 512..].fill(0)).starts_with(1);
}

#[test]
fn a_payload_that_imitates_frames_does_not_turn_a_torn_tail_into_damage() {
    let own = Saved::empty().commit(1, 1);
    let other = Saved::empty().commit(4, 1);
    // The other log's last frame lands on the very offset it had there.
    let mut payload = other.files[FIRST][slot(1) + FRAME_HEADER..slot(3) + 1100].to_vec();
    payload[8..][..BLOCK].copy_from_slice(&own.files[FIRST][slot(0)..slot(1)]);
    let saved = own.then(|log, history| {
        history.append(log, 1, &payload).unwrap();
        log.commit().unwrap();
    });
    assert_eq!(saved.files[FIRST][slot(3)..], other.files[FIRST][slot(3)..]);
    let torn = saved.edit(FIRST, |bytes| bytes[slot(1)..][..FRAME_HEADER].fill(0));
    assert!(torn.starts_with(1).torn_tail.is_some());
}

#[test]
fn damage_to_the_seal_or_a_successor_mark_costs_nothing() {
    let torn_seal = Saved::sealed().edit(NEWEST, |bytes| bytes[slot(2) + 20] ^= 1);
    assert!(torn_seal.starts_with(10).torn_tail.is_some());
    Saved::sealed().edit(MIDDLE, |bytes| bytes[BLOCK] ^= 1).starts_with(10);
}

#[test]
fn an_empty_or_half_made_newest_segment_starts_unaided() {
    let unborn = Saved::unsealed().then(|log, history| {
        history.append(log, 1, &[1; 3 * BLOCK]).unwrap();
        log.commit().unwrap();
    });
    let header = &unborn.files[UNBORN][..BLOCK];
    let whole = [header, &[0; 5 * BLOCK]].concat();
    let base =
        unborn.clone().without(&[UNBORN]).edit(NEWEST, |bytes| bytes[BLOCK..slot(0)].fill(0));
    for contents in [&[][..], &[0; 6 * BLOCK], &[0xAB; 700], &header[..30], header, &whole] {
        for name in [UNBORN, "spare"] {
            base.clone().edit(name, |bytes| bytes.extend(contents)).starts_with(10);
        }
    }
}

#[test]
fn other_files_are_ignored_and_kept() {
    let saved = Saved::sealed().edit("4-11.log", |bytes| bytes.push(1));
    saved.starts_with(10);
    assert_eq!(saved.commit(1, 1).files["4-11.log"], [1]);
}

#[test]
fn damage_to_a_durable_frame_is_refused_with_its_place_and_transactions() {
    type Harm = fn(&mut [u8]);
    let harms: [(Harm, Damage); 4] = [
        (|frame| frame[FRAME_HEADER + 900] ^= 1, Damage::Payload),
        (|frame| frame[28..32].fill(0xFF), Damage::FrameHeader),
        (|frame| frame[..512].fill(0), Damage::FrameHeader),
        (|frame| frame[512..1024].fill(0), Damage::Payload),
    ];
    // Vouched for by a later commit, by the seal, and by the next segment.
    let places = [
        (Saved::unsealed(), NEWEST, slot(0), "Transactions 9 to 10"),
        (Saved::sealed(), NEWEST, slot(1), "Transactions 10 to 10"),
        (Saved::unsealed(), MIDDLE, slot(3), "Transactions 8 to 8"),
    ];
    for (saved, name, offset, transactions) in places {
        for (harm, expected) in harms {
            let harmed = saved.clone().edit(name, |bytes| harm(&mut bytes[offset..]));
            let (damage, message) = harmed.is_damaged(name, offset);
            assert_eq!(damage, expected);
            for part in [name, &format!("offset {offset}"), transactions] {
                assert!(message.contains(part), "{message}");
            }
        }
    }
}

#[test]
fn a_damaged_segment_header_is_refused() {
    for name in [FIRST, MIDDLE, NEWEST] {
        let saved = Saved::sealed().edit(name, |bytes| bytes[..512].fill(0));
        assert_eq!(saved.is_damaged(name, 0).0, Damage::SegmentHeader);
    }
    let wiped = Saved::sealed().edit(NEWEST, |bytes| bytes.fill(0));
    assert_eq!(wiped.is_damaged(NEWEST, 0).0, Damage::SegmentHeader);
}

#[test]
fn a_truncated_segment_is_refused() {
    let sole = (Saved::empty().commit(2, 1), FIRST);
    for (saved, name) in [sole, (Saved::sealed(), MIDDLE), (Saved::sealed(), NEWEST)] {
        for length in [0, 40, slot(0), slot(1), slot(1) + 100] {
            let cut = saved.clone().edit(name, |bytes| bytes.truncate(length));
            assert_eq!(cut.is_damaged(name, length).0, Damage::Truncated);
        }
    }
}

#[test]
fn a_sealed_segment_that_outgrew_its_zeros_cannot_be_truncated_unseen() {
    let saved = Saved::empty().then(|log, history| {
        history.append(log, 1, &[1; 20 * BLOCK]).unwrap();
        log.seal().unwrap();
    });
    let cut = saved.edit(FIRST, |bytes| bytes.truncate(10 * BLOCK));
    assert_eq!(cut.is_damaged(FIRST, slot(0)).0, Damage::Truncated);
}

#[test]
fn a_missing_segment_is_refused_wherever_it_was() {
    let cases: [(&[&str], u64); 5] = [
        (&[FIRST], 1),
        (&[MIDDLE], 2),
        (&[NEWEST], 3),
        (&[MIDDLE, NEWEST], 2),
        (&[FIRST, MIDDLE, NEWEST], 1),
    ];
    for (names, first) in cases {
        let error = Saved::sealed().without(names).open().unwrap_err();
        let named =
            matches!(error, OpenError::MissingSegment { sequence, .. } if sequence == first);
        assert!(named, "{names:?}: {error}");
    }
}

#[test]
fn swapped_or_repeated_segments_are_refused() {
    let saved = Saved::sealed();
    let (middle, newest) = (saved.files[MIDDLE].clone(), saved.files[NEWEST].clone());
    let swapped = saved.clone().edit(MIDDLE, |bytes| bytes.clone_from(&newest));
    swapped.edit(NEWEST, |bytes| bytes.clone_from(&middle)).is_misplaced(MIDDLE);
    let twin = "0000000002-00000000000000000006.log";
    saved.edit(twin, |bytes| *bytes = middle).is_misplaced(twin);
}

#[test]
fn parts_of_a_copy_that_went_its_own_way_are_refused() {
    let shared = Saved::empty().commit(5, 1);
    let (ours, theirs) = (shared.clone().commit(5, 2), shared.commit(5, 3));
    ours.clone().edit(NEWEST, |bytes| bytes.clone_from(&theirs.files[NEWEST])).is_misplaced(NEWEST);
    let their_block = &theirs.files[MIDDLE][slot(2)..slot(3)];
    let spliced = ours.edit(MIDDLE, |bytes| bytes[slot(2)..slot(3)].copy_from_slice(their_block));
    assert_eq!(spliced.is_damaged(MIDDLE, slot(2)).0, Damage::Chain);
}

#[test]
fn a_segment_of_another_log_is_refused() {
    let other = Saved::sealed().commit(4, 1);
    for (name, from) in [(MIDDLE, MIDDLE), (NEWEST, NEWEST), (UNBORN, NEWEST)] {
        let mixed = Saved::sealed().edit(name, |bytes| bytes.clone_from(&other.files[from]));
        let error = mixed.open().unwrap_err();
        let named = matches!(&error, OpenError::ForeignSegment { file } if file.ends_with(name));
        assert!(named, "{error}");
    }
}

#[test]
fn a_newer_format_is_refused_even_in_a_segment_without_frames() {
    let mut header = Saved::sealed().files[FIRST][..BLOCK].to_vec();
    header[8] = 2;
    for name in [FIRST, NEWEST, UNBORN] {
        let error =
            Saved::sealed().edit(name, |bytes| bytes.clone_from(&header)).open().unwrap_err();
        assert!(matches!(error, OpenError::NewerFormat { version: 2, .. }), "{error}");
    }
}

#[test]
fn a_failed_apply_leaves_even_a_torn_tail_and_a_spare_untouched() {
    let saved = Saved::unsealed().edit(NEWEST, |bytes| bytes[slot(2)] = 1).edit("spare", |_| ());
    let disk = SimDisk::holding("log", &saved.files);
    let error = Log::open(disk.shared(), Path::new("log"), segments_of(6), |frame| {
        if frame.first_txn == 10 { Err("no such table".to_owned()) } else { Ok(()) }
    });
    let message = error.unwrap_err().to_string();
    for part in ["transaction 10", NEWEST, "no such table"] {
        assert!(message.contains(part), "{message}");
    }
    assert!(disk.files("log") == saved.files);
}

#[test]
fn flipping_any_byte_of_a_sealed_log_gives_the_same_frames_or_a_refusal() {
    const SEED: u64 = 1;
    let mut rng = Rng::with_seed(SEED);
    let mut saved = Saved::empty().then(|log, history| {
        for _ in 0..5 {
            for _ in 0..3 {
                history.append(log, rng.u32(..3), &vec![rng.u8(..); rng.usize(..200)]).unwrap();
            }
            log.commit().unwrap();
        }
        log.seal().unwrap();
    });
    let names: Vec<_> = saved.files.keys().cloned().collect();
    let mut refusals = 0;
    for name in names {
        for offset in 0..saved.files[&name].len() {
            let bits = rng.u8(1..);
            saved = saved.edit(&name, |bytes| bytes[offset] ^= bits);
            match saved.open() {
                Ok((_, replayed)) => {
                    assert_eq!(replayed, saved.history, "seed {SEED}: byte {offset} of {name}");
                }
                Err(_) => refusals += 1,
            }
            saved = saved.edit(&name, |bytes| bytes[offset] ^= bits);
        }
    }
    // Every byte of a frame and of the two segment headers matters, and no other.
    let frames: usize = saved.history.frames.iter().map(|frame| FRAME_HEADER + frame.2.len()).sum();
    assert_eq!(refusals, frames + 2 * 72, "seed {SEED}");
}
