//! Building and testing a project, and what is said when that cannot be done.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{CHECKOUT, assert_fails, json, success, worldkeep};

pub fn starter() -> (TempDir, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    success(&mut worldkeep(root.path(), &["new", "My Game"]));
    let dir = root.path().join("My Game");
    (root, dir)
}

/// Kept between runs, so that only the first compiles the SDK's dependencies.
fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("project")
}

fn build(dir: &Path) -> Command {
    with_toolchain(dir, &["build"])
}

pub fn with_toolchain(dir: &Path, args: &[&str]) -> Command {
    let toolchain = success(&mut Command::new(Path::new(CHECKOUT).join("scripts/wasm-toolchain")));
    let mut command = worldkeep(dir, args);
    command
        .env("WORLDKEEP_WASM_TOOLCHAIN", toolchain.trim_end())
        .env("CARGO_TARGET_DIR", target_dir());
    command
}

#[test]
fn a_new_project_passes_its_test_with_nothing_from_the_checkout() {
    let (_root, dir) = starter();
    let cargo = |args: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        success(cargo.args(args).current_dir(&dir).env("CARGO_TARGET_DIR", target_dir()))
    };
    assert!(cargo(&["test"]).contains("1 passed"));
    let tree = cargo(&["tree"]);
    assert!(tree.contains("worldkeep-testkit"), "{tree}");
    for unwanted in [&format!("({CHECKOUT}/"), "tokio", "wasmtime", "worldkeep-net"] {
        assert!(!tree.contains(unwanted), "{tree}");
    }
}

#[test]
fn a_new_project_builds_and_its_mistakes_are_shown() {
    let (_root, dir) = starter();
    let built = json(&mut build(&dir));
    let wasm = built["wasm"].as_str().unwrap();
    assert_eq!(built["world"], "my-game");
    assert!(wasm.ends_with("my_game.wasm") && fs::read(wasm).unwrap().starts_with(b"\0asm"));
    assert_eq!(success(&mut build(&dir)).trim_end(), wasm);

    fs::write(dir.join("src/lib.rs"), "pub fn f() { misspelt() }").unwrap();
    assert_fails(&mut build(&dir), "cannot find function `misspelt`");
}

#[test]
fn a_package_of_a_workspace_builds_and_is_given_no_copy_of_the_sdk() {
    let built = json(build(Path::new(CHECKOUT)).arg("examples/circles-v2"));
    assert!(built["wasm"].as_str().unwrap().ends_with("circles_v2.wasm"));
    assert!(!Path::new(CHECKOUT).join("examples/circles-v2/.worldkeep").exists());
}

#[test]
fn the_copy_of_the_sdk_is_repaired_and_right_files_are_not_touched() {
    let (root, dir) = starter();
    let sdk = dir.join(".worldkeep/sdk/module/src");
    let modified = || sdk.join("rng.rs").metadata().unwrap().modified().unwrap();
    let (original, written) = (fs::read(sdk.join("lib.rs")).unwrap(), modified());
    fs::write(sdk.join("lib.rs"), "// another version").unwrap();
    fs::write(sdk.join("retired.rs"), "").unwrap();
    fs::remove_file(sdk.join("key.rs")).unwrap();

    assert_fails(worldkeep(&dir, &["build"]).env("PATH", root.path()), "needs cargo");
    assert_eq!(fs::read(sdk.join("lib.rs")).unwrap(), original);
    assert!(sdk.join("key.rs").exists() && !sdk.join("retired.rs").exists());
    assert_eq!(modified(), written);
}

#[test]
fn a_missing_tool_is_named_with_the_way_to_install_it() {
    let (root, dir) = starter();
    let tools = root.path();
    let on_path = || {
        let mut command = worldkeep(&dir, &["build"]);
        command.env("PATH", tools);
        command
    };
    assert_fails(&mut on_path(), "Install Rust from https://rustup.rs");
    assert_fails(on_path().env("WORLDKEEP_WASM_TOOLCHAIN", tools), "which holds no cargo");

    // Like a rustc without the target, `echo` succeeds and prints no directory of libraries.
    for tool in ["cargo", "rustc"] {
        symlink("/bin/echo", tools.join(tool)).unwrap();
    }
    assert_fails(
        &mut on_path(),
        "cannot build for wasm32-unknown-unknown. Install the target with",
    );
    assert_fails(&mut on_path(), "rustup target add wasm32-unknown-unknown");
}

#[test]
fn what_is_not_a_module_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let (dir, manifest) = (root.path(), root.path().join("Cargo.toml"));
    assert_fails(&mut worldkeep(dir, &["build", "absent"]), "cannot open absent");
    assert_fails(&mut worldkeep(dir, &["build"]), "make a project with `worldkeep new PATH`");
    fs::write(&manifest, "[workspace]").unwrap();
    assert_fails(&mut worldkeep(dir, &["build"]), "names no package");
    fs::write(&manifest, "package.name = 'plain'\nlib.path = 'lib.rs'\n[workspace]").unwrap();
    fs::write(dir.join("lib.rs"), "").unwrap();
    assert_fails(&mut build(dir), "does not depend on `worldkeep-module`");
}
