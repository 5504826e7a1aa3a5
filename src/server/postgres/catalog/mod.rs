//! `pg_catalog` and `information_schema`, as virtual tables.
//!
//! They are made from the [`Listing`], which has only what the viewer may read.

mod listing;
mod tables;

use std::cell::OnceCell;
use std::ops::ControlFlow;

use worldkeep_schema::{Field, Type};

use self::listing::Listing;
use self::tables::{Definition, TABLES};
use crate::query::{Context, QueryError, Scan, Value, VirtualTable};

/// The catalog for one statement. It costs nothing until it is read.
pub(super) struct Catalog<'a> {
    context: &'a Context<'a>,
    world: &'a str,
    worlds: &'a [String],
    listing: OnceCell<Listing>,
}

impl<'a> Catalog<'a> {
    /// `worlds` are those whose names the viewer may know.
    pub fn new(context: &'a Context<'a>, world: &'a str, worlds: &'a [String]) -> Self {
        Self { context, world, worlds, listing: OnceCell::new() }
    }

    /// The tables to add to those of the context.
    pub fn tables(&self) -> Vec<Box<dyn VirtualTable + '_>> {
        let mut tables: Vec<Box<dyn VirtualTable>> = Vec::new();
        for definition in TABLES {
            tables.push(Box::new(Table { definition, catalog: self }));
        }
        for &table in self.context.virtual_tables.iter().filter(|it| !it.name().contains('.')) {
            tables.push(Box::new(InPublic(format!("public.{}", table.name()), table)));
        }
        tables
    }
}

struct Table<'a> {
    definition: &'static Definition,
    catalog: &'a Catalog<'a>,
}

impl Definition {
    fn constants(&self) -> impl Iterator<Item = (&'static str, Value)> {
        self.constants.split_whitespace().map(|constant| {
            let (name, text) = constant.split_once('=').expect("a constant has a value");
            let typed = text.parse().map(Value::Int).or(text.parse().map(Value::Bool));
            (name, if text == "null" { Value::Null } else { typed.unwrap_or(text.into()) })
        })
    }

    fn fields(&self) -> Vec<Field> {
        let varying = self.columns.split_whitespace().map(|column| match column.split_once(':') {
            Some((name, "int")) => Field::new(name, Type::I32),
            Some((name, _)) => Field::new(name, Type::Bool),
            None => Field::new(column, Type::String),
        });
        let constant = self.constants().map(|(name, value)| match value {
            Value::Int(_) => Field::new(name, Type::I32),
            Value::Bool(_) => Field::new(name, Type::Bool),
            _ => Field::new(name, Type::String),
        });
        varying.chain(constant).collect()
    }
}

impl VirtualTable for Table<'_> {
    fn name(&self) -> &str {
        self.definition.name
    }

    fn columns(&self) -> Vec<Field> {
        self.definition.fields()
    }

    fn scan(
        &self,
        _: &Scan<'_>,
        emit: &mut dyn FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<(), QueryError> {
        let Catalog { context, world, worlds, listing } = self.catalog;
        let listing = listing.get_or_init(|| Listing::new(context, world, worlds));
        let constants: Vec<_> = self.definition.constants().map(|(_, value)| value).collect();
        _ = (self.definition.rows)(listing).into_iter().try_for_each(|mut row| {
            row.extend_from_slice(&constants);
            emit(row)
        });
        Ok(())
    }
}

/// A virtual table with no schema of its own, under the name that the catalog gives it.
struct InPublic<'a>(String, &'a dyn VirtualTable);

impl VirtualTable for InPublic<'_> {
    fn name(&self) -> &str {
        &self.0
    }

    fn columns(&self) -> Vec<Field> {
        self.1.columns()
    }

    fn scan(
        &self,
        scan: &Scan<'_>,
        emit: &mut dyn FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<(), QueryError> {
        self.1.scan(scan, emit)
    }
}
