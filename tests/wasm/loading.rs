//! A module that cannot run is refused when it is loaded, with the cause and the next step.

use worldkeep::limits::WASM_BYTES_MAX;
use worldkeep::runtime::{WasmOptions, WasmRuntime};

use crate::text::{PLAIN, Text, invoke};
use crate::world::assert_has;

#[track_caller]
fn assert_refused(wasm: &[u8], cause: &str) {
    let loaded = WasmRuntime::new(WasmOptions::default()).unwrap().load(wasm);
    assert_has(&loaded.err().expect(cause).to_string(), cause);
}

fn edited(from: &str, to: &str) -> Vec<u8> {
    wat::parse_str(PLAIN.source().replace(from, to)).unwrap()
}

#[test]
fn other_files_are_refused() {
    assert_refused(b"", "not a WebAssembly module");
    assert_refused(b"\x7fELF", "not a WebAssembly module");
    assert_refused(&PLAIN.wasm()[..100], "not valid WebAssembly");
    assert_refused(&vec![0; WASM_BYTES_MAX + 1], "the limit is 64 MiB");
    assert_refused(&Text { fields: "(memory 1)", ..PLAIN }.wasm(), "not valid WebAssembly");
}

#[test]
fn a_missing_or_mistyped_export_is_named() {
    for name in ["memory", "start_v1", "describe", "reserve", "call", "kernel"] {
        assert_refused(&edited(&format!("{name}\")"), "other\")"), name);
    }
    let mistyped = edited("(param i32 i32) )", "(param i32 f32) )");
    assert_refused(&mistyped, "must export a function `worldkeep_kernel(i32, i32)`");
    assert_refused(&edited("start_v1", "start_v12"), "ABI version 12 and this server version 1");
}

#[test]
fn imports_from_elsewhere_are_refused_with_a_hint() {
    for (import, cause) in [
        (
            r#""env" "connect" (func)"#,
            "`connect` from `env`, but modules reach no files or sockets",
        ),
        (r#""wasi_snapshot_preview1" "path_open" (func)"#, "That is WASI"),
        (r#""__wbindgen_placeholder__" "__wbg_now" (func)"#, "That is wasm-bindgen"),
        (r#""env" "seed" (global i32)"#, "`seed` from `env`"),
        (r#""worldkeep" "wk_open" (func)"#, "wk_open"),
        (r#""worldkeep" "wk_count" (func)"#, "wk_count"),
    ] {
        assert_refused(&Text { fields: &format!("(import {import})"), ..PLAIN }.wasm(), cause);
    }
}

#[test]
fn a_module_that_cannot_start_is_refused() {
    let early = format!("(func $early {}) (start $early)", invoke("reply 0 0"));
    for (text, cause) in [
        (Text { fields: "(func $f (loop (br 0))) (start $f)", ..PLAIN }, "time limit"),
        (Text { fields: "(func $f unreachable) (start $f)", ..PLAIN }, "starting, the module trap"),
        (Text { fields: &early, ..PLAIN }, "may call no imports"),
        (Text { fields: "(table 2000000 funcref)", ..PLAIN }, "table entries"),
        (Text { start: "(loop (br 0))", ..PLAIN }, "starting, the module ran past"),
        (Text { start: &invoke("count 0"), ..PLAIN }, "only a reducer"),
        (Text { describe: "(loop (br 0))", ..PLAIN }, "describing itself, the module ran past"),
        (Text { describe: "unreachable", ..PLAIN }, "describing itself, the module trapped"),
        (Text { reserve: "(i32.const 0)", ..PLAIN }, "has no room"),
        (Text { reserve: "(i32.const -8)", ..PLAIN }, "outside its memory"),
    ] {
        assert_refused(&text.wasm(), cause);
    }
    assert_refused(&edited(r#""memory") 1"#, r#""memory") 60000"#), "memory limit of 256 MiB");
}

#[test]
fn a_bad_schema_is_refused() {
    for (schema, cause) in [
        ("", "schema is not valid"),
        (r#"{"tables":[],"reducers":[],"spells":[]}"#, "unknown field `spells`"),
        (r#"{"tables":[],"reducers":[{"name":"twin"},{"name":"twin"}]}"#, "twin"),
    ] {
        assert_refused(&Text { schema, ..PLAIN }.wasm(), cause);
    }
}
