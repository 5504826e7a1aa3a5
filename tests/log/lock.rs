//! The lock on a data directory.

use std::thread;
use std::time::Duration;

use worldkeep::log::{DirLock, LockError};

#[test]
fn a_second_holder_is_refused_and_told_the_first() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("new/world");
    let _held = DirLock::acquire(&dir).unwrap();
    let error = DirLock::acquire(&dir).unwrap_err();
    assert!(matches!(error, LockError::Held { .. }));
    let expected = format!("{} is in use by process {}", dir.display(), std::process::id());
    assert!(error.to_string().starts_with(&expected), "{error}");
}

#[test]
fn a_holder_that_lingers_for_a_moment_is_waited_for() {
    let dir = tempfile::tempdir().unwrap();
    let held = DirLock::acquire(dir.path()).unwrap();
    thread::scope(|scope| {
        scope.spawn(move || {
            thread::sleep(Duration::from_millis(100));
            drop(held);
        });
        assert!(DirLock::acquire(dir.path()).is_ok());
    });
}

#[test]
fn a_file_in_the_way_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = DirLock::acquire(file.path()).unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot create {}", file.path().display())), "{error}");
}
