//! Writes Rust for the crate `worldkeep-client`.
//!
//! The file is written in that crate's macros, which keeps it as short as the schema. rustfmt
//! leaves their bodies alone, so it is clean under any settings.

use heck::{ToSnakeCase, ToUpperCamelCase};
use worldkeep_schema::{Field, IndexDef, IndexKind, ReducerDef, Schema, TableDef, TableKind, Type};

use crate::named::{Named, Scope, callable};
use crate::{File, HEADER};

/// Names that the file, or a `use` of everything in it, must not hide.
const TYPES_TAKEN: &[&str] = &[
    "_", "Self", "Option", "Some", "None", "Result", "Ok", "Err", "String", "Vec", "Box", "World",
    "Game", "Replica", "Db", "Reducers",
];
/// Words that are names only after `r#`.
const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];
/// Words that are not names even then.
const NEVER_NAMES: &[&str] = &["_", "self", "super", "crate"];
/// What a table's own type inherits, which an index must not hide.
const TABLE_METHODS: &[&str] = &["len", "is_empty", "iter", "interpolated"];
/// The longest tuple that is `Data`.
const TUPLE_ITEMS_MAX: usize = 8;
/// Where a list is broken into lines.
const LINE_CHARS_MAX: usize = 100;

pub(crate) fn files(schema: &Schema) -> Vec<File> {
    let mut scope = Scope::reserving(TYPES_TAKEN);
    let mut named = Named::of(schema, &mut scope);
    for name in named.rows.iter_mut().chain(named.types.iter_mut().map(|it| &mut it.0)) {
        if identifier(name) != *name {
            *name = scope.take(&identifier(name));
        }
    }
    let writer = Writer { schema, named };
    let mut blocks = vec![format!("// {HEADER}\n\nuse worldkeep_client as wk;\n")];
    blocks.extend(writer.named.types.iter().filter_map(|(name, ty)| writer.data(name, ty)));
    blocks.extend(writer.tables().map(|(def, name)| writer.row(def, name)));
    blocks.push(writer.world(&mut scope));
    vec![File { name: "bindings.rs".into(), text: blocks.join("\n") }]
}

/// A schema's names may hold letters and digits that Rust's may not, such as `²`.
fn identifier(name: &str) -> String {
    let kept: String = name.chars().filter(|&c| unicode_ident::is_xid_continue(c)).collect();
    match kept.starts_with(|c| unicode_ident::is_xid_start(c) || c == '_') {
        true => kept,
        false => format!("_{kept}"),
    }
}

/// A name in Rust, and the world's.
struct Name<'a>(String, &'a str);

impl Name<'_> {
    /// What follows a declaration whose Rust name is not the world's.
    fn note(&self) -> String {
        if self.0 == self.1 { String::new() } else { format!(" = {:?}", self.1) }
    }
}

/// Names that need no change come first, so that `hp` keeps its name beside `HP`.
fn names<'a>(all: Vec<&'a str>, mut scope: Scope, convert: fn(&str) -> String) -> Vec<Name<'a>> {
    let wanted: Vec<_> = all.iter().map(|name| identifier(&convert(name))).collect();
    let mut order: Vec<_> = (0..all.len()).collect();
    order.sort_by_key(|&at| wanted[at] != all[at]);
    let mut names: Vec<_> = all.into_iter().map(|name| Name(String::new(), name)).collect();
    for at in order {
        let name = scope.take(&wanted[at]);
        names[at].0 = if KEYWORDS.contains(&&*name) { format!("r#{name}") } else { name };
    }
    names
}

fn is_tuple(fields: &[Field]) -> bool {
    !fields.is_empty() && fields.iter().enumerate().all(|(at, it)| it.name == at.to_string())
}

/// The items, if the type is one of Rust's own tuples.
fn tuple_items(ty: &Type) -> Option<&[Field]> {
    let Type::Struct { name, fields } = ty else { return None };
    (name == "Tuple" && is_tuple(fields) && fields.len() <= TUPLE_ITEMS_MAX).then_some(fields)
}

