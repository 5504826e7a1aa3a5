//! An export's folder as a whole: replacing it, counters, modules, and what is absent.

use std::fs;
use std::path::Path;

use worldkeep::history::wasm_name;
use worldkeep::limits::{SPREADSHEET_CELL_CHARS_MAX, SPREADSHEET_ROWS_MAX};
use worldkeep::ops::exports::{Contents, ExportOptions, Folder, Format, ReadOptions, diff, export};
use worldkeep::store::Version;
use worldkeep_schema::{Schema, Type};

use crate::shop::{ITEM_HEADER, shop, with_file};
use crate::worlds::{
    all_rows, assert_mentions, assert_refused, exported, import, read_alone, table, world,
};

const FORCED: ExportOptions = ExportOptions { format: Format::Csv, force: true };

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn edit(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert_mentions(&text, &[from]);
    fs::write(path, text.replacen(from, to, 1)).unwrap();
}

fn bytes_world() -> Version {
    world(Schema { tables: vec![table("byte", &[("value", Type::U8)])], reducers: vec![] }, |_| {})
}

#[test]
fn force_removes_the_earlier_export_and_only_moves_other_files() {
    let dir = exported(&shop(), Format::Json);
    fs::write(dir.path().join("taxes.csv"), "mine").unwrap();
    let unforced = export("other", &bytes_world(), &[], dir.path(), ExportOptions::default());
    assert_refused(unforced, &["not empty", "--force"]);
    assert_eq!(names_in(dir.path()).len(), 6);

    let notes = export("other", &bytes_world(), &[], dir.path(), FORCED).unwrap().notes;
    assert_mentions(&notes.concat(), &["set-aside-1"]);
    assert_eq!(names_in(dir.path()), ["byte.csv", "engine", "set-aside-1", "world.json"]);
    assert_eq!(names_in(&dir.path().join("engine")), ["connections.csv", "timers.csv"]);
    assert_eq!(names_in(&dir.path().join("set-aside-1")), ["taxes.csv"]);
    assert_eq!(read_alone(dir.path()).unwrap().version.schema(), bytes_world().schema());
}

#[test]
fn a_table_with_no_file_keeps_its_rows_and_an_empty_file_empties_one() {
    let (read, mut expected) = (with_file("note.jsonl", "").unwrap(), all_rows(&shop()));
    expected[2].clear();
    assert_eq!(all_rows(&read.version), expected);
    assert_eq!(read.absent, ["item", "hero", "$timer", "$connection"]);
}

#[test]
fn a_counter_is_the_greatest_of_the_worlds_the_exports_and_the_ids() {
    let item_counter = |base: &Version, in_manifest: &str, id: u32| {
        let dir = exported(&shop(), Format::Csv);
        edit(
            &dir.path().join("world.json"),
            "\"item.id\": 9",
            &format!("\"item.id\": {in_manifest}"),
        );
        fs::write(dir.path().join("item.csv"), format!("{ITEM_HEADER}\n{id},a,0,0,true")).unwrap();
        let folder = Folder::open(dir.path()).unwrap();
        let read = folder.read(base, &ReadOptions::default()).unwrap();
        let empty = Contents::from(folder.empty_world().unwrap().unwrap());
        diff(&empty, &read, 0).counters.iter().find(|c| c.counter == "item.id").unwrap().after
    };
    let empty = Version::new(shop().schema().clone()).unwrap();
    assert_eq!(item_counter(&shop(), "0", 1), 9);
    assert_eq!(item_counter(&shop(), "\"40\"", 1), 40);
    assert_eq!(item_counter(&shop(), "40", 70), 70);
    assert_eq!(item_counter(&empty, "3", 1), 3);
    assert_eq!(item_counter(&empty, "0", 5), 5);
}

#[test]
fn a_modules_file_comes_back_and_is_checked() {
    let modules = [(wasm_name(b"\0asm"), b"\0asm".to_vec())];
    let hash = modules[0].0.strip_prefix("sha256:").unwrap();
    let dir = tempfile::tempdir().unwrap();
    export("shop", &shop(), &modules, dir.path(), FORCED).unwrap();
    edit(&dir.path().join("world.json"), "\"test\"", &format!("\"{}\"", modules[0].0));
    let folder = Folder::open(dir.path()).unwrap();
    assert_eq!(folder.modules().unwrap(), modules);
    fs::write(dir.path().join(format!("engine/{hash}.wasm")), "other").unwrap();
    assert_refused(folder.modules(), &["not the module that was exported"]);
}

#[test]
fn what_excel_would_cut_is_warned_of_and_what_it_has_cut_is_refused() {
    let long = format!("text\n{}", "a".repeat(SPREADSHEET_CELL_CHARS_MAX + 1));
    let dir = tempfile::tempdir().unwrap();
    let notes = |world: &Version| export("w", world, &[], dir.path(), FORCED).unwrap().notes;
    assert_eq!(notes(&shop()), [""; 0]);
    let wordy = with_file("note.csv", long).unwrap().version;
    assert_mentions(&notes(&wordy).concat(), &["do not save note.csv from Excel"]);

    let rows = |count: usize| format!("value\n{}", "1\n".repeat(count));
    let text = rows(SPREADSHEET_ROWS_MAX + 5);
    let tall = import(&bytes_world(), &[("byte.csv", text.as_bytes())], &ReadOptions::default());
    assert_mentions(&notes(&tall.unwrap().version).concat(), &["do not save byte.csv from Excel"]);
    fs::write(dir.path().join("byte.csv"), rows(SPREADSHEET_ROWS_MAX - 1)).unwrap();
    assert_refused(read_alone(dir.path()), &["exported with 1048581 rows", "Excel"]);
}
