//! The real program after kills, signals, damage and a disk that takes no more.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use crate::harm::{Harm, read_files};
use crate::operator::{Operator, Teller};
use crate::players::{assert_mentions, wait_until};
use crate::process::{Process, SERVE, owner_token};

const BANK: &str = "data/worlds/bank";

#[test]
fn a_new_segment_or_snapshot_that_is_empty_or_absent_does_not_stop_a_start() {
    let (mut operator, mut teller) = (Operator::with_bank(10, ""), Teller::new(10));
    for leftover in ["log/spare", "log/draft", "snapshots/draft", "segment", "snapshot", "absent"] {
        teller.commit(&mut operator.customer(), 5);
        let saved = operator.ok("save bank");
        let txn = teller.commit(&mut operator.customer(), 5);
        operator.kill();
        let newest = operator.files(BANK, ".log").pop().unwrap();
        let next = newest.file_name().unwrap().to_str().unwrap()[..10].parse::<u64>().unwrap() + 1;
        let empty = |name: &str| fs::write(operator.path(BANK).join(name), "").unwrap();
        match leftover {
            "segment" => empty(&format!("log/{next:010}-{:020}.log", txn + 1)),
            "snapshot" => empty(&format!("snapshots/{next:010}-{txn:020}-1-full.snap")),
            "absent" => fs::remove_file(operator.path(saved["file"].as_str().unwrap())).unwrap(),
            name => empty(name),
        }
        operator.start("");
        let bank = operator.world("bank");
        assert_eq!(bank.txn().0, txn, "{leftover}");
        teller.check(&bank);
    }
}

#[test]
fn a_table_that_was_filled_and_dropped_replays_with_no_snapshot() {
    let mut operator = Operator::with_bank(2000, "");
    operator.write_wasm("things.wasm", 1);
    operator.ok("publish bank things.wasm --destroy-data");
    operator.ok("call bank run");
    operator.kill();
    assert_eq!(operator.files(BANK, ".snap").len(), 0);
    operator.start("");
    assert!(operator.world("bank").table_named("account").is_none());
    assert_eq!(operator.things("bank"), [1]);
}

