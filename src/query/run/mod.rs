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
mod fuel;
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

use super::error::Result;
use super::plan::{Select, Source, SourceId};
use super::{Context, QueryError, Value};
use crate::store::{Row, Table};
pub use changes::{Changes, RowUpdate};
pub(super) use explain::explain;
use fuel::Fuel;
pub(super) use lookup::key_of;
pub(crate) use spatial::Area;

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
    stand_ins: &'a [(TableId, Table)],
    meter: Fuel<'a>,
    current: Vec<Current<'a>>,
    routes: HashMap<*const Select, Rc<route::Route<'a>>>,
    answers: HashMap<*const Select, Rc<eval::Answer>>,
    hashed: HashMap<*const Source, Rc<join::Hashed<'a>>>,
}

impl<'a> Run<'a> {
    /// `arguments` come from [`Statement::arguments`](super::Statement::arguments). Each of
    /// `stand_ins` has the rows of that table of the version, and more indexes.
    pub fn new(
        context: &'a Context<'a>,
        arguments: &'a [Value],
        stand_ins: &'a [(TableId, Table)],
    ) -> Self {
        let (current, routes, answers, hashed) = Default::default();
        Self {
            context,
            arguments,
            stand_ins,
            meter: Fuel::new(&context.budget),
            current,
            routes,
            answers,
            hashed,
        }
    }

    /// Goes on with other arguments. Routes are kept, since they do not depend on those.
    #[inline]
    pub fn rebind(&mut self, arguments: &'a [Value]) {
        self.arguments = arguments;
        self.answers.clear();
        self.hashed.clear();
    }

    /// Makes a select's current group the one with these aggregates and keys.
    pub fn set_group(&mut self, select: SourceId, values: Rc<[Value]>) {
        self.set(select, Current::Computed(values));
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

    pub fn table(&self, id: TableId) -> &'a Table {
        let stand_in = self.stand_ins.iter().find(|stand_in| stand_in.0 == id);
        stand_in.map_or_else(|| self.context.version.at(id), |stand_in| &stand_in.1)
    }
}
