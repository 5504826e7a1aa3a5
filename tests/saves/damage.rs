//! Damage anywhere in any file gives the right world, or a refusal that changes nothing.

use std::fs;

use worldkeep::history::{Moment, Past, Retention};
use worldkeep::ops::{Image, backup};
use worldkeep_schema::TxnId;

use crate::game::Likeness;
use crate::harm::Harm;
use crate::sample::Sample;
use crate::session::{Session, WORLD, files_on, open};
use crate::sim_disk::{Files, SimDisk};
use crate::simulation::alone;

/// Harms each file in every way. Returns how many starts succeeded and how many were refused.
fn harm_each_file(Sample { files, record }: &Sample, stride: usize) -> (usize, usize) {
    let (sound, latest) = (SimDisk::holding(WORLD, files), Likeness::of(record.latest()));
    let (mut opened, mut refused) = (0, 0);
    for (name, bytes) in files {
        // The moment for which this file is the one to read: just after the number in its name.
        let number = name.split(['-', '.']).nth(1).map_or(1, |txn| txn.parse().unwrap());
        let (&txn, then) = record.versions.range(number..).next().unwrap();
        let then = Likeness::of(then);
        for harm in Harm::each(bytes, stride) {
            let (disk, context) = (sound.copy(), format!("{harm:?} in {name}"));
            disk.put(&format!("{WORLD}/{name}"), harm.done_to(bytes));
            if let Ok(found) = Past::new(files_on(&disk)).version_at(Moment::Txn(TxnId(txn))) {
                Likeness::of(&found).check(&then).expect(&context);
            }
            match open(&files_on(&disk)) {
                Ok(world) => {
                    Likeness::of(&world.version).check(&latest).expect(&context);
                    opened += 1;
                }
                Err(error) => {
                    assert!(name.starts_with("log/"), "{context}: {error}");
                    assert!(disk.files(WORLD) == harm.done_among(files, name), "{context}");
                    refused += 1;
                }
            }
        }
    }
    (opened, refused)
}

#[test]
fn no_flipped_cut_or_missing_file_gives_another_world() {
    // Every byte takes too long for each run, so it is asked for.
    let stride = if std::env::var_os("WORLDKEEP_EVERY_BYTE").is_some() { 1 } else { 13 };
    for sample in [Sample::young(1), Sample::old(1)] {
        let (opened, refused) = alone(|| harm_each_file(&sample, stride));
        println!("{opened} opened, {refused} refused");
        assert!(opened > 500 && refused > 30, "{opened} opened, {refused} refused");
    }
}

#[test]
fn no_flipped_byte_in_the_tail_of_the_log_gives_another_world() {
    let Sample { files, record } = &Sample::young(1);
    let (sound, latest) = (SimDisk::holding(WORLD, files), Likeness::of(record.latest()));
    let tail = files.iter().rev().filter(|(name, _)| name.ends_with(".log")).take(2);
    alone(|| {
        for (name, bytes) in tail {
            for harm in Harm::each(bytes, 1) {
                let disk = sound.copy();
                disk.put(&format!("{WORLD}/{name}"), harm.done_to(bytes));
                if let Ok(world) = open(&files_on(&disk)) {
                    assert!(Likeness::of(&world.version) == latest, "{harm:?} in {name}");
                }
            }
        }
    });
}

#[test]
fn every_flipped_byte_and_every_cut_of_a_backup_is_refused() {
    let (dir, version) = (tempfile::tempdir().unwrap(), Sample::young(1).record.latest().clone());
    let (path, image) = (dir.path().join("keep.backup"), Image { version, modules: Vec::new() });
    backup::save(&path, |out| backup::write("keep", &image, out)).unwrap();
    Likeness::of(&backup::read(&path).unwrap().image.version)
        .check(&Likeness::of(&image.version))
        .unwrap();
    let bytes = fs::read(&path).unwrap();
    for harm in (0..bytes.len()).flat_map(|at| [Harm::Flip(at, 1 << (at % 8)), Harm::CutTo(at)]) {
        // A new file each time, since truncating one makes some file systems flush it.
        fs::remove_file(&path).unwrap();
        fs::write(&path, harm.done_to(&bytes).unwrap()).unwrap();
        let refusal = backup::read(&path).err().unwrap_or_else(|| panic!("{harm:?} passed"));
        assert!(refusal.to_string().contains("keep.backup"), "{refusal}");
    }
}

