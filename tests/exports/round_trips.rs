//! Whatever a world holds comes back bit for bit, also after a spreadsheet has saved it.

use std::fs;

use fastrand::Rng;
use worldkeep::ops::exports::{Folder, Format, ReadOptions, diff};
use worldkeep::store::Version;
use worldkeep_schema::{
    Data, Field, IndexKind, ReducerDef, ReducerId, Schema, TableId, Timestamp, Trigger, Type,
    Variant, put_bytes, put_varint,
};

use crate::shop::shop;
use crate::worlds::{FORMATS, all_rows, exported, index, read_alone, table, world};

const SEEDS: u64 = 100;

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", "", "a", "Sword", " ", "'", "\"", "\\", "\\N", "null", "=1+1", "+", "-5", "@x", "\t", "\r",
    "\n", "\r\n", "\0", "\u{1b}[2J", "\u{85}", "\u{feff}", "\u{202e}", "\u{a0}", ",", ";", ";=", "|",
    "007", "1e5", "1,5", "TRUE", "true", "#N/A", "Mar 1", "sep=;", "é", "🦀", "{", "[", "c0",
];

fn random_fields(rng: &mut Rng, least: usize, depth: u32) -> Vec<Field> {
    let names = ["Some", "some", "0", "größe"];
    (0..rng.usize(least..4)).map(|at| Field::new(names[at], random_type(rng, depth))).collect()
}

fn random_type(rng: &mut Rng, depth: u32) -> Type {
    use Type::*;
    let scalars = [
        Bool, U8, U16, U32, U64, U128, I8, I16, I32, I64, I128, F32, F64, String, String, String,
        Bytes, Identity, Timestamp, Duration,
    ];
    match if depth == 0 { 9 } else { rng.u32(..10) } {
        0 | 1 => Option(random_type(rng, depth - 1).into()),
        2 => Vec(random_type(rng, depth - 1).into()),
        3 => Struct { name: "S".into(), fields: random_fields(rng, 1, depth - 1) },
        4 => {
            let variant = |name: &str| Variant {
                name: name.into(),
                fields: if rng.bool() { random_fields(rng, 0, depth - 1) } else { vec![] },
            };
            Enum {
                name: "E".into(),
                variants: ["null", "True", "true", "May1"].map(variant).into(),
            }
        }
        _ => rng.choice(scalars).unwrap(),
    }
}

fn random_value(rng: &mut Rng, ty: &Type, out: &mut Vec<u8>) {
    match ty {
        Type::Bool => rng.bool().encode(out),
        Type::String => {
            let text: String = (0..rng.usize(1..3)).map(|_| *rng.choice(TEXTS).unwrap()).collect();
            text.encode(out);
        }
        Type::Bytes => {
            let bytes =
                (0..rng.usize(..4)).map(|_| rng.choice([0, 0x12, 0x1e, 0xde, 0xc1]).unwrap());
            put_bytes(out, &bytes.collect::<Vec<u8>>());
        }
        Type::Option(_) if rng.bool() => out.push(0),
        Type::Option(inner) => {
            out.push(1);
            random_value(rng, inner, out);
        }
        Type::Vec(item) => {
            let count = rng.u64(..3);
            put_varint(out, count);
            (0..count).for_each(|_| random_value(rng, item, out));
        }
        Type::Struct { fields, .. } => fields.iter().for_each(|f| random_value(rng, &f.ty, out)),
        Type::Enum { variants, .. } => {
            let tag = rng.usize(..variants.len());
            (tag as u16).encode(out);
            variants[tag].fields.iter().for_each(|field| random_value(rng, &field.ty, out));
        }
        Type::F64 if rng.bool() => {
            let floats =
                [0.0, -0.0, 1.234, -1.5, 0.1 + 0.2, 1e300, 5e-324, -f64::INFINITY, f64::NAN];
            rng.choice(floats).unwrap().encode(out);
        }
        number => {
            // Runs of these bytes give the ends of each range, and NaNs with payloads.
            let (width, fill) = (number.plain_width().unwrap(), rng.choice([0, 0xff]).unwrap());
            let drawn = rng.usize(..=width);
            out.extend((0..width).map(|at| if at < drawn { rng.u8(..) } else { fill }));
            *out.last_mut().unwrap() ^= rng.choice([0, 0, 0x80]).unwrap();
        }
    }
}

