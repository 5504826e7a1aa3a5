//! GROUP BY, and the step from rows to groups.

use sqlparser::ast as sql;

use super::literal::start;
use super::names::InScope;
use super::select::check_width;
use super::{Binder, Scope, refuse, unsupported};
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::{Expr, Grouping, Select};

impl Binder<'_> {
    pub(super) fn group_keys(&mut self, group_by: &sql::GroupByExpr) -> Result<Vec<Expr>> {
        let sql::GroupByExpr::Expressions(keys, modifiers) = group_by else {
            return Err(unsupported("GROUP BY ALL"));
        };
        refuse!(None; !modifiers.is_empty() => "a modifier of GROUP BY");
        check_width(keys.len())?;
        let id = self.scope().id;
        let keys = keys.iter().map(|text| match self.key(text)? {
            key if key.reads(|source| source == id) => {
                Err(fault!(Syntax, "an aggregate cannot be in GROUP BY").at(start(text)))
            }
            key => Ok(key),
        });
        keys.collect()
    }

    /// Rewrites what comes after grouping, so that it reads the group and not the rows.
    pub(super) fn group(
        &self,
        scope: Scope,
        mut keys: Vec<Expr>,
        mut having: Vec<Expr>,
        select: &mut Select,
    ) -> Result<()> {
        // A column is the same throughout a group if it is part of a key, or of a row that the keys identify.
        let covers = |keys: &[Expr], part: &Expr| {
            keys.iter().any(|key| match (key, part) {
                (Expr::Stored(key), Expr::Stored(part)) => {
                    key.source == part.source
                        && key.leaves.start <= part.leaves.start
                        && part.leaves.end <= key.leaves.end
                }
                _ => false,
            })
        };
        let is_identified = |table: &&InScope| {
            let def = table.table.map(|id| &self.schema.tables[id.index()]);
            let primary =
                def.and_then(|def| Some(&def.indexes[def.primary_key()?.index()].columns));
            primary.is_some_and(|primary| {
                primary.iter().all(|at| covers(&keys, &table.columns[at.index()].1.expr))
            })
        };
        let identified: Vec<_> =
            scope.tables.iter().filter(is_identified).map(|table| table.id).collect();
        let (mut stray, mut spent) = (None, Ok(()));
        let mut rewrite = |expr: &mut Expr| {
            spent = self.check_budget();
            if spent.is_err() {
                return;
            }
            let own =
                expr.source().filter(|source| scope.tables.iter().any(|table| table.id == *source));
            let at = match (keys.iter().position(|key| key == expr), own) {
                (Some(at), _) => at,
                (None, None) => return,
                (None, Some(source)) if identified.contains(&source) || covers(&keys, expr) => {
                    keys.push(expr.clone());
                    keys.len() - 1
                }
                (None, Some(_)) => return stray = stray.take().or_else(|| Some(expr.clone())),
            };
            *expr = Expr::Computed(scope.id, scope.aggregates.len() + at);
        };
        let order = select.order.iter_mut().map(|sort| &mut sort.key);
        select
            .outputs
            .iter_mut()
            .chain(&mut having)
            .chain(order)
            .for_each(|expr| expr.walk_mut(&mut rewrite));
        spent?;
        if let Some(stray) = stray {
            let mention = scope.mentions.iter().find(|mention| mention.0 == stray);
            let (name, at) = mention
                .map_or(("a column".into(), None), |m| (format!("`{}`", excerpt(&m.1)), m.2));
            return Err(fault!(Syntax, "{name} must be in GROUP BY or inside an aggregate").at(at));
        }
        select.grouping = Some(Grouping { aggregates: scope.aggregates, keys, having });
        Ok(())
    }
}
