//! Files as Excel, Notepad and people's scripts save them.

use worldkeep::ops::exports::{DecimalMark, ReadOptions};

use crate::shop::{ITEM_HEADER, items, items_of, shop, with_file};
use crate::worlds::{all_rows, assert_mentions, assert_refused, import};

const CSV: &str =
    "id,name,price,stock,sold\n1,\"Épée, long\",1.5,-20,true\n2,Axe,1234.25,1000000,false\n";
const JSON: &str = r#"{"id":1,"name":"Épée, long","price":1.5,"stock":-20,"sold":true}
{"id":2,"name":"Axe","price":1234.25,"stock":1000000,"sold":false}
"#;

/// Into a shop with no items, so that a file which is passed over shows.
#[track_caller]
fn assert_reads(files: &[(&str, &[u8])], options: &ReadOptions) -> Vec<String> {
    let bare = with_file("item.jsonl", "").unwrap().version;
    let read = import(&bare, files, options).unwrap_or_else(|why| panic!("{why}"));
    assert_eq!(items_of(&read), items(), "{}", String::from_utf8_lossy(files[0].1));
    read.notes
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

#[test]
fn any_encoding_with_a_mark_and_any_line_end_is_read() {
    for (name, text) in [("item.csv", CSV), ("item.jsonl", JSON)] {
        for bytes in [
            format!("\u{feff}{text}").into(),
            utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
            text.replace('\n', "\r").into(),
            text.replace('\n', "\r\n\r\n  \r\n").into(),
            text.trim_end().into(),
        ] {
            assert_reads(&[(name, &bytes)], &ReadOptions::default());
        }
    }
}

#[test]
fn windows_1252_is_read_when_named_and_is_never_guessed() {
    let (bytes, ..) = encoding_rs::WINDOWS_1252.encode(CSV);
    assert_refused(with_file("item.csv", &bytes), &["line 2", "--encoding windows-1252"]);
    let options = ReadOptions { encoding: Some(encoding_rs::WINDOWS_1252), decimal: None };
    assert_reads(&[("item.csv", &bytes)], &options);
    // The files beside it that nobody has saved again are still UTF-8.
    assert_reads(&[("item.csv", format!("\u{feff}{CSV}").as_bytes())], &options);
    assert_reads(&[("item.jsonl", JSON.as_bytes())], &options);
}

#[test]
fn what_spreadsheets_make_of_a_table_is_read() {
    for text in [
        "id;name;price;stock;sold\n1;Épée, long;1,5;-20;TRUE\n2;Axe;1.234,25;1.000.000;FALSE\n",
        "id;name;price;stock;sold\n1;Épée, long;1,500;-20,00;1\n2;Axe;1\u{a0}234,25;1 000 000;0\n",
        "id\tname\tprice\tstock\tsold\n1\tÉpée, long\t1.5\t-20\tTrue\n2\tAxe\t1,234.25\t1,000,000\tno\n",
        "sep=:\nid:name:price:stock:sold\n1:Épée, long:1.5:-20:true\n2:Axe:1.23425E+03:1000000:false\n",
        "SOLD,Name,ID,Stock,Price\ntrue,\"Épée, long\",1,-20,1.5\nfalse,Axe,2,1000000,1234.25\n",
        " id , name,price,stock,sold\n 1 , \"Épée, long\" , 1.5 , -20 , true\n2, Axe ,1234.25,+1000000,false",
        ",id,name,price,stock,sold,,\n,,,,,,,\n,1,\"Épée, long\",1.5,-20,true,,\n,2,Axe,1234.25,1000000,false\n,,\n",
    ] {
        assert_eq!(
            assert_reads(&[("item.csv", text.as_bytes())], &ReadOptions::default()),
            [""; 0]
        );
    }
}

#[test]
fn a_title_is_skipped_aloud_and_a_row_above_the_header_is_refused() {
    let titled = format!("Items of the shop,,,,\n,,,,\n{CSV}");
    let notes = assert_reads(&[("item.csv", titled.as_bytes())], &ReadOptions::default());
    assert_mentions(&notes.concat(), &["item.csv, line 1", "above the header"]);
    let sorted = format!("3,Bow,1,1,true\n{CSV}");
    assert_refused(with_file("item.csv", sorted), &["line 1", "above the header"]);
}

#[test]
fn names_that_editors_give_are_matched_and_their_litter_is_ignored() {
    for (name, text) in
        [("ITEM.CSV", CSV), ("item.csv.txt", CSV), ("item.txt", CSV), ("Item.jsonl.TXT", JSON)]
    {
        let litter = ["~$item.csv", ".~lock.item.csv#", "item.csv.bak", "item.csv~", "Thumbs.db"];
        let mut files = vec![(name, text.as_bytes())];
        files.extend(litter.map(|name| (name, &b"\0"[..])));
        assert_reads(&files, &ReadOptions::default());
    }
}

#[test]
fn a_number_with_two_readings_is_refused_until_the_mark_is_known() {
    for (number, point, comma) in [("1,234", 1234.0, 1.234), ("1.234", 1.234, 1234.0)] {
        let text = format!("id;name;price;stock;sold\n1;a;2;0;true\n2;b;{number};0;true\n");
        assert_refused(with_file("item.csv", &text), &["line 3, column `price`", "--decimal"]);
        for (mark, expected) in [(DecimalMark::Point, point), (DecimalMark::Comma, comma)] {
            let options = ReadOptions { decimal: Some(mark), encoding: None };
            let read = import(&shop(), &[("item.csv", text.as_bytes())], &options).unwrap();
            assert_eq!(items_of(&read)[1].2, expected);
        }
    }
    let typed = format!("{ITEM_HEADER}\n1,a,0,1.000,true\n");
    assert_refused(with_file("item.csv", typed), &["column `stock`", "1000", "--decimal"]);
}

#[test]
fn a_value_that_excel_has_destroyed_is_refused_with_its_cause() {
    for (row, column) in [
        ("1,a,0,1.23457E+18,true", "stock"),
        ("1,a,0,\"1,23457E+18\",true", "stock"),
        ("1,a,0,1E+18,true", "stock"),
        ("1,a,0,1234567890123450000,true", "stock"),
        ("1,#NAME?,0,0,true", "name"),
    ] {
        let place = format!("line 2, column `{column}`");
        assert_refused(with_file("item.csv", format!("{ITEM_HEADER}\n{row}")), &[&place, "Excel"]);
    }
    let exact = format!("{ITEM_HEADER}\n1,a,0,'1234567890123450000,1\n2,b,0,1000000000000000000,1");
    let stocks = items_of(&with_file("item.csv", exact).unwrap()).into_iter().map(|item| item.3);
    assert!(stocks.eq([1_234_567_890_123_450_000, 10i64.pow(18)]));
}

#[test]
fn text_is_read_with_or_without_its_mark_and_with_real_line_breaks() {
    let typed = with_file("note.csv", "text\r\n=1+1\r\n'\r\n007\r\n\"two\r\nlines\"\r\n'007\r\n");
    assert_eq!(all_rows(&typed.unwrap().version), all_rows(&shop()));
}

#[test]
fn a_row_that_ends_early_is_filled_aloud() {
    let read = with_file("item.csv", "id,price,stock,sold,name\n1,0,0,true\n").unwrap();
    assert_eq!(items_of(&read), [(1, String::new(), 0.0, 0, true)]);
    assert_mentions(&read.notes.concat(), &["line 2", "ends early"]);
}

#[test]
fn json_from_other_programs_is_read_exactly() {
    let heroes = r#" {"mood": "idle", "ID": "4", "pos": [-0.0, "Infinity"], "title": null, "bag": [ ]},
{"id":18446744073709551615,"pos":{"y":-2,"x":0.1},"title":"","bag":[[1,5.0],[2,1]],"mood":{"Chasing":[7]}}"#;
    let timer = r#"{"id":1,"due":"2027-01-15T09:00:00.000001+01:00","period":60000000,"call":{"restock":[2]}}"#;
    for (name, text) in [("hero.jsonl", heroes), ("engine/timers.jsonl", timer)] {
        assert_eq!(all_rows(&with_file(name, text).unwrap().version), all_rows(&shop()));
    }
}
