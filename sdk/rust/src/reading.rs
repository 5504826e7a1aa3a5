//! Reading the server's rows as Rust types, which may have been written for an older schema.
//!
//! A struct's fields are matched to columns by name, a former name included, and a tuple's by
//! position. Columns that the type lacks are passed over.

use std::any::TypeId;
use std::sync::{Mutex, PoisonError};

use worldkeep_schema::{ColumnDef, Conversion, Data, Field, Reader, TableDef, Type};

use crate::Error;

/// The parts of an argument list or a row. Anything but a struct or a tuple is one part.
pub(crate) fn fields_of<T: Data>() -> Vec<Field> {
    match T::data_type() {
        Type::Struct { fields, .. } => fields,
        single => vec![Field::new("0", single)],
    }
}

/// The conversions worked out so far, by table position and Rust type.
#[derive(Debug, Default)]
pub(crate) struct Readings(Mutex<Vec<(usize, TypeId, Conversion)>>);

impl Readings {
    pub fn read<T: Data + 'static>(
        &self,
        (at, table): (usize, &TableDef),
        row: &[u8],
    ) -> Result<T, Error> {
        let wrong = |cause: &dyn ToString| Error::WrongType {
            table: table.name.clone(),
            cause: cause.to_string(),
        };
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = known.iter().position(|entry| (entry.0, entry.1) == (at, TypeId::of::<T>()));
        if position.is_none() {
            known.push((
                at,
                TypeId::of::<T>(),
                plan(table, &fields_of::<T>()).map_err(|why| wrong(&why))?,
            ));
        }
        let conversion = &known[position.unwrap_or(known.len() - 1)].2;
        if conversion.is_identity() {
            return T::from_bytes(row).map_err(|why| wrong(&why));
        }
        let mut converted = Vec::with_capacity(row.len());
        conversion.apply(&mut Reader::new(row), &mut converted).map_err(|why| wrong(&why))?;
        T::from_bytes(&converted).map_err(|why| wrong(&why))
    }
}

pub(crate) fn plan(table: &TableDef, wanted: &[Field]) -> Result<Conversion, String> {
    let is_wanted = |name: &String| wanted.iter().any(|field| field.name == *name);
    let is_column = |name: &String| table.columns.iter().any(|column| column.name == *name);
    let field = |column: &ColumnDef| {
        let former =
            column.renamed_from.as_ref().filter(|old| !is_wanted(&column.name) && !is_column(old));
        Field::new(former.unwrap_or(&column.name), column.ty.clone())
    };
    let stored: Vec<_> = table.columns.iter().map(field).collect();
    let conversion = Conversion::between_fields(&stored, wanted).map_err(|why| why.to_string())?;
    match conversion.added.iter().find(|field| !matches!(field.ty, Type::Option(_))) {
        Some(missing) => Err(format!("the table has no `{}`", missing.name)),
        None => Ok(conversion),
    }
}
