//! Each automatic change to a schema, and its reverse.

use serde_json::{Value, json};
use worldkeep_module::host::{Module, Selection};
use worldkeep_schema::Type::{self, F32, I8, String as Text, U8, U16, U32, U64};
use worldkeep_schema::{Data, GridDef, Latest, TableDef, TableId, TableKind, Variant};

use crate::schema_histories::check_indexes;
use crate::stage::{Release, Stage, fields, json_rows, table};

fn one(columns: &[(&str, Type)]) -> Release {
    Release::of([table("t", columns)])
}

fn filled(release: &Release, rows: Value) -> Stage {
    let mut stage = Stage::new(release);
    stage.insert("t", rows.as_array().unwrap().clone());
    stage
}

fn record(list: &[(&str, Type)]) -> Type {
    Type::Struct { name: "Record".into(), fields: fields(list) }
}

fn choice(variants: &[(&str, &[(&str, Type)])]) -> Type {
    let each = variants.iter().map(|(n, f)| Variant { name: (*n).into(), fields: fields(f) });
    Type::Enum { name: "Choice".into(), variants: each.collect() }
}

/// Publishes `new` over `old`, then returns to `old` both by a rollback and by a publish.
#[track_caller]
fn there_and_back(old: &Release, before: Value, new: &Release, after: Value, steps: &[&str]) {
    for go_back in [Stage::roll_back, Stage::publish] {
        let mut stage = filled(old, before.clone());
        let kept = stage.version().clone();
        assert_eq!(stage.publish(new).unwrap(), steps);
        assert_eq!(json!(stage.rows(&new.schema().tables[0].name)), after);
        check_indexes(&mut stage);
        stage.restart();
        go_back(&mut stage, old).unwrap();
        assert_eq!(json!(stage.rows("t")), before);
        check_indexes(&mut stage);
        stage.restart();
        assert_eq!(json!(json_rows(&kept, "t")), before);
    }
}

#[test]
fn added_columns_start_at_their_default_or_zero_or_number_the_rows() {
    let mut new =
        table("t", &[("n auto unique", U16), ("a primary", U8), ("z", U32), ("s ordered", Text)]);
    new.columns[3].default = Some("hi".to_owned().to_bytes());
    let steps = [
        "add column `t.n` (u16), numbering the rows",
        "add column `t.z` (u32)",
        "add column `t.s` (string)",
        "add index `t.n`, unique on (n)",
        "add index `t.s`, ordered on (s)",
    ];
    let after = json!([[1, 4, 0, "hi"], [2, 9, 0, "hi"]]);
    there_and_back(
        &one(&[("a primary", U8)]),
        json!([[4], [9]]),
        &Release::of([new]),
        after,
        &steps,
    );
}

#[test]
fn renaming_widening_and_reordering_keep_the_rows() {
    let old = one(&[("id primary", I8), ("hp ordered", U32)]);
    let new = table("u was:t", &[("health was:hp ordered", U64), ("id primary", Type::I64)]);
    let steps = [
        "rename table `t` to `u`",
        "rename column `u.hp` to `health`",
        "change column `u.health` from u32 to u64",
        "change column `u.id` from i8 to i64",
        "reorder the columns of `u`",
        "rename index `u.hp` to `health`",
    ];
    let (before, after) = (json!([[1, 70], [-1, 80]]), json!([[70, 1], [80, -1]]));
    there_and_back(&old, before, &Release::of([new]), after, &steps);
}

#[test]
fn nested_types_gain_fields_and_variants_and_become_optional() {
    let point = record(&[("x", U8), ("y", U8)]);
    let old = one(&[
        ("p unique", point.clone()),
        ("e ordered", choice(&[("A", &[]), ("B", &[])])),
        ("o", point.clone()),
    ]);
    let new = one(&[
        ("p unique", record(&[("y", U16), ("tag", Text), ("x", U8)])),
        ("e ordered", choice(&[("A", &[]), ("B", &[]), ("C", &[("text", Text)])])),
        ("o", Type::Option(point.into())),
    ]);
    let steps = [
        "change column `t.p` to the new Record",
        "add field `t.p.tag` (string)",
        "change column `t.e` to the new Choice",
        "change column `t.o` from Record to Option<Record>",
    ];
    let before = json!([[{"x": 1, "y": 2}, "B", {"x": 3, "y": 4}]]);
    let after = json!([[{"x": 1, "y": 2, "tag": ""}, "B", {"x": 3, "y": 4}]]);
    there_and_back(&old, before, &new, after, &steps);
}

