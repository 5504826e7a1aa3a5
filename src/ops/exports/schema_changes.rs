//! How two schemas differ, a line for each thing. Things are matched by name.

use std::collections::{BTreeMap, BTreeSet};

use worldkeep_schema::{Field, TableDef, Type, Variant};

use super::json_output::{printable, to_json};
use crate::store::Version;

/// What a schema says, by the name of each thing.
type Facts = BTreeMap<String, String>;

pub(super) fn between(before: &Version, after: &Version) -> Vec<String> {
    let (old, new) = (facts(before, after), facts(after, before));
    let things: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let lines = things.into_iter().filter_map(|thing| match (old.get(thing), new.get(thing)) {
        (Some(old), Some(new)) => (old != new).then(|| format!("~ {thing}: {old} -> {new}")),
        (Some(old), None) => Some(format!("- {thing}: {old}")),
        (None, new) => Some(format!("+ {thing}: {}", new?)),
    });
    lines.map(|line| printable(&line)).collect()
}

fn facts(world: &Version, other: &Version) -> Facts {
    let mut facts = Facts::new();
    facts.extend(world.module().map(|name| ("module".into(), name.into())));
    for table in &world.schema().tables {
        let access = if table.public { "public" } else { "private" };
        let summary = format!("{:?}, {access}", table.kind).to_lowercase();
        facts.insert(format!("table {}", table.name), summary);
        if let Some(twin) = other.table_named(&table.name) {
            add_parts(table, twin.def(), &mut facts);
        }
    }
    for def in &world.schema().reducers {
        let how = format!("{:?}, {:?}, {:?}", def.trigger, def.access, def.isolation);
        let summary = format!("({}), {}", spell_fields(&def.params), how.to_lowercase());
        facts.insert(format!("reducer {}", def.name), summary);
    }
    facts
}

fn add_parts(table: &TableDef, twin: &TableDef, facts: &mut Facts) {
    let name = &table.name;
    for column in &table.columns {
        let mut summary = spell(&column.ty);
        summary.extend(column.auto_increment.then_some(", auto-increment"));
        summary.extend(column.latest.map(|latest| match latest.quantum {
            Some(quantum) => format!(", latest to {quantum}"),
            None => ", latest".into(),
        }));
        let default = column.default.as_ref().map(|value| to_json(&column.ty, value));
        summary.extend(default.map(|json| format!(", default {json}")));
        facts.insert(format!("column {name}.{}", column.name), summary);
    }
    let shared = table.columns.iter().filter(|c| twin.columns.iter().any(|t| t.name == c.name));
    facts.insert(format!("column order of {name}"), listed(shared.map(|c| c.name.clone())));
    for index in &table.indexes {
        let columns = listed(index.columns.iter().map(|id| table.columns[id.index()].name.clone()));
        let kind = format!("{:?}", index.kind).to_lowercase();
        facts.insert(format!("index {name}.{}", index.name), format!("{kind} on {columns}"));
    }
    if let Some(grid) = &table.grid {
        let paths = listed([&grid.x, &grid.y].into_iter().chain(&grid.space).cloned());
        facts.insert(format!("grid of {name}"), format!("{paths} in cells of {}", grid.cell));
    }
    if !table.row_rules.is_empty() {
        facts.insert(format!("row rules of {name}"), table.row_rules.join("; "));
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// A type in full, so that a change deep inside it shows.
fn spell(ty: &Type) -> String {
    let spell_variant = |variant: &Variant| match variant.fields.is_empty() {
        true => variant.name.clone(),
        false => format!("{}({})", variant.name, spell_fields(&variant.fields)),
    };
    match ty {
        Type::Option(inner) => format!("Option<{}>", spell(inner)),
        Type::Vec(item) => format!("Vec<{}>", spell(item)),
        Type::Struct { name, fields } => format!("{name} {{ {} }}", spell_fields(fields)),
        Type::Enum { name, variants } => {
            format!("{name} {{ {} }}", listed(variants.iter().map(spell_variant)))
        }
        scalar => scalar.to_string(),
    }
}

fn spell_fields(fields: &[Field]) -> String {
    listed(fields.iter().map(|field| format!("{}: {}", field.name, spell(&field.ty))))
}
