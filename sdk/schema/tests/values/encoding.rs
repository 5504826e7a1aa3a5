//! Encodings round-trip, each value has only one, and a `Type` accepts what `Data` does.

use worldkeep_schema::{Data, DecodeError, Reader, put_signed, put_varint};

use crate::sample::{Draws, Sample, for_each_type};

#[test]
fn values_round_trip_and_no_part_of_one_is_a_value() {
    fn check<T: Sample>(seed: u64) {
        let value = T::draw(&mut Draws(seed));
        let (bytes, ty) = (value.to_bytes(), T::data_type());
        assert_eq!(T::from_bytes(&bytes), Ok(value), "{ty}, seed {seed}");
        for cut in 0..bytes.len() {
            assert_eq!(
                T::from_bytes(&bytes[..cut]),
                Err(DecodeError::Truncated),
                "{ty}, seed {seed}"
            );
        }
        if let Some((least, most)) = ty.width_range() {
            assert!((least..=most).contains(&bytes.len()), "{ty}, seed {seed}");
        }
        let longer = [&bytes[..], &[0]].concat();
        assert_eq!(T::from_bytes(&longer), Err(DecodeError::Trailing(1)), "{ty}, seed {seed}");
    }
    for_each_type!(check);
}

#[test]
fn junk_is_refused_by_both_readers_or_is_the_one_encoding_of_a_value() {
    fn check<T: Sample>(seed: u64) {
        let (draws, ty) = (&mut Draws(seed), T::data_type());
        let mut damaged = T::draw(draws).to_bytes();
        let at = draws.below(damaged.len());
        damaged[at] = draws.byte();
        for junk in [damaged, (0..draws.below(24)).map(|_| draws.byte()).collect()] {
            let taken = ty.take(&mut Reader::new(&junk)).map(<[u8]>::to_vec);
            let decoded = T::decode(&mut Reader::new(&junk)).map(|value| value.to_bytes());
            assert_eq!(taken, decoded, "{ty}, seed {seed}");
            let key = worldkeep_schema::key::append(&ty, &mut Reader::new(&junk), &mut Vec::new());
            let json = worldkeep_schema::json::decode(&ty, &mut Reader::new(&junk));
            assert_eq!([key.is_ok(), json.is_ok()], [taken.is_ok(); 2], "{ty}, seed {seed}");
        }
    }
    for_each_type!(check);
}

#[test]
fn the_bytes_are_as_documented() {
    let value = (0x0102u16, true, "é".to_owned(), Some(-2i8), vec![7u8; 2], 1.0f32);
    assert_eq!(value.to_bytes(), [2, 1, 1, 2, 0xc3, 0xa9, 1, 0xfe, 2, 7, 7, 0, 0, 0x80, 0x3f]);
}

#[test]
fn varints_round_trip_at_every_width() {
    for value in (0..64).flat_map(|bit| [1u64 << bit, (1 << bit) - 1, u64::MAX >> bit]) {
        let mut bytes = Vec::new();
        put_varint(&mut bytes, value);
        put_signed(&mut bytes, value as i64);
        put_signed(&mut bytes, !value as i64);
        let mut reader = Reader::new(&bytes);
        let read = (reader.varint(), reader.signed(), reader.signed(), reader.finish());
        assert_eq!(read, (Ok(value), Ok(value as i64), Ok(!value as i64), Ok(())));
    }
}

#[test]
fn padded_and_overflowing_varints_are_refused() {
    let overflowing = [&[0xff; 9][..], &[2]].concat();
    for bytes in [&[0x80, 0][..], &[0x81, 0x80, 0], &overflowing, &[0xff; 11]] {
        let refusal = Err(DecodeError::Invalid("variable-length number"));
        assert_eq!(Reader::new(bytes).varint(), refusal, "{bytes:?}");
    }
}

#[test]
fn a_length_beyond_the_input_is_refused() {
    let mut bytes = Vec::new();
    put_varint(&mut bytes, u32::MAX.into());
    assert_eq!(Vec::<u128>::from_bytes(&bytes), Err(DecodeError::Truncated));
    assert_eq!(String::from_bytes(&bytes), Err(DecodeError::Truncated));
}
