//! From a syntax tree to a plan: names resolved, types checked, row rules attached.
//!
//! The parser accepts many dialects. Its structs are taken apart here without `..`, so that a
//! clause is either used or refused, and one that a newer parser adds fails to compile.

mod calls;
mod expr;
mod from;
mod group;
mod literal;
mod names;
mod rules;
mod select;
mod spatial;
mod typing;
mod write;

use sqlparser::ast as sql;
use worldkeep_schema::Schema;

use super::error::{Result, fault};
use super::plan::{Aggregate, Expr, Plan, SourceId};
use super::text::Parsed;
use super::{Budget, Column, Context, Kind, Parameter, Place, QueryError, VirtualTable};
use crate::limits::SQL_REPEATED_NODES_MAX;
use names::InScope;
pub use rules::check_rules;
pub(crate) use rules::visible_rows;

/// Refuses the first clause that is present.
macro_rules! refuse {
    ($at:expr; $($present:expr => $name:expr),+ $(,)?) => {
        $(if $present {
            return Err($crate::query::bind::unsupported($name).at($at));
        })+
    };
}
use refuse;

fn unsupported(what: impl std::fmt::Display) -> QueryError {
    fault!(Unsupported, "{what} is not supported")
}

/// A bound expression and its type.
#[derive(Debug, Clone)]
struct Typed {
    expr: Expr,
    kind: Kind,
}

/// One select while it is being bound.
struct Scope {
    id: SourceId,
    tables: Vec<InScope>,
    aggregates: Vec<Aggregate>,
    /// The clause being bound, if it may hold no aggregate.
    without_aggregates: Option<&'static str>,
    /// The result's columns, once they are bound.
    outputs: Vec<(String, Typed)>,
    /// Each column that was named, for an error about grouping.
    mentions: Vec<(Expr, String, Option<Place>)>,
}

struct Binder<'a> {
    schema: &'a Schema,
    sees_all: bool,
    virtual_tables: &'a [&'a dyn VirtualTable],
    /// Names are found by search, so a wide statement can take long. A rule has no budget.
    budget: Option<&'a Budget>,
    /// [`Kind::Null`] until a use decides.
    parameters: Vec<Kind>,
    /// The innermost is last.
    scopes: Vec<Scope>,
    next_id: usize,
    tables: usize,
    depth: usize,
    repeated_nodes: usize,
}

pub(super) fn statement(
    parsed: &Parsed,
    context: &Context<'_>,
    kinds: &[Kind],
) -> Result<(Plan, Vec<Column>, Vec<Parameter>)> {
    let mut binder = Binder::new(context.version.schema(), context.viewer.sees_all, 0);
    binder.virtual_tables = context.virtual_tables;
    binder.budget = Some(&context.budget);
    binder.parameters = kinds.to_vec();
    binder.parameters.resize(parsed.parameters.len().max(kinds.len()), Kind::Null);
    let (plan, columns) = match &parsed.statement {
        sql::Statement::Query(query) => {
            let (select, columns) = binder.query(query)?;
            (Plan::Select(*select), columns)
        }
        _ if !binder.sees_all => {
            return Err(fault!(Denied, "players cannot change rows with SQL; call a reducer"));
        }
        sql::Statement::Insert(insert) => (binder.insert(insert)?, Vec::new()),
        sql::Statement::Update(update) => (binder.update(update)?, Vec::new()),
        sql::Statement::Delete(delete) => (binder.delete(delete)?, Vec::new()),
        other => return Err(unsupported(literal::construct(other))),
    };
    let parameters = binder.parameters.into_iter().enumerate().map(|(at, kind)| Parameter {
        name: parsed.parameters.get(at).cloned().flatten(),
        kind: if kind == Kind::Null { Kind::text() } else { kind },
    });
    Ok((plan, columns, parameters.collect()))
}

impl<'a> Binder<'a> {
    fn new(schema: &'a Schema, sees_all: bool, next_id: usize) -> Self {
        Self {
            schema,
            sees_all,
            virtual_tables: &[],
            budget: None,
            parameters: Vec::new(),
            scopes: Vec::new(),
            next_id,
            tables: 0,
            depth: 0,
            repeated_nodes: 0,
        }
    }

    fn check_budget(&self) -> Result<()> {
        self.budget.map_or(Ok(()), Budget::check)
    }

    fn new_id(&mut self) -> SourceId {
        self.next_id += 1;
        SourceId(self.next_id - 1)
    }

    fn open_scope(&mut self) -> SourceId {
        let id = self.new_id();
        let (tables, aggregates, outputs, mentions) = Default::default();
        let without_aggregates = Some("this place");
        self.scopes.push(Scope { id, tables, aggregates, without_aggregates, outputs, mentions });
        id
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a scope is open")
    }

    /// A copy of an expression. Copies of copies could otherwise grow without bound.
    fn repeat(&mut self, typed: &Typed) -> Result<Typed> {
        typed.expr.walk(&mut |expr| {
            self.repeated_nodes += match expr {
                Expr::In(_, super::plan::Candidates::Constants(values)) => values.len(),
                _ => 1,
            }
        });
        if self.repeated_nodes > SQL_REPEATED_NODES_MAX {
            return Err(fault!(
                Limit,
                "the statement repeats more than {SQL_REPEATED_NODES_MAX} expressions"
            ));
        }
        Ok(typed.clone())
    }
}
