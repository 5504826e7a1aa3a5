//! The engine's timers in a form that people can read.
//!
//! A stored timer has a reducer's name and encoded arguments. The readable one has a `call`: an
//! enum with a variant for each scheduled reducer. Reading it therefore checks both.

use triomphe::Arc;
use worldkeep_schema::{
    Bytes, ColumnDef, Data, Duration, Reader, TableId, TableKind, Trigger, Type, Variant,
};

use super::error::Fault;
use super::json_input::check_row_size;
use super::json_output::{STORED, read_variant};
use crate::limits::TIMER_PERIOD_MS_MIN;
use crate::store::{Row, Shape, Table, TimerRow, Version};

const PERIOD: usize = 2;
/// The leaves before this one are the same in both forms.
const CALL: usize = 3;

fn calls_of(readable: &Table) -> &[Variant] {
    match &readable.def().columns[CALL].ty {
        Type::Enum { variants, .. } => variants,
        _ => unreachable!("a readable timer ends with its call"),
    }
}

fn insert(table: &mut Table, like: Row<'_>, rest: &[&[u8]]) {
    let parts: Vec<_> = (0..CALL).map(|leaf| like.leaf(leaf)).chain(rest.iter().copied()).collect();
    table.insert(table.slot_for(&parts), &parts);
}

/// A world's timers, readable.
pub(super) fn readable(world: &Version) -> Table {
    let stored = world.at(world.timers_id());
    let scheduled = world.schema().reducers.iter().filter(|def| def.trigger == Trigger::Scheduled);
    let variants =
        scheduled.map(|def| Variant { name: def.name.clone(), fields: def.params.clone() });
    let call = Type::Enum { name: "scheduled reducer".into(), variants: variants.collect() };
    let mut def = stored.def().clone();
    def.columns.splice(CALL.., [ColumnDef::new("call", call)]);
    let mut table = Table::new(Arc::new(Shape::new(&def)));
    for row in stored.rows() {
        let (.., reducer, Bytes(args)): TimerRow = row.decode().expect(STORED);
        let tag = calls_of(&table).iter().position(|call| call.name == reducer);
        let tag = tag.expect("a timer names a scheduled reducer") as u16;
        insert(&mut table, row, &[&[tag.to_bytes(), args].concat()]);
    }
    table
}

/// The leaves that hold a call in a stored timer.
fn stored_call(readable: &Table, call: &[u8]) -> [Vec<u8>; 2] {
    let mut reader = Reader::new(call);
    let name = read_variant(calls_of(readable), &mut reader).name.to_bytes();
    [name, Bytes(reader.rest().into()).to_bytes()]
}

/// Checks what the types of a readable timer leave open.
pub(super) fn check(readable: &Table, parts: &[&[u8]]) -> Result<(), Fault> {
    let (period, least) = (parts[PERIOD], Duration::from_millis(TIMER_PERIOD_MS_MIN));
    if Duration::from_bytes(period).is_ok_and(|period| period.0 != 0 && period < least) {
        let why = format!("it must be 0, to run once, or at least {} microseconds", least.0);
        return Err(Fault::new(why).inside("period"));
    }
    let call = stored_call(readable, parts[CALL]);
    check_row_size(parts[..CALL].concat().len() + call[0].len() + call[1].len())
}

/// Readable timers, as `world` would store them.
pub(super) fn stored(world: &Version, readable: &Table) -> Table {
    let mut table = Table::new(world.at(world.timers_id()).shape.clone());
    for row in readable.rows() {
        let [name, args] = stored_call(readable, row.leaf(CALL));
        insert(&mut table, row, &[&name, &args]);
    }
    table
}

/// A world's durable tables and the engine's own, as an export has them. Receipts are no part of
/// the game, and an import leaves them as they are.
pub(super) fn exported_tables(world: &Version) -> Vec<(TableId, Table)> {
    let durable = |table: &Table| table.def().kind == TableKind::Durable;
    (world.tables().filter(|(id, table)| durable(table) && *id != world.receipts_id()))
        .map(|(id, table)| {
            (id, if id == world.timers_id() { readable(world) } else { table.clone() })
        })
        .collect()
}