fn tuple(items: Vec<String>) -> String {
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

/// Whether the type or any part of it is `wanted`.
fn contains(ty: &Type, wanted: fn(&Type) -> bool) -> bool {
    let any = |fields: &[Field]| fields.iter().any(|field| contains(&field.ty, wanted));
    match ty {
        _ if wanted(ty) => true,
        Type::Option(inner) | Type::Vec(inner) => contains(inner, wanted),
        Type::Struct { fields, .. } => any(fields),
        Type::Enum { variants, .. } => variants.iter().any(|variant| any(&variant.fields)),
        _ => false,
    }
}

fn derives(ty: &Type) -> String {
    let owns = contains(ty, |ty| matches!(ty, Type::String | Type::Bytes | Type::Vec(_)));
    let has_float = contains(ty, |ty| matches!(ty, Type::F32 | Type::F64));
    let (copy, eq) = (if owns { "" } else { " Copy," }, if has_float { "" } else { ", Eq, Hash" });
    format!("#[derive(Debug, Clone,{copy} PartialEq{eq})]")
}

fn indented(text: &str) -> String {
    let line = |line: &str| if line.is_empty() { "\n".into() } else { format!("    {line}\n") };
    text.lines().map(line).collect()
}

/// `head { body }`, over several lines unless the body is empty.
fn block(head: &str, body: &str) -> String {
    match body {
        "" => format!("{head} {{}}\n"),
        _ => format!("{head} {{\n{}}}\n", indented(body)),
    }
}

fn lines(items: &[String]) -> String {
    items.iter().map(|item| format!("{item},\n")).collect()
}

/// Items between `open` and `close`, on one line if that fits two levels in.
fn list(open: &str, items: &[String], close: &str) -> String {
    let line = format!("{open}{}{close}", items.join(", "));
    match items.is_empty() || line.chars().count() + 9 <= LINE_CHARS_MAX {
        true => line,
        false => format!("{}\n{}{}", open.trim_end(), indented(&lines(items)), close.trim_start()),
    }
}

struct Writer<'a> {
    schema: &'a Schema,
    named: Named<'a>,
}

impl<'a> Writer<'a> {
    fn tables(&self) -> impl Iterator<Item = (&'a TableDef, &String)> {
        self.schema.tables.iter().zip(&self.named.rows)
    }