#[test]
fn keys_grids_and_settings_change_and_leave_the_rows_alone() {
    let old = one(&[("a primary", U32), ("b", U32), ("x", F32), ("y", F32)]);
    let mut new = table("t", &[("a auto unique", U32), ("b primary", U32), ("x", F32), ("y", F32)]);
    new.grid = Some(GridDef { x: "x".into(), y: "y".into(), space: None, cell: 4.0 });
    (new.public, new.columns[2].latest) = (true, Some(Latest { quantum: Some(0.5) }));
    let steps = [
        "make table `t` public",
        "turn auto-increment on for `t.a`",
        "send `t.x` as latest, in steps of 0.5",
        "change index `t.a` to unique on (a)",
        "add index `t.b`, the primary key on (b)",
        "add the grid of `t`",
    ];
    let rows = json!([[1, 2, 0.5, 1.0], [2, 1, 90.0, 1.0], [3, 3, -2.0, 2.0]]);
    there_and_back(&old, rows.clone(), &Release::of([new]), rows, &steps);
}

#[test]
fn rename_widen_drop_and_a_new_variant_at_once_keep_the_data() {
    let (two, three) =
        (choice(&[("A", &[]), ("B", &[])]), choice(&[("C", &[]), ("A", &[]), ("B", &[])]));
    let old = one(&[("nick", Text), ("gold", U32), ("junk", U8), ("class", two)]);
    let mut stage = filled(&old, json!([["ada", 7, 1, "B"]]));
    let steps = stage.publish(&one(&[("name was:nick", Text), ("gold", U64), ("class", three)]));
    assert_eq!(steps.unwrap()[0], "!drop column `t.junk` (1 row)");
    stage.insert("t", [json!(["bo", 1u64 << 40, "C"])]);
    stage.restart();
    assert_eq!(stage.rows("t"), [json!(["ada", 7, "B"]), json!(["bo", 1u64 << 40, "C"])]);
}

#[test]
fn a_table_that_was_filled_and_dropped_replays_and_only_saved_rows_count_as_lost() {
    let mut stage = Stage::new(&Release::of([]));
    let cache = TableDef { kind: TableKind::Transient, ..table("cache", &[("a", U8)]) };
    let tables = [table("t", &[("a", U8)]), table("empty", &[("a", U8)]), cache];
    assert_eq!(stage.publish(&Release::of(tables)).unwrap()[0], "add table `t`");
    stage.insert("t", [json!([1]), json!([2])]);
    stage.insert("cache", [json!([1])]);
    assert_eq!(
        stage.publish(&Release::of([])).unwrap(),
        ["!drop table `t` (2 rows)", "drop table `empty` (0 rows)", "drop table `cache` (1 row)"]
    );
    stage.restart();
    assert!(stage.version().table_named("t").is_none());
}

#[test]
fn what_cannot_be_done_is_refused_with_the_row_and_the_next_step() {
    let old = one(&[("id primary", U32), ("v", U32)]);
    let mut stage = Stage::new(&old);
    let rows = stage.insert("t", (1..=9000).map(|id| json!([id, id / 20])));
    let mut refusal = |columns: &[(&str, Type)]| stage.publish(&one(columns)).unwrap_err();
    assert_eq!(
        refusal(&[("id primary", U32), ("v", U8)]),
        "table `t`: column `v`: the row with id = 5120 has v = 256: 256 does not fit u8; change \
         that row first"
    );
    for key in ["v unique", "v primary"] {
        assert_eq!(
            refusal(&[("id", U32), (key, U32)]),
            "table `t`: index `v` cannot be unique, since several rows have v = 0; remove the \
             duplicates first"
        );
    }
    assert_eq!(
        refusal(&[("id primary", U32), ("v", Text)]),
        "table `t`: column `v`: u32 cannot become string; write a migration reducer that fills it"
    );
    assert!(refusal(&[("n auto", U8)]).contains("u8 cannot number 9000 rows"));
    assert!(refusal(&[("slug unique", Text)]).contains("write a migration reducer"));
    assert!(refusal(&[("a was:v", U32), ("b was:v", U32)]).contains("both renamed from `v`"));
    assert!(refusal(&[("id was:v", U32)]).contains("the world has both"));
    assert!(refusal(&[]).contains("at least one column"));
    assert_eq!((stage.version().schema(), stage.rows("t")), (old.schema(), rows));
}

#[test]
fn a_rename_acts_once_however_long_it_stays_in_the_source() {
    let plain = one(&[("a", U8), ("b", U8)]);
    let mut stage = filled(&plain, json!([[1, 2]]));
    let swapped = one(&[("a was:b", U8), ("b was:a", U8)]);
    stage.publish(&swapped).unwrap();
    assert_eq!(stage.rows("t"), [json!([2, 1])]);
    let steps = stage.publish(&one(&[("a was:b", U8), ("b was:a", U8), ("c was:gone", U8)]));
    assert_eq!(steps.unwrap(), ["add column `t.c` (u8)"]);
    assert_eq!(stage.rows("t"), [json!([2, 1, 0])]);
    stage.roll_back(&swapped).unwrap();
    stage.roll_back(&plain).unwrap();
    assert_eq!(stage.rows("t"), [json!([1, 2])]);

    // The old name is free for a new column, which a rollback must not take for the old one.
    stage.publish(&one(&[("old_a was:a", U8), ("a", Text), ("b", U8)])).unwrap();
    assert_eq!(stage.rows("t"), [json!([1, "", 2])]);
    stage.roll_back(&plain).unwrap();
    stage.restart();
    assert_eq!(stage.rows("t"), [json!([1, 2])]);
}

