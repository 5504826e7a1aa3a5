//! Every type of the schema at its extremes, and a reducer that takes them back.

use worldkeep_module::prelude::*;

#[derive(Data, Clone, Debug, PartialEq)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Data, Clone, Debug, PartialEq)]
enum Shape {
    Empty,
    Circle(f64),
    Line(Point, Point),
    Named { name: String, corners: Vec<Point> },
}

#[derive(Data, Clone, Debug, PartialEq)]
enum Suit {
    Clubs,
    Hearts,
    Spades,
}

#[derive(Data, Clone, Debug, PartialEq)]
struct Nest {
    point: Point,
    pair: (u8, String),
    suit: Suit,
    shapes: Vec<Shape>,
    /// `Some(None)` is not `None`.
    twice: Vec<Option<Option<u32>>>,
    table: Vec<Vec<i16>>,
    octets: Vec<u8>,
    floats: Vec<f64>,
}

#[table(public)]
struct Sample {
    #[primary_key]
    id: u8,
    flag: bool,
    a_u16: u16,
    a_u32: u32,
    a_u64: u64,
    a_u128: u128,
    a_i8: i8,
    a_i16: i16,
    a_i32: i32,
    a_i64: i64,
    a_i128: i128,
    a_f32: f32,
    a_f64: f64,
    text: String,
    blob: Bytes,
    #[unique]
    who: Identity,
    moment: Timestamp,
    span: Duration,
    maybe: Option<i64>,
    list: Vec<String>,
    shape: Shape,
    nest: Nest,
}

fn samples() -> [Sample; 3] {
    let point = Point { x: f32::MIN_POSITIVE, y: f32::NEG_INFINITY };
    let least = Sample {
        id: 0,
        flag: false,
        a_u16: 0,
        a_u32: 0,
        a_u64: 0,
        a_u128: 0,
        a_i8: i8::MIN,
        a_i16: i16::MIN,
        a_i32: i32::MIN,
        a_i64: i64::MIN,
        a_i128: i128::MIN,
        a_f32: f32::MIN,
        a_f64: f64::MIN,
        text: String::new(),
        blob: Bytes(Vec::new()),
        who: Identity([0; 16]),
        moment: Timestamp(i64::MIN),
        span: Duration(i64::MIN),
        maybe: None,
        list: Vec::new(),
        shape: Shape::Empty,
        nest: Nest {
            point: point.clone(),
            pair: (0, String::new()),
            suit: Suit::Clubs,
            shapes: Vec::new(),
            twice: Vec::new(),
            table: Vec::new(),
            octets: Vec::new(),
            floats: Vec::new(),
        },
    };
    // No two bytes of a number are alike here, so their order shows.
    let uneven = Sample {
        id: 1,
        a_u16: 0x0102,
        a_u32: 0x0102_0304,
        a_u64: 0x0102_0304_0506_0708,
        a_u128: 0x0102_0304_0506_0708_090a_0b0c_0d0e_0f10,
        a_i8: -1,
        a_i16: -0x0102,
        a_i32: -0x0102_0304,
        a_i64: -0x0102_0304_0506_0708,
        a_i128: -0x0102_0304_0506_0708_090a_0b0c_0d0e_0f10,
        a_f32: 0.1,
        a_f64: 5e-324,
        text: "\u{feff}é\0\"\\\n世界🦀".into(),
        blob: Bytes(vec![0, 1, 128, 255]),
        who: Identity(std::array::from_fn(|at| at as u8 + 1)),
        moment: Timestamp(1_700_000_000_123_456),
        span: Duration(-1),
        maybe: Some(0),
        shape: Shape::Line(point.clone(), Point { x: -0.0, y: 1.5 }),
        nest: Nest { suit: Suit::Hearts, ..least.nest.clone() },
        ..least.clone()
    };
    let named = Shape::Named { name: "π".into(), corners: vec![point.clone(); 2] };
    let greatest = Sample {
        id: u8::MAX,
        flag: true,
        a_u16: u16::MAX,
        a_u32: u32::MAX,
        a_u64: u64::MAX,
        a_u128: u128::MAX,
        a_i8: i8::MAX,
        a_i16: i16::MAX,
        a_i32: i32::MAX,
        a_i64: i64::MAX,
        a_i128: i128::MAX,
        a_f32: f32::MAX,
        a_f64: f64::MAX,
        text: "ab".repeat(10_000),
        blob: Bytes(vec![0xff; 300]),
        who: Identity([0xff; 16]),
        moment: Timestamp(i64::MAX),
        span: Duration(i64::MAX),
        maybe: Some(i64::MAX),
        list: vec![String::new(), "two".into()],
        shape: named.clone(),
        nest: Nest {
            point,
            pair: (u8::MAX, "pair".into()),
            suit: Suit::Spades,
            shapes: vec![Shape::Empty, Shape::Circle(f64::INFINITY), named],
            twice: vec![None, Some(None), Some(Some(0)), Some(Some(u32::MAX))],
            table: vec![Vec::new(), vec![i16::MIN; 200]],
            octets: (0..=u8::MAX).collect(),
            floats: vec![f64::NAN, -0.0, f64::NEG_INFINITY],
        },
    };
    [least, uneven, greatest]
}

pub(crate) fn insert(ctx: &Context) -> Result<()> {
    samples().into_iter().try_for_each(|sample| ctx.db.sample().insert(sample).map(drop))
}

/// Fails unless the arguments are the columns of a sample.
#[reducer]
#[allow(clippy::too_many_arguments, reason = "one for each type")]
fn check_sample(
    ctx: &Context,
    id: u8,
    flag: bool,
    a_u16: u16,
    a_u32: u32,
    a_u64: u64,
    a_u128: u128,
    a_i8: i8,
    a_i16: i16,
    a_i32: i32,
    a_i64: i64,
    a_i128: i128,
    a_f32: f32,
    a_f64: f64,
    text: String,
    blob: Bytes,
    who: Identity,
    moment: Timestamp,
    span: Duration,
    maybe: Option<i64>,
    list: Vec<String>,
    shape: Shape,
    nest: Nest,
) -> Result<()> {
    #[rustfmt::skip]
    let given = Sample {
        id, flag, a_u16, a_u32, a_u64, a_u128, a_i8, a_i16, a_i32, a_i64, a_i128, a_f32, a_f64,
        text, blob, who, moment, span, maybe, list, shape, nest,
    };
    // As text, a NaN equals any other and the two zeros differ.
    let (given, stored) = (format!("{given:?}"), format!("{:?}", ctx.db.sample().id().get(id)?));
    let differing = given.split(", ").zip(stored.split(", ")).find(|(a, b)| a != b);
    ensure!(given == stored, "sample {id} came back changed: {differing:?}");
    Ok(())
}
