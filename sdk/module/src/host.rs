//! The boundary between a module and the engine. Only ids and plain bytes cross it.
//!
//! Rows, keys and values are in the encoding of [`worldkeep_schema::Data`]. A key is the values of
//! its index's columns, in the index's order. The engine checks everything it is given.

use std::fmt;
use std::ops::Bound;

use worldkeep_schema::{
    ColumnId, ConnectionId, Duration, Identity, IndexId, ReducerId, Schema, TableId, TimerId,
    Timestamp,
};

/// A world's rules, as the engine runs them. Calls arrive on several threads at once, and one call
/// may run more than once, so a module keeps no state outside its tables.
pub trait Module: Send + Sync {
    /// The tables and reducers.
    fn schema(&self) -> &Schema;

    /// Runs one reducer. On an error or a panic the engine undoes all that it did.
    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String>;
}

/// One call of a reducer.
#[derive(Debug, Clone, Copy)]
pub struct Invocation<'a> {
    /// Which reducer.
    pub reducer: ReducerId,
    /// Its arguments, one after another.
    pub args: &'a [u8],
    /// Who called.
    pub sender: Identity,
    /// The connection that the call came over.
    pub connection: ConnectionId,
    /// The time of the call's batch. It never goes back.
    pub time: Timestamp,
    /// The seed for the call's randomness; the same if the call runs again.
    pub seed: u64,
}

/// Why the engine refused an operation. The operation changed nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostError(pub Box<str>);

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for HostError {}

/// One row, named by a key of a primary or unique index.
#[derive(Debug, Clone, Copy)]
pub struct RowKey<'a> {
    /// The table.
    pub table: TableId,
    /// The index.
    pub index: IndexId,
    /// The key.
    pub key: &'a [u8],
}

/// A circle in one space of a grid. A table without a space column has only space 0.
#[derive(Debug, Clone, Copy)]
pub struct Circle {
    /// The space.
    pub space: u64,
    /// The centre's first coordinate.
    pub x: f32,
    /// The centre's second coordinate.
    pub y: f32,
    /// The radius; rows exactly this far away are inside.
    pub radius: f32,
}

/// Some rows of a table, and their order.
#[derive(Debug, Clone, Copy)]
pub enum Selection<'a> {
    /// Every row, in storage order.
    All,
    /// The rows equal to this one in every column, found by a scan.
    Equal(&'a [u8]),
    /// Rows of an ordered index, in key order. Each bound holds values for the index's first one
    /// or more columns, and a row is compared with it on those columns alone.
    Range {
        /// The index.
        index: IndexId,
        /// The lower bound.
        lower: Bound<&'a [u8]>,
        /// The upper bound.
        upper: Bound<&'a [u8]>,
        /// Whether to start from the upper bound.
        descending: bool,
    },
    /// Rows inside a circle, in storage order within each cell.
    Within(Circle),
    /// Rows inside a circle, nearest first.
    Nearest(Circle),
}

/// One column slice that a sweep works on.
#[derive(Debug, Clone, Copy)]
pub struct SweepColumn {
    /// A position in the table's [`worldkeep_schema::Layout`], whose type has a
    /// [`worldkeep_schema::Type::plain_width`]. Each may be named once.
    pub leaf: u16,
    /// Whether the kernel changes it. Columns of a primary or unique index cannot be changed.
    pub write: bool,
}

/// The values of one [`SweepColumn`] for a run of rows, aligned to 64 bytes.
#[derive(Debug)]
pub enum SweepSlice<'a> {
    /// A column that is only read.
    Read(&'a [u8]),
    /// A column that may be changed.
    Write(&'a mut [u8]),
}

/// A sweep's body. It gets one slice for each column asked for, all over the same rows.
pub type SweepKernel<'a> = dyn Fn(&mut [SweepSlice<'_>]) + Sync + 'a;

/// How much a line of the module's log matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Detail for the module's author.
    Debug,
    /// Ordinary news.
    Info,
    /// Something looks wrong.
    Warn,
    /// Something is wrong.
    Error,
}

