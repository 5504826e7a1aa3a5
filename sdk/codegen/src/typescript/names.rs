//! The names of properties and parameters. Types and descriptions both take theirs from here.

use heck::ToLowerCamelCase;
use worldkeep_schema::{Field, ReducerDef, Schema, TableDef};

use crate::named::{Scope, callable};

/// An object with a `then` is taken for a promise.
const NOT_METHODS: &[&str] = &["then"];

const NOT_PARAMETERS: &str = "arguments await break case catch class const continue debugger \
    default delete do else enum eval export extends false finally for function if implements \
    import in instanceof interface let new null package private protected public return static \
    super switch this throw true try typeof var void while with yield";

/// Spells out the few letters and digits, such as `²` and `Ⓐ`, that JavaScript allows in no name.
pub(super) fn identifier(name: &str) -> String {
    let is_enclosed = |c| matches!(c, '\u{24b6}'..='\u{24e9}' | '\u{1f130}'..='\u{1f189}');
    let spell = |c: char| match c.is_ascii() || c.is_alphabetic() && !is_enclosed(c) {
        true => c.to_string(),
        false => format!("${:x}$", u32::from(c)),
    };
    name.chars().map(spell).collect()
}

fn in_camel_case<'a>(names: impl Iterator<Item = &'a String>, reserved: &[&str]) -> Vec<String> {
    let mut scope = Scope::reserving(reserved);
    names.map(|name| identifier(&scope.take(&name.to_lower_camel_case()))).collect()
}

pub(super) fn is_tuple(fields: &[Field]) -> bool {
    fields.first().is_some_and(|field| field.name == "0")
}

pub(super) fn of_fields(fields: &[Field]) -> Vec<String> {
    in_camel_case(fields.iter().map(|field| &field.name), &[])
}

pub(super) fn of_parameters<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    in_camel_case(names, &Vec::from_iter(NOT_PARAMETERS.split_whitespace()))
}

pub(super) fn of_columns(table: &TableDef) -> Vec<String> {
    in_camel_case(table.columns.iter().map(|column| &column.name), &[])
}

pub(super) fn of_indexes(table: &TableDef) -> Vec<String> {
    in_camel_case(table.indexes.iter().map(|index| &index.name), &[])
}

pub(super) fn of_tables(schema: &Schema) -> Vec<String> {
    in_camel_case(schema.tables.iter().map(|table| &table.name), &[])
}

pub(super) fn reducers(schema: &Schema) -> impl Iterator<Item = (&ReducerDef, String)> {
    callable(schema).zip(in_camel_case(callable(schema).map(|def| &def.name), NOT_METHODS))
}
