//! The commands, on worlds that a real server has made and then serves.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::folders::{edit, names_in};
use crate::process::{Ended, Process, owner_token, worldkeep};
use crate::worlds::assert_mentions;

/// A folder whose `data` holds the world `bank`, at transaction 2. Its server is stopped.
struct Site(TempDir);

impl Site {
    fn new(accounts: u32) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let server = Process::serve(site.0.path());
        server.open_bank(site.0.path(), accounts);
        assert!(server.terminate().success());
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, line: &str) -> Ended {
        let args: Vec<_> = line.split(' ').collect();
        Ended::of(worldkeep(self.0.path(), &args).env("WORLDKEEP_DATA", "data"))
    }

    #[track_caller]
    fn expect(&self, code: i32, line: &str) -> Ended {
        let ended = self.run(line);
        assert_eq!(ended.code, Some(code), "{line}: {ended:?}");
        ended
    }

    /// Serves for as long as some client commands take, and says which succeeded.
    fn serve(&self, commands: &[&str]) -> Vec<bool> {
        let (dir, server) = (self.0.path(), Process::serve(self.0.path()));
        let token = owner_token(dir);
        let run = |line: &&str| server.run(dir, Some(&token), &Vec::from_iter(line.split(' ')));
        let succeeded = commands.iter().map(|line| run(line).code == Some(0)).collect();
        assert!(server.terminate().success());
        succeeded
    }
}

fn files_under(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let each = names_in(dir).into_iter().map(|name| dir.join(name)).flat_map(|path| {
        if path.is_dir() {
            files_under(&path)
        } else {
            [(path.clone(), fs::read(path).unwrap())].into()
        }
    });
    each.collect()
}

