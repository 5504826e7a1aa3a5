//! The C# names of a schema's types, members and parameters.

use heck::{ToLowerCamelCase, ToUpperCamelCase};
use worldkeep_schema::{Field, Schema, TableDef, Type, Variant};

use crate::named::{Named, Scope};

const KEYWORDS: &str = "abstract as base bool break byte case catch char checked class const \
    continue decimal default delegate do double else enum event explicit extern false finally \
    fixed float for foreach goto if implicit in int interface internal is lock long namespace new \
    null object operator out override params private protected public readonly ref return sbyte \
    sealed short sizeof stackalloc static string struct switch this throw true try typeof uint \
    ulong unchecked unsafe ushort using virtual void volatile while";

/// What every class inherits, and the one generated class that members' bodies name.
const TAKEN_MEMBERS: [&str; 8] = [
    "Equals",
    "Finalize",
    "GetHashCode",
    "GetType",
    "MemberwiseClone",
    "ReferenceEquals",
    "ToString",
    "WorldWire",
];

pub(super) struct Names<'a> {
    pub namespace: String,
    /// For each table, the name of its row type.
    pub rows: Vec<String>,
    /// For each table, the name of its class.
    pub tables: Vec<String>,
    pub types: Vec<(String, &'a Type)>,
}

/// A field, as a property and as a parameter.
pub(super) struct Member<'a> {
    pub property: String,
    pub parameter: String,
    pub ty: &'a Type,
}

impl<'a> Names<'a> {
    pub fn of(schema: &'a Schema, namespace: &str) -> Self {
        let mut scope = members_of("World", &["WorldTables", "WorldCalls"]);
        let Named { mut rows, mut types } = Named::of(schema, &mut scope);
        for name in rows.iter_mut().chain(types.iter_mut().map(|named| &mut named.0)) {
            if *name != letters(name) {
                *name = scope.take(&letters(name));
            }
        }
        let tables = rows.iter().map(|row| scope.take(&format!("{row}Table"))).collect();
        let part = |part| unreserved(Scope::default().take(&letters(part)));
        let namespace = namespace.split('.').map(part).collect::<Vec<_>>().join(".");
        Self { namespace, rows, tables, types }
    }

    pub fn of_type(&self, ty: &Type) -> String {
        self.of_type_beside(ty, &[])
    }

    /// A type's name where nested classes called `nested` hide the namespace's own.
    pub fn of_type_beside(&self, ty: &Type, nested: &[String]) -> String {
        let plain = match ty {
            Type::Bool => "bool",
            Type::U8 => "byte",
            Type::U16 => "ushort",
            Type::U32 => "uint",
            Type::U64 => "ulong",
            Type::I8 => "sbyte",
            Type::I16 => "short",
            Type::I32 => "int",
            Type::I64 => "long",
            Type::U128 | Type::I128 => "Sys::Numerics.BigInteger",
            Type::F32 => "float",
            Type::F64 => "double",
            Type::String => "string",
            Type::Bytes => "Wk::Items<byte>",
            Type::Identity => "Wk::Identity",
            Type::Timestamp => "Wk::Timestamp",
            Type::Duration => "Wk::Duration",
            Type::Option(inner) if matches!(**inner, Type::Option(_)) => {
                return format!("Wk::Some<{}>?", self.of_type_beside(inner, nested));
            }
            Type::Option(inner) => return format!("{}?", self.of_type_beside(inner, nested)),
            Type::Vec(item) => return format!("Wk::Items<{}>", self.of_type_beside(item, nested)),
            Type::Struct { .. } | Type::Enum { .. } => {
                let known = self.types.iter().find(|known| known.1 == ty);
                let name = &known.expect("the type is in the schema").0;
                if nested.contains(name) {
                    return format!("global::{}.{name}", self.namespace);
                }
                name
            }
        };
        plain.into()
    }

    /// `float x` and so on.
    pub fn parameters(&self, members: &[Member], nested: &[String]) -> Vec<String> {
        let declare = |m: &Member| format!("{} {}", self.of_type_beside(m.ty, nested), m.parameter);
        members.iter().map(declare).collect()
    }
}

/// A scope for the members of a class, which may not share its name.
pub(super) fn members_of(class: &str, taken: &[&str]) -> Scope {
    Scope::reserving(&[&TAKEN_MEMBERS[..], taken, &[class]].concat())
}

pub(super) fn pascal(name: &str) -> String {
    letters(&name.to_upper_camel_case())
}

/// The members of `class`, which also inherits `nested`.
pub(super) fn members<'a>(class: &str, fields: &'a [Field], nested: &[String]) -> Vec<Member<'a>> {
    let nested: Vec<_> = nested.iter().map(String::as_str).collect();
    let (mut properties, mut parameters) = (members_of(class, &nested), Scope::reserving(&["w"]));
    let member = |field: &'a Field| {
        let name = match field.name.parse::<u16>() {
            Ok(0) if fields.len() == 1 => "value".into(),
            Ok(position) => format!("item{}", u32::from(position) + 1),
            Err(_) => field.name.clone(),
        };
        Member {
            property: properties.take(&pascal(&name)),
            parameter: unreserved(parameters.take(&letters(&name.to_lower_camel_case()))),
            ty: &field.ty,
        }
    };
    fields.iter().map(member).collect()
}

pub(super) fn variant_names(class: &str, variants: &[Variant]) -> Vec<String> {
    let mut scope = members_of(class, &[]);
    variants.iter().map(|variant| scope.take(&pascal(&variant.name))).collect()
}

/// Whether an enum carries no data, and so can be a C# enum.
pub(super) fn is_plain(variants: &[Variant]) -> bool {
    variants.iter().all(|variant| variant.fields.is_empty())
}

pub(super) fn columns(table: &TableDef) -> Vec<Field> {
    table.columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect()
}

/// C# allows fewer characters in a name than a schema does: no `²`, no `Ⓐ`, none past 16 bits.
fn letters(name: &str) -> String {
    let is_letter = |c: char| c.is_alphabetic() && !matches!(c, 'Ⓐ'..='ⓩ' | '\u{10000}'..);
    name.chars().map(|c| if c.is_ascii_digit() || is_letter(c) { c } else { '_' }).collect()
}

fn unreserved(name: String) -> String {
    if KEYWORDS.split(' ').any(|word| word == name) { format!("@{name}") } else { name }
}
