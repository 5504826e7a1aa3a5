//! Backups of a save folder, and saves that must not be started on.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::host::{Host, until};
use crate::restarts::CHECK;

/// One run of a server that does `script` to its save and leaves.
fn run(host: &Host, flags: &[&str], script: &str) -> i32 {
    let script = format!("echo run >> runs; {script}");
    host.supervise_command(&[&["--save-dir", "save"], flags].concat(), &["sh", "-c", &script])
        .wait()
}

fn with_world() -> Host {
    let host = Host::new("signals");
    host.write("save/Level.sav", &("x".repeat(5000) + "END\n"));
    host.write("save/players/a.sav", &"a".repeat(9000));
    assert_eq!(run(&host, &[], ""), 0);
    host
}

#[test]
fn a_save_that_vanishes_shrinks_or_fails_its_check_is_kept_and_not_started_on() {
    let harms = [
        ("rm -r save", "has vanished; it held 13.7 KiB", 0),
        (
            "echo new world END > save/Level.sav",
            "Level.sav, that has shrunk from 4.9 KiB to 14 B",
            1,
        ),
        ("rm -r save/players", "has shrunk from 13.7 KiB to 4.9 KiB", 1),
        ("echo junk >> save/Level.sav", "fails its check", 1),
    ];
    for (harm, cause, copies) in harms {
        let (host, flags) = (with_world(), ["--check", CHECK, "--backup-keep", "1"]);
        let (good, world) = (host.backup_names("good"), host.read("save/Level.sav"));
        assert_eq!(run(&host, &flags, harm), 75);
        let harmed = host.read("save/Level.sav");
        assert_eq!(run(&host, &flags, ""), 75);

        assert_eq!(host.read("log").matches(cause).count(), 4, "{harm}");
        assert_eq!((host.read("runs"), host.read("save/Level.sav")), ("run\nrun\n".into(), harmed));
        assert_eq!(
            (host.backup_names("good"), host.backup_names("rejected").len()),
            (good, copies)
        );
        host.backups(&["--restore", "latest"]).unwrap();
        assert_eq!(run(&host, &flags, ""), 0);
        assert_eq!(host.read("save/Level.sav"), world);
    }
}

#[test]
fn a_wipe_that_was_meant_can_be_accepted() {
    let host = with_world();
    fs::remove_dir_all(host.path("save")).unwrap();
    assert_eq!(run(&host, &[], ""), 75);
    // The backups alone tell that there was a world.
    fs::remove_dir_all(host.path("save-backups/.supervisor")).unwrap();
    assert_eq!(run(&host, &[], ""), 75);

    host.backups(&["--accept", "--save-dir", "save"]).unwrap();
    assert_eq!(run(&host, &[], "mkdir save; echo new > save/Level.sav"), 0);
    assert_eq!(host.backup_names("good").len(), 2);
}

#[test]
fn crashes_never_push_out_the_last_good_backup() {
    let host = with_world();
    let good = host.backup_names("good");
    let flags = ["--backup-keep", "1", "--backoff", "0"];
    assert_eq!(run(&host, &flags, "echo junk >> save/Level.sav; exit 1"), 75);
    assert_eq!((host.backup_names("good"), host.backup_names("crash").len()), (good, 1));
}

#[test]
fn a_burst_of_restarts_leaves_the_last_backup_of_each_recent_day() {
    let host = with_world();
    let name = |days: i64, time: &str| {
        let day = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        format!("{}T{time}.000Z-good", day.strftime("%Y%m%d"))
    };
    let old = [name(2, "200000"), name(2, "100000"), name(5, "100000"), name(9, "100000")];
    old.iter().for_each(|name| host.write(&format!("save-backups/{name}.tar.zst"), ""));
    assert_eq!(run(&host, &["--backup-keep", "1"], "echo more >> save/Level.sav"), 0);
    assert_eq!(host.backup_names("good")[1..], [old[0].clone(), old[2].clone()]);
}

#[test]
fn a_change_of_patterns_is_not_taken_for_a_loss() {
    let host = with_world();
    assert_eq!(run(&host, &["--unwatched", "players"], ""), 0);
}

