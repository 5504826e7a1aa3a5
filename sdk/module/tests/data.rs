//! The types and bytes that `#[derive(Data)]` and `#[table]` give a Rust value.

use std::fmt::Debug;

use worldkeep_module::prelude::*;
use worldkeep_module::schema::{DecodeError, Field, Reader, Type, Variant};

#[derive(Data, Clone, Debug, PartialEq)]
struct ItemId(u16);

#[derive(Data, Clone, Debug, PartialEq)]
struct Pair<T>(T, bool);

#[derive(Data, Clone, Debug, PartialEq)]
enum Order {
    Rest,
    Use(ItemId),
    Say { r#loop: bool, text: String },
}

#[table]
struct Unit {
    id: u8,
    orders: Vec<Order>,
    target: Option<Pair<i8>>,
}

#[track_caller]
fn assert_encoding<T: Data + Debug + PartialEq>(value: T, bytes: &[u8]) {
    assert_eq!(value.to_bytes(), bytes);
    assert_eq!(T::from_bytes(bytes), Ok(value));
    assert_eq!(T::data_type().take(&mut Reader::new(bytes)), Ok(bytes));
}

#[test]
fn a_newtype_is_its_field() {
    assert_eq!(ItemId::data_type(), Type::U16);
    assert_encoding(ItemId(0x0102), &[2, 1]);
}

#[test]
fn a_tuple_struct_numbers_its_fields() {
    let fields = vec![Field::new("0", Type::I8), Field::new("1", Type::Bool)];
    assert_eq!(Pair::<i8>::data_type(), Type::Struct { name: "Pair".into(), fields });
    assert_encoding(Pair(-1i8, true), &[255, 1]);
}

#[test]
fn an_enum_is_a_tag_and_its_fields() {
    let variant = |name: &str, fields| Variant { name: name.into(), fields };
    let variants = vec![
        variant("Rest", vec![]),
        variant("Use", vec![Field::new("0", Type::U16)]),
        variant("Say", vec![Field::new("loop", Type::Bool), Field::new("text", Type::String)]),
    ];
    assert_eq!(Order::data_type(), Type::Enum { name: "Order".into(), variants });
    assert_encoding(Order::Rest, &[0, 0]);
    assert_encoding(Order::Use(ItemId(7)), &[1, 0, 7, 0]);
    assert_encoding(Order::Say { r#loop: true, text: "hi".into() }, b"\x02\0\x01\x02hi");
    assert_eq!(Order::from_bytes(&[3, 0]), Err(DecodeError::Invalid("enum tag")));
}

#[test]
fn a_row_is_its_columns_in_order() {
    let unit = Unit { id: 9, orders: vec![Order::Rest], target: Some(Pair(3, false)) };
    assert_encoding(unit, &[9, 1, 0, 0, 1, 3, 0]);
    assert_eq!(Unit::from_bytes(&[9, 1, 0, 0, 1, 3]), Err(DecodeError::Truncated));
}
