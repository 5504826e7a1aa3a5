//! Finding what a name means: a table in scope, a column, or a part of a nested value.

use sqlparser::ast::{self as sql, Ident};
use worldkeep_schema::{Field, TableDef, TableId, Type};

use super::{Binder, Typed, unsupported};
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::{Expr, Function, SourceId, Stored};
use crate::query::text::place;
use crate::query::value::unwrapped;
use crate::query::{Kind, Place, QueryError};
use crate::store::leaf_count;

/// A relation that expressions can name.
pub(super) struct InScope {
    pub name: String,
    pub id: SourceId,
    pub table: Option<TableId>,
    pub columns: Vec<(String, Typed)>,
    /// The columns that USING has merged into those of an earlier table.
    pub merged: Vec<usize>,
}

impl InScope {
    pub fn stored(name: &str, id: SourceId, table: TableId, def: &TableDef) -> Self {
        let mut start = 0;
        let columns = def.columns.iter().map(|column| {
            let typed = stored(id, start, &column.ty);
            start += leaf_count(&column.ty);
            (column.name.clone(), typed)
        });
        Self {
            name: name.into(),
            id,
            table: Some(table),
            columns: columns.collect(),
            merged: Vec::new(),
        }
    }

    pub fn find(&self, name: &Ident) -> Result<Option<usize>> {
        pick(name, self.columns.iter().map(|column| &*column.0).enumerate())
    }

    /// The columns that `*` and unqualified names reach.
    pub fn unmerged(&self) -> impl Iterator<Item = &(String, Typed)> + Clone {
        let columns = self.columns.iter().enumerate();
        columns.filter(|(at, _)| !self.merged.contains(at)).map(|(_, column)| column)
    }
}

pub(super) fn stored(source: SourceId, first_leaf: usize, ty: &Type) -> Typed {
    let (kind, leaves) = (Kind::from(ty.clone()), first_leaf..first_leaf + leaf_count(ty));
    let column = Stored { source, leaves, kind: kind.clone(), options: unwrapped(ty).1 };
    Typed { expr: Expr::Stored(column), kind }
}

pub(super) fn at(name: &Ident) -> Option<Place> {
    place(name.span.start)
}

pub(super) fn parts(name: &sql::ObjectName) -> Result<Vec<&Ident>> {
    name.0
        .iter()
        .map(|part| part.as_ident().ok_or_else(|| unsupported("a computed name")))
        .collect()
}

pub(super) fn matches(name: &Ident, candidate: &str) -> bool {
    let lower = |text| str::chars(text).flat_map(char::to_lowercase);
    name.value == candidate
        || (name.quote_style != Some('"') && lower(&name.value).eq(lower(candidate)))
}

/// The candidate with this name. An exact match beats those that differ in case.
pub(super) fn pick<'n, T>(
    name: &Ident,
    candidates: impl Iterator<Item = (T, &'n str)>,
) -> Result<Option<T>> {
    let mut found: Vec<_> = candidates.filter(|candidate| matches(name, candidate.1)).collect();
    if found.iter().any(|candidate| candidate.1 == name.value) {
        found.retain(|candidate| candidate.1 == name.value);
    }
    if found.len() > 1 {
        let shown = excerpt(&name.value);
        return Err(fault!(UnknownName, "`{shown}` is ambiguous; say which one").at(at(name)));
    }
    Ok(found.pop().map(|candidate| candidate.0))
}

/// The end of a message that offers the nearest of `candidates`, if one is near.
pub(super) fn suggestion<'n>(name: &str, candidates: impl Iterator<Item = &'n str>) -> String {
    let name = excerpt(name).to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&name, &excerpt(other).to_lowercase());
    let nearest = candidates.map(|other| (distance(other), other)).min();
    let near = nearest.filter(|nearest| nearest.0 <= (name.chars().count() + 1) / 3);
    near.map_or(String::new(), |(_, other)| format!("; did you mean `{other}`?"))
}

pub(super) fn unknown<'n>(
    what: &str,
    name: &Ident,
    candidates: impl Iterator<Item = &'n str>,
) -> QueryError {
    let (shown, hint) = (excerpt(&name.value), suggestion(&name.value, candidates));
    fault!(UnknownName, "there is no {what} `{shown}`{hint}").at(at(name))
}

