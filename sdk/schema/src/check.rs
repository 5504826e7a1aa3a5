//! The rules a schema must meet. The engine relies on them and does not check them again.

use std::collections::HashSet;

use crate::limits::{
    INDEXES_MAX, LATEST_LEAVES_MAX, LEAVES_MAX, NAME_BYTES_MAX, REDUCERS_MAX, ROW_RULE_BYTES_MAX,
    ROW_RULES_MAX, TABLES_MAX, TYPE_DEPTH_MAX,
};
use crate::{
    Field, IndexKind, Layout, Reader, ReducerDef, Schema, TableDef, TableKind, Trigger, Type,
};

/// Why a schema cannot be used: the table or reducer, and the rule it breaks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(pub(crate) String);

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

impl Schema {
    /// Checks every table and reducer.
    pub fn check(&self) -> Result<(), SchemaError> {
        check_names("table", self.tables.iter().map(|t| &t.name), TABLES_MAX)
            .and(check_names("reducer", self.reducers.iter().map(|r| &r.name), REDUCERS_MAX))
            .map_err(SchemaError)?;
        self.tables.iter().try_for_each(TableDef::check)?;
        for (trigger, hook) in [(Trigger::Connect, "connect"), (Trigger::Disconnect, "disconnect")]
        {
            if self.reducers.iter().filter(|reducer| reducer.trigger == trigger).count() > 1 {
                return Err(SchemaError(format!("a module may have only one {hook} hook")));
            }
        }
        self.reducers.iter().try_for_each(|reducer| {
            check_reducer(reducer)
                .map_err(|why| SchemaError(format!("reducer `{}`: {why}", reducer.name)))
        })
    }
}

impl TableDef {
    /// Checks the columns, indexes and grid, and the size of the row rules.
    pub fn check(&self) -> Result<(), SchemaError> {
        check_columns(self)
            .and_then(|()| check_indexes(self))
            .and_then(|()| check_row_rules(self))
            .and_then(|()| check_leaves(self, &Layout::of(self)))
            .map_err(|why| SchemaError(format!("table `{}`: {why}", self.name)))
    }
}

fn check_names<'a>(
    what: &str,
    names: impl ExactSizeIterator<Item = &'a String>,
    most: usize,
) -> Result<(), String> {
    require!(names.len() <= most, "{} {what} names are past the limit of {most}", names.len());
    let mut seen = HashSet::new();
    for name in names {
        require!(
            (1..=NAME_BYTES_MAX).contains(&name.len())
                && name.chars().all(|c| c.is_alphanumeric() || c == '_'),
            "the {what} name {name:?} must be 1 to {NAME_BYTES_MAX} bytes of letters, digits and `_`"
        );
        require!(seen.insert(name), "the {what} name `{name}` is used twice");
    }
    Ok(())
}

fn check_fields(fields: &[Field], depth: usize) -> Result<(), String> {
    check_names("field", fields.iter().map(|field| &field.name), LEAVES_MAX)?;
    fields.iter().try_for_each(|field| check_type(&field.ty, depth + 1))
}

pub(crate) fn check_type(ty: &Type, depth: usize) -> Result<(), String> {
    require!(depth <= TYPE_DEPTH_MAX, "types nest deeper than the limit of {TYPE_DEPTH_MAX}");
    match ty {
        Type::Option(inner) | Type::Vec(inner) => check_type(inner, depth + 1),
        Type::Struct { name, fields } => {
            // Every value then takes a byte, so a vector's length is bounded by its input.
            require!(!fields.is_empty(), "the struct `{name}` needs at least one field");
            check_fields(fields, depth)
        }
        Type::Enum { name, variants } => {
            require!(!variants.is_empty(), "the enum `{name}` needs at least one variant");
            check_names("variant", variants.iter().map(|v| &v.name), u16::MAX.into())?;
            variants.iter().try_for_each(|variant| check_fields(&variant.fields, depth))
        }
        _ => Ok(()),
    }
}