fn random_world(seed: u64) -> Version {
    let rng = &mut Rng::with_seed(seed);
    let tables = ["Unit", "unit", "world"].map(|name| {
        let columns = ["c0", "C0", "näme", "c3"].map(|name| (name, random_type(rng, 3)));
        let mut def = table(name, &columns[..rng.usize(1..=4)]);
        let last = def.columns.len() as u16 - 1;
        def.indexes.extend(
            rng.bool().then(|| index(IndexKind::Primary, &[last, 0][..1 + usize::from(last > 1)])),
        );
        def.indexes.extend(rng.bool().then(|| index(IndexKind::Ordered, &[0])));
        def
    });
    let params = random_fields(rng, 0, 2);
    let trigger = Trigger::Scheduled;
    let ring = ReducerDef { name: "ring".into(), params, trigger, ..ReducerDef::default() };
    let schema = Schema { tables: tables.into(), reducers: vec![ring] };
    world(schema.clone(), move |host| {
        let rng = &mut Rng::with_seed(!seed);
        for (id, def) in schema.tables.iter().enumerate() {
            for _ in 0..rng.usize(..40) {
                let mut row = Vec::new();
                def.columns.iter().for_each(|column| random_value(rng, &column.ty, &mut row));
                let refusal = host.insert(TableId(id as u16), &mut row).err();
                assert!(refusal.is_none_or(|why| why.0.contains("already exists")));
            }
        }
        for _ in 0..3 {
            let mut args = Vec::new();
            schema.reducers[0].params.iter().for_each(|p| random_value(rng, &p.ty, &mut args));
            host.schedule(ReducerId(0), &args, Timestamp(rng.i64(..)), None).unwrap();
        }
    })
}

#[test]
fn random_worlds_come_back_bit_for_bit_in_both_formats() {
    for seed in 0..SEEDS {
        let world = random_world(seed);
        for format in FORMATS {
            let read = read_alone(exported(&world, format).path());
            let read = read.unwrap_or_else(|why| panic!("seed {seed}: {why}"));
            assert_eq!(all_rows(&read.version), all_rows(&world), "seed {seed}, {format:?}");
            assert_eq!(read.version.schema(), world.schema(), "seed {seed}");
            assert_eq!(read.notes, [""; 0], "seed {seed}, {format:?}");
            assert!(diff(&world.clone().into(), &read, 1).same, "seed {seed}, {format:?}");
        }
    }
}

/// What Excel saves for a cell that it has opened: our model of it, which errs towards damage.
fn resaved(cell: &str) -> String {
    let is_date = ["mar", "may", "dec"].iter().any(|month| cell.to_lowercase().starts_with(month))
        && cell.ends_with(|c: char| c.is_ascii_digit());
    match cell.replace(',', "").parse::<f64>() {
        Ok(0.0) => "0".into(),
        Ok(number) if number.to_string().trim_start_matches('-').len() <= 11 => number.to_string(),
        Ok(number) => format!("{number:.5E}"),
        _ if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) => "#NAME?".into(),
        _ if ["true", "false"].contains(&&*cell.to_lowercase()) => cell.to_uppercase(),
        _ if is_date => "01-Mar".into(),
        _ => cell.trim().replace(char::is_control, ""),
    }
}

