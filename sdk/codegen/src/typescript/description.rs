//! The schema as the package reads it at run time. It leaves out what is the server's business,
//! such as row rules and defaults.

use worldkeep_schema::{Field, IndexKind, ReducerDef, Schema, TableDef, TableKind, Type};

use super::names::{self, identifier, is_tuple};
use super::{list, quoted};
use crate::named::Named;

pub(super) fn constants(schema: &Schema, named: &Named<'_>, has_types: bool) -> String {
    let typed = |name| if has_types { format!(": wk.{name}") } else { String::new() };
    let mut out = String::new();
    for (_, ty) in &named.types {
        out +=
            &format!("const {}{} = {};\n\n", of(ty, named), typed("Type"), definition(ty, named));
    }
    let tables = schema.tables.iter().zip(names::of_tables(schema));
    let tables = list("[]", tables.map(|(def, name)| table(def, &name, named)), ',');
    let reducers =
        list("[]", names::reducers(schema).map(|(def, name)| reducer(def, &name, named)), ',');
    let body = list("{}", [format!("tables: {tables}"), format!("reducers: {reducers}")], ',');
    out + &format!("export const schema{} = {body};\n\n", typed("Schema"))
}

/// Something that has `name` on the server and `property` here.
fn entry(name: &str, property: &str, rest: impl IntoIterator<Item = String>) -> String {
    let alias = (name != property).then(|| format!("as: {}", quoted(property)));
    list("{}", [format!("name: {}", quoted(name))].into_iter().chain(alias).chain(rest), ',')
}

fn table(def: &TableDef, property: &str, named: &Named<'_>) -> String {
    let columns = def.columns.iter().zip(names::of_columns(def));
    let columns = columns.map(|(it, name)| field(&it.name, &name, &it.ty, named));
    let indexes = def.indexes.iter().zip(names::of_indexes(def)).map(|(index, name)| {
        let kind = match index.kind {
            IndexKind::Primary => "primary",
            IndexKind::Unique => "unique",
            IndexKind::Ordered => "ordered",
        };
        let columns = list("[]", index.columns.iter().map(|id| id.0.to_string()), ',');
        entry(&index.name, &name, [format!("kind: \"{kind}\""), format!("columns: {columns}")])
    });
    let last = match def.kind {
        TableKind::Event => "kind: \"event\"".into(),
        _ => format!("indexes: {}", list("[]", indexes, ',')),
    };
    entry(&def.name, property, [format!("columns: {}", list("[]", columns, ',')), last])
}

fn reducer(def: &ReducerDef, property: &str, named: &Named<'_>) -> String {
    let params = def.params.iter().map(|it| field(&it.name, &it.name, &it.ty, named));
    entry(&def.name, property, [format!("params: {}", list("[]", params, ','))])
}

fn field(name: &str, property: &str, ty: &Type, named: &Named<'_>) -> String {
    entry(name, property, [format!("type: {}", of(ty, named))])
}

fn fields(all: &[Field], named: &Named<'_>) -> String {
    let each = all.iter().zip(names::of_fields(all)).map(|(it, property)| {
        field(&it.name, if is_tuple(all) { &it.name } else { &property }, &it.ty, named)
    });
    format!("fields: {}", list("[]", each, ','))
}

fn definition(ty: &Type, named: &Named<'_>) -> String {
    let (kind, name, parts) = match ty {
        Type::Struct { name, fields: all } => ("struct", name, fields(all, named)),
        Type::Enum { name, variants } => {
            let each = variants.iter().map(|it| {
                entry(
                    &it.name,
                    &it.name,
                    (!it.fields.is_empty()).then(|| fields(&it.fields, named)),
                )
            });
            ("enum", name, format!("variants: {}", list("[]", each, ',')))
        }
        _ => unreachable!("only structs and enums have names"),
    };
    list("{}", [format!("{kind}: {}", entry(name, name, [parts]))], ',')
}

fn of(ty: &Type, named: &Named<'_>) -> String {
    match ty {
        Type::Option(inner) => format!("{{ option: {} }}", of(inner, named)),
        Type::Vec(item) => format!("{{ vec: {} }}", of(item, named)),
        Type::Struct { .. } | Type::Enum { .. } => format!("{}Type", identifier(named.name(ty))),
        scalar => serde_json::to_string(scalar).expect("a type is plain data"),
    }
}
