//! A world that an earlier build wrote, which every later one must open.
//!
//! `fixtures/format-1.zst` holds the files of `Sample::young` and a backup. It is never written
//! again: a new format gets a new file beside it, from the ignored test here.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use worldkeep::history::Moment;
use worldkeep::ops::{DataDir, Depth, Image, backup};
use worldkeep::store::Version;
use worldkeep_schema::{Bytes, Data, Reader, Timestamp, TxnId};

use crate::game::{self, batch};
use crate::harm::write_files;
use crate::sample::{Sample, enlist};
use crate::session::{WORLD, files_on, open};
use crate::sim_disk::{Files, SimDisk};

const BACKUP: &str = "keep.backup";

fn format_1() -> Files {
    let plain = zstd::decode_all(&include_bytes!("fixtures/format-1.zst")[..]).unwrap();
    let files = Vec::<(String, Bytes)>::from_bytes(&plain).unwrap();
    files.into_iter().map(|(name, bytes)| (name, bytes.0)).collect()
}

#[test]
#[ignore = "writes a file"]
fn write_a_new_fixture() {
    let Sample { mut files, record } = Sample::young(1);
    let image = Image { version: record.latest().clone(), modules: Vec::new() };
    backup::write("keep", &image, files.entry(BACKUP.into()).or_default()).unwrap();
    let files: Vec<_> = files.into_iter().map(|(name, bytes)| (name, Bytes(bytes))).collect();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-fixture.zst");
    fs::write(&path, zstd::encode_all(&files.to_bytes()[..], 19).unwrap()).unwrap();
    println!("copy {} to tests/saves/fixtures", path.display());
}

/// A table's rows, read by the schema that was saved with them.
fn rows(version: &Version, name: &str) -> Vec<Value> {
    let (_, table) = version.tables().find(|(_, table)| table.def().name == name).unwrap();
    let decode = |row: worldkeep::store::Row<'_>| {
        let mut bytes = Vec::new();
        row.encode(&mut bytes);
        let (mut reader, columns) = (Reader::new(&bytes), table.def().columns.iter());
        columns.map(|c| worldkeep_schema::json::decode(&c.ty, &mut reader).unwrap()).collect()
    };
    table.rows().map(decode).collect()
}

#[track_caller]
fn assert_is_the_last_world(version: &Version) {
    assert_eq!(version.modules(), ["first", "second"]);
    assert_eq!(
        json!(rows(version, "hero")),
        json!([
            [1, "Ada", 7, 0, 3, { "x": 4.5, "y": -0.25 }, 3, ["ADA", "é"]],
            [2, "Bo", 7, 70, -2, { "x": -3.0, "y": -0.25 }, null, ["BO", "é"]],
            [4, "Di", 0, 0, 0, { "x": 0.0, "y": -0.25 }, 0, ["DI", "é"]],
        ])
    );
    let tiles = rows(version, "tile");
    assert_eq!(tiles.len(), 520);
    assert_eq!(
        json!([0, 1, 100, 500, 519].map(|at| &tiles[at])),
        json!([[0, 2, 0], [1, 1, null], [100, 1, 1], [500, 2, 5], [519, 1, null]])
    );
    assert_eq!(
        json!(rows(version, "altar")),
        json!([["00000000000000000000000000000000", "340282366920938463463374607431768211453"]])
    );
    assert_eq!(
        json!(rows(version, "$timer")),
        json!([
            [1, 64_000_000, 0, "pay", "010000000100"],
            [2, 3_604_000_000u64, 3_600_000_000u64, "pay", "010000000200"]
        ])
    );
}

#[test]
fn it_has_every_kind_of_file() {
    for ending in [".log", ".log.zst", "full.snap", "delta.snap", ".backup"] {
        assert!(format_1().keys().any(|name| name.ends_with(ending)), "{ending}");
    }
}

#[test]
fn it_opens_from_each_snapshot_and_from_the_log_alone() {
    let mut files = format_1();
    for snapshot in [Some(11), Some(6), None] {
        let opened = open(&files_on(&SimDisk::holding(WORLD, &files))).unwrap();
        assert_eq!((opened.snapshot, opened.skipped), (snapshot.map(TxnId), vec![]));
        assert_eq!(
            (opened.version.txn(), opened.version.time()),
            (TxnId(14), Timestamp(11_000_000))
        );
        assert_is_the_last_world(&opened.version);
        let newest = files.keys().rfind(|name| name.ends_with(".snap")).cloned();
        files.retain(|name, _| Some(name) != newest.as_ref());
    }
}

#[test]
fn it_verifies_and_is_read_at_past_moments_and_from_its_backup() {
    let dir = tempfile::tempdir().unwrap();
    let home = dir.path().join("worlds/keep");
    write_files(&home, &format_1());
    let data = DataDir::lock(dir.path(), None).unwrap();
    let world = data.world("keep").unwrap();
    assert_eq!(world.verify(Depth::History).unwrap().problems, [""; 0]);
    for (moment, txn, expected) in [
        ("oldest", 1, json!([])),
        ("3", 3, json!([["Ada", 0], ["Bo", 0]])),
        ("1970-01-01T00:00:04.5Z", 6, json!([["Ada", 0], ["Bo", 0], ["Cy", 0]])),
        ("9", 9, json!([["Ada", 500], ["Bo", 0]])),
        ("10", 10, json!([["Ada", 0], ["Bo", 0]])),
        ("12", 12, json!([["Ada", 0], ["Bo", 70]])),
    ] {
        let then = world.version_at(moment.parse().unwrap()).unwrap();
        let gold = if txn < 8 { 2 } else { 3 };
        let purses: Value =
            rows(&then, "hero").iter().map(|hero| json!([hero[1], hero[gold]])).collect();
        assert_eq!((then.txn().0, purses), (txn, expected), "{moment}");
    }
    let restored = backup::read(&home.join(BACKUP)).unwrap();
    assert_eq!((restored.label.txn, restored.label.rows), (14, 524));
    assert_is_the_last_world(&restored.image.version);

    // The number of the hero who was dismissed, 3, is not drawn again.
    let mut executor = game::executor(world.version_at(Moment::Txn(TxnId(11))).unwrap());
    executor.run(&batch(executor.version(), Timestamp(0), &[enlist("Ed", 1)]));
    assert_eq!(rows(executor.version(), "hero")[2][0], 4);
}