    fn members<'n>(&self, all: impl Iterator<Item = &'n String>, taken: &[&str]) -> Vec<Name<'n>> {
        // In a script with no case, a variable could have the name of a tuple struct.
        let types = self.named.types.iter().map(|it| &*it.0);
        let taken: Vec<_> = NEVER_NAMES.iter().chain(taken).copied().chain(types).collect();
        names(all.map(String::as_str).collect(), Scope::reserving(&taken), str::to_snake_case)
    }

    fn ty(&self, ty: &Type) -> String {
        if let Some(items) = tuple_items(ty) {
            return tuple(items.iter().map(|item| self.ty(&item.ty)).collect());
        }
        match ty {
            Type::String => "String".into(),
            Type::Bytes | Type::Identity | Type::Timestamp | Type::Duration => {
                format!("wk::{ty:?}")
            }
            Type::Option(inner) => format!("Option<{}>", self.ty(inner)),
            Type::Vec(item) => format!("Vec<{}>", self.ty(item)),
            Type::Struct { .. } | Type::Enum { .. } => self.named.name(ty).into(),
            number => number.to_string(),
        }
    }

    /// `name: type` for each field, after `prefix`.
    fn fields(&self, fields: &[Field], prefix: &str, ty: impl Fn(&Type) -> String) -> Vec<String> {
        let names = self.members(fields.iter().map(|field| &field.name), &[]);
        let declare = |(name, field): (Name<'_>, &Field)| {
            format!("{prefix}{}: {}{}", name.0, ty(&field.ty), name.note())
        };
        names.into_iter().zip(fields).map(declare).collect()
    }

    /// The same for fields that have only positions.
    fn items(&self, fields: &[Field], prefix: &str) -> Vec<String> {
        fields.iter().map(|it| format!("{prefix}_{}: {}", it.name, self.ty(&it.ty))).collect()
    }

    fn data(&self, name: &str, ty: &Type) -> Option<String> {
        let head = |kind, known| format!("pub {kind} {name}{}", Name(name.into(), known).note());
        let item = match ty {
            _ if tuple_items(ty).is_some() => return None,
            Type::Struct { name, fields } if is_tuple(fields) => {
                list(&format!("{}(", head("struct", name)), &self.items(fields, "pub "), ");")
            }
            Type::Struct { name, fields } => {
                block(&head("struct", name), &lines(&self.fields(fields, "pub ", |ty| self.ty(ty))))
            }
            Type::Enum { name, variants } => {
                let known = variants.iter().map(|variant| &*variant.name).collect();
                let names =
                    names(known, Scope::reserving(&["_", "Self"]), str::to_upper_camel_case);
                let each =
                    names.iter().zip(variants).map(|(name, it)| self.variant(name, &it.fields));
                block(&head("enum", name), &lines(&each.collect::<Vec<_>>()))
            }
            _ => return None,
        };
        Some(block("wk::data!", &format!("{}\n{item}", derives(ty))))
    }

    fn variant(&self, name: &Name<'_>, fields: &[Field]) -> String {
        let (open, items, close) = match fields {
            [] => ("", Vec::new(), ""),
            _ if is_tuple(fields) => ("(", self.items(fields, ""), ")"),
            _ => (" { ", self.fields(fields, "", |ty| self.ty(ty)), " }"),
        };
        list(&format!("{}{open}", name.0), &items, &format!("{close}{}", name.note()))
    }

    fn row(&self, def: &TableDef, name: &str) -> String {
        let fields: Vec<_> =
            def.columns.iter().map(|it| Field::new(&it.name, it.ty.clone())).collect();
        let mut columns = self.fields(&fields, "pub ", |ty| self.ty(ty));
        for (text, column) in columns.iter_mut().zip(&def.columns) {
            match column.latest.map(|latest| latest.quantum) {
                Some(Some(step)) => {
                    *text = format!("/// Latest-class: an area rounds it to {step}.\n{text}")
                }
                Some(None) => *text = format!("/// Latest-class.\n{text}"),
                None => {}
            }
        }
        let what = if def.kind == TableKind::Event { "An event" } else { "A row" };
        let privacy = if def.public { "" } else { ", which players cannot subscribe to" };
        let derives = derives(&Type::Struct { name: name.into(), fields });
        let item = block(&format!("pub struct {name}"), &lines(&columns));
        block("wk::data!", &format!("/// {what} of `{}`{privacy}.\n{derives}\n{item}", def.name))
    }

    fn world(&self, scope: &mut Scope) -> String {
        let (events, kept): (Vec<_>, Vec<_>) =
            self.tables().partition(|it| it.0.kind == TableKind::Event);
        let methods = self.members(kept.iter().map(|it| &it.0.name), &[]);
        let tables = kept.iter().zip(methods).map(|(&(def, row), method)| {
            let handle = scope.take(&format!("{}Table", row.trim_end_matches('_')));
            let head = format!("fn {}() -> {handle} of {row}{}", method.0, method.note());
            format!("/// The cached rows of `{}`.\n{}", def.name, block(&head, &self.indexes(def)))
        });
        let events = events.iter().map(|(def, row)| format!("{row} = {:?};\n", def.name));
        let methods = self.members(callable(self.schema).map(|def| &def.name), &[]);
        let reducers =
            callable(self.schema).zip(methods).map(|(def, name)| self.reducer(def, &name));
        let sections = [
            block("tables", &tables.collect::<Vec<_>>().join("\n")),
            block("events", &events.collect::<String>()),
            block("reducers", &reducers.collect::<String>()),
        ];
        block("wk::world!", &sections.join("\n"))
    }

    fn key(&self, def: &TableDef, index: &IndexDef) -> String {
        let mut types: Vec<_> =
            index.columns.iter().map(|id| self.ty(&def.columns[id.index()].ty)).collect();
        if types.len() == 1 && index.kind != IndexKind::Ordered {
            types.remove(0)
        } else {
            tuple(types)
        }
    }

    fn indexes(&self, def: &TableDef) -> String {
        let methods = self.members(def.indexes.iter().map(|index| &index.name), TABLE_METHODS);
        let each = def.indexes.iter().zip(methods).map(|(index, method)| {
            let columns = index.columns.iter().map(|id| &def.columns[id.index()].name);
            let quoted: Vec<_> = columns.clone().map(|name| format!("{name:?}")).collect();
            let listed: Vec<_> = columns.map(|name| format!("`{name}`")).collect();
            let does = if index.kind == IndexKind::Ordered { "Orders rows" } else { "Finds a row" };
            format!(
                "/// {does} by {}.\nfn {}() -> {:?}<{}> on [{}]{};\n",
                listed.join(", "),
                method.0,
                index.kind,
                self.key(def, index),
                quoted.join(", "),
                method.note()
            )
        });
        let grid = def.grid.as_ref().zip(def.primary_key()).map(|(grid, id)| {
            format!("grid of {:?} by {};\n", grid.cell, self.key(def, &def.indexes[id.index()]))
        });
        each.chain(grid).collect()
    }

    fn reducer(&self, def: &ReducerDef, name: &Name<'_>) -> String {
        let params = self.fields(&def.params, "", |ty| match ty {
            Type::String => "&str".into(),
            Type::Vec(item) => format!("&[{}]", self.ty(item)),
            owned => self.ty(owned),
        });
        let signature = list(&format!("fn {}(", name.0), &params, &format!("){};", name.note()));
        let predictable = if def.predictable { ", which is predictable" } else { "" };
        format!("/// Calls `{}`{predictable}.\n{signature}\n", def.name)
    }
}
