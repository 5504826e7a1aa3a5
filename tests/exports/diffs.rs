//! What a diff shows.

use std::fs;

use serde_json::json;
use worldkeep::ops::exports::{Contents, Format, diff};
use worldkeep_schema::{Data, Schema, TableId, Type};

use crate::folders::edit;
use crate::shop::{ITEM_HEADER, shop, with_file};
use crate::worlds::{assert_mentions, exported, read_alone, table, world};

fn text_from_shop(after: &Contents) -> String {
    diff(&shop().into(), after, usize::MAX).text(false)
}

#[test]
fn changes_are_shown_by_table_key_and_path() {
    let dir = exported(&shop(), Format::Json);
    for (file, from, to) in [
        ("hero.jsonl", "\"x\":-0.0", "\"x\":0"),
        ("hero.jsonl", "\"title\":null", "\"title\":\"\\u001b[2J\\u009b\""),
        ("hero.jsonl", "\"bag\":[{", "\"bag\":[[9,9],{"),
        ("hero.jsonl", "\"prey\":7", "\"prey\":8"),
        ("item.jsonl", "\"id\":1,", "\"id\":10,"),
        ("note.jsonl", "{\"text\":\"007\"}\n", ""),
        ("engine/timers.jsonl", "\"item\":2", "\"item\":1"),
    ] {
        edit(&dir.path().join(file), from, to);
    }
    assert_eq!(
        text_from_shop(&read_alone(dir.path()).unwrap()),
        r#"hero: 0 added, 0 removed, 2 changed
  ~ {"id":4} pos.x: -0.0 -> 0.0
  ~ {"id":4} title: null -> "\u001b[2J\u009b"
  ~ {"id":"18446744073709551615"} bag[0]: (nothing) -> {"item":9,"count":9}
  ~ {"id":"18446744073709551615"} mood.Chasing.prey: 7 -> 8
item: 1 added, 1 removed, 0 changed
  - {"id":1,"name":"Épée, long","price":1.5,"stock":-20,"sold":true}
  + {"id":10,"name":"Épée, long","price":1.5,"stock":-20,"sold":true}
note: 0 added, 1 removed, 0 changed
  - {"text":"007"}
$timer: 0 added, 0 removed, 1 changed
  ~ {"id":1} call.restock.item: 2 -> 1
counter item.id: 9 -> 10
"#
    );
}

#[test]
fn the_limit_cuts_the_list_and_not_the_counts() {
    let mut after =
        with_file("item.csv", format!("{ITEM_HEADER}\n2,Axe,7,8,false\n1,a,0,0,1")).unwrap();
    after.absent.clear();
    let found = diff(&shop().into(), &after, 1);
    let change = json!({ "kind": "changed", "key": { "id": 1 }, "field": "name", "before": "Épée, long", "after": "a" });
    assert_eq!(
        serde_json::to_value(&found.tables).unwrap(),
        json!([{ "table": "item", "added": 0, "removed": 0, "changed": 2, "changes": [change], "truncated": true }])
    );
    assert_mentions(&found.text(false), &["--all"]);
    let whole = diff(&shop().into(), &after, 5).tables.remove(0);
    assert_eq!((whole.changes.len(), whole.truncated), (5, false));
}

#[test]
fn long_values_are_shown_where_they_part() {
    let [before, after] = ["old", "new"].map(|end| {
        let row = format!("{ITEM_HEADER}\n1,{}{end},0,0,true", "é".repeat(500));
        Contents::from(with_file("item.csv", row).unwrap().version)
    });
    let found = diff(&before, &after, 9);
    assert_mentions(&found.text(false), &["name: ...éé", "éold\" -> ...éé", "énew\""]);
    assert!(found.text(false).len() < 250 && found.text(true).len() > 2000);
}

#[test]
fn rows_are_compared_across_a_change_of_schema() {
    let old = vec![
        table("unit", &[("id", Type::U8), ("hp", Type::U8), ("gone", Type::Bool)]),
        table("dropped", &[("id", Type::U8)]),
    ];
    let before = world(Schema { tables: old, reducers: vec![] }, |host| {
        for id in [10u8, 9, 200] {
            host.insert(TableId(0), &mut (id, 50u8, true).to_bytes()).unwrap();
        }
        host.insert(TableId(1), &mut [3]).unwrap();
    });
    let new = vec![
        table("fresh", &[("id", Type::U8)]),
        table("unit", &[("id", Type::I64), ("mana", Type::U8), ("hp", Type::U32)]),
    ];
    let after = world(Schema { tables: new, reducers: vec![] }, |host| {
        for (id, hp) in [(200i64, 50u32), (10, 300), (9, 0)] {
            host.insert(TableId(1), &mut (id, 1u8, hp).to_bytes()).unwrap();
        }
    });
    assert_eq!(
        diff(&before.into(), &after.into(), 9).text(false),
        r#"schema:
  - column unit.gone: bool
  ~ column unit.hp: u8 -> u32
  ~ column unit.id: u8 -> i64
  + column unit.mana: u8
  - table dropped: durable, private
  + table fresh: durable, private
dropped: 0 added, 1 removed, 0 changed
  - {"id":3}
unit: 0 added, 0 removed, 2 changed
  ~ {"id":9} hp: 50 -> 0
  ~ {"id":10} hp: 50 -> 300
"#
    );
}

#[test]
fn a_missing_file_is_neither_the_same_nor_a_loss_of_rows() {
    let dir = exported(&shop(), Format::Csv);
    fs::remove_file(dir.path().join("hero.csv")).unwrap();
    let after = read_alone(dir.path()).unwrap();
    assert_eq!(text_from_shop(&after), "hero: not compared, as one side has no file for it\n");
    assert!(!diff(&shop().into(), &after, 0).same);
}
