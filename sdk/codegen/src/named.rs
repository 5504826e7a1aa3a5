//! The structs and enums that a schema mentions, each under a name of its own.
//!
//! A schema describes types by shape, so two different ones can share a name, as can a type and a
//! table's row. Every language gets the same names.

use heck::ToUpperCamelCase;
use worldkeep_schema::{Field, ReducerDef, Schema, Trigger, Type};

/// Names that are in use in one scope.
#[derive(Default)]
pub(crate) struct Scope(Vec<String>);

impl Scope {
    /// A scope in which the language's or the SDK's own names are taken.
    pub fn reserving(words: &[&str]) -> Self {
        Self(words.iter().map(|word| word.to_string()).collect())
    }

    /// Takes `wanted`, with as many underscores after it as make it unused. A name that would be
    /// empty or start with a digit gets one before it.
    pub fn take(&mut self, wanted: &str) -> String {
        let is_name = wanted.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let mut name = if is_name { wanted.to_string() } else { format!("_{wanted}") };
        while self.0.contains(&name) {
            name.push('_');
        }
        self.0.push(name.clone());
        name
    }
}

/// The reducers that a client can call.
pub(crate) fn callable(schema: &Schema) -> impl Iterator<Item = &ReducerDef> {
    schema.reducers.iter().filter(|def| def.trigger == Trigger::Call)
}

pub(crate) struct Named<'a> {
    /// The name of each table's row type, in the schema's order.
    pub rows: Vec<String>,
    /// Each struct and enum once, after those that it contains.
    pub types: Vec<(String, &'a Type)>,
}

impl<'a> Named<'a> {
    pub fn of(schema: &'a Schema, scope: &mut Scope) -> Self {
        let rows = schema.tables.iter().map(|def| scope.take(&def.name.to_upper_camel_case()));
        let mut named = Self { rows: rows.collect(), types: Vec::new() };
        let columns = schema.tables.iter().flat_map(|def| &def.columns).map(|def| &def.ty);
        let params = callable(schema).flat_map(|def| &def.params).map(|field| &field.ty);
        columns.chain(params).for_each(|ty| named.add(ty, scope));
        named
    }

    /// The name of a struct or an enum of the schema.
    pub fn name(&self, ty: &Type) -> &str {
        &self.types.iter().find(|known| known.1 == ty).expect("the type is in the schema").0
    }

    fn add(&mut self, ty: &'a Type, scope: &mut Scope) {
        let (name, fields): (_, Vec<&Field>) = match ty {
            _ if self.types.iter().any(|known| known.1 == ty) => return,
            Type::Option(inner) | Type::Vec(inner) => return self.add(inner, scope),
            Type::Struct { name, fields } => (name, fields.iter().collect()),
            Type::Enum { name, variants } => {
                (name, variants.iter().flat_map(|variant| &variant.fields).collect())
            }
            _ => return,
        };
        fields.into_iter().for_each(|field| self.add(&field.ty, scope));
        let name = Some(name.to_upper_camel_case()).filter(|name| !name.is_empty());
        self.types.push((scope.take(name.as_deref().unwrap_or("Tuple")), ty));
    }
}
