//! Row rules, each bound as a condition on one row of its table.
//!
//! A rule that is a join becomes EXISTS over its other tables, so it admits a row at most once.
//! A rule is bound apart from the query that meets it: it sees every table and none of that
//! query's names.

use worldkeep_schema::{Schema, TableId};

use super::Binder;
use super::names::InScope;
use crate::query::Viewer;
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::{Expr, Relation, Select, SourceId, Stored};
use crate::query::text::{self, Rule};

/// Checks that every row rule of a schema can be run. The error names the table and shows the rule.
pub fn check_rules(schema: &Schema) -> Result<()> {
    (0..schema.tables.len()).try_for_each(|at| {
        Binder::new(schema, true, 1).rules(TableId(at as u16), SourceId(0)).map(drop)
    })
}

/// The rows of a table that a viewer may see, as a select of that one table with no outputs. Its
/// source carries the rules. A private table is an error, as if it were absent.
pub(crate) fn visible_rows(schema: &Schema, table: TableId, viewer: Viewer) -> Result<Select> {
    if !schema.tables.get(table.index()).is_some_and(|def| def.public || viewer.sees_all) {
        return Err(fault!(UnknownTable, "there is no such table"));
    }
    let mut binder = Binder::new(schema, viewer.sees_all, 0);
    Ok(Select::new(binder.new_id(), vec![binder.table_source(table)?.0]))
}

impl Binder<'_> {
    /// The rules of `table`, as conditions on the current row of `row`.
    pub(super) fn rules(&mut self, table: TableId, row: SourceId) -> Result<Vec<Expr>> {
        let def = &self.schema.tables[table.index()];
        let bind = |text: &String| {
            let mut binder = Binder::new(self.schema, true, self.next_id);
            let rule = binder.rule(text, table, row).map_err(|error| {
                let (name, rule) = (&def.name, excerpt(text));
                crate::query::QueryError::new(
                    error.kind(),
                    format!("table `{name}`: row rule `{rule}`: {error}"),
                )
            });
            self.next_id = binder.next_id;
            rule
        };
        def.row_rules.iter().map(bind).collect()
    }

    fn rule(&mut self, text: &str, table: TableId, row: SourceId) -> Result<Expr> {
        let def = &self.schema.tables[table.index()];
        let rule = match text::rule(text)? {
            Rule::Condition(condition) => {
                self.open_scope();
                self.scope().tables.push(InScope::stored(&def.name, row, table, def));
                all_of(self.conditions("a row rule", Some(&condition))?)
            }
            Rule::Query(query) => {
                let select = self.query(&query)?.0;
                self.as_condition(select, table, row)?
            }
        };
        // Nothing would tell a subscriber when such a rule came to admit other rows.
        let mut reads_clock = false;
        rule.walk(&mut |expr| reads_clock |= *expr == Expr::Now);
        if reads_clock {
            return Err(fault!(Unsupported, "a rule cannot use now(); keep the state in a column"));
        }
        Ok(rule)
    }

    fn as_condition(&self, mut select: Box<Select>, table: TableId, row: SourceId) -> Result<Expr> {
        let def = &self.schema.tables[table.index()];
        let is_selected = |source: &crate::query::plan::Source| {
            let columns = InScope::stored("", source.id, table, def).columns;
            source.relation == Relation::Table(table)
                && source.left_on.is_none()
                && columns.iter().map(|column| &column.1.expr).eq(&select.outputs)
        };
        let is_plain =
            select.grouping.is_none() && select.limit.is_none() && select.offset.is_none();
        let Some(at) = select.sources.iter().position(is_selected).filter(|_| is_plain) else {
            let wanted = "with no GROUP BY or LIMIT, and not from the right of a LEFT JOIN";
            return Err(fault!(Unsupported, "a rule must select `{}.*`, {wanted}", def.name));
        };
        let own = select.sources.remove(at).id;
        (select.outputs, select.order, select.distinct) = Default::default();
        select.each_expr_mut(&mut |expr| {
            expr.walk_mut(&mut |expr| match expr {
                Expr::Stored(Stored { source, .. }) if *source == own => *source = row,
                _ => {}
            });
        });
        Ok(if select.sources.is_empty() { all_of(select.filter) } else { Expr::Exists(select) })
    }
}

fn all_of(mut conditions: Vec<Expr>) -> Expr {
    if conditions.len() == 1 { conditions.remove(0) } else { Expr::And(conditions) }
}