/// The database, as one transaction sees it: its own writes included.
///
/// The provided methods are those of a host with tables and nothing else, such as a test's model.
pub trait Host {
    /// Appends the row, or one column of it, to `out`. False if there is no such row.
    fn get(
        &mut self,
        row: RowKey<'_>,
        column: Option<ColumnId>,
        out: &mut Vec<u8>,
    ) -> Result<bool, HostError>;

    /// Adds a row, or emits it if the table is an event table. Auto-increment columns that hold 0
    /// are given their numbers in place.
    fn insert(&mut self, table: TableId, row: &mut [u8]) -> Result<(), HostError>;

    /// Replaces the row that has the same key in a primary or unique index. False if there is none.
    fn update(&mut self, table: TableId, index: IndexId, row: &[u8]) -> Result<bool, HostError>;

    /// Replaces one column. False if there is no such row.
    fn set(&mut self, row: RowKey<'_>, column: ColumnId, value: &[u8]) -> Result<bool, HostError>;

    /// Removes a row. False if there is none.
    fn delete(&mut self, row: RowKey<'_>) -> Result<bool, HostError>;

    /// Appends up to `limit` rows to `out`, one after another, and returns how many.
    fn select(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError>;

    /// Removes up to `limit` rows, and returns how many.
    fn delete_where(
        &mut self,
        table: TableId,
        selection: Selection<'_>,
        limit: u32,
    ) -> Result<u32, HostError>;

    /// The number of rows.
    fn count(&mut self, table: TableId) -> Result<u32, HostError>;

    /// Runs `kernel` over every row, a page at a time, on several threads.
    fn sweep(
        &mut self,
        table: TableId,
        columns: &[SweepColumn],
        kernel: &SweepKernel<'_>,
    ) -> Result<(), HostError>;

    /// [`sweep`](Self::sweep), with the kernel also in a form that another instance can run.
    #[cfg(target_arch = "wasm32")]
    #[doc(hidden)]
    fn sweep_detached(
        &mut self,
        table: TableId,
        columns: &[SweepColumn],
        kernel: &SweepKernel<'_>,
        _: &crate::wasm::DetachedKernel,
    ) -> Result<(), HostError> {
        self.sweep(table, columns, kernel)
    }

    /// Sets a durable timer that runs a [`Trigger::Scheduled`](worldkeep_schema::Trigger) reducer at
    /// `due`, and then again every `period` if there is one.
    fn schedule(
        &mut self,
        reducer: ReducerId,
        args: &[u8],
        due: Timestamp,
        period: Option<Duration>,
    ) -> Result<TimerId, HostError> {
        _ = (reducer, args, due, period);
        Err(HostError("this host has no timers".into()))
    }

    /// Removes a timer. False if it has already ended.
    fn cancel(&mut self, timer: TimerId) -> Result<bool, HostError> {
        _ = timer;
        Ok(false)
    }

    /// In a migration: appends up to `limit` rows that a table held before the publish, and returns
    /// how many. `row_type` is the JSON of a struct type whose fields name some of its columns.
    /// `cursor` starts at 0 and is moved on.
    fn read_previous(
        &mut self,
        table: &str,
        row_type: &str,
        cursor: &mut u32,
        limit: u32,
        out: &mut Vec<u8>,
    ) -> Result<u32, HostError> {
        _ = (table, row_type, cursor, limit, out);
        Err(HostError("this host runs no migrations".into()))
    }

    /// Adds a line to the module's log. It is kept even if the call fails, and once if it runs twice.
    fn log(&mut self, level: Level, text: &str) {
        _ = (level, text);
    }

    /// Starts timing something. The module never sees the time, so its results stay repeatable.
    fn begin_span(&mut self) -> u32 {
        0
    }

    /// Logs the time since [`begin_span`](Self::begin_span) gave `span`.
    fn end_span(&mut self, span: u32, name: &str) {
        _ = (span, name);
    }
}
