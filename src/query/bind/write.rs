//! INSERT, UPDATE and DELETE.

use sqlparser::ast::{self as sql, Expr as E, Ident};
use worldkeep_schema::{Layout, Reader, TableDef, TableId, Type};

use super::literal::start;
use super::names::{InScope, at, field, matches, parts, unknown};
use super::select::{body, is_ordered_or_limited};
use super::{Binder, Typed, refuse, unsupported};
use crate::query::error::{Result, fault};
use crate::query::plan::{
    Expr, Function, Insert, Inserted, Plan, Relation, Select, Stored, Target,
};
use crate::query::text::place;
use crate::query::value::Class;
use crate::query::{Kind, Value};

impl Target {
    fn kind(&self) -> &Kind {
        self.fields.last().map_or(&self.column.kind, |field| &field.1)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (&self.column.leaves, &other.column.leaves);
        a.start < b.end
            && b.start < a.end
            && self.fields.iter().zip(&other.fields).all(|(a, b)| a == b)
    }

    /// Checks that values of a type may be stored here. Text is read as the target's type.
    fn accepts(&self, kind: &Kind) -> Result<()> {
        let to = self.kind();
        let converts = match kind.class() {
            Class::Text => !to.class().is_number(),
            Class::Int => to.class().is_time(),
            Class::Bytes => to.is(&Type::Identity),
            _ => false,
        };
        if converts || kind.compares_with(to) {
            return Ok(());
        }
        Err(fault!(Type, "`{}` is {to}, but the value is {kind}", self.name))
    }
}

fn target(table: &InScope, path: &[&Ident], earlier: &[Target]) -> Result<Target> {
    let Some(column) = table.find(path[0])? else {
        return Err(unknown("column", path[0], table.columns.iter().map(|column| &*column.0)));
    };
    let (mut name, mut typed) = table.columns[column].clone();
    for part in &path[1..] {
        typed = field(typed, part)?;
        name = format!("{name}.{}", part.value);
    }
    let (mut expr, mut fields) = (typed.expr, Vec::new());
    let column = loop {
        expr = match expr {
            Expr::Stored(column) => break column,
            Expr::Call(Function::Field(name, kind), mut of) => {
                fields.insert(0, (name, kind));
                of.remove(0)
            }
            _ => return Err(unsupported("a variant's name in what is assigned to").at(at(path[0]))),
        }
    };
    let target = Target { name, column, fields };
    if earlier.iter().any(|other| other.overlaps(&target)) {
        return Err(fault!(Syntax, "`{}` is given twice", target.name).at(at(path[0])));
    }
    Ok(target)
}

/// For each leaf, what it holds when no value is given. It is empty if one must be.
fn defaults(def: &TableDef, layout: &Layout) -> Vec<Vec<u8>> {
    let mut leaves = Vec::new();
    for (column, range) in def.columns.iter().zip(&layout.columns) {
        let mut declared =
            column.default.as_deref().filter(|_| !column.auto_increment).map(Reader::new);
        leaves.extend(layout.leaves[range.clone()].iter().map(|leaf| match &mut declared {
            Some(reader) => leaf.ty.take(reader).expect("a default is valid").to_vec(),
            None if column.auto_increment || matches!(leaf.ty, Type::Option(_)) => leaf.ty.zero(),
            None => Vec::new(),
        }));
    }
    leaves
}

fn check_default(
    layout: &Layout,
    defaults: &[Vec<u8>],
    mut leaves: impl Iterator<Item = usize>,
) -> Result<()> {
    match leaves.find(|&leaf| defaults[leaf].is_empty()) {
        Some(leaf) => {
            Err(fault!(Value, "`{}` has no default, so it needs a value", layout.leaves[leaf].path))
        }
        None => Ok(()),
    }
}

fn is_default(expr: &E) -> bool {
    matches!(expr, E::Identifier(name) if name.quote_style.is_none() && matches(name, "default"))
}

