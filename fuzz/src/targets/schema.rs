//! A module's schema: checked, filled with rows, and migrated to a second schema and back.
//!
//! The three parts are the two schemas as JSON, and the bytes from which values are read.

use worldkeep_schema::{Conversion, Reader, Schema, TableId, Type, json, key};

use super::{Target, Verdict};
use crate::contents::contents;
use crate::parts;
use crate::sample::{self, HISTORY};
use crate::store::{IndexRole, Table, Version};

/// Schemas, and values of their types. Conversions and migrations must give sound values.
pub const SCHEMA: Target = Target { name: "schema", decode, seeds };

const ROWS_PER_TABLE: usize = 3;

fn decode(input: &[u8]) -> Verdict {
    let [old, new, values] = parts::split(input)[..] else { return Err("not three parts".into()) };
    let (old, new): (Schema, Schema) = (serde_json::from_slice(old)?, serde_json::from_slice(new)?);
    let mut world = Version::new(old.clone())?;
    let stored = serde_json::to_vec(&old).unwrap();
    assert_eq!(serde_json::from_slice::<Schema>(&stored).unwrap(), old, "as the log keeps it");
    new.check()?;

    let mut values = Reader::new(values);
    for (from, to) in types_of(&old).zip(types_of(&new)) {
        let value = next_value(from, &mut values);
        check_value(from, &value);
        check_conversion(from, to, &value);
    }
    for id in 0..old.tables.len() as u16 {
        (0..ROWS_PER_TABLE).for_each(|_| add_row(world.at_mut(TableId(id)), &mut values));
    }
    world.note_module("first", false);
    contents(&world);
    let migrated = world.migrate(&new)?.0;
    contents(&migrated);
    contents(&migrated.migrate_back(&old)?.0);
    Ok(())
}

fn types_of(schema: &Schema) -> impl Iterator<Item = &Type> {
    let columns = schema.tables.iter().flat_map(|table| &table.columns).map(|column| &column.ty);
    columns.chain(schema.reducers.iter().flat_map(|def| &def.params).map(|param| &param.ty))
}

/// The value that comes next, or the type's zero if the bytes are not one.
fn next_value(ty: &Type, values: &mut Reader<'_>) -> Vec<u8> {
    let as_json = json::decode(ty, &mut values.clone());
    let as_key = key::append(ty, &mut values.clone(), &mut Vec::new());
    let value = ty.take(values);
    assert_eq!([as_json.is_ok(), as_key.is_ok()], [value.is_ok(); 2]);
    value.map_or_else(|_| ty.zero(), <[u8]>::to_vec)
}

fn check_value(ty: &Type, value: &[u8]) {
    assert_eq!(ty.take(&mut Reader::new(value)), Ok(value));
    assert!(ty.width_range().is_none_or(|(least, most)| (least..=most).contains(&value.len())));
    // JSON has one NaN, so the bytes themselves may not come back.
    let (shown, mut again) = (json::decode(ty, &mut Reader::new(value)).unwrap(), Vec::new());
    json::encode(ty, &shown, &mut again).unwrap();
    assert_eq!(json::decode(ty, &mut Reader::new(&again)).unwrap(), shown);
}

fn check_conversion(from: &Type, to: &Type, value: &[u8]) {
    let Ok(conversion) = Conversion::between(from, to) else { return };
    let mut converted = Vec::new();
    match conversion.apply(&mut Reader::new(value), &mut converted) {
        Ok(()) => check_value(to, &converted),
        Err(why) => assert!(conversion.may_fail, "{why}"),
    }
    assert!(!conversion.is_identity() || converted == value);
}

fn add_row(table: &mut Table, values: &mut Reader<'_>) {
    let shape = table.shape.clone();
    let row: Vec<_> = shape.layout.leaves.iter().map(|leaf| next_value(&leaf.ty, values)).collect();
    let row: Vec<_> = row.iter().map(Vec::as_slice).collect();
    let is_taken = |index: usize| {
        shape.indexes[index].role == IndexRole::Unique
            && table.find(index, &shape.key(index, |leaf| row[leaf])).is_some()
    };
    if shape.def.kind != worldkeep_schema::TableKind::Event
        && !(0..shape.indexes.len()).any(is_taken)
    {
        table.insert(table.slot_for(&row), &row);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let [first, second] = [HISTORY[0].1.schema(), sample::world().schema()];
    let mut seeds = Vec::new();
    for (old, new) in [(first, second), (first, first), (second, second)] {
        let values: Vec<u8> = (0..200).map(|at| [1, 0, 0, 2, 0, 1, 1][at % 7]).collect();
        // Each table alone as well, since small schemas run faster and are hit more often.
        for tables in [0..2, 0..1, 1..2] {
            let [old, new] = [old, new].map(|schema| {
                let tables = schema.tables[tables.clone()].to_vec();
                serde_json::to_vec(&Schema { tables, reducers: schema.reducers[..1].to_vec() })
                    .unwrap()
            });
            seeds.push(parts::join([&old, &new, &values]));
        }
    }
    seeds
}
