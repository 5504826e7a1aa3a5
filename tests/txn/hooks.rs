//! Connect and disconnect hooks, the engine's own tables, and the module's log.

use serde_json::json;
use worldkeep::runtime::Scheduler;
use worldkeep::txn::{Cause, Committed, Origin, Strategy};
use worldkeep_module::host::{HostError, Level, RowKey, Selection};
use worldkeep_schema::{
    ColumnId, ConnectionId, Data, Identity, IndexId, TableDef, TableId, Trigger, Type,
};

use crate::stage::{Release, Stage, table};
use crate::world::assert_fails;

const PATHS: [Strategy; 2] = [Strategy::Serial, Strategy::Parallel];
const TURNED_AWAY: u64 = 13;
const FAILS_TO_LEAVE: u64 = 4;

/// Each hook notes its connection, and whether it came, in the last table.
fn with_hooks(mut tables: Vec<TableDef>) -> Release {
    let seen = TableId(tables.len() as u16);
    tables.push(table("seen", &[("connection", Type::U64), ("came", Type::Bool)]));
    let hooks =
        [("hi", Trigger::Connect, TURNED_AWAY), ("bye", Trigger::Disconnect, FAILS_TO_LEAVE)];
    hooks.into_iter().fold(Release::of(tables), |release, (name, trigger, fails_for)| {
        release.with(name, trigger, move |host, call| {
            assert_eq!(call.sender, Identity([call.connection.0 as u8; 16]));
            host.insert(seen, &mut (call.connection, trigger == Trigger::Connect).to_bytes())?;
            if call.connection.0 == fails_for { Err(HostError("no".into())) } else { Ok(()) }
        })
    })
}

fn hook(stage: &mut Stage, cause: Cause, connections: &[u64]) -> Committed {
    let trigger = if cause == Cause::Connect { Trigger::Connect } else { Trigger::Disconnect };
    let (mut batch, reducer) =
        (stage.batch(), stage.version().schema().triggered_by(trigger).next());
    for &id in connections {
        let (sender, connection) = (Identity([id as u8; 16]), ConnectionId(id));
        batch.push_from(Origin { sender, connection, cause }, reducer, &[]);
    }
    stage.run(&batch)
}

/// Restarts, runs the disconnects that are owed, and says how many there were.
fn recover(stage: &mut Stage) -> usize {
    stage.restart();
    let mut batch = stage.batch();
    Scheduler::add_disconnects(stage.version(), &mut batch);
    stage.run(&batch).outcomes.len()
}

#[test]
fn a_failing_connect_hook_leaves_no_record() {
    for path in PATHS {
        let mut stage = Stage::on(path, &with_hooks(Vec::new()));
        assert_fails(&hook(&mut stage, Cause::Connect, &[TURNED_AWAY]).outcomes[0], "no");
        assert_eq!((recover(&mut stage), stage.rows("seen")), (0, vec![]));
    }
}

#[test]
fn after_a_crash_each_open_connection_gets_its_disconnect_hook_once() {
    for path in PATHS {
        let mut stage = Stage::on(path, &with_hooks(Vec::new()));
        hook(&mut stage, Cause::Connect, &[1, 2, 3, FAILS_TO_LEAVE]);
        hook(&mut stage, Cause::Disconnect, &[2]);
        stage.publish(&with_hooks(vec![table("other", &[("a", Type::U8)])])).unwrap();
        assert_eq!([recover(&mut stage), recover(&mut stage)], [3, 0]);
        assert_eq!(json!(stage.rows("seen")[4..]), json!([[2, false], [1, false], [3, false]]));
    }
}

#[test]
fn a_connection_that_has_ended_does_not_end_again() {
    for path in PATHS {
        let mut stage = Stage::on(path, &with_hooks(Vec::new()));
        hook(&mut stage, Cause::Connect, &[1, TURNED_AWAY]);
        hook(&mut stage, Cause::Disconnect, &[1, 1, TURNED_AWAY]);
        assert_eq!(json!(stage.rows("seen")), json!([[1, true], [1, false]]));
    }
}

#[test]
fn connections_are_recorded_for_a_module_with_no_hooks() {
    let mut stage = Stage::new(&Release::of([]));
    hook(&mut stage, Cause::Connect, &[1]);
    stage.publish(&with_hooks(Vec::new())).unwrap();
    assert_eq!((recover(&mut stage), stage.rows("seen")), (1, vec![json!([1, false])]));
}

#[test]
fn a_module_cannot_reach_the_engines_tables() {
    for (path, table) in PATHS.into_iter().flat_map(|path| [(path, TableId(1)), (path, TableId(2))])
    {
        let mut stage = Stage::on(path, &with_hooks(Vec::new()));
        let refusals = stage.call(move |host| {
            let row = RowKey { table, index: IndexId(0), key: &[1, 0, 0, 0, 0, 0, 0, 0] };
            host.cancel(worldkeep_schema::TimerId(1))?;
            Ok([
                host.get(row, None, &mut Vec::new()).err(),
                host.insert(table, &mut [1; 24]).err(),
                host.update(table, IndexId(0), &[1; 24]).err(),
                host.set(row, ColumnId(1), &[1; 16]).err(),
                host.delete(row).err(),
                host.select(table, Selection::All, 1, &mut Vec::new()).err(),
                host.delete_where(table, Selection::All, 1).err(),
                host.count(table).err(),
                host.sweep(table, &[], &|_| {}).err(),
            ])
        });
        let expected = HostError(format!("there is no table number {}", table.0).into());
        refusals.unwrap().into_iter().for_each(|why| assert_eq!(why.as_ref(), Some(&expected)));
        let spy = with_hooks(Vec::new()).with("spy", Trigger::Migrate, |host, _| {
            host.read_previous("$connection", "\"u64\"", &mut 0, 1, &mut Vec::new()).map(drop)
        });
        assert!(stage.publish(&spy).unwrap_err().contains("no such table"));
    }
}

#[test]
fn a_line_is_logged_once_when_its_call_runs_twice_or_fails() {
    for path in PATHS {
        let mut stage = Stage::on(path, &Release::of([table("t", &[("a", Type::U8)])]));
        let mut batch = stage.batch();
        for _ in 0..4 {
            stage.add_script(&mut batch, |host| {
                let count = host.count(TableId(0))?;
                host.log(Level::Info, &format!("saw {count}"));
                host.insert(TableId(0), &mut [0])?;
                if count == 2 { Err(HostError("full".into())) } else { Ok(()) }
            });
        }
        let lines: Vec<_> = stage.run(&batch).logs.into_iter().map(|line| line.text).collect();
        assert_eq!(lines, ["saw 0", "saw 1", "saw 2", "saw 2"]);
        assert_eq!(stage.executor.stats().aborted, if path == Strategy::Parallel { 3 } else { 0 });
        let (all, own) = (stage.executor.stats(), stage.executor.reducer_stats()[0]);
        assert_eq!((own.calls, own.failed, own.aborted), (4, 2, all.aborted));
    }
}
