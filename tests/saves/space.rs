//! How much the real program writes and keeps.

use worldkeep::history::Moment;
use worldkeep::ops::DataDir;
use worldkeep_schema::TxnId;

use crate::harm::sizes_in;
use crate::operator::{Operator, Teller};
use crate::players::{assert_mentions, await_commits, wait_until};

#[test]
fn with_one_page_in_a_hundred_dirty_a_snapshot_is_under_three_hundredths_of_the_world() {
    const CHUNKS: u32 = 600;
    let operator = Operator::with_bank(CHUNKS * 512, "");
    let (full, mut client) = (operator.ok("save bank"), operator.customer());
    // A chunk has two pages, and a transfer within it writes one.
    for first in (0..CHUNKS).step_by(50).map(|chunk| chunk * 512) {
        client.call("transfer", &(first, first + 1, 1i64)).unwrap();
    }
    await_commits(&mut client, CHUNKS as usize / 50);
    let delta = operator.ok("save bank");
    assert_eq!((&full["full"], &delta["full"]), (&true.into(), &false.into()));
    let [full, delta] = [full, delta].map(|saved| saved["bytes"].as_u64().unwrap());
    println!("{delta} of {full} bytes");
    assert!(delta * 100 < full * 3, "{delta} of {full} bytes");
}

#[test]
fn disk_use_levels_off() {
    let (operator, mut teller) = (Operator::with_bank(50, "--keep-size 50KB"), Teller::new(50));
    let (mut client, mut written) = (operator.customer(), 0);
    // The segment in use and its spare are zeroed ahead, to a size that does not follow the history.
    let history_bytes = || {
        let mut files = sizes_in(&operator.path("data/worlds/bank"));
        files.retain(|file| !file.0.ends_with("spare"));
        files.remove(files.iter().rposition(|file| file.0.ends_with(".log")).unwrap());
        files.iter().map(|file| file.1).sum::<u64>()
    };
    for _ in 0..3 {
        for _ in 0..25 {
            teller.commit(&mut client, 500);
            written += operator.ok("save bank")["bytes"].as_u64().unwrap();
        }
        wait_until(|| history_bytes() < 120_000);
    }
    assert!(written > 2 * 120_000, "the snapshots alone took only {written} bytes");
    teller.check(&operator.world("bank"));
    assert_mentions(operator.refusal("fork bank early --at 10"), "before the history that is kept");
}

#[test]
fn history_moves_to_the_archive_and_is_read_from_there() {
    let (mut operator, mut teller) =
        (Operator::with_bank(50, "--keep-size 0 --archive attic"), Teller::new(50));
    let mut client = operator.customer();
    for _ in 0..8 {
        teller.commit(&mut client, 100);
        operator.ok("save bank");
    }
    let has_beginning = |folder| {
        sizes_in(&operator.path(folder)).iter().any(|file| file.0.contains("log/0000000001-"))
    };
    wait_until(|| !has_beginning("data/worlds/bank"));
    assert!(has_beginning("attic"));
    assert_eq!(operator.ok("fork bank early --at 50")["from_txn"], 50);
    let forked = operator.balances("early");
    drop(client);
    operator.stop();

    operator.ok("verify --data data --archive attic --deep");
    assert_mentions(
        operator.refusal("rewind bank --to 50 --data data"),
        "before the history that is kept",
    );
    operator.ok("rewind bank --to 50 --data data --archive attic");
    assert_eq!(operator.balances("bank"), forked);
    let data = DataDir::lock(&operator.path("data"), Some(&operator.path("attic"))).unwrap();
    let at = |txn| data.world("bank").unwrap().version_at(Moment::Txn(TxnId(txn))).unwrap();
    (2..800).step_by(48).for_each(|txn| teller.check(&at(txn)));
    assert_eq!(crate::operator::balances(&at(50)), forked);
}
