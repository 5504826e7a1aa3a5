//! The generated TypeScript that is kept in the repository is what the generator writes today.
//! Being kept, it is also type-checked, linted and run. `REGENERATE=1` writes it anew.

use worldkeep_codegen::{Language, generate};
use worldkeep_schema::{
    ColumnDef, ColumnId, Field, IndexDef, IndexKind, ReducerDef, Schema, TableDef, Type, Variant,
};

/// Each file is kept as `stem` and its own extension.
fn assert_kept(schema: &Schema, language: Language, stem: &str) {
    schema.check().unwrap();
    for file in generate(schema, language, "") {
        let extension = file.name.strip_prefix("world").unwrap();
        let path = format!("{}/../{stem}{extension}", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("REGENERATE").is_some() {
            std::fs::write(&path, &file.text).unwrap();
        }
        assert!(std::fs::read_to_string(&path).unwrap() == file.text, "{path} is out of date");
    }
}

#[test]
fn the_modules_code_is_up_to_date() {
    assert_kept(
        conformance::module().schema(),
        Language::TypeScript,
        "conformance/typescript/world",
    );
    assert_kept(deeds::module().schema(), Language::JavaScript, "typescript/tests/generated/deeds");
}

/// Names and shapes that a module in C can have.
#[test]
fn the_awkward_worlds_are_up_to_date() {
    let bytes = |names: &str| Vec::from_iter(names.split(' ').map(|it| Field::new(it, Type::U8)));
    let record = |name: &str, fields| Type::Struct { name: name.into(), fields };
    let option = |inner| Type::Option(Box::new(inner));
    let variants = [("__proto__", "tag value"), ("9", "0"), ("_", "1 0 名")]
        .map(|(name, fields)| Variant { name: name.into(), fields: bytes(fields) });
    let wrapper = record("Record", vec![Field::new("0", option(Type::U64))]);
    let columns = [
        ("0", record("World", bytes("_ __ x² x Ⓐ new a_b aB"))),
        ("this", Type::Enum { name: "Vec<\"a\">\n*/".into(), variants: variants.into() }),
        ("eval", record("Uint8Array", bytes("0 1"))),
        ("wrapped", Type::Vec(Box::new(option(wrapper)))),
        ("blob", option(option(option(Type::Bytes)))),
    ];
    let indexes = (0..).zip(["__proto__", "constructor", "find"]).map(|(at, name)| IndexDef {
        name: name.into(),
        kind: if at == 0 { IndexKind::Primary } else { IndexKind::Ordered },
        columns: (0..=at).map(ColumnId).collect(),
    });
    let table = TableDef {
        columns: columns.clone().map(|(name, ty)| ColumnDef::new(name, ty)).into(),
        indexes: indexes.collect(),
        ..TableDef::default()
    };
    let tables = ["wk", "a²"].map(|name| TableDef { name: name.into(), ..table.clone() });
    let reducers = ["then", "__proto__", "1"].map(|name| ReducerDef {
        name: name.into(),
        params: columns.clone().map(|(name, ty)| Field::new(name, ty)).into(),
        ..ReducerDef::default()
    });
    let awkward = Schema { tables: tables.into(), reducers: reducers.into() };
    assert_kept(&awkward, Language::TypeScript, "typescript/tests/generated/awkward");
    assert_kept(&Schema::default(), Language::TypeScript, "typescript/tests/generated/empty");
}