#[test]
fn a_restore_gives_back_just_what_was_there_and_keeps_what_it_replaces() {
    let host = Host::new("signals");
    let long = format!("save/{}/é \"x\"\n.sav", "deep/".repeat(40));
    host.write(&long, "long");
    host.write("elsewhere/nether.sav", "linked");
    fs::create_dir(host.path("save/empty")).unwrap();
    symlink("../elsewhere", host.path("save/nether")).unwrap();
    symlink(".", host.path("save/loop")).unwrap();
    fs::set_permissions(host.path(&long), PermissionsExt::from_mode(0o640)).unwrap();
    assert_eq!(run(&host, &[], ""), 0);
    let first = host.backup_names("good").remove(0);
    assert_eq!(
        run(
            &host,
            &[],
            "mkdir save/later; echo later | tee save/later/file >> elsewhere/nether.sav"
        ),
        0
    );

    let replaced = host.backups(&["--restore", &first]).unwrap()["replaced"].clone();
    assert_eq!([host.read(&long), host.read("elsewhere/nether.sav")], ["long", "linked"]);
    assert_eq!(host.path(&long).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(host.path("save/empty").is_dir() && host.path("save/nether").is_symlink());
    assert!(!host.path("save/later").exists());

    host.backups(&["--restore", replaced.as_str().unwrap(), "--save-dir", "drill"]).unwrap();
    assert_eq!(host.read("drill/later/file"), "later\n");
    assert!(
        host.backups(&["--restore", &first, "--save-dir", "drill"])
            .unwrap_err()
            .contains("not empty")
    );
    assert_eq!(run(&host, &[], ""), 0);
}

#[test]
fn a_backup_is_a_tar_file_with_a_checksum_that_the_usual_tools_read() {
    let host = with_world();
    let file = format!("{}.tar.zst", host.backup_names("good")[0]);
    let mut check = host.command("sha256sum");
    check.current_dir(host.path("save-backups")).args(["--quiet", "-c", &format!("{file}.sha256")]);
    assert!(check.status().unwrap().success());
    let packed = fs::read(host.path("save-backups").join(file)).unwrap();
    fs::write(host.path("plain.tar"), zstd::decode_all(packed.as_slice()).unwrap()).unwrap();
    let level = host.command("tar").args(["-xOf", "plain.tar", "save/Level.sav"]).output().unwrap();
    assert_eq!(level.stdout, host.read("save/Level.sav").as_bytes());
}

#[test]
fn a_damaged_backup_is_reported_passed_over_and_never_restored() {
    let host = with_world();
    assert_eq!(run(&host, &[], "echo more >> save/players/a.sav"), 0);
    let (names, now) = (host.backup_names("good"), host.read("save/players/a.sav"));
    let path = host.path(&format!("save-backups/{}.tar.zst", names[0]));
    let mut bytes = fs::read(&path).unwrap();
    bytes[40] ^= 1;
    fs::write(path, bytes).unwrap();

    let damage = format!("backup {} is damaged: its checksum is wrong", names[0]);
    assert!(host.backups(&["--verify"]).unwrap_err().contains(&damage));
    assert!(host.backups(&["--restore", &names[0]]).unwrap_err().contains(&damage));
    assert!(
        host.backups(&["--restore", "../save/Level.sav"]).unwrap_err().contains("has no backup")
    );
    assert_eq!(host.read("save/players/a.sav"), now);
    assert_eq!(host.backups(&["--restore", "latest"]).unwrap()["restored"], names[1]);
}

#[test]
fn a_backup_that_cannot_be_written_is_an_alert_and_keeps_nobody_out() {
    let host = with_world();
    let good = host.backup_names("good");
    fs::create_dir(host.path("save-backups/.draft")).unwrap();
    host.write("save/players/b.sav", "b");
    assert_eq!(run(&host, &["--backup-keep", "1"], ""), 0);
    assert!(host.read("log").contains("cannot write a backup"));
    assert_eq!((host.read("runs"), host.backup_names("good")), ("run\nrun\n".into(), good));
}

#[test]
fn a_running_game_is_backed_up_between_saves_and_restored_through_its_supervisor() {
    let host = Host::new("minecraft");
    let supervisor = host.supervise(&["--backup-every", "1s"]);
    let first = until("a backup", || {
        host.order(&["status"]).ok()?["backups"][0]["name"].as_str().map(String::from)
    });
    host.event("save-on", 2);
    assert_eq!(host.events()[1..6], ["save-on", "save-off", "save begins", "save ends", "save-on"]);
    host.order(&["restart"]).unwrap();
    host.order(&["backup"]).unwrap();
    assert_eq!(host.saved_coins(), Some(2));

    host.backups(&["--restore", &first, "--save-dir", "drill"]).unwrap();
    assert!(host.path("drill/Level.sav").exists() && host.starts().len() == 2);
    host.backups(&["--restore", &first]).unwrap();
    assert_eq!(host.starts().iter().map(|start| start.coins).collect::<Vec<_>>(), [1, 2, 2]);
    assert_eq!(host.backup_names("replaced").len(), 1);
    supervisor.stop();
}

#[test]
fn a_halted_supervisor_that_stays_is_brought_back_by_a_restore() {
    let host = with_world();
    fs::remove_dir_all(host.path("save")).unwrap();
    let supervisor = host
        .supervise_command(&["--save-dir", "save", "--stay", "--quiet", "0"], &["sleep", "300"]);
    assert!(host.in_phase("halted")["halted_for"].as_str().unwrap().contains("has vanished"));
    assert!(host.order(&["restart"]).unwrap_err().contains("has vanished"));
    host.backups(&["--restore", "latest"]).unwrap();
    assert_eq!(host.order(&["status"]).unwrap()["phase"], "running");
    supervisor.stop();
}

#[test]
fn a_save_that_another_program_is_writing_is_not_restored_over() {
    let host = with_world();
    let _open = fs::File::options().append(true).open(host.path("save/Level.sav")).unwrap();
    assert!(
        host.backups(&["--restore", "latest"])
            .unwrap_err()
            .contains("Level.sav is open for writing")
    );
}

#[test]
fn folders_that_would_mix_or_lose_backups_are_refused() {
    let host = with_world();
    let refusal =
        |flags: &[&str]| host.run(&[&["supervise"], flags, &["--", "true"]].concat()).unwrap_err();
    assert!(
        refusal(&["--save-dir", "save", "--backup-dir", "./save/old"]).contains("must be outside")
    );
    assert!(
        refusal(&["--save-dir", "other", "--backup-dir", "save-backups"])
            .contains("holds the backups of")
    );
    assert!(refusal(&["--backup-dir", "b"]).contains("give --save-dir"));
    assert!(refusal(&["--save-dir", "save/Level.sav"]).contains("is a file"));
    host.write("save-backups/.supervisor/state.json", r#"{"version": 2}"#);
    assert!(refusal(&["--save-dir", "save/"]).contains("its format is version 2"));
}
