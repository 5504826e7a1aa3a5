//! The bytes that accessors send to the engine, and what they make of its answers.

use std::ops::Bound;

use worldkeep_module::host::{
    Host, HostError, Invocation, RowKey, Selection, SweepColumn, SweepKernel, SweepSlice,
};
use worldkeep_module::prelude::*;
use worldkeep_module::schema::{ColumnId, IndexId, TableId};

worldkeep_module::module!();

#[derive(Data, Clone, Debug, PartialEq)]
struct Point {
    x: f32,
    y: f32,
}

#[table(index(name = by_map_level, columns = [map, level]), grid(at.x, at.y, space = map, cell = 8.0))]
struct Crab {
    #[primary_key]
    #[auto_increment]
    id: u8,
    map: u16,
    at: Point,
    level: u8,
}

fn crab(id: u8) -> Crab {
    Crab { id, map: 0, at: Point { x: 0.0, y: 0.0 }, level: 0 }
}

/// Stores nothing: it notes each request, and gives fixed answers.
#[derive(Default)]
struct Recorder(Vec<String>);

type Answer<T> = Result<T, HostError>;

impl Recorder {
    fn note<T>(&mut self, request: String, answer: T) -> Answer<T> {
        self.0.push(request);
        Ok(answer)
    }
}

impl Host for Recorder {
    fn get(&mut self, row: RowKey<'_>, column: Option<ColumnId>, _: &mut Vec<u8>) -> Answer<bool> {
        self.note(format!("get {:?} {column:?}", row.key), false)
    }

    fn insert(&mut self, _: TableId, row: &mut [u8]) -> Answer<()> {
        row[0] = 42;
        Ok(())
    }

    fn update(&mut self, _: TableId, _: IndexId, _: &[u8]) -> Answer<bool> {
        Ok(false)
    }

    fn set(&mut self, row: RowKey<'_>, column: ColumnId, value: &[u8]) -> Answer<bool> {
        self.note(format!("set {:?} {column:?} {value:?}", row.key), true)
    }

    fn delete(&mut self, row: RowKey<'_>) -> Answer<bool> {
        self.note(format!("delete {:?}", row.key), true)
    }

    fn select(
        &mut self,
        _: TableId,
        rows: Selection<'_>,
        n: u32,
        out: &mut Vec<u8>,
    ) -> Answer<u32> {
        (crab(1), crab(2)).encode(out);
        self.note(format!("select {n} {rows:?}"), 2)
    }

    fn delete_where(&mut self, _: TableId, rows: Selection<'_>, limit: u32) -> Answer<u32> {
        self.note(format!("delete {limit} {rows:?}"), 1)
    }

    fn count(&mut self, _: TableId) -> Answer<u32> {
        Err(HostError("past a limit".into()))
    }

    fn sweep(&mut self, _: TableId, named: &[SweepColumn], kernel: &SweepKernel<'_>) -> Answer<()> {
        let mut ys = [1.0f32, 2.0];
        let written = SweepSlice::Write(bytemuck::cast_slice_mut(&mut ys));
        kernel(&mut [written, SweepSlice::Read(&[3, 4])]);
        let named: Vec<_> = named.iter().map(|column| (column.leaf, column.write)).collect();
        self.note(format!("sweep {named:?} {ys:?}"), ())
    }
}

fn call(reducer: &str, args: impl Data) -> Result<Vec<String>, String> {
    let (rules, mut host) = (module(), Recorder::default());
    let invocation = Invocation {
        connection: Default::default(),
        reducer: rules.schema().reducer_id(reducer).unwrap(),
        args: &args.to_bytes(),
        sender: Identity::SERVER,
        time: Timestamp(0),
        seed: 0,
    };
    rules.call(&invocation, &mut host).map(|()| host.0)
}

