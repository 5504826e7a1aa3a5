//! Every column type can be stored, found by value, sorted and replayed.

use std::ops::Bound::Unbounded;

use worldkeep::txn::Strategy;
use worldkeep_module::host::{RowKey, Selection};
use worldkeep_module::prelude::*;
use worldkeep_schema::{ColumnDef, ColumnId, IndexDef, IndexId, IndexKind, TableDef, TableId};

use crate::script::scripted;
use crate::world::{call, encoded_rows};

#[derive(Data)]
enum Small {
    Nothing,
    Number(i32),
}

#[derive(Data)]
enum Large {
    Wide(u128, u128),
    Text { words: String },
}

#[track_caller]
fn check<T: Data>(ascending: impl IntoIterator<Item = T>) {
    let values: Vec<_> = ascending.into_iter().map(|value| value.to_bytes()).collect();
    let index = |name: &str, kind| IndexDef { name: name.into(), kind, columns: vec![ColumnId(0)] };
    let def = TableDef {
        name: "values".into(),
        columns: vec![ColumnDef::new("value", T::data_type())],
        indexes: vec![index("key", IndexKind::Primary), index("sorted", IndexKind::Ordered)],
        ..TableDef::default()
    };
    let (table, sorted) = (TableId(0), values.clone());
    let mut world = scripted(vec![def], Strategy::Parallel, move |host, args| {
        if args == [0] {
            return sorted.iter().rev().try_for_each(|row| host.insert(table, &mut row.clone()));
        }
        let (mut found, mut listed) = (Vec::new(), Vec::new());
        for key in &sorted {
            host.get(RowKey { table, index: IndexId(0), key }, None, &mut found)?;
        }
        let (index, lower, upper) = (IndexId(1), Unbounded, Unbounded);
        let all = Selection::Range { index, lower, upper, descending: false };
        host.select(table, all, u32::MAX, &mut listed)?;
        assert!(found == sorted.concat(), "a {} is not found by its value", T::data_type());
        assert!(listed == sorted.concat(), "{} is out of order", T::data_type());
        Ok(())
    });
    world.commit(&[call("script", 0u8), call("script", 1u8)]);
    let mut world = world.restarted();
    world.commit(&[call("script", 1u8)]);
    let stored = encoded_rows(world.executor.version(), "values");
    assert!(stored.len() == values.len() && values.iter().all(|value| stored.contains(value)));
}

#[test]
fn numbers_round_trip_and_sort() {
    macro_rules! each {
        ($($ty:ident)*, $values:expr) => {$({
            type Number = $ty;
            check::<Number>($values);
        })*};
    }
    each!(u8 u16 u32 u64 u128, [0, 1, 128, Number::MAX - 1, Number::MAX]);
    each!(i8 i16 i32 i64 i128, [Number::MIN, -2, -1, 0, 1, Number::MAX]);
    each!(f32 f64, [Number::NEG_INFINITY, -1.5, -0.0, 0.0, 1e-30, Number::INFINITY, Number::NAN]);
}

#[test]
fn other_scalars_round_trip_and_sort() {
    check([false, true]);
    check(["", "\0", "\0\0", "a", "a\0b", "ab", &"z".repeat(70_000), "é"].map(String::from));
    check([vec![], vec![0], vec![0, 255], vec![255], vec![255; 5000]].map(Bytes));
    check([0, 1, 256, u128::MAX].map(|bits| Identity(bits.to_be_bytes())));
    check([i64::MIN, -1, 0, 256].map(Timestamp));
    check([i64::MIN, -1, 0, 256].map(Duration));
}

#[test]
fn compound_values_round_trip_and_sort() {
    check([None, Some(-1i16), Some(0), Some(256)]);
    check([None, Some(None), Some(Some(String::new())), Some(Some("a".into()))]);
    check([vec![], vec![-1i32], vec![-1, 0], vec![0], vec![0; 3000]]);
    check([(0u8, (String::from("b"), 1i8)), (1, ("a".into(), -1)), (1, ("a".into(), 0))]);
    check([Small::Nothing, Small::Number(-1), Small::Number(0)]);
    check([Large::Wide(0, 9), Large::Wide(1, 0), Large::Text { words: String::new() }]);
}
