//! The generated Rust that is kept in the repository is what the generator writes today. Being
//! kept, it is also compiled, linted and held to rustfmt. `REGENERATE=1` writes it anew.

#[path = "../../../rust/tests/client/rules.rs"]
mod rules;

use worldkeep_codegen::{Language, generate};
use worldkeep_schema::{
    ColumnDef, ColumnId, Field, IndexDef, IndexKind, ReducerDef, Schema, TableDef, Type, Variant,
};

fn assert_generated(schema: &Schema, path: &str) {
    schema.check().unwrap();
    let path = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    let text = generate(schema, Language::Rust, "").remove(0).text;
    if std::env::var_os("REGENERATE").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == text, "{path} is out of date");
}

#[test]
fn the_modules_bindings_are_up_to_date() {
    assert_generated(conformance::module().schema(), "src/bindings.rs");
    assert_generated(plaza::module().schema(), "../../rust/examples/plaza/bindings.rs");
    assert_generated(rules::module().schema(), "../../rust/tests/client/generated/rules.rs");
}

/// Names that no module written in Rust could have, but one in C can.
#[test]
fn the_awkward_worlds_are_up_to_date() {
    let fields = |names: &[&str]| names.iter().map(|name| Field::new(name, Type::U8)).collect();
    let record =
        |name: &str, names: &[&str]| Type::Struct { name: name.into(), fields: fields(names) };
    let variant = |name: &str, names: &[&str]| Variant { name: name.into(), fields: fields(names) };
    let variants = vec![
        variant("self", &["out", "reader", "tag"]),
        variant("Self", &["0"]),
        variant("_", &["1", "0", "名"]),
        variant("9", &[]),
    ];
    let columns = vec![
        ColumnDef::new(
            "self",
            record("Self", &["self", "Self", "crate", "super", "_", "__", "x²", "x"]),
        ),
        ColumnDef::new("crate", Type::Enum { name: "Vec<\"a\">\n".into(), variants }),
        ColumnDef::new("super", record("名", &["0", "1"])),
        ColumnDef::new("gen", record("Tuple", &["0", "1", "2", "3", "4", "5", "6", "7", "8"])),
        ColumnDef::new("u8", record("Tuple", &["0"])),
        ColumnDef::new("2", record("", &["a"])),
    ];
    let index = |(at, name): (u16, &str)| IndexDef {
        name: name.into(),
        kind: IndexKind::Unique,
        columns: vec![ColumnId(at)],
    };
    let indexes = (0..).zip(["self", "len", "iter", "rows"]).map(index).collect();
    let mut tables =
        vec![TableDef { name: "self".into(), columns, indexes, ..TableDef::default() }];
    let names =
        ["game", "world", "db", "result", "clone", "data", "self_table", "wk", "_", "a²", "a", "A"];
    tables.extend(names.map(|name| TableDef {
        name: name.into(),
        columns: vec![ColumnDef::new("a", Type::Identity)],
        ..TableDef::default()
    }));
    let reducers = ["self", "Self", "super", "_", "1"].map(|name| ReducerDef {
        name: name.into(),
        params: fields(&["self", "name", "params", "_out", "名", "7"]),
        ..ReducerDef::default()
    });
    assert_generated(
        &Schema { tables, reducers: reducers.into() },
        "../../rust/tests/client/generated/awkward.rs",
    );
    assert_generated(&Schema::default(), "../../rust/tests/client/generated/empty.rs");
}
