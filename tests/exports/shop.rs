//! A small world with one of each thing that an export holds.

use worldkeep::ops::exports::{Contents, ExportError, ReadOptions};
use worldkeep::store::Version;
use worldkeep_module::host::RowKey;
use worldkeep_schema::{
    Data, Duration, Field, IndexId, IndexKind, ReducerDef, ReducerId, Schema, TableDef, TableId,
    TableKind, Timestamp, Trigger, Type, Variant,
};

use crate::worlds::{import, index, table, world};

/// A row of `item`: its id, name, price, stock, and whether it is sold.
pub type Item = (u32, String, f64, i64, bool);

pub const ITEM_HEADER: &str = "id,name,price,stock,sold";

pub fn items() -> Vec<Item> {
    vec![(1, "Épée, long".into(), 1.5, -20, true), (2, "Axe".into(), 1234.25, 1_000_000, false)]
}

pub fn schema() -> Schema {
    let mut item = table(
        "item",
        &[
            ("id", Type::U32),
            ("name", Type::String),
            ("price", Type::F64),
            ("stock", Type::I64),
            ("sold", Type::Bool),
        ],
    );
    item.columns[0].auto_increment = true;
    item.indexes.push(index(IndexKind::Unique, &[1]));
    let record = |name: &str, fields: [&str; 2], ty: Type| Type::Struct {
        name: name.into(),
        fields: fields.map(|field| Field::new(field, ty.clone())).into(),
    };
    let variants = vec![
        Variant { name: "Idle".into(), fields: Vec::new() },
        Variant { name: "Chasing".into(), fields: vec![Field::new("prey", Type::U8)] },
    ];
    let hero = table(
        "hero",
        &[
            ("id", Type::U64),
            ("pos", record("Point", ["x", "y"], Type::F32)),
            ("title", Option::<String>::data_type()),
            ("bag", Type::Vec(record("Stack", ["item", "count"], Type::U8).into())),
            ("mood", Type::Enum { name: "Mood".into(), variants }),
        ],
    );
    let note = table("note", &[("text", Type::String)]);
    let spark = TableDef { kind: TableKind::Transient, ..table("spark", &[("id", Type::U8)]) };
    let restock = ReducerDef {
        name: "restock".into(),
        params: vec![Field::new("item", Type::U32)],
        trigger: Trigger::Scheduled,
        ..ReducerDef::default()
    };
    Schema { tables: vec![item, hero, note, spark], reducers: vec![restock] }
}

/// Item 9 has come and gone, so the counter is above every id.
pub fn shop() -> Version {
    world(schema(), |host| {
        let gone = (9, "Gone".into(), 0.0, 0, false);
        for item in items().into_iter().chain([gone]) {
            host.insert(TableId(0), &mut item.to_bytes()).unwrap();
        }
        host.delete(RowKey { table: TableId(0), index: IndexId(0), key: &9u32.to_bytes() })
            .unwrap();
        let bag = vec![(1u8, 5u8), (2, 1)];
        let first = (u64::MAX, (0.1f32, -2.0f32), Some(String::new()), bag, (1u16, 7u8));
        let second = (4u64, (-0.0f32, f32::INFINITY), None::<String>, Vec::<u8>::new(), 0u16);
        host.insert(TableId(1), &mut first.to_bytes()).unwrap();
        host.insert(TableId(1), &mut second.to_bytes()).unwrap();
        for text in ["=1+1", "", "007", "two\nlines", "007"] {
            host.insert(TableId(2), &mut text.to_string().to_bytes()).unwrap();
        }
        let period = Some(Duration::from_secs(60));
        host.schedule(ReducerId(0), &2u32.to_bytes(), Timestamp(1_800_000_000_000_001), period)
            .unwrap();
    })
}

/// The shop after importing one file.
pub fn with_file(name: &str, bytes: impl AsRef<[u8]>) -> Result<Contents, ExportError> {
    import(&shop(), &[(name, bytes.as_ref())], &ReadOptions::default())
}

pub fn items_of(contents: &Contents) -> Vec<Item> {
    contents.version.table_named("item").unwrap().rows().map(|row| row.decode().unwrap()).collect()
}
