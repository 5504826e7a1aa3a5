//! Running a plan on one version, on the calling thread.
//!
//! Rows are pushed: each table's scan calls the next one's for each row, and the last calls the
//! grouping, sorting or the caller. Every loop over data reports to the meter.
//!
//! An index or a hash table only proposes rows. Each is then held to its table's rules first and
//! to the query's conditions after, so a plan's result does not depend on its route.

mod changes;
mod eval;
mod explain;
mod functions;
mod group;
mod join;
mod kernels;
mod lookup;
mod output;
mod route;
mod spatial;
mod terms;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use foldhash::HashMap;
use worldkeep_schema::TableId;

use super::budget::Meter;
use super::error::Result;
use super::plan::{Select, Source, SourceId};
use super::{Context, QueryError, Value};
use crate::store::{Row, Table};
pub use changes::{Changes, RowUpdate};
pub(super) use explain::explain;

/// Why rows stopped coming before the last.
pub(crate) enum Stop {
    /// Their receiver has all that it needs.
    Enough,
    Failed(QueryError),
}

pub(crate) type Flow = std::result::Result<(), Stop>;

impl From<QueryError> for Stop {
    fn from(error: QueryError) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    /// The outcome for whoever asked for the rows, to whom an early end is no failure.
    pub fn finish(flow: Flow) -> Result<()> {
        if let Err(Self::Failed(error)) = flow { Err(error) } else { Ok(()) }
    }
}

/// Replaces the rows that one use of a table has.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "for subscriptions")]
pub(crate) enum Pin<'a> {
    /// Only these rows, which may be of any version with the same schema. Rules still hold.
    Rows(&'a [Row<'a>]),
    /// The table as another version has it.
    Table(&'a Table),
}

/// The current row of a source.
#[derive(Clone, Default)]
enum Current<'a> {
    /// A left join found none, so every column is NULL.
    #[default]
    Absent,
    Stored(Row<'a>),
    Computed(Rc<[Value]>),
}

/// One run of plans against one context. It remembers routes, hash tables and the answers of
/// uncorrelated subqueries, so evaluating many rows in one run is cheaper than one in each.
pub(crate) struct Run<'a> {
    context: &'a Context<'a>,
    arguments: &'a [Value],
    pins: &'a [(SourceId, Pin<'a>)],
    meter: Meter<'a>,
    current: Vec<Current<'a>>,
    routes: HashMap<*const Select, Rc<route::Route<'a>>>,
    answers: HashMap<*const Select, Rc<eval::Answer>>,
    hashed: HashMap<*const Source, Rc<join::Hashed<'a>>>,
}

impl<'a> Run<'a> {
    /// `arguments` come from [`Statement::arguments`](super::Statement::arguments).
    pub fn new(
        context: &'a Context<'a>,
        arguments: &'a [Value],
        pins: &'a [(SourceId, Pin<'a>)],
    ) -> Self {
        let (current, routes, answers, hashed) = Default::default();
        Self {
            context,
            arguments,
            pins,
            meter: Meter::new(&context.budget),
            current,
            routes,
            answers,
            hashed,
        }
    }

    /// Makes `row` the one that expressions read for `source`.
    #[inline]
    pub fn set_row(&mut self, source: SourceId, row: Option<Row<'a>>) {
        self.set(source, row.map_or(Current::Absent, Current::Stored));
    }

    /// The current row of a stored table.
    #[inline]
    pub fn row(&self, source: SourceId) -> Option<Row<'a>> {
        if let Some(Current::Stored(row)) = self.current.get(source.0) { Some(*row) } else { None }
    }

    #[inline]
    fn set(&mut self, source: SourceId, current: Current<'a>) {
        if self.current.len() <= source.0 {
            self.current.resize(source.0 + 1, Current::Absent);
        }
        self.current[source.0] = current;
    }

    fn pin(&self, source: SourceId) -> Option<Pin<'a>> {
        self.pins.iter().find(|pin| pin.0 == source).map(|pin| pin.1)
    }

    fn table(&self, source: SourceId, table: TableId) -> &'a Table {
        match self.pin(source) {
            Some(Pin::Table(table)) => table,
            _ => self.context.version.at(table),
        }
    }
}
