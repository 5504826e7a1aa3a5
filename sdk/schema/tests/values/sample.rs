//! Seeded values of every type, drawn so that edges, ties and shared prefixes are common.

use std::cmp::Ordering;
use std::fmt::Debug;

use worldkeep_schema::{
    Bytes, Data, DecodeError, Duration, Field, Identity, Reader, Timestamp, Type, Variant,
};

/// SplitMix64.
pub struct Draws(pub u64);

impl Draws {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn byte(&mut self) -> u8 {
        let any = self.bits() as u8;
        self.pick(&[0, 0, 1, 2, 0x7f, 0x80, 0xff, any])
    }
}

pub trait Sample: Data + Debug + Ord {
    fn draw(draws: &mut Draws) -> Self;
}

macro_rules! samples {
    (|$draws:ident| $($ty:ty => $value:expr,)*) => {$(
        impl Sample for $ty {
            fn draw($draws: &mut Draws) -> Self {
                $value
            }
        }
    )*};
    ($($integer:ty)*) => {
        samples!(|draws| $($integer => Self::from_le_bytes(std::array::from_fn(|_| draws.byte())),)*);
    };
}

samples!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);
samples! { |draws|
    bool => draws.pick(&[false, true]),
    String => (0..draws.below(4)).map(|_| draws.pick(&['\0', '\u{1}', 'a', 'é', '🦀'])).collect(),
    Bytes => Self(Sample::draw(draws)),
    Identity => Self(u128::draw(draws).to_le_bytes()),
    Timestamp => Self(Sample::draw(draws)),
    Duration => Self(Sample::draw(draws)),
    Single => Self(f32::from_bits(Sample::draw(draws))),
    Double => Self(f64::from_bits(Sample::draw(draws))),
    Order => if bool::draw(draws) { Self::Rest } else { Self::Say(Sample::draw(draws)) },
}

impl<T: Sample> Sample for Option<T> {
    fn draw(draws: &mut Draws) -> Self {
        bool::draw(draws).then(|| T::draw(draws))
    }
}

impl<T: Sample> Sample for Vec<T> {
    fn draw(draws: &mut Draws) -> Self {
        (0..draws.below(4)).map(|_| T::draw(draws)).collect()
    }
}

impl<A: Sample, B: Sample> Sample for (A, B) {
    fn draw(draws: &mut Draws) -> Self {
        (A::draw(draws), B::draw(draws))
    }
}

/// Floats that compare in IEEE 754 total order.
macro_rules! floats {
    ($($name:ident $float:ty),*) => {$(
        #[derive(Debug)]
        pub struct $name($float);

        impl Ord for $name {
            fn cmp(&self, other: &Self) -> Ordering {
                self.0.total_cmp(&other.0)
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $name {}

        impl Data for $name {
            fn data_type() -> Type {
                <$float>::data_type()
            }

            fn encode(&self, out: &mut Vec<u8>) {
                self.0.encode(out);
            }

            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                <$float>::decode(reader).map(Self)
            }
        }
    )*};
}

floats!(Single f32, Double f64);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Rest,
    Say(String),
}

impl Data for Order {
    fn data_type() -> Type {
        let rest = Variant { name: "Rest".into(), fields: Vec::new() };
        let say = Variant { name: "Say".into(), fields: vec![Field::new("text", Type::String)] };
        Type::Enum { name: "Order".into(), variants: vec![rest, say] }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Rest => 0u16.encode(out),
            Self::Say(text) => (1u16, text.clone()).encode(out),
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match u16::decode(reader)? {
            0 => Ok(Self::Rest),
            1 => String::decode(reader).map(Self::Say),
            _ => Err(DecodeError::Invalid("enum tag")),
        }
    }
}

/// Runs `check::<T>(seed)` on many seeds, for every type and for some nestings of them.
macro_rules! for_each_type {
    ($check:ident) => {{
        use $crate::sample::{Double, Order, Single};
        use worldkeep_schema::{Bytes, Duration, Identity, Timestamp};

        for_each_type!($check: bool, u8, u16, u32, u64, u128, i8, i16, i32, i64, i128, Single,
            Double, String, Bytes, Identity, Timestamp, Duration, Order, Option<String>, Vec<u16>,
            Vec<Option<bool>>, Vec<Vec<i8>>, (String, u8), (Bytes, (Vec<Order>, i16)));
    }};
    ($check:ident: $($ty:ty),*) => {
        for seed in 0..1000 {
            $($check::<$ty>(seed);)*
        }
    };
}
pub(crate) use for_each_type;