#[test]
fn no_id_is_used_twice_across_changes_and_restarts() {
    let mut stage = Stage::new(&one(&[("id auto primary", U32), ("serial auto", U16)]));
    stage.insert("t", (0..99).map(|_| json!([0, 0])));
    stage.insert("t", [json!([0, 500])]);
    stage.delete("t", &json!([100, 500]));
    let columns = [("new", U8), ("number was:serial auto", U64), ("id auto primary", U32)];
    stage.publish(&one(&columns)).unwrap();
    stage.restart();
    assert_eq!(stage.insert("t", [json!([0, 0, 0])]), [json!([0, 501, 101])]);

    stage.delete("t", &json!([0, 501, 101]));
    stage.publish(&one(&[("id primary", U32), ("number", U64)])).unwrap();
    stage.insert("t", [json!([100, 900])]);
    stage.publish(&one(&[("number auto", U64), ("id auto primary", U32)])).unwrap();
    stage.restart();
    assert_eq!(stage.insert("t", [json!([0, 0])]), [json!([901, 102])]);
}

#[test]
fn a_change_of_kind_gives_the_same_durable_rows_and_counters_on_replay() {
    let of_kind = |kind| {
        let id = if kind == TableKind::Event { "id" } else { "id auto" };
        Release::of([TableDef { kind, ..table("t", &[(id, U32)]) }])
    };
    let mut stage = filled(&of_kind(TableKind::Durable), json!([[0], [0]]));
    let steps = stage.publish(&of_kind(TableKind::Transient)).unwrap();
    assert_eq!(steps, ["!make table `t` transient (2 rows kept until the next restart)"]);
    assert_eq!(stage.insert("t", [json!([0])]), [json!([3])]);
    stage.checked_replay();
    let steps = stage.publish(&of_kind(TableKind::Durable)).unwrap();
    assert_eq!(steps, ["make table `t` durable (3 rows dropped, as at a restart)"]);
    stage.restart();
    assert_eq!(stage.insert("t", [json!([0])]), [json!([4])]);
    let steps = stage.publish(&of_kind(TableKind::Event)).unwrap();
    assert_eq!(steps[0], "!make table `t` an event table (1 row dropped)");
    stage.publish(&of_kind(TableKind::Durable)).unwrap();
    stage.restart();
    stage.insert("t", [json!([0])]);
    assert_eq!(stage.rows("t"), [json!([5])]);
}

#[test]
fn what_has_not_changed_is_shared_and_an_added_column_is_stored_once() {
    let old = one(&[("p", record(&[("x", U32), ("y", U32)]))]);
    let mut stage = Stage::new(&old);
    stage.insert("t", (0..1024).map(|at| json!([[at, at]])));
    let before = stage.version().clone();
    let (same, steps) = before.migrate(old.schema()).unwrap();
    assert!(std::ptr::eq(same.schema(), before.schema()) && steps.is_empty());

    let new = one(&[("p", record(&[("x", U64), ("y", U32)])), ("n", U32), ("s", Text)]);
    let after = before.migrate(new.schema()).unwrap().0;
    let [old, new] =
        [&before, &after].map(|v| v.table_named("t").unwrap().rows().collect::<Vec<_>>());
    assert!(old.iter().zip(&new).all(|(old, new)| std::ptr::eq(old.leaf(1), new.leaf(1))));
    assert!([2, 3].iter().all(|&leaf| std::ptr::eq(new[0].leaf(leaf), new[512].leaf(leaf))));
}

#[test]
fn indexes_built_over_many_rows_go_on_shrinking_and_growing() {
    let rows = |ids: std::ops::Range<u32>| ids.map(|id| json!([id * 3, id % 77]));
    let mut stage = Stage::new(&one(&[("id", U32), ("v", U32)]));
    stage.insert("t", rows(0..9000));
    stage.publish(&one(&[("id primary", U64), ("v ordered", U32)])).unwrap();
    check_indexes(&mut stage);
    assert_eq!(stage.call(|host| host.delete_where(TableId(0), Selection::All, 8900)), Ok(8900));
    stage.insert("t", rows(9000..19_000));
    check_indexes(&mut stage);
}
