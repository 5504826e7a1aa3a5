//! On real files: `verify` notices what matters, and `repair` does what it has announced.

use worldkeep::history::Moment;
use worldkeep::ops::{DataDir, Depth, Repair};
use worldkeep_schema::TxnId;

use crate::harm::{Harm, read_files, write_files};
use crate::sample::Sample;
use crate::session::{Record, WORLD, files_on, open};
use crate::sim_disk::{Files, SimDisk};

/// Verifies and repairs a world. `None` if nothing was found wrong with it.
fn repaired(files: &Files, record: &Record, context: &str) -> Option<Repair> {
    println!("{context}");
    let dir = tempfile::tempdir().unwrap();
    let (home, latest) = (dir.path().join("worlds/keep"), record.latest().txn().0);
    write_files(&home, files);
    let data = DataDir::lock(dir.path(), None).unwrap();
    let world = data.world("keep").unwrap();
    let (verdict, plan) = (world.verify(Depth::History).unwrap(), world.plan_repair().unwrap());
    assert!(read_files(&home) == *files, "looking changed the files");
    let start = open(&files_on(&SimDisk::holding(WORLD, files)));
    assert_eq!(verdict.txn, start.as_ref().ok().map(|opened| opened.version.txn().0));
    assert_eq!(verdict.problems.is_empty(), plan.problems.is_empty(), "{verdict:?}");
    if verdict.problems.is_empty() {
        assert!(verdict.txn == Some(latest) && start.unwrap().skipped.is_empty());
        return None;
    }
    match plan.loss {
        None => assert_eq!(plan.keeps_txn, latest),
        Some(loss) => {
            assert_eq!(loss.first_txn, plan.keeps_txn + 1);
            assert!(loss.last_txn.is_none_or(|last| last <= latest), "{loss:?}");
        }
    }

    let done = world.repair(&plan, None).unwrap();
    let verdict = world.verify(Depth::History).unwrap();
    assert_eq!(verdict.problems, [""; 0]);
    assert_eq!((verdict.txn, done.txn), (Some(plan.keeps_txn), plan.keeps_txn));
    record.check(&world.version_at(Moment::Latest).unwrap()).unwrap();
    let oldest = world.version_at(Moment::Oldest).unwrap();
    record.check(&oldest).unwrap();
    if let Some(txn) = plan.forgets_before {
        assert!(world.version_at(Moment::Txn(TxnId(txn - 2))).is_err());
    }

    let (now, aside) = (read_files(&home), read_files(&done.moved_to));
    for (name, before) in files {
        // A segment that is carried on gains a mark and frames where it had zeros.
        let has_grown = |now: &Vec<u8>| {
            now.len() >= before.len()
                && (before.iter().zip(now).enumerate())
                    .all(|(at, (old, new))| old == new || *old == 0 || (4096..8192).contains(&at))
        };
        if !now.get(name).is_some_and(has_grown) {
            assert!(aside.get(name) == Some(before), "{name} was not kept");
            assert!(plan.files.contains(&home.join(name)), "{name} was not announced");
        }
    }
    Some(plan)
}

fn repair_each_file(Sample { files, record }: &Sample) {
    assert!(repaired(files, record, "sound").is_none());
    for (name, bytes) in files.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        // In a plain segment: the version, the header, the first frame's payload. In the others:
        // the version or a length, the data, and the checksum.
        let last = if name.ends_with(".log") { 8192 + 66 } else { bytes.len() - 1 };
        let flips = [9, 40, last].map(|at| Harm::Flip(at, 4));
        for harm in
            flips.into_iter().chain([Harm::CutTo(bytes.len() / 2), Harm::CutTo(0), Harm::Delete])
        {
            let plan =
                repaired(&harm.done_among(files, name), record, &format!("{harm:?} in {name}"));
            // Nothing needs the last delta of a generation, and nothing says that it was there.
            let is_harmless = matches!(harm, Harm::Delete) && name.ends_with("delta.snap");
            assert!(plan.is_some() || is_harmless, "it went unnoticed");
            assert!(name.starts_with("log/") || plan.is_none_or(|plan| plan.loss.is_none()));
        }
    }
}