#[track_caller]
fn assert_refused(files: &Files, cause: &str) {
    let disk = SimDisk::holding(WORLD, files);
    let refusal = open(&files_on(&disk)).err().expect("it opened").to_string();
    assert!(refusal.contains(cause), "{refusal}");
    assert!(Past::new(files_on(&disk)).version_at(Moment::Latest).is_err());
    assert!(disk.files(WORLD) == *files);
}

#[test]
fn files_from_elsewhere_or_from_earlier_are_refused() {
    let (earlier, later) = (Sample::young(1), Sample::young(1).saved_again("Ed"));
    assert_refused(
        &later.clone().with_folder_of("snapshots/", &Sample::young(2).files).files,
        "another history",
    );
    assert_refused(&later.clone().with_folder_of("log/", &Files::new()).files, "is missing");
    assert_refused(&Files::new(), "holds no log");
    assert_refused(&later.with_folder_of("log/", &earlier.files).files, "is missing");
}

#[test]
fn an_older_log_is_refused_even_if_the_snapshot_that_gives_it_away_is_damaged() {
    let mixed = Sample::young(1).saved_again("Ed").with_folder_of("log/", &Sample::young(1).files);
    assert_refused(
        &Harm::Flip(20, 1).done_among(&mixed.files, &mixed.newest(".snap")),
        "is missing",
    );
}

#[test]
fn a_damaged_snapshot_is_not_overwritten_even_if_its_segment_is_made_again() {
    let sample = Sample::young(1).saved_again("Ed");
    let (snapshot, mut logs) =
        (sample.newest(".snap"), sample.files.keys().filter(|name| name.ends_with(".log")));
    // Without the mark that points to it, the snapshot's empty segment passes for a leftover.
    let files = Harm::Flip(4096, 1).done_among(&sample.files, logs.nth_back(1).unwrap());
    let files = Harm::Flip(20, 1).done_among(&files, &snapshot);
    let after =
        Sample { files: files.clone(), ..sample }.then(|session| drop(session.snapshot().unwrap()));
    assert!(after.files[&snapshot] == files[&snapshot]);
}

fn expire_all(session: &mut Session<'_>) {
    _ = session.keeper.expire(Retention { age: None, bytes: Some(0) }, session.record.now);
}

#[test]
fn retention_relies_on_no_damaged_or_foreign_snapshot() {
    let [own, foreign] = [1, 2].map(|salt| Sample::old(salt).saved_again("Hal"));
    let middle = own.files.keys().filter(|name| name.ends_with(".snap")).nth_back(1).unwrap();
    for bytes in
        [Harm::Flip(20, 1).done_to(&own.files[middle]).unwrap(), foreign.files[middle].clone()]
    {
        let mut sample = own.clone();
        sample.files.insert(middle.clone(), bytes);
        let sample = sample.then(expire_all);
        // Without it and the newest, there must still be one to start from.
        let files = Harm::Delete.done_among(&sample.files, &sample.newest(".snap"));
        let disk = SimDisk::holding(WORLD, &Harm::Delete.done_among(&files, middle));
        assert_eq!(open(&files_on(&disk)).unwrap().version.txn(), sample.record.latest().txn());
    }
}

#[test]
fn retention_relies_on_no_snapshot_whose_name_is_not_durable() {
    for seed in 0..60 {
        let mut sample = Sample::young(1);
        let disk = SimDisk::new(seed, None);
        sample
            .files
            .iter()
            .for_each(|(name, bytes)| disk.put(&format!("{WORLD}/{name}"), Some(bytes.clone())));
        let mut session = Session::new(open(&files_on(&disk)).unwrap(), &mut sample.record);
        session.keeper.start_generation();
        disk.fail(seed % 20, 1, std::io::ErrorKind::Other);
        _ = session.snapshot();
        disk.heal();
        expire_all(&mut session);
        disk.cut_power();
        let files = disk.files(WORLD);
        for name in files.keys().filter(|name| name.ends_with(".snap")) {
            let disk = SimDisk::holding(WORLD, &Harm::Delete.done_among(&files, name));
            assert!(open(&files_on(&disk)).is_ok(), "seed {seed}: the world rests on {name}");
        }
    }
}
