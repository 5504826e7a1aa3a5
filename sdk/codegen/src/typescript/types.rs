//! The types of rows, values, indexes and calls. They follow the forms that the package gives values.

use worldkeep_schema::{Field, IndexKind, ReducerDef, Schema, TableDef, TableKind, Type, Variant};

use super::names::{self, identifier, is_tuple};
use super::{list, quoted};
use crate::named::Named;

pub(super) fn declarations(schema: &Schema, named: &Named<'_>) -> String {
    let mut out = String::new();
    for (name, ty) in &named.types {
        let body = match ty {
            Type::Struct { fields, .. } => format!(" {}", of_fields(fields, named)),
            Type::Enum { variants, .. } => variants.iter().map(|it| case(it, named)).collect(),
            _ => unreachable!("only structs and enums have names"),
        };
        out += &format!("export type {} ={body};\n\n", identifier(name));
    }
    for (table, row) in schema.tables.iter().zip(&named.rows) {
        let types = table.columns.iter().map(|column| of(&column.ty, named));
        let body = object(names::of_columns(table).into_iter().zip(types));
        let what = if table.kind == TableKind::Event { "An event" } else { "A row" };
        let note = if table.public { "" } else { ", which players cannot read" };
        out += &format!("/** {what} of `{}`{note}. */\n", table.name);
        out += &format!("export type {} = {body};\n\n", identifier(row));
    }
    out + &format!("export type World = {};\n\n", world(schema, named))
}

fn world(schema: &Schema, named: &Named<'_>) -> String {
    let (mut tables, mut events) = (Vec::new(), Vec::new());
    for ((table, row), name) in schema.tables.iter().zip(&named.rows).zip(names::of_tables(schema))
    {
        let row = identifier(row);
        match table.kind {
            TableKind::Event => events.push((name, format!("wk.EventTable<{row}>"))),
            _ => tables.push((name, format!("wk.Table<{row}, {}>", indexes(table, &row, named)))),
        }
    }
    let reducers = names::reducers(schema).map(|(def, name)| (name, signature(def, named)));
    let names = match schema.tables.is_empty() {
        true => "never".into(),
        false => schema.tables.iter().map(|it| format!("\n  | {}", quoted(&it.name))).collect(),
    };
    let parts = [names, object(tables), object(events), object(reducers)];
    object(["names", "tables", "events", "reducers"].map(String::from).into_iter().zip(parts))
}

fn indexes(table: &TableDef, row: &str, named: &Named<'_>) -> String {
    let types = table.indexes.iter().map(|index| {
        let columns = index.columns.iter().map(|id| &table.columns[id.index()]);
        let key = parameters("[]", columns.map(|it| (&it.name, &it.ty)).collect(), named);
        let kind = if index.kind == IndexKind::Ordered { "Ordered" } else { "Unique" };
        format!("wk.{kind}Index<{row}, {key}>")
    });
    object(names::of_indexes(table).into_iter().zip(types))
}

fn signature(reducer: &ReducerDef, named: &Named<'_>) -> String {
    let params = reducer.params.iter().map(|it| (&it.name, &it.ty)).collect();
    format!("{} => wk.Called", parameters("()", params, named))
}

fn parameters(brackets: &str, all: Vec<(&String, &Type)>, named: &Named<'_>) -> String {
    let names = names::of_parameters(all.iter().map(|it| it.0));
    list(
        brackets,
        names.iter().zip(all).map(|(name, it)| format!("{name}: {}", of(it.1, named))),
        ',',
    )
}

fn object(members: impl IntoIterator<Item = (String, String)>) -> String {
    let member = |(name, ty): (String, String)| {
        format!("readonly {name}:{}{ty}", if ty.starts_with('\n') { "" } else { " " })
    };
    let members = Vec::from_iter(members.into_iter().map(member));
    if members.is_empty() { "Record<never, never>".into() } else { list("{}", members, ';') }
}

fn case(variant: &Variant, named: &Named<'_>) -> String {
    let mut members = vec![("tag".into(), quoted(&variant.name))];
    if !variant.fields.is_empty() {
        members.push(("value".into(), of_fields(&variant.fields, named)));
    }
    format!("\n  | {}", object(members).replace('\n', "\n    "))
}

fn of_fields(fields: &[Field], named: &Named<'_>) -> String {
    let types = fields.iter().map(|field| of(&field.ty, named));
    match fields {
        _ if !is_tuple(fields) => object(names::of_fields(fields).into_iter().zip(types)),
        [only] => of(&only.ty, named),
        _ => format!("readonly {}", list("[]", types, ',')),
    }
}

fn is_nullable(ty: &Type) -> bool {
    match ty {
        Type::Struct { fields, .. } if fields.len() == 1 && is_tuple(fields) => {
            is_nullable(&fields[0].ty)
        }
        _ => matches!(ty, Type::Option(_)),
    }
}

fn of(ty: &Type, named: &Named<'_>) -> String {
    match ty {
        Type::Bool => "boolean".into(),
        Type::U8 | Type::U16 | Type::U32 | Type::I8 | Type::I16 | Type::I32 => "number".into(),
        Type::F32 | Type::F64 => "number".into(),
        Type::U64 | Type::U128 | Type::I64 | Type::I128 => "bigint".into(),
        Type::String => "string".into(),
        Type::Bytes => "Uint8Array".into(),
        Type::Identity => "wk.Identity".into(),
        Type::Timestamp => "wk.Timestamp".into(),
        Type::Duration => "wk.Duration".into(),
        Type::Option(inner) if is_nullable(inner) => {
            format!("{{ readonly some: {} }} | null", of(inner, named))
        }
        Type::Option(inner) => format!("{} | null", of(inner, named)),
        Type::Vec(item) if matches!(**item, Type::Option(_) | Type::Vec(_)) => {
            format!("readonly ({})[]", of(item, named))
        }
        Type::Vec(item) => format!("readonly {}[]", of(item, named)),
        Type::Struct { .. } | Type::Enum { .. } => identifier(named.name(ty)),
    }
}
