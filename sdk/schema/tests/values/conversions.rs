//! A conversion keeps a value or refuses it, and says beforehand what it may do.

use serde_json::{Value, json};
use worldkeep_schema::Type::{self, F32, F64, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128};
use worldkeep_schema::{Conversion, Field, Reader, Variant, json};

fn fields(list: &[(&str, Type)]) -> Vec<Field> {
    list.iter().map(|(name, ty)| Field::new(name, ty.clone())).collect()
}

fn record(list: &[(&str, Type)]) -> Type {
    Type::Struct { name: "Record".into(), fields: fields(list) }
}

fn choice(variants: &[(&str, &[(&str, Type)])]) -> Type {
    let each = variants.iter().map(|(n, f)| Variant { name: (*n).into(), fields: fields(f) });
    Type::Enum { name: "Choice".into(), variants: each.collect() }
}

fn optional(ty: Type) -> Type {
    Type::Option(ty.into())
}

fn encoded(ty: &Type, value: &Value) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    json::encode(ty, value, &mut bytes).ok().map(|()| bytes)
}

fn convert(from: &Type, to: &Type, value: Value) -> Result<Value, String> {
    let conversion = Conversion::between(from, to).map_err(|why| why.to_string())?;
    let (bytes, mut out) = (encoded(from, &value).unwrap(), Vec::new());
    let mut reader = Reader::new(&bytes);
    let result = conversion.apply(&mut reader, &mut out);
    assert!(result.is_ok() || conversion.may_fail);
    result.map_err(|why| why.to_string())?;
    assert!(reader.is_empty() && (!conversion.is_identity() || out == bytes));
    Ok(json::decode(to, &mut Reader::new(&out)).unwrap())
}

#[test]
fn an_integer_converts_exactly_when_the_other_type_holds_it() {
    let types = [U8, U16, U32, U64, U128, I8, I16, I32, I64, I128];
    let edges: Vec<_> = (0..128)
        .flat_map(|bit| [1u128 << bit, (1 << bit) + 1, u128::MAX >> bit])
        .flat_map(|number| [json!(number.to_string()), json!(format!("-{number}"))])
        .collect();
    for (from, to) in types.iter().flat_map(|from| types.iter().map(move |to| (from, to))) {
        let mut has_failed = false;
        for value in edges.iter().filter(|value| encoded(from, value).is_some()) {
            let got = convert(from, to, value.clone()).ok().and_then(|got| encoded(to, &got));
            assert_eq!(got, encoded(to, value), "{value} from {from} to {to}");
            has_failed |= got.is_none();
        }
        assert_eq!(Conversion::between(from, to).unwrap().may_fail, has_failed, "{from} to {to}");
    }
}

#[test]
fn a_float_narrows_only_if_it_loses_nothing() {
    for value in [json!(1.5), json!("inf"), json!("NaN")] {
        assert_eq!(convert(&F32, &F64, value.clone()), Ok(value.clone()));
        assert_eq!(convert(&F64, &F32, value.clone()), Ok(value));
    }
    assert_eq!(convert(&F64, &F32, json!(0.1)), Err("0.1 does not fit f32".into()));
}

#[test]
fn values_become_optional_and_back_also_inside_vectors() {
    let (plain, wrapped) = (Type::Vec(U8.into()), Type::Vec(optional(U16).into()));
    assert_eq!(convert(&plain, &wrapped, json!([1, 2])), Ok(json!([1, 2])));
    assert_eq!(convert(&wrapped, &plain, json!([1, 2])), Ok(json!([1, 2])));
    assert!(convert(&wrapped, &plain, json!([1, null])).unwrap_err().contains("absent"));
    assert_eq!(convert(&optional(U8), &optional(U16), json!(null)), Ok(json!(null)));
}

#[test]
fn fields_match_by_name_or_in_a_tuple_by_position() {
    let from = record(&[("a", U8), ("in", record(&[("b", U8), ("c", U8)]))]);
    let to = record(&[("in", record(&[("new", Type::String), ("b", U16)])), ("a", U8)]);
    let converted = convert(&from, &to, json!([1, [2, 3]]));
    assert_eq!(converted, Ok(json!({"a": 1, "in": {"b": 2, "new": ""}})));
    let conversion = Conversion::between(&from, &to).unwrap();
    assert_eq!(conversion.dropped, ["in.c"]);
    assert_eq!(conversion.added, fields(&[("in.new", Type::String)]));

    let (tuple, named) = (fields(&[("0", U8), ("1", U16)]), fields(&[("x", U8), ("y", U16)]));
    assert!(Conversion::between_fields(&tuple, &named).unwrap().is_identity());
}

#[test]
fn variants_match_by_name_and_only_a_missing_one_is_refused() {
    let from = choice(&[("A", &[]), ("B", &[("n", U8)])]);
    let longer = choice(&[("A", &[]), ("B", &[("n", U8)]), ("C", &[])]);
    let moved = choice(&[("B", &[("n", U32)]), ("A", &[])]);
    assert!(Conversion::between(&from, &longer).unwrap().is_identity());
    assert_eq!(convert(&longer, &moved, json!({"B": [5]})), Ok(json!({"B": {"n": 5}})));
    assert_eq!(convert(&longer, &moved, json!("A")), Ok(json!("A")));
    assert!(convert(&longer, &from, json!("C")).unwrap_err().contains("no variant `C`"));
}

#[test]
fn unrelated_types_and_cut_values_are_refused() {
    let [from, to] = [Type::String, U32].map(|ty| record(&[("a", record(&[("b", ty)]))]));
    let refusal = Conversion::between(&from, &to).unwrap_err();
    assert_eq!(refusal.to_string(), "`a.b`: string cannot become u32");
    let [from, to] =
        [U16, U32].map(|ty| Type::Vec(choice(&[("A", &[("n", optional(ty))])]).into()));
    let bytes = encoded(&from, &json!([{"A": [1]}, {"A": [2]}])).unwrap();
    let conversion = Conversion::between(&from, &to).unwrap();
    for len in 0..bytes.len() {
        assert!(conversion.apply(&mut Reader::new(&bytes[..len]), &mut Vec::new()).is_err());
    }
}
