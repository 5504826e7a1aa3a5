//! The class `WorldWire`: how each type is read and written, and the schema as the SDK needs it.

use serde_json::{Value, json};
use worldkeep_schema::{Schema, TableDef, Type, Variant};

use super::names::{Member, Names, columns, is_plain, members, variant_names};
use super::{Code, literal};
use crate::named::callable;

pub(super) fn write(code: &mut Code, schema: &Schema, names: &Names) {
    code.gap();
    code.block("internal static class WorldWire", |code| {
        for (table, row) in schema.tables.iter().zip(&names.rows) {
            write_struct(code, names, row, &members(row, &columns(table), &[]));
        }
        for (name, ty) in &names.types {
            match ty {
                Type::Struct { fields, .. } => {
                    write_struct(code, names, name, &members(name, fields, &[]))
                }
                Type::Enum { variants, .. } if !is_plain(variants) => {
                    write_cases(code, names, name, variants)
                }
                _ => {}
            }
        }
        write_texts(code, "Tables", schema.tables.iter().map(definition));
        write_texts(code, "Signatures", callable(schema).map(|def| json!(def.params)));
    });
}

fn definition(table: &TableDef) -> Value {
    let columns = table.columns.iter();
    let columns = columns.map(|c| json!({"name": c.name, "type": c.ty, "latest": c.latest}));
    json!({"name": table.name, "columns": columns.collect::<Vec<_>>(), "indexes": table.indexes})
}

fn write_texts(code: &mut Code, name: &str, values: impl Iterator<Item = Value>) {
    code.gap();
    code.line(format!("internal static readonly string[] {name} ="));
    code.line("{");
    for mut value in values {
        // The text must not depend on whether `serde_json` is built to keep the order of keys.
        value.sort_all_objects();
        code.line(format!("    {},", literal(&value.to_string())));
    }
    code.line("};");
}

fn write_struct(code: &mut Code, names: &Names, name: &str, members: &[Member]) {
    let open = format!("internal static {name} Read{name}(Wire::Reader r) => new {name}(");
    code.list(&open, &reads(names, members), ",", ");");
    code.gap();
    code.block(format!("internal static void Write(Wire::Writer w, {name} value)"), |code| {
        for member in members {
            code.line(put(member.ty, &format!("value.{}", member.property)) + ";");
        }
    });
}

fn write_cases(code: &mut Code, names: &Names, name: &str, variants: &[Variant]) {
    let cases = variant_names(name, variants);
    let each = || {
        let each = cases.iter().zip(variants).enumerate();
        each.map(|(tag, (case, variant))| (tag, case, members(case, &variant.fields, &cases)))
    };
    let count = variants.len();
    code.line(format!(
        "internal static {name} Read{name}(Wire::Reader r) => r.Tag({count}) switch"
    ));
    code.line("{");
    for (tag, case, members) in each() {
        let pattern = if tag + 1 == count { "_".into() } else { tag.to_string() };
        let values = reads(names, &members).join(", ");
        code.line(format!("    {pattern} => new {name}.{case}({values}),"));
    }
    code.line("};");
    code.gap();
    code.block(format!("internal static void Write(Wire::Writer w, {name} value)"), |code| {
        code.block("switch (value)", |code| {
            for (tag, case, members) in each() {
                let binding = if members.is_empty() { "_" } else { "it" };
                code.line(format!("case {name}.{case} {binding}:"));
                code.line(format!("    w.U16({tag});"));
                for member in members {
                    let value = format!("it.{}", member.property);
                    code.line(format!("    {};", put(member.ty, &value)));
                }
                code.line("    break;");
            }
            code.line("default:");
            code.line("    throw new Sys::ArgumentNullException(nameof(value));");
        })
    });
}

fn reads(names: &Names, members: &[Member]) -> Vec<String> {
    members.iter().map(|member| get(names, member.ty)).collect()
}

/// An expression that reads a value from `r`.
pub(super) fn get(names: &Names, ty: &Type) -> String {
    let name = names.of_type(ty);
    match ty {
        Type::Option(inner) => {
            let value = match **inner {
                Type::Option(_) => {
                    format!("new Wk::Some<{}>({})", names.of_type(inner), get(names, inner))
                }
                _ => get(names, inner),
            };
            format!("r.Bool() ? {value} : default({name})")
        }
        Type::Vec(item) => format!("r.List<{}>(r => {})", names.of_type(item), get(names, item)),
        Type::Enum { variants, .. } if is_plain(variants) => {
            format!("({name})r.Tag({})", variants.len())
        }
        Type::Struct { .. } | Type::Enum { .. } => format!("WorldWire.Read{name}(r)"),
        scalar => format!("r.{}()", method(scalar)),
    }
}

/// An expression that writes `value` to `w`.
pub(super) fn put(ty: &Type, value: &str) -> String {
    match ty {
        Type::Option(inner) => {
            let present = if matches!(**inner, Type::Option(_)) { "v.Value" } else { "v" };
            format!("w.Option({value}, (w, v) => {})", put(inner, present))
        }
        Type::Vec(item) => format!("w.List({value}, (w, v) => {})", put(item, "v")),
        Type::Enum { variants, .. } if is_plain(variants) => format!("w.U16((ushort){value})"),
        Type::Struct { .. } | Type::Enum { .. } => format!("WorldWire.Write(w, {value})"),
        scalar => format!("w.{}({value})", method(scalar)),
    }
}

/// The reader's and writer's methods are named as the types are.
fn method(scalar: &Type) -> String {
    match scalar {
        Type::String => "Text".into(),
        other => format!("{other:?}"),
    }
}