/// A field of a struct or enum, or an enum's variant as a struct of its fields.
pub(super) fn field(of: Typed, name: &Ident) -> Result<Typed> {
    let (fields, variants): (Vec<&Field>, _) = match of.kind.ty() {
        Some(Type::Struct { fields, .. }) => (fields.iter().collect(), &[][..]),
        Some(Type::Enum { variants, .. }) => {
            (variants.iter().flat_map(|v| &v.fields).collect(), &variants[..])
        }
        _ => return Err(fault!(Type, "{} has no fields", of.kind).at(at(name))),
    };
    let with_data = variants.iter().filter(|variant| !variant.fields.is_empty());
    let mut names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
    names.extend(with_data.clone().map(|variant| &*variant.name));
    names.sort_unstable();
    names.dedup();
    let Some(found) = pick(name, names.iter().map(|&name| (name, name)))? else {
        return Err(unknown("field", name, names.into_iter()).inside(&of.kind));
    };
    if let Some(variant) = { with_data }.find(|variant| variant.name == found) {
        let kind = Kind::from(Type::Struct { name: found.into(), fields: variant.fields.clone() });
        let function = Function::Payload(found.into(), kind.clone());
        return Ok(Typed { expr: Expr::Call(function, vec![of.expr]), kind });
    }
    let position =
        fields.iter().position(|field| field.name == found).expect("a name is a field's");
    let ty = &fields[position].ty;
    if fields.iter().any(|other| other.name == found && other.ty != *ty) {
        let message = "differs in type between variants; put the variant's name before it";
        return Err(fault!(Type, "`{found}` {message}").at(at(name)));
    }
    Ok(match &of.expr {
        Expr::Stored(column) if column.options == 0 && variants.is_empty() => {
            let before: usize = fields[..position].iter().map(|field| leaf_count(&field.ty)).sum();
            stored(column.source, column.leaves.start + before, ty)
        }
        _ => {
            let kind = Kind::from(ty.clone());
            Typed {
                expr: Expr::Call(Function::Field(found.into(), kind.clone()), vec![of.expr]),
                kind,
            }
        }
    })
}

impl Binder<'_> {
    /// The table with this name or alias, in the nearest scope that has one.
    pub(super) fn table_in_scope(&self, name: &Ident) -> Result<&InScope> {
        for scope in self.scopes.iter().rev() {
            if let Some(table) = pick(name, scope.tables.iter().map(|table| (table, &*table.name)))?
            {
                return Ok(table);
            }
        }
        let tables = self.scopes.iter().flat_map(|scope| &scope.tables);
        Err(unknown("table in FROM called", name, tables.map(|table| &*table.name)))
    }

    /// `column`, `table.column`, or either followed by fields.
    pub(super) fn path(&mut self, path: &[&Ident]) -> Result<Typed> {
        let (level, mut typed, used) = self.path_start(path)?;
        for name in &path[used..] {
            self.descend()?;
            typed = field(typed, name)?;
        }
        self.depth -= path.len() - used;
        let mut column = &typed.expr;
        while let Expr::Call(Function::Field(..) | Function::Payload(..), of) = column {
            column = &of[0];
        }
        if column.source().is_some() {
            let written: Vec<_> = path.iter().map(|name| name.value.as_str()).collect();
            self.scopes[level].mentions.push((column.clone(), written.join("."), at(path[0])));
        }
        Ok(typed)
    }

    /// The column that a path starts with, its scope, and how many of the path's parts name it.
    fn path_start(&mut self, path: &[&Ident]) -> Result<(usize, Typed, usize)> {
        let (first, mut lacking) = (path[0], None);
        for (level, scope) in self.scopes.iter().enumerate().rev() {
            if let Some(second) = path.get(1)
                && let Some(table) =
                    pick(first, scope.tables.iter().map(|table| (table, &*table.name)))?
            {
                if let Some(column) = table.find(second)? {
                    return Ok((level, table.columns[column].1.clone(), 2));
                }
                lacking = lacking.or(Some(table));
            }
            let columns = scope.tables.iter().flat_map(InScope::unmerged);
            if let Some(typed) = pick(first, columns.map(|(name, typed)| (typed, &**name)))? {
                // In `guild.id`, an inner column with no fields does not hide an outer table.
                let has_fields =
                    matches!(typed.kind.ty(), Some(Type::Struct { .. } | Type::Enum { .. }));
                let mut outer = self.scopes[..level].iter().flat_map(|scope| &scope.tables);
                if path.len() == 1 || has_fields || !outer.any(|table| matches(first, &table.name))
                {
                    return Ok((level, typed.clone(), 1));
                }
            }
            if lacking.is_some() {
                break;
            }
            let outputs = scope.outputs.iter().map(|(name, typed)| (typed, &**name));
            if level + 1 == self.scopes.len()
                && let Some(typed) = pick(first, outputs)?.cloned()
            {
                return Ok((level, self.repeat(&typed)?, 1));
            }
        }
        let tables = self.scopes.iter().flat_map(|scope| &scope.tables);
        let columns = tables.clone().flat_map(|table| &table.columns).map(|column| &*column.0);
        Err(match lacking {
            Some(table) => {
                unknown("column", path[1], table.columns.iter().map(|column| &*column.0))
            }
            None if path.len() > 1 => {
                unknown("table or column", first, columns.chain(tables.map(|t| &*t.name)))
            }
            None => unknown("column", first, columns),
        })
    }
}
