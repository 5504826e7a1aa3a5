//! The receipts that calls leave, for clients that never heard their outcomes.

use serde_json::{Value, json};
use worldkeep::store::Version;
use worldkeep::txn::{Cause, Origin, Strategy};
use worldkeep_module::host::{Host, HostError, Invocation};
use worldkeep_schema::{
    ConnectionId, Data, Duration, Identity, ReducerId, Timestamp, Trigger, Type,
};

use crate::stage::{Release, Stage, table};

/// Its reducer changes nothing, and succeeds if its argument says so.
fn release(table_name: &str) -> Release {
    let body = |_: &mut dyn Host, call: &Invocation<'_>| {
        if call.args == [1] { Ok(()) } else { Err(HostError("no".into())) }
    };
    let release = Release::of([table(table_name, &[("a", Type::U8)])]);
    release.with("attempt", Trigger::Call, body).taking(&[("succeeds", Type::Bool)])
}

fn attempt(stage: &mut Stage, calls: impl IntoIterator<Item = (u64, u64, bool)>) -> u32 {
    let mut batch = stage.batch();
    for (connection, number, succeeds) in calls {
        let (connection, cause) = (ConnectionId(connection), Cause::Receipted(number));
        let origin = Origin { sender: Identity([1; 16]), connection, cause };
        batch.push_from(origin, Some(ReducerId(1)), &succeeds.to_bytes());
    }
    stage.run(&batch).txn_count
}

/// Each connection, one past its last commit, and the low bits of its ring of failures.
fn receipts(version: &Version) -> Value {
    let (_, table) = version.tables().find(|(_, table)| table.def().name == "$receipt").unwrap();
    let rows = table.rows().map(|row| row.decode::<(u64, Identity, Timestamp, u64, u128, u128)>());
    let mut rows: Vec<_> = rows.flatten().map(|row| (row.0, row.3, row.4 as u64)).collect();
    rows.sort_unstable();
    json!(rows)
}

#[test]
fn only_a_success_is_logged_and_it_marks_the_failures_before_it() {
    for path in [Strategy::Serial, Strategy::Parallel] {
        let mut stage = Stage::on(path, &release("old"));
        let calls = [(7, 0, false), (7, 1, true), (8, 0, false), (7, 2, false), (7, 3, true)];
        assert_eq!(attempt(&mut stage, calls), 2);
        stage.publish(&release("new")).unwrap();
        stage.restart();
        assert_eq!(receipts(stage.version()), json!([[7, 4, 0b0101]]));

        // A turn of the ring later, a success takes the place of a failure.
        attempt(&mut stage, (4..=256).map(|number| (7, number, true)));
        assert_eq!(receipts(&stage.checked_replay()), json!([[7, 257, 0b0100]]));
    }
}

#[test]
fn receipts_last_an_hour_after_a_connections_last_commit() {
    let mut stage = Stage::new(&release("any"));
    attempt(&mut stage, [(1, 0, true), (2, 0, true), (3, 0, true)]);
    stage.now = stage.now + Duration::from_secs(3_600);
    attempt(&mut stage, [(2, 1, true), (4, 0, true)]);
    assert_eq!(receipts(stage.version()), json!([[1, 1, 0], [2, 2, 0], [3, 1, 0], [4, 1, 0]]));

    stage.now = stage.now + Duration::from_secs(120);
    attempt(&mut stage, [(5, 0, true)]);
    assert_eq!(receipts(&stage.checked_replay()), json!([[2, 2, 0], [4, 1, 0], [5, 1, 0]]));
}