#[test]
fn twenty_kills_just_after_asking_for_a_save_give_twenty_good_restarts() {
    const ACCOUNTS: u32 = 300_000;
    let (mut operator, mut teller) = (Operator::with_bank(ACCOUNTS, ""), Teller::new(ACCOUNTS));
    for round in 0..20 {
        let txn = teller.commit(&mut operator.customer(), 400);
        let (address, token) = (operator.server().addresses.quic, owner_token(operator.dir()));
        let (mut socket, before) =
            (TcpStream::connect(address).unwrap(), operator.files(BANK, ".snap").pop());
        let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: 0");
        write!(socket, "POST /v1/worlds/bank/save HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        // At once, or once the file is being written, or once it has its name.
        let is_named = || operator.files(BANK, ".snap").pop() != before;
        match round % 3 {
            0 => {}
            1 => wait_until(|| operator.path(BANK).join("snapshots/draft").exists() || is_named()),
            _ => wait_until(is_named),
        }
        operator.kill();
        operator.start("");
        let said = operator.server().stderr();
        assert_mentions(&said, &format!("is open at transaction {txn},"));
        assert!(!said.contains("cannot be used"), "{said}");
    }
    operator.kill();
    teller.check(&operator.world("bank"));
    operator.ok("verify --data data --deep");
}

#[test]
fn a_damaged_newest_save_is_reported_and_kept_and_nothing_is_lost() {
    let (mut operator, mut teller) = (Operator::with_bank(2000, ""), Teller::new(2000));
    operator.ok("save bank");
    let txn = teller.commit(&mut operator.customer(), 50);
    operator.stop();
    let newest = operator.files(BANK, ".snap").pop().unwrap();
    Harm::flip(&newest, |_| 100);
    let (damaged, name) =
        (fs::read(&newest).unwrap(), newest.file_name().unwrap().to_str().unwrap());
    for is_newest in [true, false] {
        operator.start("");
        let bank = operator.world("bank");
        assert_eq!(bank.txn().0, txn);
        teller.check(&bank);
        if is_newest {
            assert_mentions(operator.server().stderr(), &format!("{name} cannot be used"));
        }
        operator.ok("save bank");
        operator.stop();
        assert!(fs::read(&newest).unwrap() == damaged);
    }
    assert_mentions(operator.refusal("verify --data data"), name);
    assert_mentions(operator.refusal("repair bank --data data"), "nothing was changed");
    assert_eq!(operator.ok("repair bank --data data --yes")["repaired"]["txn"], txn);
    operator.ok("verify --data data --deep");
    assert!(fs::read(&operator.files(&format!("{BANK}/damaged"), name)[0]).unwrap() == damaged);
}

#[test]
fn a_damaged_world_stops_alone_and_cannot_be_published_over() {
    let mut operator = Operator::with_bank(2, "");
    operator.ok("publish other --example bank");
    for amount in [54_321, 1] {
        operator.ok(&format!("call bank transfer 0 1 {amount}"));
    }
    operator.kill();
    let amount =
        |bytes: &[u8]| bytes.windows(8).position(|at| at == 54_321i64.to_le_bytes()).unwrap();
    Harm::flip(&operator.files(BANK, ".log").pop().unwrap(), amount);
    let before = read_files(&operator.path(BANK));

    operator.start("");
    assert_mentions(operator.server().stderr(), ".log is damaged at offset");
    assert_mentions(operator.server().stderr(), "Transactions 3 to 4");
    assert_mentions(operator.health().1, "degraded");
    operator.ok("call other seed 1 1");
    for line in
        ["publish bank --example bank", "call bank transfer 0 1 1", "save bank", "fork bank copy"]
    {
        assert_mentions(operator.refusal(line), "is stopped");
    }
    assert_mentions(operator.refusal("fork other bank"), "already");
    operator.stop();
    assert!(read_files(&operator.path(BANK)) == before);

    let plan = &operator.ok("repair bank --data data --yes")["plan"];
    assert_eq!((&plan["keeps_txn"], &plan["loss"]["last_txn"]), (&2.into(), &4.into()));
    operator.start("");
    assert_eq!(operator.ok("call bank transfer 0 1 5")["txn"], 3);
}

#[test]
fn a_lost_module_is_noticed_and_the_same_file_or_a_new_build_takes_its_place() {
    let mut operator = Operator::new();
    operator.start("");
    operator.write_wasm("1.wasm", 1);
    operator.write_wasm("2.wasm", 2);
    operator.ok("publish game 1.wasm");
    for given in ["1.wasm", "2.wasm"] {
        operator.ok("call game run");
        operator.stop();
        let module = operator.files("data/worlds/game/modules", ".wasm").pop().unwrap();
        match given {
            "1.wasm" => Harm::flip(&module, |bytes| bytes.len() / 2),
            _ => fs::remove_file(module).unwrap(),
        }
        assert_mentions(operator.refusal("verify --data data"), ".wasm");
        assert_mentions(operator.refusal("repair game --data data --yes"), "--module");
        operator.ok(&format!("repair game --data data --yes --module {given}"));
        operator.ok("verify --data data --deep");
        operator.start("");
    }
    operator.ok("call game run");
    assert_eq!(operator.things("game"), [1, 1, 2]);
    assert_eq!(operator.files("data/worlds/game/damaged", ".wasm").len(), 1);
}

#[test]
fn a_snapshot_that_fails_fails_health_until_one_succeeds_and_play_goes_on() {
    let (operator, mut teller) = (Operator::with_bank(10, ""), Teller::new(10));
    let obstacle = operator.path(BANK).join("snapshots/draft");
    fs::create_dir(&obstacle).unwrap();
    assert_mentions(operator.refusal("save bank"), "cannot write a snapshot");
    let (status, why) = operator.health();
    assert_eq!(status, 503);
    assert_mentions(why, "Is a directory");
    let txn = teller.commit(&mut operator.customer(), 5);
    fs::remove_dir(obstacle).unwrap();
    assert_eq!(operator.ok("save bank")["txn"], txn);
    assert_eq!(operator.health().0, 200);
}

#[test]
fn a_disk_that_takes_no_more_ends_acknowledgements_and_names_the_cause() {
    let (mut operator, mut teller) = (Operator::with_bank(100, ""), Teller::new(100));
    operator.stop();
    // Files of 1.5 MiB: room for the first segment, and not for the second.
    let mut limited = Command::new("sh");
    limited.current_dir(operator.dir()).args(["-c", r#"ulimit -f 3072; exec "$@""#, "sh"]);
    limited.arg(env!("CARGO_BIN_EXE_worldkeep")).args(SERVE);
    operator.server = Some(Process::start(&mut limited).unwrap());
    let acknowledged = teller.under_load(operator.customer(), |_| {
        wait_until(|| operator.server().stderr().contains("cannot be saved"));
    });
    assert_mentions(operator.server().stderr(), "File too large");
    assert_eq!(operator.server.take().unwrap().terminate().code(), Some(1));
    operator.start("");
    let bank = operator.world("bank");
    assert!(acknowledged > 2 && bank.txn().0 >= acknowledged);
    teller.check(&bank);
}

#[test]
fn a_signal_under_load_saves_every_acknowledged_call_and_exits_with_0() {
    let (mut operator, mut teller) =
        (Operator::with_bank(5000, "--snapshot-after 100KB"), Teller::new(5000));
    let acknowledged = teller.under_load(operator.customer(), |load| {
        load.wait_for_more(5000);
        operator.stop();
    });
    let bank = operator.world("bank");
    assert!(bank.txn().0 >= acknowledged);
    teller.check(&bank);
    assert_eq!(
        operator.ok("verify --data data --deep")["worlds"]["bank"]["notes"],
        serde_json::json!([])
    );
    operator.start("");
    assert_mentions(operator.server().stderr(), &format!("from the snapshot at {}", bank.txn()));
}
