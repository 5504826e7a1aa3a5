//! What an import refuses, and that it says where.

use worldkeep::limits::{CSV_CELLS_MAX, ROW_BYTES_MAX};
use worldkeep::ops::exports::ReadOptions;

use crate::shop::{ITEM_HEADER, shop, with_file};
use crate::worlds::{assert_refused, import};

#[test]
fn a_bad_csv_row_is_named_by_file_line_and_column() {
    for (row, column, cause) in [
        ("x,b,0,0,true", "id", "expected a whole number (u32), found `x`"),
        (",b,0,0,true", "id", "found nothing"),
        ("-1,b,0,0,true", "id", "0 to 4294967295"),
        ("2,b,0,9223372036854775808,true", "stock", "-9223372036854775808 to 9223372036854775807"),
        ("2,b,0,2.5,true", "stock", "whole number"),
        ("2,b,1e999,0,true", "price", "outside f64's range"),
        ("2,b,NaN:0x1,0,true", "price", "expected a number"),
        ("2,b,$5,0,true", "price", "expected a number"),
        ("2,b,0,0,maybe", "sold", "true or false"),
        ("2,\\N,0,0,true", "name", "not optional"),
        ("1,b,0,0,true", "id", "duplicate primary key: line 2 also has id = 1"),
        ("2,\"a\nb\",0,0,true", "name", r#"duplicate unique key: line 2 also has name = "a\nb""#),
        ("2,\"b,0,0,true\n3,c,0,0,true", "name", "never closed"),
        ("2,\"b\"c,0,0,true", "name", "follows a closing quote"),
    ] {
        let text = format!("{ITEM_HEADER}\r\n1,\"a\r\nb\",0,0,true\r\n\r\n{row}\r\n");
        let place = format!("item.csv, line 5, column `{column}`: ");
        assert_refused(with_file("item.csv", text), &[&place, cause]);
    }
}

#[test]
fn a_bad_header_or_shape_is_refused() {
    for (text, cause) in [
        ("id,name,price,stok,sold", "line 1: there is no column `stok`; did you mean `stock`?"),
        ("Title\nid;name;price;sold", "line 2, column `stock`: the header lacks it"),
        ("id,name,price,stock,sold,ID", "in the header twice"),
        ("1,a,0,0,true", "expected the header `id,name,price,stock,sold`"),
        ("", "expected the header"),
        ("id,name,price,stock,sold\n1,a,1,5,0,true", "line 2: cell 6 holds `true`"),
        ("i\0d\0", "zero byte"),
        (&format!("{ITEM_HEADER}\n{}", ",".repeat(CSV_CELLS_MAX)), "more than 16384 cells"),
    ] {
        assert_refused(with_file("item.csv", text), &[cause]);
    }
}

#[test]
fn a_bad_json_row_is_named_by_file_line_and_path() {
    let good = r#"{"id":1,"pos":{"x":0,"y":0},"title":null,"bag":[],"mood":"Idle"}"#;
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    for (part, edited, cause) in [
        ("\"id\":1", "\"id\":1,\"id\":2", ", column `id`: it is given twice"),
        ("\"y\":0", "\"y\":0,\"x\":1", ", column `pos.x`: it is given twice"),
        ("\"title\":null,", "", ", column `title`: it is missing"),
        ("\"title\"", "\"titel\"", ": there is no column `titel`; did you mean `title`?"),
        ("null", "5", ", column `title`: expected text in quotes"),
        ("\"id\":1", "\"id\":null", ", column `id`: expected a whole number"),
        (
            "\"id\":1",
            "\"id\":1.8446744073709552e+19",
            ", column `id`: `1.8446744073709552e+19` has",
        ),
        ("\"y\":0", "\"y\":1e39", ", column `pos.y`: 1e39 is outside f32's range"),
        ("[]", "[[1,1],[1,256]]", ", column `bag[1].count`: 256 is outside u8's range"),
        ("[]", &deep, ", column `bag[0].item`: expected a whole number"),
        ("\"Idle\"", "\"\\u001b[2J\"", ", column `mood`: there is no Mood `\\u001b[2J`"),
        ("\"Idle\"", "\"Chasing\"", ", column `mood.Chasing.prey`: it is missing"),
        ("\"Idle\"}", "\"Idle\"", ": not valid JSON at character 63"),
        (
            "\"Idle\"",
            "“Idle”",
            ": not valid JSON at character 58: expected value; JSON needs straight",
        ),
        ("\"y\":0", "\"y\":NaN", ": not valid JSON at character 26: expected value; JSON has null"),
        (good, "[", ": expected one JSON object on each line"),
        (good, good, ", column `id`: duplicate primary key: line 1 also has id = 1"),
    ] {
        let text = format!("{good}\n\n{}\n", good.replace(part, edited));
        assert_refused(with_file("hero.jsonl", text), &[&format!("hero.jsonl, line 3{cause}")]);
    }
}

#[test]
fn a_row_may_be_as_large_as_a_reducers_and_no_larger() {
    let note = |bytes| with_file("note.csv", format!("text\n{}", "a".repeat(bytes)));
    // Its length takes four bytes.
    assert_eq!(note(ROW_BYTES_MAX - 4).unwrap().version.table_named("note").unwrap().len(), 1);
    assert_refused(note(ROW_BYTES_MAX - 3), &["line 2", "limit of 16777216 bytes"]);
}

#[test]
fn a_timer_must_name_a_scheduled_reducer_and_fit_it() {
    for (period, call, cause) in [
        (0, r#""fill""#, "column `call`: there is no scheduled reducer `fill`"),
        (0, r#"{"restock":{"item":"x"}}"#, "column `call.restock.item`: expected a whole number"),
        (0, r#""restock""#, "column `call.restock.item`: it is missing"),
        (999, r#"{"restock":[1]}"#, "column `period`: it must be 0"),
        (-1, r#"{"restock":[1]}"#, "column `period`: it must be 0"),
    ] {
        let line = format!(r#"{{"id":1,"due":0,"period":{period},"call":{call}}}"#);
        assert_refused(with_file("engine/timers.jsonl", line), &["timers.jsonl, line 1", cause]);
    }
}

#[test]
fn every_file_must_be_for_one_table() {
    let manifest = br#"{"format_version": 2, "new": true}"#;
    for (name, bytes, cause) in [
        ("items.jsonl", &b""[..], "there is no durable table `items`; did you mean `item`?"),
        ("spark.jsonl", b"", "there is no durable table `spark`"),
        ("Note.csv", b"text", "note.jsonl: this and Note.csv are both for `note`"),
        ("item.xlsx", b"PK", "item.xlsx: a table's file is named TABLE.jsonl or TABLE.csv"),
        ("world.json", manifest, "its format is version 2"),
        ("world.json", b"{\n\"format_version\": 1,,", "world.json, line 2: at character 21"),
    ] {
        let files = [("note.jsonl", &b""[..]), (name, bytes)];
        assert_refused(import(&shop(), &files, &ReadOptions::default()), &[cause]);
    }
    assert_refused(import(&shop(), &[], &ReadOptions::default()), &["holds no TABLE.jsonl"]);
}