#[test]
fn a_field_is_fixed_in_an_export_and_the_server_then_has_the_fix() {
    for (format, file, wrong, right) in [
        ("json", "bad/account.jsonl", r#"{"id":1,"balance":0}"#, r#"{"id":1,"balance":77}"#),
        ("csv", "bad/account.csv", "\n1,0\n", "\n1,77\n"),
    ] {
        let site = Site::new(3);
        site.expect(0, "backup bank good.backup --data data");
        assert_eq!(site.serve(&["call bank transfer 1 2 1000000"]), [true]);
        site.expect(0, &format!("export bank bad --format {format}"));
        site.expect(0, "export bank good --at 2");
        assert_eq!(site.expect(0, "diff good.backup good --exit-code").stdout, "no differences\n");
        assert_eq!(
            site.expect(0, "diff good bad").stdout,
            "account: 0 added, 0 removed, 2 changed\n  ~ {\"id\":1} balance: 1000000 -> 0\n  \
             ~ {\"id\":2} balance: 1000000 -> 2000000\n"
        );

        edit(&site.path(file), wrong, right);
        let found = site.expect(1, "diff good.backup bad --json --exit-code").json();
        assert_eq!(found["tables"][0]["changes"][0]["after"], 77);
        let imported = site.expect(0, "import bank bad").stdout;
        assert_mentions(&imported, &["1 changed", "balance: 0 -> 77", "rewind bank --to 3"]);
        let spent = site.serve(&["call bank transfer 1 0 78", "call bank transfer 1 0 77"]);
        assert_eq!(spent, [false, true]);

        site.expect(0, "rewind bank --to 3");
        site.expect(0, "export bank undone");
        assert_mentions(&site.expect(0, "diff bad undone").stdout, &["1 changed", "77 -> 0"]);
    }
}

#[test]
fn a_refused_dry_or_needless_import_leaves_every_byte_of_the_world() {
    let site = Site::new(3);
    site.expect(0, "export bank out --format csv");
    let before = files_under(&site.path("data/worlds"));
    assert_mentions(&site.expect(0, "import bank out").stdout, &["already has these rows"]);
    edit(&site.path("out/account.csv"), "0,1000000", "0,5");
    let dry = site.expect(0, "import bank out --dry-run --json").json();
    assert_eq!((&dry["txn"], &dry["tables"][0]["changed"]), (&json!(null), &json!(1)));

    let edited = fs::read_to_string(site.path("out/account.csv")).unwrap();
    for (file, text, cause) in [
        ("account.csv", format!("{edited}2,9\n"), "account.csv, line 5, column `id`: duplicate"),
        ("account.csv", format!("{edited}3,1.23457E+18\n"), "line 5, column `balance`"),
        ("acount.csv", edited.clone(), "did you mean `account`?"),
        ("account.jsonl", String::new(), "keep one"),
        ("engine/timers.csv", "id,due,period,call\n1,0,0,transfer".into(), "no scheduled reducer"),
    ] {
        let path = site.path("out").join(file);
        let old = fs::read(&path).ok();
        fs::write(&path, text).unwrap();
        assert_mentions(&site.expect(1, "import bank out").stderr, &[cause]);
        assert_mentions(&site.expect(2, "diff out out --exit-code").stderr, &[cause]);
        site.expect(1, "import other out");
        old.map_or_else(|| fs::remove_file(&path), |old| fs::write(&path, old)).unwrap();
    }
    assert!(files_under(&site.path("data/worlds")) == before);

    let _server = Process::serve(site.0.path());
    for line in ["import bank out", "export bank more"] {
        assert_mentions(&site.expect(1, line).stderr, &["stop the server"]);
    }
}

#[test]
fn a_folder_of_one_table_needs_no_manifest_unless_the_world_is_new() {
    let site = Site::new(2);
    site.expect(0, "export bank out");
    fs::create_dir(site.path("typed")).unwrap();
    fs::write(site.path("typed/Account.csv"), "ID;Balance\r\n0;1000000\r\n7;3\r\n").unwrap();
    let summary = "account: 1 added, 1 removed, 0 changed";
    for line in ["diff out typed", "diff typed out", "import bank typed"] {
        assert_mentions(&site.expect(0, line).stdout, &[summary]);
    }
    assert_mentions(&site.expect(1, "diff typed typed").stderr, &["world.json"]);
    assert_mentions(&site.expect(1, "import bnak typed").stderr, &["world.json", "it has bank"]);

    fs::remove_file(site.path("out/account.jsonl")).unwrap();
    let ended = site.expect(0, "import bank out");
    assert_mentions(&ended.stdout, &["account: has no file, so it keeps its rows"]);
    assert_mentions(&ended.stderr, &["export is of transaction 2 and the world is at 3"]);
}

#[test]
fn an_export_makes_a_world_with_its_wasm_module_in_a_new_data_directory() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-modules");
    let built = Ended::of(Command::new(script).arg("bank"));
    assert_eq!(built.code, Some(0), "{built:?}");
    let site = Site::new(1);
    fs::copy(built.stdout.trim(), site.path("bank.wasm")).unwrap();
    assert_eq!(site.serve(&["publish vault bank.wasm", "call vault seed 2 40"]), [true; 2]);
    site.expect(0, "export vault out --format csv");
    fs::remove_dir_all(site.path("data")).unwrap();

    assert_mentions(&site.expect(0, "import copy out --dry-run").stdout, &["would be created"]);
    assert!(!site.path("data").exists());
    assert_mentions(&site.expect(0, "import copy out").stdout, &["2 added", "is created"]);
    let spent = site.serve(&["call copy transfer 1 0 41", "call copy transfer 1 0 40"]);
    assert_eq!(spent, [false, true]);
}

#[test]
fn an_export_that_runs_out_of_room_or_is_killed_never_passes_for_a_whole_one() {
    let site = Site::new(5000);
    site.expect(0, "export bank out");
    let whole = files_under(&site.path("out"));
    // Past the size limit a write fails if the signal is ignored, and kills the program if not.
    let cramped = |trap: &str| {
        let line = format!(
            "{trap} ulimit -c 0; ulimit -f 16; exec \"$0\" export bank out --force --data data"
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_worldkeep")]).current_dir(site.0.path());
        shell.output().unwrap()
    };
    let failed = cramped("trap '' XFSZ;");
    assert_mentions(&String::from_utf8_lossy(&failed.stderr), &["account.jsonl: cannot write it"]);
    assert!(files_under(&site.path("out")) == whole);

    assert!(cramped("").status.signal().is_some());
    for line in ["import bank out", "diff out out"] {
        assert_mentions(&site.expect(1, line).stderr, &["did not finish"]);
    }
    site.expect(0, "export bank out --force");
    assert!(files_under(&site.path("out")) == whole);
}
