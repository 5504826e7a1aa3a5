//! Switching modules: all of it or none, with the module's own init and migration reducers.

use serde_json::json;
use worldkeep::txn::PublishError;
use worldkeep_module::host::{Host, HostError, Module};
use worldkeep_schema::Type::{String as Text, U8, U32};
use worldkeep_schema::{Data, IndexId, Reader, TableId, Trigger, Type};

use crate::stage::{Release, Stage, fields, table};

const T: TableId = TableId(0);

fn bytes_table() -> Release {
    Release::of([table("t", &[("a", U8)])])
}

fn inserting(release: Release, name: &str, trigger: Trigger, value: u8) -> Release {
    release.with(name, trigger, move |host, _| host.insert(T, &mut [value]))
}

/// The earlier rows of `t`, read one at a time, with their text parsed.
fn parsed_rows(host: &mut dyn Host) -> Result<Vec<(u32, u32)>, HostError> {
    let ty = Type::Struct { name: "Old".into(), fields: fields(&[("id", U32), ("level", Text)]) };
    let (ty, mut cursor, mut out) = (serde_json::to_string(&ty).unwrap(), 0, Vec::new());
    while host.read_previous("t", &ty, &mut cursor, 1, &mut out)? > 0 {}
    let mut reader = Reader::new(&out);
    let rows = std::iter::from_fn(|| <(u32, String)>::decode(&mut reader).ok());
    Ok(rows.map(|(id, level)| (id, level.parse().unwrap())).collect())
}

fn with_text_levels() -> (Release, Stage) {
    let old = Release::of([table("t", &[("id auto primary", U32), ("level", Text)])]);
    let mut stage = Stage::new(&old);
    stage.insert("t", [json!([0, "12"]), json!([0, "7"]), json!([0, "gone"])]);
    stage.delete("t", &json!([3, "gone"]));
    (old, stage)
}

#[test]
fn a_step_that_destroys_data_needs_the_flag() {
    let mut stage = Stage::new(&bytes_table());
    stage.insert("t", [json!([1])]);
    let refusal = stage.switch(&Release::of([]), "next", false, false).unwrap_err();
    assert_eq!(refusal.to_string(), "this would destroy data: drop table `t` (1 row)");
    stage.delete("t", &json!([1]));
    stage.switch(&Release::of([]), "next", false, false).unwrap();
    assert_eq!(stage.version().module(), Some("next"));
}

#[test]
fn a_migration_that_fails_or_panics_leaves_the_old_module_on_the_old_data() {
    let mut stage = Stage::new(&bytes_table());
    stage.insert("t", [json!([1])]);
    let new = Release::of([table("t", &[("a", U8)]), table("u", &[("a", U8)])]);
    let new = inserting(new, "a_fine", Trigger::Migrate, 2);
    let fails = new.clone().with("bad", Trigger::Migrate, |_, _| Err(HostError("no luck".into())));
    let panics = new.with("bad", Trigger::Migrate, |_, _| panic!("no luck"));
    for release in [fails, panics] {
        let error = stage.switch(&release, "next", false, true).unwrap_err();
        assert!(matches!(&error, PublishError::Reducer { reducer, why, .. }
            if reducer == "bad" && why.contains("no luck")));
        assert_eq!(stage.version().schema(), bytes_table().schema());
        assert_eq!(stage.version().module(), Some("v0"));
    }
    stage.insert("t", [json!([3])]);
    stage.restart();
    assert_eq!(stage.rows("t"), [json!([1]), json!([3])]);
}

#[test]
fn a_modules_migration_fills_a_column_from_the_earlier_rows() {
    let (old, mut stage) = with_text_levels();
    let new = Release::of([table("t", &[("id auto primary", U32), ("level", U32)])]);
    let new = new.with("parse", Trigger::Migrate, |host, _| {
        let rows = parsed_rows(host)?;
        rows.iter().try_for_each(|row| host.update(T, IndexId(0), &row.to_bytes()).map(drop))
    });
    let steps = [
        "!reset column `t.level` (2 rows) for the module's migration to fill: string cannot become u32",
        "add reducer `parse`",
        "run migration `parse`",
    ];
    assert_eq!(stage.publish(&new).unwrap(), steps);
    stage.restart();
    assert_eq!(stage.rows("t"), [json!([1, 12]), json!([2, 7])]);
    assert!(stage.call(parsed_rows).unwrap_err().contains("only a migration can read it"));
    assert!(stage.roll_back(&old).unwrap_err().contains("a rollback runs no migration reducer"));
}

#[test]
fn a_table_whose_key_is_left_to_the_migration_starts_empty_and_keeps_its_counter() {
    for key in ["level unique", "rank unique"] {
        let (_, mut stage) = with_text_levels();
        let new = Release::of([table("t", &[("id auto primary", U32), (key, U32)])]);
        let new = new.with("parse", Trigger::Migrate, |host, _| {
            parsed_rows(host)?.iter().try_for_each(|row| host.insert(T, &mut row.to_bytes()))
        });
        let steps = stage.publish(&new).unwrap();
        assert!(
            steps.iter().any(|step| step.starts_with("!empty table `t` (2 rows)")),
            "{steps:?}"
        );
        stage.restart();
        stage.insert("t", [json!([0, 1])]);
        assert_eq!(stage.rows("t"), [json!([1, 12]), json!([2, 7]), json!([4, 1])]);
    }
}

#[test]
fn init_runs_on_the_first_publish_and_each_later_migration_once_in_name_order() {
    let first = inserting(bytes_table(), "init", Trigger::Init, 1);
    let first = inserting(first, "from_before", Trigger::Migrate, 9);
    let second = inserting(first.clone(), "m2", Trigger::Migrate, 3);
    let second = inserting(second, "m1", Trigger::Migrate, 2);
    let mut stage = Stage::new(&first);
    assert_eq!(stage.publish(&second).unwrap()[2..], ["run migration `m1`", "run migration `m2`"]);
    stage.restart();
    assert_eq!(stage.publish(&second), Ok(Vec::new()));
    assert_eq!(stage.publish(&first).unwrap(), ["remove reducer `m1`", "remove reducer `m2`"]);
    assert_eq!(stage.roll_back(&second).unwrap(), ["add reducer `m1`", "add reducer `m2`"]);
    assert_eq!(stage.rows("t"), [json!([1]), json!([2]), json!([3])]);
}

#[test]
fn rollbacks_walk_back_through_the_modules_also_after_a_restart() {
    let mut stage = Stage::new(&bytes_table());
    for name in ["second", "third", "third"] {
        stage.switch(&bytes_table(), name, false, false).unwrap();
    }
    for expected in [("second", Some("v0")), ("v0", None)] {
        stage.roll_back(&bytes_table()).unwrap();
        stage.restart();
        assert_eq!((stage.version().module().unwrap(), stage.version().earlier_module()), expected);
    }
}
