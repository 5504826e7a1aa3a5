//! Values go to JSON and back, and JSON that does not fit is refused with the place and the cause.

use serde_json::{Value, json};
use worldkeep_schema::json::{decode, encode, encode_fields};
use worldkeep_schema::{Bytes, Data, Field, Identity, Reader, Timestamp, Type};

use crate::sample::{Draws, Order, Sample, for_each_type};

fn shown<T: Data>(value: &T) -> Value {
    decode(&T::data_type(), &mut Reader::new(&value.to_bytes())).unwrap()
}

fn read<T: Data>(json: Value) -> Result<T, String> {
    let mut bytes = Vec::new();
    encode(&T::data_type(), &json, &mut bytes).map_err(|error| error.to_string())?;
    Ok(T::from_bytes(&bytes).unwrap())
}

#[test]
fn values_round_trip_through_text() {
    fn check<T: Sample>(seed: u64) {
        let value = T::draw(&mut Draws(seed));
        let text = shown(&value).to_string();
        // JSON has one NaN, so a NaN's sign and payload are not kept.
        if text != "\"NaN\"" {
            assert_eq!(
                read(serde_json::from_str(&text).unwrap()),
                Ok(value),
                "{text}, seed {seed}"
            );
        }
    }
    for_each_type!(check);
}

#[test]
fn values_are_shown_as_documented() {
    assert_eq!(shown(&u64::MAX), json!(u64::MAX));
    assert_eq!(shown(&-1i128), json!("-1"));
    assert_eq!(shown(&vec![0.1f32, f32::NEG_INFINITY, f32::NAN]), json!([0.1, "-inf", "NaN"]));
    assert_eq!(shown(&Bytes(vec![0, 0xab])), json!("00ab"));
    assert_eq!(shown(&Identity([0x0f; 16])), json!("0f".repeat(16)));
    assert_eq!(shown(&(Timestamp(5), None::<u8>)), json!({"0": 5, "1": null}));
    let orders = vec![Order::Rest, Order::Say("hi".into())];
    assert_eq!(shown(&orders), json!(["Rest", {"Say": {"text": "hi"}}]));
}

#[test]
fn input_may_take_the_shorter_forms() {
    assert_eq!(read(json!(["7", 2])), Ok((7u64, 2.0f32)));
    assert_eq!(read(json!({"Say": ["hi"]})), Ok(Order::Say("hi".into())));
    assert!(read::<f64>(json!("NaN")).unwrap().is_nan());
}

#[test]
fn a_refusal_names_the_place_and_what_was_expected() {
    fn why<T: Data>(json: Value) -> String {
        read::<T>(json).err().expect("it does not fit")
    }
    assert_eq!(why::<u8>(json!(256)), "expected u8, found 256");
    assert_eq!(why::<i32>(json!(1.5)), "expected i32, found 1.5");
    assert_eq!(why::<Bytes>(json!("abc")), "expected bytes, found \"abc\"");
    assert_eq!(why::<Identity>(json!("ab")), "expected identity, found \"ab\"");
    assert_eq!(why::<Order>(json!("Run")), "expected one of Rest, Say, found \"Run\"");
    assert_eq!(
        why::<Vec<Order>>(json!(["Rest", {"Say": {"text": 1}}])),
        "item 1: Say: `text`: expected string, found 1"
    );
    let cut = format!("expected bool, found \"{}...", "é".repeat(59));
    assert_eq!(why::<bool>(json!("é".repeat(500))), cut);
}

#[test]
fn a_wrong_argument_list_is_answered_with_the_right_one() {
    let fields = [Field::new("to", Type::U32), Field::new("amount", Type::I64)];
    for wrong in [json!([1]), json!({"to": 1, "sum": 2}), json!(null)] {
        let why = encode_fields(&fields, &wrong, &mut Vec::new()).unwrap_err().to_string();
        assert_eq!(why, format!("expected 2 values (to: u32, amount: i64), found {wrong}"));
    }
}
