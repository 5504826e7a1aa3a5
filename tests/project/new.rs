//! Where a project may be made, and what it is called.

use std::fs;

use crate::{assert_fails, json, worldkeep};

#[test]
fn any_folder_gives_a_valid_name_or_a_reason() {
    let root = tempfile::tempdir().unwrap();
    let long = "a".repeat(100);
    for (folder, name) in [
        ("deep/er/My Game (2)", "my-game-2"),
        ("tower_defence/", "tower_defence"),
        ("2048", "world-2048"),
        ("test", "world-test"),
        ("worldkeep_module", "world-worldkeep_module"),
        (&long, &long[..64]),
    ] {
        assert_eq!(json(&mut worldkeep(root.path(), &["new", folder]))["world"], name);
        let manifest = fs::read_to_string(root.path().join(folder).join("Cargo.toml")).unwrap();
        assert!(manifest.contains(&format!("name = \"{name}\"")), "{manifest}");
    }
    assert_fails(&mut worldkeep(root.path(), &["new", "世界"]), "give one with `--name`");
    assert!(!root.path().join("世界").exists());
    assert_eq!(
        json(&mut worldkeep(root.path(), &["new", "世界", "--name", "sekai"]))["world"],
        "sekai"
    );
}

#[test]
fn only_an_empty_directory_is_used() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("keep");
    fs::create_dir(&dir).unwrap();
    assert_eq!(json(&mut worldkeep(&dir, &["new", "."]))["world"], "keep");

    fs::write(dir.join("README.md"), "mine").unwrap();
    assert_fails(&mut worldkeep(root.path(), &["new", "keep"]), "keep is not empty");
    assert_fails(&mut worldkeep(&dir, &["new", "README.md"]), "cannot make a project");
    assert_eq!(fs::read_to_string(dir.join("README.md")).unwrap(), "mine");
}