#[reducer]
fn by_key(ctx: &Context) -> Result<()> {
    let crabs = ctx.db.crab();
    assert_eq!(crabs.insert(crab(0))?, crab(42));
    crabs.id().set_column(7, Crab::MAP, 258)?;
    assert_eq!(crabs.id().find_column(8, Crab::LEVEL), None);
    assert!(crabs.id().delete(9));
    Ok(())
}

#[test]
fn keys_and_columns_are_sent_apart() {
    let expected = ["set [7] ColumnId(1) [2, 1]", "get [8] Some(ColumnId(3))", "delete [9]"];
    assert_eq!(call("by_key", ()).unwrap(), expected);
}

#[reducer]
fn by_selection(ctx: &Context) {
    let (crabs, index) = (ctx.db.crab(), ctx.db.crab().by_map_level());
    let rows = index.range((1, 2)..(1, 5)).descending().limit(2);
    assert_eq!(rows.collect::<Vec<_>>(), [crab(1), crab(2)]);
    index.filter(3).limit(4).delete();
    assert_eq!(crabs.nearest(258, 1.0, 2.0, 3.0, 5).count(), 2);
}

#[test]
fn a_selection_is_one_request() {
    let range =
        |lower, upper, descending| Selection::Range { index: IndexId(1), lower, upper, descending };
    let expected = [
        format!(
            "select 2 {:?}",
            range(Bound::Included(&[1, 0, 2]), Bound::Excluded(&[1, 0, 5]), true)
        ),
        format!("delete 4 {:?}", range(Bound::Included(&[3, 0]), Bound::Included(&[3, 0]), false)),
        "select 5 Nearest(Circle { space: 258, x: 1.0, y: 2.0, radius: 3.0 })".into(),
    ];
    assert_eq!(call("by_selection", ()).unwrap(), expected);
}

#[reducer]
fn climb(ctx: &Context, rate: f32) -> Result<()> {
    let columns = (field!(Crab, at.y).write(), Crab::LEVEL.read());
    ctx.db.crab().sweep(columns, rate, |rate, (ys, levels)| {
        ys.iter_mut().zip(levels).for_each(|(y, &level)| *y += rate * f32::from(level));
    })
}

#[test]
fn a_sweep_names_leaves_and_gets_typed_slices() {
    assert_eq!(call("climb", 10f32).unwrap(), ["sweep [(3, true), (4, false)] [31.0, 42.0]"]);
}

#[test]
fn arguments_must_fill_their_bytes_exactly() {
    for refusal in [call("climb", 1u8), call("climb", 1u64)] {
        assert!(refusal.unwrap_err().starts_with("the arguments do not fit the reducer: "));
    }
}

#[reducer]
fn fail(ctx: &Context, way: u8) -> Result<()> {
    match way {
        0 => ctx.db.crab().id().get(5).map(drop),
        1 => ctx.db.crab().id().update(&crab(6)),
        2 => Ok("x".parse::<u8>().map(drop)?),
        3 => Err("plain text".into()),
        4 => bail!("way {way}"),
        5 => panic!("a bug"),
        _ => {
            ensure!(ctx.db.crab().count() == 0, "a refused count is 0");
            Ok(())
        }
    }
}

#[test]
fn a_refusal_says_why() {
    let why = |way: u8| call("fail", way).unwrap_err();
    assert_eq!(why(0), "table `crab` has no row with id = 5");
    assert_eq!(why(1), "table `crab` has no row with id = 6");
    assert_eq!(why(2), "invalid digit found in string");
    assert_eq!(why(3), "plain text");
    assert_eq!(why(4), "way 4");
}

#[test]
fn a_read_that_the_engine_refuses_fails_the_call() {
    assert_eq!(call("fail", 6u8).unwrap_err(), "past a limit");
}

#[test]
fn a_panic_leaves_the_thread_fit_for_the_next_call() {
    let before = call("by_key", ());
    assert!(std::panic::catch_unwind(|| call("fail", 5u8)).is_err());
    assert_eq!(call("by_key", ()), before);
}
