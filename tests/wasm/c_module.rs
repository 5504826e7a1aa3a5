//! The ABI needs no Rust: the example in `sdk/c` builds with clang and runs.

use std::process::Command;

use worldkeep::txn::Strategy;
use worldkeep_schema::{Data, Identity};

use crate::world::{Call, ROOT, World, assert_has, call, load, log_of, patient};

fn build(flags: &[&str]) -> Vec<u8> {
    let out = tempfile::NamedTempFile::new().unwrap();
    let built = Command::new("clang")
        .args(["--target=wasm32", "-O2", "-ffreestanding", "-nostdlib", "-mbulk-memory"])
        .args(["-Wl,--no-entry", "-Wl,--stack-first", "-std=c11", "-Wall", "-Wextra", "-Werror"])
        .args(flags)
        .arg(format!("{ROOT}/sdk/c/scores.c"))
        .arg("-o")
        .arg(out.path())
        .output()
        .expect("this test needs clang and lld; on Debian, `apt-get install clang lld`");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    std::fs::read(out.path()).unwrap()
}

#[test]
fn a_module_in_c_reads_writes_refuses_and_sweeps() {
    let module = load(patient(), &build(&[]));
    let earn = |player, points: u32| Call("earn", Identity([player; 16]), points.to_bytes());
    for strategy in [Strategy::Serial, Strategy::Parallel] {
        let mut world = World::new(module.clone(), strategy);
        let committed = world.commit(&[earn(1, 40), earn(2, 7), earn(1, 60)]);
        assert_eq!(log_of(&committed), ["Info a new player"; 2]);
        world.refuse(earn(1, u32::MAX), "the score would overflow");
        world.refuse(call("earn", 1u8), "one u32");
        world.commit(&[call("divide", 3u32)]);
        assert_has(&world.refuse(call("divide", 0u32), "divide by zero"), "in worldkeep_kernel");
        let scores = world.rows::<(Identity, u32)>("score");
        assert_eq!(scores, [(Identity([1; 16]), 33), (Identity([2; 16]), 2)]);
    }
}

#[test]
fn every_function_in_the_header_is_one_that_the_engine_gives() {
    let header = std::fs::read_to_string(format!("{ROOT}/sdk/c/worldkeep.h")).unwrap();
    let names = header.lines().filter_map(|line| line.strip_prefix("WK_IMPORT(")?.split_once(')'));
    let uses: Vec<_> = names.map(|(name, _)| format!("(void (*)(void)){name}")).collect();
    assert_eq!(uses.len(), 18);
    let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    let table = format!("void (*const imports[])(void) = {{{}}};", uses.join(", "));
    std::fs::write(&source, format!("#include \"{ROOT}/sdk/c/worldkeep.h\"\n{table}")).unwrap();
    let wasm = build(&[source.path().to_str().unwrap(), "-Wl,--export=imports"]);
    assert!(wasm.windows(16).any(|name| name == b"wk_read_previous"));
    assert_eq!(load(patient(), &wasm).schema().tables[0].name, "score");
}