impl Binder<'_> {
    fn assigned(&mut self, expr: &E, target: &Target) -> Result<Expr> {
        let typed = self.expr(expr)?;
        let checked = match self.settle(typed, target.kind()) {
            Typed { expr: Expr::Const(value), kind }
                if kind.class() == Class::Text || target.accepts(&kind).is_ok() =>
            {
                value
                    .assigned_to(target.kind())
                    .map(Expr::Const)
                    .map_err(|e| e.inside(format_args!("`{}`", target.name)))
            }
            Typed { expr, kind } => target.accepts(&kind).map(|()| expr),
        };
        checked.map_err(|error| error.at(start(expr)))
    }

    pub(super) fn insert(&mut self, insert: &sql::Insert) -> Result<Plan> {
        let sql::Insert {
            insert_token,
            optimizer_hints: _,
            or,
            ignore,
            into: _,
            table,
            table_alias: _,
            columns,
            by_name,
            overwrite,
            source,
            assignments,
            partitioned,
            after_columns,
            overriding,
            has_table_keyword: _,
            on,
            returning,
            output,
            replace_into,
            priority,
            insert_alias,
            settings,
            format_clause,
            multi_table_insert_type,
            multi_table_into_clauses,
            multi_table_when_clauses,
            multi_table_else_clause,
        } = insert;
        let begin = place(insert_token.0.span.start);
        refuse! { begin;
            or.is_some() || *ignore || *replace_into || *overwrite => "INSERT that replaces or ignores rows",
            on.is_some() => "ON CONFLICT",
            returning.is_some() || output.is_some() => "RETURNING",
            *by_name => "BY NAME",
            !assignments.is_empty() => "INSERT with SET",
            partitioned.is_some() || !after_columns.is_empty() => "PARTITION",
            overriding.is_some() => "OVERRIDING",
            priority.is_some() || insert_alias.is_some() => "a priority or row alias on INSERT",
            settings.is_some() || format_clause.is_some() => "SETTINGS or FORMAT",
            multi_table_insert_type.is_some() || multi_table_else_clause.is_some() => "INSERT into several tables",
            !multi_table_into_clauses.is_empty() || !multi_table_when_clauses.is_empty() => "INSERT into several tables",
        }
        let sql::TableObject::TableName(name) = table else {
            return Err(unsupported("INSERT into anything but a table").at(begin));
        };
        let table = self.stored_table(&parts(name)?)?;
        let def = &self.schema.tables[table.index()];
        let (named, layout) = (self.table_source(table)?.1, Layout::of(def));
        let (defaults, mut targets) = (defaults(def, &layout), Vec::new());
        for name in columns {
            let target = target(&named, &parts(name)?, &targets)?;
            refuse!(begin; !target.fields.is_empty() => "INSERT into a field of an option or enum");
            targets.push(target);
        }
        if columns.is_empty() && source.is_some() {
            for (name, _) in &named.columns {
                targets.push(target(&named, &[&Ident::with_quote('"', name)], &[])?);
            }
        }
        let is_left_out =
            |leaf: &usize| !targets.iter().any(|target| target.column.leaves.contains(leaf));
        check_default(&layout, &defaults, (0..defaults.len()).filter(is_left_out))
            .map_err(|error| error.at(begin))?;
        let rows = match source {
            Some(query) => self
                .inserted(query, &targets, &layout, &defaults)
                .map_err(|error| error.at(begin))?,
            None => Inserted::Values(vec![Vec::new()]),
        };
        Ok(Plan::Insert(Insert { table, defaults, targets, rows }))
    }

    fn inserted(
        &mut self,
        query: &sql::Query,
        targets: &[Target],
        layout: &Layout,
        defaults: &[Vec<u8>],
    ) -> Result<Inserted> {
        let check_count = |count: usize| match targets.len() {
            wanted if wanted == count => Ok(()),
            wanted => Err(fault!(Syntax, "there are {wanted} columns to fill, but {count} values")),
        };
        let sql::SetExpr::Values(sql::Values { explicit_row: _, value_keyword: _, rows }) =
            body(query)?
        else {
            let (select, columns) = self.query(query)?;
            check_count(columns.len())?;
            for ((target, column), output) in targets.iter().zip(columns).zip(&select.outputs) {
                if !matches!(output, Expr::Const(Value::Text(_)) | Expr::Parameter(_)) {
                    target.accepts(&column.kind)?;
                }
            }
            return Ok(Inserted::Query(select));
        };
        refuse!(None; is_ordered_or_limited(query) => "ORDER BY or LIMIT after VALUES");
        self.open_scope();
        let mut bound = Vec::new();
        for row in rows {
            check_count(row.content.len())
                .map_err(|error| error.at(place(row.opening_token.0.span.start)))?;
            let values =
                row.content.iter().zip(targets).map(|(expr, target)| match is_default(expr) {
                    true => check_default(layout, defaults, target.column.leaves.clone())
                        .map(|()| None)
                        .map_err(|e| e.at(start(expr))),
                    false => self.assigned(expr, target).map(Some),
                });
            bound.push(values.collect::<Result<_>>()?);
        }
        Ok(Inserted::Values(bound))
    }

    /// The rows that an UPDATE or DELETE concerns. Their table stays in scope.
    fn written_rows(
        &mut self,
        from: &[sql::TableWithJoins],
        condition: Option<&E>,
    ) -> Result<(Select, TableId)> {
        let mut select = Select::new(self.open_scope(), Vec::new());
        self.from(from, &mut select)?;
        refuse!(None; select.sources.len() != 1 => "a join in UPDATE or DELETE");
        let Relation::Table(table) = select.sources[0].relation else {
            return Err(fault!(Denied, "only the module's tables can be changed"));
        };
        select.filter = self.conditions("WHERE", condition)?;
        Ok((select, table))
    }

    pub(super) fn update(&mut self, update: &sql::Update) -> Result<Plan> {
        let sql::Update {
            update_token,
            optimizer_hints: _,
            table,
            on_cluster,
            assignments,
            from,
            selection,
            returning,
            output,
            or,
            order_by,
            limit,
            settings,
        } = update;
        refuse! { place(update_token.0.span.start);
            from.is_some() => "UPDATE with FROM",
            returning.is_some() || output.is_some() => "RETURNING",
            or.is_some() => "UPDATE OR",
            !order_by.is_empty() || limit.is_some() => "UPDATE with ORDER BY or LIMIT",
            on_cluster.is_some() || settings.is_some() => "ON CLUSTER or SETTINGS",
        }
        let (mut select, table) =
            self.written_rows(std::slice::from_ref(table), selection.as_ref())?;
        let def = &self.schema.tables[table.index()];
        let (layout, mut targets) = (Layout::of(def), Vec::new());
        let primary = def.primary_key().map_or(&[][..], |key| &def.indexes[key.index()].columns);
        self.scope().without_aggregates = Some("SET");
        for sql::Assignment { target: name, value } in assignments {
            let sql::AssignmentTarget::ColumnName(name) = name else {
                return Err(unsupported("assigning to a list of columns").at(start(value)));
            };
            let path = parts(name)?;
            let target = target(&self.scope().tables[0], &path, &targets)?;
            let Stored { leaves, kind, options, .. } = &target.column;
            if primary.contains(&layout.leaves[leaves.start].column) {
                let message = "is in the primary key, which cannot be updated; delete the row and insert another";
                return Err(fault!(Unsupported, "`{}` {message}", target.name).at(at(path[0])));
            }
            select.outputs.push(if is_default(value) {
                let is_counted =
                    def.columns[layout.leaves[leaves.start].column.index()].auto_increment;
                refuse!(start(value); is_counted || !target.fields.is_empty() => "DEFAULT here");
                let defaults = defaults(def, &layout);
                check_default(&layout, &defaults, leaves.clone())
                    .map_err(|error| error.at(start(value)))?;
                Expr::Const(Value::decode(kind, *options, &defaults[leaves.clone()].concat()))
            } else {
                self.assigned(value, &target)?
            });
            targets.push(target);
        }
        Ok(Plan::Update(select, targets))
    }

    pub(super) fn delete(&mut self, delete: &sql::Delete) -> Result<Plan> {
        let sql::Delete {
            delete_token,
            optimizer_hints: _,
            tables,
            from,
            on_cluster,
            using,
            selection,
            returning,
            output,
            order_by,
            limit,
            settings,
        } = delete;
        refuse! { place(delete_token.0.span.start);
            !tables.is_empty() || using.is_some() => "DELETE with USING or several tables",
            returning.is_some() || output.is_some() => "RETURNING",
            !order_by.is_empty() || limit.is_some() => "DELETE with ORDER BY or LIMIT",
            on_cluster.is_some() || settings.is_some() => "ON CLUSTER or SETTINGS",
        }
        let (sql::FromTable::WithFromKeyword(from) | sql::FromTable::WithoutKeyword(from)) = from;
        Ok(Plan::Delete(self.written_rows(from, selection.as_ref())?.0))
    }
}