fn check_columns(table: &TableDef) -> Result<(), String> {
    require!(!table.columns.is_empty(), "it needs at least one column");
    check_names("column", table.columns.iter().map(|column| &column.name), LEAVES_MAX)?;
    for column in &table.columns {
        let name = &column.name;
        check_type(&column.ty, 0).map_err(|why| format!("column `{name}`: {why}"))?;
        if let Some(default) = &column.default {
            let mut reader = Reader::new(default);
            (column.ty.take(&mut reader).and_then(|_| reader.finish())).map_err(|why| {
                format!("the default of column `{name}` is not {}: {why}", column.ty)
            })?;
        }
        if column.auto_increment {
            require!(column.ty.is_integer(), "auto-increment column `{name}` must be an integer");
            require!(table.kind != TableKind::Event, "an event table cannot auto-increment");
        }
    }
    Ok(())
}

fn check_indexes(table: &TableDef) -> Result<(), String> {
    check_names("index", table.indexes.iter().map(|index| &index.name), INDEXES_MAX)?;
    let primaries = table.indexes.iter().filter(|index| index.kind == IndexKind::Primary);
    require!(primaries.count() <= 1, "it has more than one primary key");
    require!(
        table.kind != TableKind::Event || table.indexes.is_empty(),
        "an event table keeps no rows, so it cannot have an index"
    );
    for index in &table.indexes {
        let name = &index.name;
        require!(!index.columns.is_empty(), "index `{name}` names no column");
        for (at, id) in index.columns.iter().enumerate() {
            let Some(column) = table.columns.get(id.index()) else {
                return Err(format!("index `{name}` names column {}, which is not there", id.0));
            };
            require!(
                !index.columns[..at].contains(id),
                "index `{name}` names `{}` twice",
                column.name
            );
            require!(
                index.kind != IndexKind::Primary || column.latest.is_none(),
                "primary key column `{}` cannot be latest",
                column.name
            );
        }
    }
    Ok(())
}

fn check_row_rules(table: &TableDef) -> Result<(), String> {
    let count = table.row_rules.len();
    require!(
        count == 0 || table.public,
        "it has a row rule but is private, so players see no row; make it public or drop the rule"
    );
    require!(count <= ROW_RULES_MAX, "{count} row rules are past the limit of {ROW_RULES_MAX}");
    for bytes in table.row_rules.iter().map(String::len) {
        require!(
            bytes <= ROW_RULE_BYTES_MAX,
            "a row rule takes {bytes} bytes; the limit is {ROW_RULE_BYTES_MAX}"
        );
    }
    Ok(())
}

fn check_leaves(table: &TableDef, layout: &Layout) -> Result<(), String> {
    let count = layout.leaves.len();
    require!(count <= LEAVES_MAX, "it flattens to {count} columns; the limit is {LEAVES_MAX}");
    let count = layout.leaves.iter().filter(|leaf| leaf.latest.is_some()).count();
    require!(count <= LATEST_LEAVES_MAX, "{count} latest values; the limit is {LATEST_LEAVES_MAX}");
    for leaf in &layout.leaves {
        let (Some(latest), path, ty) = (leaf.latest, &leaf.path, &leaf.ty) else { continue };
        require!(
            *ty == Type::Bool || ty.plain_width().is_some_and(|width| width <= 4),
            "latest value `{path}` is {ty}; use f32, bool or an integer of up to 32 bits"
        );
        if let Some(quantum) = latest.quantum {
            require!(*ty == Type::F32, "`{path}` has a quantum, so it must be f32");
            require!(
                quantum.is_normal() && quantum > 0.0,
                "the quantum of `{path}` must be above 0"
            );
        }
    }
    let Some(grid) = &table.grid else { return Ok(()) };
    let type_at = |path: &str| layout.find(path).map(|leaf| &layout.leaves[leaf].ty);
    require!(grid.cell.is_normal() && grid.cell > 0.0, "the grid's cell size must be above 0");
    for path in [&grid.x, &grid.y] {
        require!(type_at(path) == Some(&Type::F32), "grid coordinate `{path}` must name an f32");
    }
    if let Some(path) = &grid.space {
        require!(
            matches!(type_at(path), Some(Type::U8 | Type::U16 | Type::U32 | Type::U64)),
            "grid space `{path}` must name an unsigned integer of up to 64 bits"
        );
    }
    Ok(())
}

fn check_reducer(reducer: &ReducerDef) -> Result<(), String> {
    require!(
        matches!(reducer.trigger, Trigger::Call | Trigger::Scheduled) || reducer.params.is_empty(),
        "the server calls it, so it can take no arguments"
    );
    require!(reducer.trigger != Trigger::Tick { period_ms: 0 }, "its period must be 1 ms or more");
    check_fields(&reducer.params, 0)
}