#[test]
fn damage_to_any_file_of_a_young_world_is_noticed_and_repaired() {
    repair_each_file(&Sample::young(1));
}

#[test]
fn damage_to_any_file_of_an_old_world_is_noticed_and_repaired() {
    repair_each_file(&Sample::old(1));
}

#[test]
fn a_snapshot_of_another_world_is_set_aside_and_nothing_is_lost() {
    let others =
        [Sample::young(2), Sample::young(2).saved_again("Ed"), Sample::old(2).saved_again("Hal")];
    for own in [Sample::young(1), Sample::old(1)] {
        for other in &others {
            let (mut files, name) = (own.files.clone(), other.newest("full.snap"));
            files.insert(name.clone(), other.files[&name].clone());
            assert_eq!(repaired(&files, &own.record, &name).unwrap().loss, None);
        }
    }
}

#[test]
fn a_segment_of_another_world_costs_only_its_own_transactions() {
    let (mut own, other) = (Sample::young(1), Sample::young(2));
    let name = own.newest(".log");
    own.files.insert(name.clone(), other.files[&name].clone());
    let plan = repaired(&own.files, &own.record, &name).unwrap();
    assert_eq!((plan.keeps_txn, plan.forgets_before), (13, None));
}

#[test]
fn an_older_copy_of_the_log_gives_way_to_the_newer_snapshot() {
    let once = Sample::young(1).saved_again("Ed");
    for later in [once.clone(), once.saved_again("Flo")] {
        let Sample { files, record } = later.with_folder_of("log/", &Sample::young(1).files);
        let plan = repaired(&files, &record, "an older log").unwrap();
        assert_eq!(plan.keeps_txn, record.latest().txn().0);
        assert_eq!(plan.forgets_before, Some(plan.keeps_txn + 1));
    }
}

#[test]
fn an_older_log_under_a_damaged_snapshot_is_kept_and_the_loss_is_named() {
    let mixed = Sample::young(1).saved_again("Ed").with_folder_of("log/", &Sample::young(1).files);
    let files = Harm::Flip(20, 1).done_among(&mixed.files, &mixed.newest(".snap"));
    let loss = repaired(&files, &mixed.record, "both").unwrap().loss.unwrap();
    assert_eq!((loss.first_txn, loss.last_txn), (15, Some(15)));
}

#[test]
fn without_its_log_folder_a_world_goes_back_to_its_newest_snapshot() {
    let Sample { files, record } = Sample::young(1).with_folder_of("log/", &Files::new());
    let plan = repaired(&files, &record, "no log").unwrap();
    assert_eq!((plan.keeps_txn, plan.loss.unwrap().last_txn), (11, None));
}

#[test]
fn a_hole_in_old_history_costs_the_past_before_it_and_no_transaction() {
    let Sample { mut files, record } = Sample::young(1);
    files.retain(|name, _| !name.starts_with("log/0000000002-"));
    let plan = repaired(&files, &record, "a hole").unwrap();
    assert!(plan.loss.is_none() && plan.forgets_before.is_some());
}

#[test]
fn with_nothing_to_start_from_a_repair_refuses_and_changes_nothing() {
    let (dir, Sample { files, .. }) =
        (tempfile::tempdir().unwrap(), Sample::old(1).with_folder_of("snapshots/", &Files::new()));
    let home = dir.path().join("worlds/keep");
    write_files(&home, &files);
    let data = DataDir::lock(dir.path(), None).unwrap();
    let refusal = data.world("keep").unwrap().plan_repair().err().unwrap().to_string();
    assert!(refusal.contains("nothing can be kept"), "{refusal}");
    assert!(read_files(&home) == files);
}
