//! A query's clauses.

use sqlparser::ast::{self as sql, Expr as E, SelectItem};
use worldkeep_schema::Type;

use super::literal::{construct, query_start, start};
use super::names::{InScope, parts, pick};
use super::{Binder, Typed, refuse, unsupported};
use crate::limits::SQL_COLUMNS_MAX;
use crate::query::error::{Result, fault};
use crate::query::plan::{Expr, Select, Sort};
use crate::query::text::place;
use crate::query::{Column, Kind, Value};

/// The body of a query that has no clause outside ORDER BY, LIMIT, OFFSET and FETCH.
pub(super) fn body(query: &sql::Query) -> Result<&sql::SetExpr> {
    let sql::Query {
        with,
        body,
        order_by: _,
        limit_clause: _,
        fetch: _,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    refuse!(with.as_ref().and_then(|with| place(with.with_token.0.span.start)); with.is_some() => "WITH");
    refuse! { query_start(query);
        !locks.is_empty() => "FOR UPDATE or FOR SHARE",
        for_clause.is_some() => "FOR",
        settings.is_some() => "SETTINGS",
        format_clause.is_some() => "FORMAT",
        !pipe_operators.is_empty() => "the pipe operator",
    }
    Ok(body)
}

pub(super) fn is_ordered_or_limited(query: &sql::Query) -> bool {
    query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some()
}

pub(super) fn check_width(count: usize) -> Result<()> {
    if count > SQL_COLUMNS_MAX {
        return Err(fault!(Limit, "a list is past the limit of {SQL_COLUMNS_MAX} columns"));
    }
    Ok(())
}

impl Binder<'_> {
    #[inline(never)]
    pub(super) fn query(&mut self, query: &sql::Query) -> Result<(Box<Select>, Vec<Column>)> {
        let bound = match body(query)? {
            sql::SetExpr::Select(select) => self.select(query, select),
            sql::SetExpr::Query(_) if is_ordered_or_limited(query) => {
                Err(unsupported("ORDER BY or LIMIT after a query in brackets"))
            }
            sql::SetExpr::Query(inner) => self.query(inner),
            sql::SetExpr::SetOperation { op, .. } => Err(unsupported(op)),
            other => Err(unsupported(format_args!("{} as a query", construct(other)))),
        };
        bound.map_err(|error| error.at(query_start(query)))
    }

    fn select(
        &mut self,
        query: &sql::Query,
        text: &sql::Select,
    ) -> Result<(Box<Select>, Vec<Column>)> {
        let sql::Select {
            select_token: _,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = text;
        refuse! { None;
            matches!(distinct, Some(sql::Distinct::On(_))) => "DISTINCT ON",
            select_modifiers.is_some() => "a modifier of SELECT",
            top.is_some() => "TOP",
            exclude.is_some() => "EXCLUDE",
            into.is_some() => "SELECT INTO",
            !lateral_views.is_empty() => "LATERAL VIEW",
            prewhere.is_some() => "PREWHERE",
            !connect_by.is_empty() => "CONNECT BY",
            !cluster_by.is_empty() => "CLUSTER BY",
            !distribute_by.is_empty() => "DISTRIBUTE BY",
            !sort_by.is_empty() => "SORT BY",
            !named_window.is_empty() => "WINDOW",
            qualify.is_some() => "QUALIFY",
            value_table_mode.is_some() => "SELECT AS",
            *flavor != sql::SelectFlavor::Standard => "FROM before SELECT",
            projection.is_empty() => "a SELECT of no columns",
        }
        let mut select = Box::new(Select::new(self.open_scope(), Vec::new()));
        select.distinct = matches!(distinct, Some(sql::Distinct::Distinct));
        self.limits(query, &mut select)?;
        self.from(from, &mut select)?;
        select.filter.extend(self.conditions("WHERE", selection.as_ref())?);

        self.scope().without_aggregates = None;
        self.scope().mentions.clear();
        let mut outputs = Vec::new();
        for item in projection {
            self.output(item, &mut outputs)?;
            check_width(outputs.len())?;
        }
        self.scope().outputs = outputs;
        let having = having.as_ref().map(|having| self.expr_as(having, Type::Bool)).transpose()?;
        if let Some(order) = &query.order_by {
            self.order(order, &mut select)?;
        }
        let keys = self.group_keys(group_by)?;

        let mut scope = self.scopes.pop().expect("the select's scope is open");
        let mut columns = Vec::new();
        for (name, Typed { expr, kind }) in std::mem::take(&mut scope.outputs) {
            select.outputs.push(expr);
            columns.push(Column { name, kind });
        }
        if select.distinct && select.order.iter().any(|sort| !select.outputs.contains(&sort.key)) {
            return Err(fault!(Syntax, "with DISTINCT, ORDER BY may use only what is selected"));
        }
        if having.is_some() || !keys.is_empty() || !scope.aggregates.is_empty() {
            let having = having.map_or(Vec::new(), |having| having.expr.into_conjuncts());
            self.group(scope, keys, having, &mut select)?;
        }
        Ok((select, columns))
    }

    fn limits(&mut self, query: &sql::Query, select: &mut Select) -> Result<()> {
        self.scope().without_aggregates = Some("LIMIT or OFFSET");
        let mut count = |count: Option<&E>| {
            count.map(|count| Ok(self.expr_as(count, Type::I64)?.expr)).transpose()
        };
        match &query.limit_clause {
            Some(sql::LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse!(None; !limit_by.is_empty() => "LIMIT BY");
                select.limit = count(limit.as_ref())?;
                select.offset = count(offset.as_ref().map(|sql::Offset { value, rows: _ }| value))?;
            }
            Some(sql::LimitClause::OffsetCommaLimit { .. }) => {
                return Err(unsupported("LIMIT with a comma"));
            }
            None => {}
        }
        if let Some(sql::Fetch { with_ties, percent, quantity }) = &query.fetch {
            refuse!(None; *with_ties => "WITH TIES", *percent => "PERCENT", select.limit.is_some() => "FETCH beside LIMIT");
            select.limit = count(quantity.as_ref())?.or(Some(Expr::Const(Value::Int(1))));
        }
        Ok(())
    }

    fn output(&mut self, item: &SelectItem, outputs: &mut Vec<(String, Typed)>) -> Result<()> {
        let (table, options) = match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                let typed = self.expr(expr)?;
                let name = match item {
                    SelectItem::ExprWithAlias { alias, .. } => alias.value.clone(),
                    _ => self.title(expr, &typed),
                };
                outputs.push((name, self.settle(typed, &Kind::text())));
                return Ok(());
            }
            SelectItem::Wildcard(options) => (None, options),
            SelectItem::QualifiedWildcard(
                sql::SelectItemQualifiedWildcardKind::ObjectName(name),
                options,
            ) => {
                let [name] = parts(name)?[..] else {
                    return Err(unsupported("a star after a path"));
                };
                (Some(name), options)
            }
            SelectItem::QualifiedWildcard(..) => {
                return Err(unsupported("a star after an expression"));
            }
            SelectItem::ExprWithAliases { .. } => return Err(unsupported("a list of aliases")),
        };
        let sql::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let at = place(wildcard_token.0.span.start);
        refuse! { at;
            opt_ilike.is_some() => "ILIKE after a star",
            opt_exclude.is_some() || opt_except.is_some() => "EXCLUDE or EXCEPT after a star",
            opt_replace.is_some() || opt_rename.is_some() => "REPLACE or RENAME after a star",
            opt_alias.is_some() => "an alias after a star",
        }
        let columns: Vec<_> = match table {
            Some(name) => self.table_in_scope(name)?.columns.clone(),
            None => self.scope().tables.iter().flat_map(InScope::unmerged).cloned().collect(),
        };
        if columns.is_empty() {
            return Err(fault!(Syntax, "a star needs a table in FROM").at(at));
        }
        for (name, typed) in columns {
            self.scope().mentions.push((typed.expr.clone(), name.clone(), at));
            outputs.push((name, self.repeat(&typed)?));
        }
        Ok(())
    }

    /// The name of an output with no alias, chosen as Postgres does.
    fn title(&mut self, mut expr: &E, typed: &Typed) -> String {
        let mut columns = self.scope().tables.iter().flat_map(|table| &table.columns);
        if let Some((name, _)) = columns.find(|column| column.1.expr == typed.expr) {
            return name.clone();
        }
        loop {
            expr = match expr {
                E::Identifier(name) => return name.value.clone(),
                E::CompoundIdentifier(path) => return path[path.len() - 1].value.clone(),
                E::Function(call) => {
                    return call.name.0[call.name.0.len() - 1].to_string().to_lowercase();
                }
                E::Case { .. }
                | E::Exists { .. }
                | E::Extract { .. }
                | E::Substring { .. }
                | E::Trim { .. } => {
                    return construct(expr).to_lowercase();
                }
                E::Nested(expr) | E::Cast { expr, .. } => expr,
                E::CompoundFieldAccess { root, access_chain } => {
                    let last_field = access_chain.iter().rev().find_map(|step| match step {
                        sql::AccessExpr::Dot(name) => Some(name),
                        sql::AccessExpr::Subscript(_) => None,
                    });
                    last_field.unwrap_or(root)
                }
                _ => return "?column?".into(),
            };
        }
    }

    /// A key of GROUP BY or ORDER BY, where a number means that column of the result.
    pub(super) fn key(&mut self, expr: &E) -> Result<Expr> {
        let typed = self.expr(expr)?;
        let (E::Value(_), Expr::Const(Value::Int(number))) = (expr, &typed.expr) else {
            return Ok(self.settle(typed, &Kind::text()).expr);
        };
        let outputs = &self.scope().outputs;
        let output = usize::try_from(number - 1).ok().and_then(|at| outputs.get(at)).cloned();
        let missing = || fault!(UnknownName, "the result has no column {number}").at(start(expr));
        Ok(self.repeat(&output.ok_or_else(missing)?.1)?.expr)
    }

    fn order(&mut self, order: &sql::OrderBy, select: &mut Select) -> Result<()> {
        let sql::OrderBy { kind: sql::OrderByKind::Expressions(keys), interpolate: None } = order
        else {
            return Err(unsupported("ORDER BY ALL or INTERPOLATE"));
        };
        check_width(keys.len())?;
        for sql::OrderByExpr {
            expr,
            options: sql::OrderByOptions { sort, nulls_first },
            with_fill,
        } in keys
        {
            refuse! { start(expr);
                with_fill.is_some() => "WITH FILL",
                matches!(sort, Some(sql::OrderBySort::Using(_))) => "ORDER BY with USING",
            }
            // Here a bare name means a column of the result first.
            let mut named: Vec<&(String, Typed)> = Vec::new();
            if let E::Identifier(name) = expr {
                named.extend(
                    self.scope()
                        .outputs
                        .iter()
                        .filter(|output| super::names::matches(name, &output.0)),
                );
                named.dedup_by(|a, b| a.1.expr == b.1.expr);
            }
            let output = match expr {
                E::Identifier(name) => {
                    pick(name, named.iter().map(|(name, typed)| (typed, &**name)))?.cloned()
                }
                _ => None,
            };
            let key = match output {
                Some(output) => self.repeat(&output)?.expr,
                None => self.key(expr)?,
            };
            let descending = matches!(sort, Some(sql::OrderBySort::Desc));
            select.order.push(Sort {
                key,
                descending,
                nulls_first: nulls_first.unwrap_or(descending),
            });
        }
        Ok(())
    }
}
