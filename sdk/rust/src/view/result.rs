//! Reading a view as the result of a query: flat rows, in order, typed or as JSON.
//!
//! A result's columns are those of some of the view's tables, one table after another.

use serde_json::Value;
use worldkeep_schema::{ColumnDef, Data, DecodeError, Reader, TableDef, Type, json};

use super::{Entity, View, nth_row};
use crate::Error;

/// Stands for the result among a view's tables.
const RESULT: usize = usize::MAX;

#[derive(Debug, Clone)]
pub(crate) struct Columns {
    /// The result as one table.
    pub table: TableDef,
    /// The positions of its tables, and whether a row may lack each.
    pub parts: Vec<(usize, bool)>,
    /// The position of the table whose bytes sort as the rows do.
    order: Option<usize>,
    /// The columns that are computed integers.
    integers: Vec<usize>,
}

impl Columns {
    /// Every column of a table or an area.
    pub fn of_tables(tables: &[TableDef]) -> Self {
        Self::of_parts(tables, (0..tables.len()).map(|at| (at, at > 0)).collect())
    }

    fn of_parts(tables: &[TableDef], parts: Vec<(usize, bool)>) -> Self {
        let columns = parts.iter().flat_map(|&(at, is_optional)| {
            tables[at].columns.iter().map(move |column| match is_optional && !is_option(column) {
                true => ColumnDef { ty: Type::Option(column.ty.clone().into()), ..column.clone() },
                false => column.clone(),
            })
        });
        let table = TableDef {
            name: tables[0].name.clone(),
            columns: columns.collect(),
            ..TableDef::default()
        };
        Self { table, parts, order: None, integers: Vec::new() }
    }

    pub fn values_of(&self, row: &[u8]) -> Result<Vec<Value>, Error> {
        let mut reader = Reader::new(row);
        let read = |(at, column): (usize, &ColumnDef)| {
            let value = json::decode(&column.ty, &mut reader)?;
            let digits = value.as_str().filter(|_| self.integers.contains(&at));
            let number =
                digits.and_then(|digits| serde_json::Number::from_i128(digits.parse().ok()?));
            Ok(number.map_or(value, Value::Number))
        };
        self.table.columns.iter().enumerate().map(read).collect()
    }

    fn parse(tables: &[TableDef], text: &str) -> Option<Self> {
        let mut json: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
        let names: Vec<String> = serde_json::from_value(json.remove("names")?).ok()?;
        let parts: Vec<(usize, bool)> = serde_json::from_value(json.remove("parts")?).ok()?;
        let order: Option<usize> = serde_json::from_value(json.remove("order")?).ok()?;
        let integers = serde_json::from_value(json.remove("integers")?).ok()?;
        let fits = parts.len() <= tables.len()
            && parts.iter().map(|part| part.0).chain(order).all(|at| at < tables.len());
        let mut columns =
            fits.then(|| Self { order, integers, ..Self::of_parts(tables, parts) })?;
        (columns.table.columns.len() == names.len()).then(|| {
            columns
                .table
                .columns
                .iter_mut()
                .zip(names)
                .for_each(|(column, name)| column.name = name);
            columns
        })
    }
}

fn is_option(column: &ColumnDef) -> bool {
    matches!(column.ty, Type::Option(_))
}

impl<'a> Entity<'a> {
    /// Its encoded row of the result.
    pub(crate) fn result_bytes(self) -> Result<Option<Vec<u8>>, Error> {
        let mut out = Vec::new();
        for &(at, is_optional) in &self.view.result.parts {
            let columns = &self.view.tables[at].columns;
            match (self.row_at(at)?, is_optional) {
                (None, false) => return Ok(None),
                (None, true) => out.resize(out.len() + columns.len(), 0),
                (Some(row), false) => out.extend(row),
                (Some(row), true) => {
                    let mut reader = Reader::new(&row);
                    for column in columns {
                        out.extend((!is_option(column)).then_some(1));
                        out.extend_from_slice(column.ty.take(&mut reader)?);
                    }
                }
            }
        }
        Ok(Some(out))
    }

    /// Its row of the result, as a struct with some of the columns or a tuple of the first ones.
    /// `None` if it is in an area and lacks a table that the query joins.
    pub fn result<T: Data + 'static>(self) -> Result<Option<T>, Error> {
        self.result_bytes()?.map(|row| self.view.read_result(&row)).transpose()
    }

    /// The same, as a JSON value for each of [`View::columns`].
    pub fn values(self) -> Result<Option<Vec<Value>>, Error> {
        self.result_bytes()?.map(|row| self.view.values_of(&row)).transpose()
    }

    /// Bytes that sort as the query's ORDER BY does. They are empty if it has none.
    pub fn rank(self) -> &'a [u8] {
        let key =
            |at| Reader::new(nth_row(&self.view.entities[self.place].1, at).ok()?).bytes().ok();
        self.view.result.order.and_then(key).unwrap_or_default()
    }
}

impl View {
    /// The names of the result's columns. For a table or an area, those of all its tables.
    pub fn columns(&self) -> Vec<&str> {
        self.result.table.columns.iter().map(|column| &*column.name).collect()
    }

    /// Every entity, in the order of the query's ORDER BY. Ties keep their order between calls.
    pub fn in_order(&self) -> Vec<Entity<'_>> {
        let mut entities: Vec<_> = self.entities().collect();
        entities.sort_by_cached_key(|entity| (entity.rank(), entity.handle()));
        entities
    }

    /// The result's rows in order, each as [`Entity::result`] reads it.
    pub fn results<T: Data + 'static>(&self) -> Result<Vec<T>, Error> {
        self.in_order().into_iter().filter_map(|entity| entity.result().transpose()).collect()
    }

    /// The result's rows in order, each as [`Entity::values`] reads it.
    pub fn values(&self) -> Result<Vec<Vec<Value>>, Error> {
        self.in_order().into_iter().filter_map(|entity| entity.values().transpose()).collect()
    }

    /// Reads the row of an [`Event::Emitted`](crate::Event::Emitted) as a JSON value for each column.
    pub fn values_of(&self, row: &[u8]) -> Result<Vec<Value>, Error> {
        self.result.values_of(row)
    }

    pub(super) fn read_result<T: Data + 'static>(&self, row: &[u8]) -> Result<T, Error> {
        self.readings.read((RESULT, &self.result.table), row)
    }

    pub(crate) fn set_columns(&mut self, json: &str) -> Result<(), DecodeError> {
        self.result = Columns::parse(&self.tables, json).ok_or(DecodeError::Invalid("columns"))?;
        self.readings = Default::default();
        Ok(())
    }
}
