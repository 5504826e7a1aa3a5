//! What a caller brings to a statement: the data, who is asking, and relations of its own.

use std::ops::{Bound, ControlFlow};

use worldkeep_schema::{Field, Identity, Timestamp};

use super::{Budget, QueryError, Value};
use crate::store::Version;

/// Who is asking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Viewer {
    /// The value of `:sender`.
    pub identity: Identity,
    /// Whether private tables are visible, row rules are waived and writes may be prepared.
    pub sees_all: bool,
}

impl Viewer {
    /// The server itself.
    pub const SERVER: Self = Self { identity: Identity::SERVER, sees_all: true };
}

/// Everything that a statement is prepared and run against.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The data.
    pub version: &'a Version,
    /// Who is asking.
    pub viewer: Viewer,
    /// More relations. Offer only those that the viewer may read.
    pub virtual_tables: &'a [&'a dyn VirtualTable],
    /// The value of `now()`.
    pub now: Timestamp,
    /// What a run may spend.
    pub budget: Budget,
}

impl<'a> Context<'a> {
    /// A context with no virtual tables and the default budget, at the version's own time.
    pub fn new(version: &'a Version, viewer: Viewer) -> Self {
        Self {
            version,
            viewer,
            virtual_tables: &[],
            now: version.time(),
            budget: Budget::default(),
        }
    }
}

/// A relation whose rows the caller supplies.
pub trait VirtualTable {
    /// The name. `schema.name` also answers to `name`, unless a stored table does.
    fn name(&self) -> &str;

    /// The columns. Any value may be NULL.
    fn columns(&self) -> Vec<Field>;

    /// Gives `emit` each row, as a value of its type for each column, until `emit` breaks.
    fn scan(
        &self,
        scan: &Scan<'_>,
        emit: &mut dyn FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<(), QueryError>;
}

/// What a query needs of a [`VirtualTable`]. A table that ignores it is slower, but still right.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scan<'a> {
    /// For each column, whether it is read. The others may be left NULL.
    pub wanted: &'a [bool],
    /// For each column, the lower and upper bound outside which rows may be left out. An integer
    /// column's bounds are integers, but may lie outside its type.
    pub bounds: &'a [(Bound<Value>, Bound<Value>)],
    /// To be [checked](Budget::check) during long work that emits no row.
    pub budget: &'a Budget,
}
