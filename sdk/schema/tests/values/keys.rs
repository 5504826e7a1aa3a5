//! Keys sort as their values do, and can be joined.

use worldkeep_schema::{Reader, Type, Variant, key};

use crate::sample::{Draws, Sample, for_each_type};

fn key_of(ty: &Type, bytes: &[u8]) -> Vec<u8> {
    let (mut reader, mut key) = (Reader::new(bytes), Vec::new());
    key::append(ty, &mut reader, &mut key).unwrap();
    assert!(reader.is_empty());
    key
}

#[test]
fn key_order_is_value_order_and_no_key_starts_another() {
    fn check<T: Sample>(seed: u64) {
        let (draws, ty) = (&mut Draws(seed), T::data_type());
        let (a, b) = (T::draw(draws), T::draw(draws));
        let (key_a, key_b) = (key_of(&ty, &a.to_bytes()), key_of(&ty, &b.to_bytes()));
        assert_eq!(key_a.cmp(&key_b), a.cmp(&b), "{a:?} and {b:?}, seed {seed}");
        assert_eq!(key_a.starts_with(&key_b), a == b, "{a:?} and {b:?}, seed {seed}");
    }
    for_each_type!(check);
}

#[test]
fn enum_tags_sort_across_a_byte_boundary() {
    let variants = (0..300).map(|tag| Variant { name: format!("V{tag}"), fields: Vec::new() });
    let ty = Type::Enum { name: "Many".into(), variants: variants.collect() };
    assert!(key_of(&ty, &255u16.to_le_bytes()) < key_of(&ty, &256u16.to_le_bytes()));
}
