//! `backup`, scheduled backups and `restore`, through the real program.

use std::collections::BTreeSet;
use std::fs;

use worldkeep::ops::backup;

use crate::harm::{Harm, read_files};
use crate::operator::{OPENING, Operator, Teller, balances};
use crate::players::{assert_mentions, wait_until};

#[test]
fn a_backup_under_load_is_the_world_at_one_transaction() {
    const ACCOUNTS: u32 = 100_000;
    let (operator, mut teller) = (Operator::with_bank(ACCOUNTS, ""), Teller::new(ACCOUNTS));
    let mut taken = Vec::new();
    teller.under_load(operator.customer(), |load| {
        for _ in 0..3 {
            load.wait_for_more(1000);
            taken.push((load.acknowledged(), operator.world("bank")));
        }
        load.wait_for_more(1000);
    });
    for (acknowledged_before, bank) in taken {
        assert!(bank.txn().0 >= acknowledged_before);
        assert_eq!(balances(&bank).iter().sum::<i64>(), OPENING * i64::from(ACCOUNTS));
        teller.check(&bank);
    }
}

#[test]
fn scheduled_backups_rotate_and_leave_other_files_alone() {
    let mut operator =
        Operator::with_bank(3, "--backup-dir copies --backup-every 1s --backup-keep 2");
    fs::create_dir_all(operator.path("copies/bank")).unwrap();
    fs::write(operator.path("copies/bank/notes.txt"), "mine").unwrap();
    let mut seen = BTreeSet::new();
    wait_until(|| {
        seen.extend(operator.files("copies", ".backup"));
        seen.len() >= 4
    });
    operator.stop();
    let kept = operator.files("copies", ".backup");
    assert_eq!(kept.len(), 2);
    assert!(kept[0] > *seen.iter().nth(1).unwrap());
    assert_eq!(balances(&backup::read(&kept[1]).unwrap().image.version), [OPENING; 3]);
    assert_eq!(operator.files("copies", "").len(), 3);

    // The data is lost, and the same server is set up again with an empty world.
    fs::remove_dir_all(operator.path("data/worlds/bank")).unwrap();
    operator.start("--backup-dir copies --backup-every 1s --backup-keep 1");
    operator.ok("publish bank --example bank");
    let before = seen.len();
    wait_until(|| {
        seen.extend(operator.files("copies", ".backup"));
        seen.len() >= before + 3
    });
    assert!(kept.iter().all(|file| file.exists()));
}

#[test]
fn restore_refuses_a_damaged_file_and_an_existing_world_and_force_keeps_the_old_one() {
    let mut operator = Operator::with_bank(2, "");
    operator.ok("backup bank good.backup");
    operator.ok("call bank transfer 0 1 5");
    assert_mentions(operator.refusal("restore copy good.backup --data data"), "stop the server");
    assert_mentions(operator.refusal("backup bank data/admin.token"), "is not a backup");
    operator.stop();
    fs::copy(operator.path("good.backup"), operator.path("bad.backup")).unwrap();
    Harm::flip(&operator.path("bad.backup"), |bytes| bytes.len() / 2);
    let before = read_files(&operator.path("data/worlds/bank"));

    operator.ok("verify good.backup");
    assert_mentions(operator.refusal("verify bad.backup"), "is damaged");
    assert_mentions(operator.refusal("restore bank bad.backup --data data --force"), "is damaged");
    assert_mentions(operator.refusal("restore bank good.backup --data data"), "--force");
    assert!(read_files(&operator.path("data/worlds/bank")) == before);

    let restored = operator.ok("restore bank good.backup --data data --force");
    assert!(read_files(&operator.path(restored["moved_to"].as_str().unwrap())) == before);
    operator.start("");
    assert_eq!(operator.balances("bank"), [OPENING; 2]);
}

#[test]
fn a_wasm_world_restores_into_an_empty_directory_from_the_one_file_and_runs() {
    let (mut old, mut new) = (Operator::new(), Operator::new());
    old.start("");
    for edition in [1, 2] {
        old.write_wasm("game.wasm", edition);
        old.ok("publish game game.wasm");
        old.ok("call game run");
    }
    old.ok(&format!("backup game {}", new.path("game.backup").display()));
    drop(old);
    new.ok("restore moved game.backup --data data");
    new.ok("verify --data data --deep");
    new.start("");
    for line in ["call moved run", "rollback moved", "call moved run"] {
        new.ok(line);
    }
    assert_eq!(new.things("moved"), [1, 2, 2, 1]);
}
