//! A small world with every kind of column, index and effect, from which the seeds are written.

use std::sync::LazyLock;

use worldkeep_module::prelude::*;
use worldkeep_schema::{ColumnDef, ConnectionId, Schema, Type};

use crate::store::Version;
use crate::txn::{Batch, Cause, Executor, Origin, Publish, Strategy, apply_frame, schema_frame};

worldkeep_module::module!();

#[derive(Debug, Clone, PartialEq, Data)]
struct Place {
    x: f32,
    y: f32,
}

#[derive(Debug, Clone, PartialEq, Data)]
enum Mood {
    Calm,
    Chasing(u16),
}

#[table(public, grid(at.x, at.y, cell = 8.0))]
struct Body {
    #[primary_key]
    #[auto_increment]
    id: u32,
    #[latest(quantum = 0.25)]
    at: Place,
    #[index]
    heat: i16,
    mood: Mood,
}

#[table(public)]
struct Badge {
    #[primary_key]
    id: u32,
    #[unique]
    name: String,
    #[latest]
    is_lit: bool,
    marks: Vec<Option<u8>>,
}

#[reducer]
fn spawn(ctx: &Context, badge: u32) -> Result<()> {
    let at = Place { x: badge as f32, y: -3.0 };
    ctx.db.body().insert(Body { id: 0, at, heat: 7, mood: Mood::Calm })?;
    let (name, marks) = (format!("n{badge}"), vec![Some(1), None]);
    ctx.db.badge().insert(Badge { id: badge, name, is_lit: false, marks })?;
    Ok(())
}

#[reducer]
fn stir(ctx: &Context, id: u32) -> Result<()> {
    let (body, badge) = (ctx.db.body().id().get(id)?, ctx.db.badge().id().get(id)?);
    ctx.db.body().id().update(&Body { mood: Mood::Chasing(2), heat: -1, ..body })?;
    ctx.db.badge().id().update(&Badge { name: "stirred".into(), is_lit: true, ..badge })?;
    ctx.after(Duration::from_secs(1), vanish, (id,))?;
    ctx.db.body().sweep(Body::HEAT.write(), 1i16, |by, heats| {
        heats.iter_mut().for_each(|heat| *heat += by);
    })
}

#[reducer(scheduled)]
fn vanish(ctx: &Context, id: u32) {
    ctx.db.body().id().delete(id);
    ctx.db.badge().id().delete(id);
}

/// Each frame of the world's log, and the world after it: a publish, three batches, a migration.
pub static HISTORY: LazyLock<Vec<(Vec<u8>, Version)>> = LazyLock::new(|| {
    let mut executor = Executor::empty(Strategy::Serial);
    let (module, name) = (module(), "first".into());
    let publish = Publish { module, name, is_rollback: false, may_destroy_data: false };
    let mut frames = vec![executor.publish(&publish, Timestamp(1), 0).unwrap().0.frame];
    let schema = executor.version().schema().clone();
    let spawns = [("spawn", 1u32), ("spawn", 2), ("spawn", 600), ("spawn", 70_000)];
    for calls in [&spawns[..], &[("stir", 1)], &[("vanish", 2), ("vanish", 600)]] {
        let (mut batch, sender) = (Batch::default(), Identity([7; 16]));
        let connection = ConnectionId(frames.len() as u64);
        batch.push_from(Origin { sender, connection, cause: Cause::Connect }, None, &[]);
        for (name, number) in calls {
            batch.push(schema.reducer_id(name).unwrap(), sender, &number.to_bytes());
        }
        let committed = executor.run(&batch);
        assert!(committed.outcomes.iter().all(|outcome| outcome.is_ok()));
        frames.push(committed.frame);
    }
    frames.push(schema_frame("second", &revised(schema)));

    let mut world = Version::empty();
    let apply = |frame: Vec<u8>| apply_frame(&mut world, &frame).map(|()| (frame, world.clone()));
    frames.into_iter().map(apply).collect::<Result<_, _>>().unwrap()
});

/// The world after its last frame.
pub fn world() -> &'static Version {
    &HISTORY[HISTORY.len() - 1].1
}

fn revised(mut schema: Schema) -> Schema {
    let body = schema.table_id("body").unwrap();
    let columns = &mut schema.tables[body.index()].columns;
    columns[2] =
        ColumnDef { renamed_from: Some("heat".into()), ..ColumnDef::new("warmth", Type::I64) };
    columns.push(ColumnDef { default: Some(vec![1, b'a']), ..ColumnDef::new("tag", Type::Bytes) });
    columns.push(ColumnDef { auto_increment: true, ..ColumnDef::new("serial", Type::U8) });
    schema
}
