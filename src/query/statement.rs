//! A prepared statement: what it takes, what it gives, and running it.

use bytesize::ByteSize;
use triomphe::Arc;
use worldkeep_schema::Schema;

use super::error::{Result, fault};
use super::plan::{Plan, Select};
use super::run::{Run, Stop, explain};
use super::value::row_bytes;
use super::{Changes, Context, Kind, Value, bind, text};
use crate::limits::{PLAYER_SQL_BYTES_MAX, SQL_BYTES_MAX};

/// A column of a result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    /// The name, which other columns may share.
    pub name: String,
    /// The type. Any value may also be NULL.
    pub kind: Kind,
}

/// A value that a statement is given each time it runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    /// The name, if it was written as `:name`.
    pub name: Option<String>,
    /// The type, inferred from its use. It is text if nothing decides it.
    pub kind: Kind,
}

/// What a statement does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the statement of the same name")]
pub enum Verb {
    Select,
    Explain,
    Insert,
    Update,
    Delete,
}

/// A query's result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rows {
    /// The columns.
    pub columns: Vec<Column>,
    /// A value for each column, for each row.
    pub rows: Vec<Vec<Value>>,
}

impl Rows {
    /// `{"columns": [names], "rows": [[values]]}`, with values as [`Value::to_json`] gives them.
    pub fn to_json(&self) -> serde_json::Value {
        let row = |row: &Vec<Value>| -> serde_json::Value {
            row.iter()
                .zip(&self.columns)
                .map(|(value, column)| value.to_json(&column.kind))
                .collect()
        };
        let names: Vec<_> = self.columns.iter().map(|column| column.name.as_str()).collect();
        let rows = self.rows.iter().map(row).collect::<serde_json::Value>();
        [("columns", names.into()), ("rows", rows)].into_iter().collect()
    }
}

/// One statement, checked against a schema. It runs on any version that has that schema, for any
/// viewer with the same `sees_all`.
#[derive(Debug, Clone)]
pub struct Statement {
    plan: Plan,
    explain: bool,
    columns: Vec<Column>,
    parameters: Vec<Parameter>,
    schema: Arc<Schema>,
    sees_all: bool,
}

impl Statement {
    /// Parses and checks one statement, within the context's deadline.
    pub fn prepare(text: &str, context: &Context<'_>) -> Result<Self> {
        Self::prepare_typed(text, context, &[])
    }

    /// The same, with the types of the first parameters given. [`Kind::Null`] leaves one open.
    pub fn prepare_typed(text: &str, context: &Context<'_>, kinds: &[Kind]) -> Result<Self> {
        let sees_all = context.viewer.sees_all;
        let bytes_max = if sees_all { SQL_BYTES_MAX } else { PLAYER_SQL_BYTES_MAX };
        let parsed = text::statement(text, bytes_max)?;
        let (plan, mut columns, parameters) = bind::statement(&parsed, context, kinds)?;
        if parsed.explain {
            columns = vec![Column { name: "plan".into(), kind: Kind::text() }];
        }
        let schema = context.version.shared_schema().clone();
        Ok(Self { plan, explain: parsed.explain, columns, parameters, schema, sees_all })
    }

    /// What it does.
    pub fn verb(&self) -> Verb {
        match self.plan {
            _ if self.explain => Verb::Explain,
            Plan::Select(_) => Verb::Select,
            Plan::Insert(_) => Verb::Insert,
            Plan::Update(..) => Verb::Update,
            Plan::Delete(_) => Verb::Delete,
        }
    }

    /// Whether it is run with [`changes`](Self::changes), and not [`query`](Self::query).
    pub fn is_write(&self) -> bool {
        !matches!(self.verb(), Verb::Select | Verb::Explain)
    }

    /// The result's columns. A write has none.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The parameters, in the order in which they are given.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Whether it can run in this context. After a publish it may have to be prepared again.
    pub fn fits(&self, context: &Context<'_>) -> bool {
        let schema = context.version.shared_schema();
        self.sees_all == context.viewer.sees_all
            && (Arc::ptr_eq(&self.schema, schema) || self.schema.tables == schema.tables)
    }

    /// Runs a SELECT or EXPLAIN. A parameter given as text is read as its inferred type.
    pub fn query(&self, context: &Context<'_>, parameters: &[Value]) -> Result<Rows> {
        let arguments = self.arguments(context, parameters)?;
        let (mut run, columns) = (Run::new(context, &arguments, &[]), self.columns.clone());
        if self.explain {
            let lines = explain(&mut run, &self.plan)?;
            let rows = lines.iter().map(|line| vec![line.as_str().into()]).collect();
            return Ok(Rows { columns, rows });
        }
        let select = self.select().ok_or_else(|| fault!(Denied, "only queries can be run here"))?;
        let (mut rows, mut bytes, budget) = (Vec::new(), 0, &context.budget);
        Stop::finish(run.select(select, &mut |_, row| {
            bytes += row_bytes(&row);
            let limit = if rows.len() >= budget.result_rows {
                format!("{} rows", budget.result_rows)
            } else if bytes > budget.result_bytes {
                ByteSize(budget.result_bytes as u64).to_string()
            } else {
                rows.push(row);
                return Ok(());
            };
            Err(fault!(Limit, "the result is past the limit of {limit}; add a LIMIT").into())
        }))?;
        Ok(Rows { columns, rows })
    }

    /// Works out what an INSERT, UPDATE or DELETE would do to the context's version.
    pub fn changes(&self, context: &Context<'_>, parameters: &[Value]) -> Result<Changes> {
        let arguments = self.arguments(context, parameters)?;
        let mut run = Run::new(context, &arguments, &[]);
        match &self.plan {
            Plan::Insert(insert) if !self.explain => run.insert(insert),
            Plan::Update(rows, assignments) if !self.explain => run.update(rows, assignments),
            Plan::Delete(rows) if !self.explain => run.delete(rows),
            _ => Err(fault!(Unsupported, "the statement is a query, and changes nothing")),
        }
    }

    /// The plan, if this is a SELECT.
    pub(crate) fn select(&self) -> Option<&Select> {
        match &self.plan {
            Plan::Select(select) if !self.explain => Some(select),
            _ => None,
        }
    }

    /// Checks that the statement fits the context, and converts parameters to their types.
    pub(crate) fn arguments(&self, context: &Context<'_>, given: &[Value]) -> Result<Vec<Value>> {
        if !self.fits(context) {
            return Err(fault!(Stale, "the tables or the caller's role changed; prepare it again"));
        }
        let (wanted, count) = (self.parameters.len(), given.len());
        if wanted != count {
            return Err(fault!(Value, "the statement takes {wanted} parameters, but got {count}"));
        }
        let convert = |(at, (parameter, value)): (usize, (&Parameter, &Value))| {
            value.given_for(&parameter.kind).map_err(|error| match &parameter.name {
                Some(name) => error.inside(format_args!("parameter :{name}")),
                None => error.inside(format_args!("parameter ${}", at + 1)),
            })
        };
        self.parameters.iter().zip(given).enumerate().map(convert).collect()
    }
}