#[test]
fn random_worlds_survive_being_opened_and_saved_by_a_spreadsheet() {
    for seed in 0..SEEDS {
        let world = random_world(seed);
        let dir = exported(&world, Format::Csv);
        for file in ["Unit.csv", "unit.csv", "world.csv", "engine/timers.csv"] {
            let path = dir.path().join(file);
            let mut saved = csv::WriterBuilder::new();
            saved.delimiter(if seed % 2 == 0 { b',' } else { b'\t' });
            let mut saved = saved.terminator(csv::Terminator::CRLF).from_writer(Vec::new());
            let mut opened = csv::ReaderBuilder::new().has_headers(false).from_path(&path).unwrap();
            for record in opened.records() {
                saved.write_record(record.unwrap().iter().map(resaved)).unwrap();
            }
            fs::write(path, saved.into_inner().unwrap()).unwrap();
        }
        let folder = Folder::open(dir.path()).unwrap();
        let options = ReadOptions {
            decimal: (seed % 2 == 1).then(|| "point".parse().unwrap()),
            encoding: None,
        };
        let read = folder.read(&folder.empty_world().unwrap().unwrap(), &options);
        let read = read.unwrap_or_else(|why| panic!("seed {seed}: {why}"));
        assert_eq!(all_rows(&read.version), all_rows(&world), "seed {seed}");
    }
}

#[test]
fn a_file_with_a_byte_changed_is_read_or_refused_and_never_panics() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (format, file) = match seed % 3 {
            0 => (Format::Json, "unit.jsonl"),
            1 => (Format::Csv, "unit.csv"),
            _ => (Format::Csv, "world.json"),
        };
        let dir = exported(&random_world(seed), format);
        let whole = fs::read(dir.path().join(file)).unwrap();
        for _ in 0..whole.len().min(40) {
            let mut bytes = whole.clone();
            bytes[rng.usize(..whole.len())] = *rng.choice(b"\"',;.\n{}[]\\-e09 \0\xff").unwrap();
            fs::write(dir.path().join(file), bytes).unwrap();
            match read_alone(dir.path()) {
                Ok(_) => accepted += 1,
                Err(why) => {
                    assert!(!why.to_string().contains(char::is_control), "seed {seed}: {why:?}");
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 100 && accepted > 10, "{refused} refused, {accepted} accepted");
}

#[test]
fn json_lines_are_as_documented_and_in_key_order() {
    let dir = exported(&shop(), Format::Json);
    let text = |file| fs::read_to_string(dir.path().join(file)).unwrap();
    assert_eq!(
        text("hero.jsonl"),
        r#"{"id":4,"pos":{"x":-0.0,"y":"inf"},"title":null,"bag":[],"mood":"Idle"}
{"id":"18446744073709551615","pos":{"x":0.1,"y":-2.0},"title":"","bag":[{"item":1,"count":5},{"item":2,"count":1}],"mood":{"Chasing":{"prey":7}}}
"#
    );
    assert_eq!(
        text("engine/timers.jsonl").trim(),
        r#"{"id":1,"due":1800000000000001,"period":60000000,"call":{"restock":{"item":2}}}"#
    );
    let manifest: serde_json::Value = serde_json::from_str(&text("world.json")).unwrap();
    assert_eq!(manifest["counters"], serde_json::json!({ "item.id": 9, "$timer.id": 1 }));
    assert_eq!((&manifest["world"], &manifest["transaction"]), (&"shop".into(), &2.into()));
    assert!(!dir.path().join("spark.jsonl").exists());
}

#[test]
fn csv_is_as_documented() {
    let dir = exported(&shop(), Format::Csv);
    let text = |file| fs::read_to_string(dir.path().join(file)).unwrap();
    assert_eq!(
        text("item.csv"),
        "\u{feff}id,name,price,stock,sold\n1,\"Épée, long\",1.5,-20,true\n2,Axe,1234.25,1000000,false\n"
    );
    assert_eq!(
        text("hero.csv"),
        r#"id,pos.x,pos.y,title,bag,mood
4,'-0.0,'inf,,[],Idle
'18446744073709551615,0.1,-2.0,',"[{""item"":1,""count"":5},{""item"":2,""count"":1}]","{""Chasing"":{""prey"":7}}"
"#
    );
    assert_eq!(text("note.csv"), "text\n'=1+1\n'\n'007\n\"'\"\"two\\nlines\"\"\"\n'007\n");
}
