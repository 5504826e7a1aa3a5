//! Compiled code is kept on disk, and used only if it is whole and the module's own.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use worldkeep::limits::WASM_CACHE_FILES_MAX;
use worldkeep::runtime::WasmOptions;
use worldkeep::txn::Strategy;

use crate::text::{PLAIN, Text};
use crate::world::{World, call, load, patient};

/// Loads a module that refuses every call with `word`, and checks that it does.
fn load_and_call(dir: &Path, word: &str) {
    let fields = format!("(data (i32.const 0) {word:?})");
    let run =
        format!("(call $reply (i32.const 0) (i32.const {})) (return (i32.const 1))", word.len());
    let wasm = Text { fields: &fields, run: &run, ..PLAIN }.wasm();
    let module = load(WasmOptions { cache_dir: Some(dir.into()), ..patient() }, &wasm);
    World::new(module, Strategy::Serial).refuse(call("run", ()), word);
}

fn only_file(dir: &Path) -> PathBuf {
    let files: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    let [file] = files.try_into().unwrap();
    file
}

#[test]
fn a_second_load_uses_the_file_of_the_first() {
    let dir = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| {
        load_and_call(&dir.path().join("new"), "apple");
        only_file(&dir.path().join("new")).metadata().unwrap().ino()
    });
    assert_eq!(first, second, "a compilation would have replaced the file");
}

#[test]
fn a_damaged_or_foreign_file_is_rebuilt() {
    let (dir, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    load_and_call(dir.path(), "apple");
    load_and_call(other.path(), "lemon");
    let file = only_file(dir.path());
    let (whole, foreign) = (fs::read(&file).unwrap(), fs::read(only_file(other.path())).unwrap());
    let mut altered = whole.clone();
    altered[whole.windows(5).position(|bytes| bytes == b"apple").unwrap()] = b'A';
    for bytes in [&altered, &whole[..whole.len() / 2], &[], &foreign] {
        fs::write(&file, bytes).unwrap();
        load_and_call(dir.path(), "apple");
        assert!(fs::read(only_file(dir.path())).unwrap() == whole);
    }
}

#[test]
fn a_cache_that_cannot_be_written_stops_no_load() {
    let file = tempfile::NamedTempFile::new().unwrap();
    load_and_call(&file.path().join("below_a_file"), "apple");
}

#[test]
fn the_cache_is_bounded_and_removes_only_its_own_files() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("notes.txt"), "").unwrap();
    for at in 0..WASM_CACHE_FILES_MAX + 5 {
        fs::write(dir.path().join(format!("{at}.compiled")), "").unwrap();
    }
    load_and_call(dir.path(), "apple");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), WASM_CACHE_FILES_MAX + 1);
    assert!(dir.path().join("notes.txt").exists());
}
