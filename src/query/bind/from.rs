//! The FROM clause: tables as this viewer sees them, subqueries and joins.

use sqlparser::ast::{self as sql, Ident, JoinConstraint, JoinOperator};
use worldkeep_schema::TableId;

use super::literal::{construct, query_start};
use super::names::{InScope, at, matches, parts, pick, suggestion, unknown};
use super::{Binder, Typed, refuse, unsupported};
use crate::limits::SQL_TABLES_MAX;
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::{Comparison, Expr, Relation, Select, Source};
use crate::query::{Column, Kind, VirtualTable};

impl<'a> Binder<'a> {
    pub(super) fn from(&mut self, from: &[sql::TableWithJoins], select: &mut Select) -> Result<()> {
        for sql::TableWithJoins { relation, joins } in from {
            select.sources.push(self.factor(relation)?);
            for join in joins {
                self.join(join, select)?;
            }
        }
        Ok(())
    }

    fn join(&mut self, join: &sql::Join, select: &mut Select) -> Result<()> {
        let sql::Join { relation, global, join_operator } = join;
        let at = match relation {
            sql::TableFactor::Table { name, .. } => at(parts(name)?[0]),
            sql::TableFactor::Derived { subquery, .. } => query_start(subquery),
            _ => None,
        };
        refuse!(at; *global => "GLOBAL JOIN");
        let (constraint, is_left) = match join_operator {
            JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => {
                (on, false)
            }
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (on, true),
            other => return Err(unsupported(format_args!("{} JOIN", construct(other))).at(at)),
        };
        let mut source = self.factor(relation)?;
        let on = match constraint {
            JoinConstraint::On(condition) => self.conditions("ON", Some(condition))?,
            JoinConstraint::Using(names) => {
                names.iter().map(|name| self.using(name)).collect::<Result<_>>()?
            }
            JoinConstraint::None if matches!(join_operator, JoinOperator::CrossJoin(_)) => {
                Vec::new()
            }
            JoinConstraint::None => return Err(fault!(Syntax, "JOIN needs ON or USING").at(at)),
            other => return Err(unsupported(format_args!("JOIN with {}", construct(other))).at(at)),
        };
        if is_left {
            source.left_on = Some(on)
        } else {
            select.filter.extend(on)
        }
        select.sources.push(source);
        Ok(())
    }

    fn using(&mut self, name: &sql::ObjectName) -> Result<Expr> {
        let [name] = parts(name)?[..] else { return Err(unsupported("a qualified name in USING")) };
        self.check_budget()?;
        let (new, earlier) =
            self.scope().tables.split_last_mut().expect("the joined table is in scope");
        let columns = earlier.iter().flat_map(InScope::unmerged);
        let left = pick(name, columns.clone().map(|(name, typed)| (typed, &**name)))?.cloned();
        let (Some(left), Some(column)) = (left, new.find(name)?) else {
            let shared = columns.filter(|left| new.columns.iter().any(|right| right.0 == left.0));
            return Err(unknown(
                "column on both sides called",
                name,
                shared.map(|column| &*column.0),
            ));
        };
        drop(columns);
        new.merged.push(column);
        let right = new.columns[column].1.clone();
        Ok(self.compare(Comparison::Equal, left, right).map_err(|error| error.at(at(name)))?.expr)
    }

    /// Binds one relation and brings it into scope.
    pub(super) fn factor(&mut self, factor: &sql::TableFactor) -> Result<Source> {
        let ((source, mut named), alias, place) = match factor {
            sql::TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let name = parts(name)?;
                refuse! { at(name[0]);
                    args.is_some() || *with_ordinality => "a function in FROM",
                    !with_hints.is_empty() || !index_directives.is_empty() => "a table hint",
                    version.is_some() => "AS OF",
                    !partitions.is_empty() => "PARTITION",
                    json_path.is_some() => "a JSON path",
                    sample.is_some() => "TABLESAMPLE",
                    inheritance.is_some() => "table inheritance",
                }
                (self.named(&name).map_err(|error| error.at(at(name[0])))?, alias, at(name[0]))
            }
            sql::TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse!(query_start(subquery); *lateral => "LATERAL", sample.is_some() => "TABLESAMPLE");
                let beside = std::mem::take(&mut self.scope().tables);
                let (select, columns) = self.query(subquery)?;
                self.scope().tables = beside;
                (self.computed("", Relation::Query(select), columns)?, alias, query_start(subquery))
            }
            other => return Err(unsupported(format_args!("{} in FROM", construct(other)))),
        };
        if let Some(sql::TableAlias { explicit: _, name, columns, at: index }) = alias {
            refuse!(at(name); !columns.is_empty() => "a list of columns after an alias", index.is_some() => "AT");
            named.name.clone_from(&name.value);
        }
        let tables = &mut self.scope().tables;
        if !named.name.is_empty() && tables.iter().any(|table| table.name == named.name) {
            let name = excerpt(&named.name);
            return Err(fault!(
                UnknownName,
                "`{name}` is in FROM twice; give each an alias of its own"
            )
            .at(place));
        }
        tables.push(named);
        Ok(source)
    }

    fn named(&mut self, name: &[&Ident]) -> Result<(Source, InScope)> {
        let is_named = |table: &&&dyn VirtualTable| {
            let mut full = table.name().rsplit('.');
            name.iter().rev().all(|part| full.next().is_some_and(|own| matches(part, own)))
        };
        match (self.stored_table(name), self.virtual_tables.iter().find(is_named)) {
            (Ok(table), _) => self.table_source(table),
            (Err(error), None) => Err(error),
            (Err(_), Some(table)) => {
                let columns = table.columns().into_iter();
                let columns: Vec<_> = columns
                    .map(|field| Column { name: field.name, kind: Kind::from(field.ty) })
                    .collect();
                let kinds = columns.iter().map(|column| column.kind.clone()).collect();
                let relation = Relation::Virtual { name: table.name().into(), columns: kinds };
                self.computed(
                    table.name().rsplit('.').next().unwrap_or_default(),
                    relation,
                    columns,
                )
            }
        }
    }

    /// A table that the viewer may see. A private one gets the same error as an absent one.
    pub(super) fn stored_table(&self, name: &[&Ident]) -> Result<TableId> {
        let tables =
            self.schema.tables.iter().enumerate().filter(|(_, def)| def.public || self.sees_all);
        let tables = tables.map(|(at, def)| (TableId(at as u16), &*def.name));
        let found = match name {
            [name] => pick(name, tables.clone())?,
            [schema, name] if matches(schema, "public") => pick(name, tables.clone())?,
            _ => None,
        };
        found.ok_or_else(|| {
            let written = name.iter().map(|part| &*part.value).collect::<Vec<_>>().join(".");
            let known = tables
                .map(|table| table.1)
                .chain(self.virtual_tables.iter().map(|table| table.name()));
            let hint = suggestion(&written, known.filter(|known| *known != written));
            fault!(UnknownTable, "there is no table `{}`{hint}", excerpt(&written)).at(at(name[0]))
        })
    }

    /// A use of a stored table, with its rules unless the viewer sees all.
    pub(super) fn table_source(&mut self, table: TableId) -> Result<(Source, InScope)> {
        let mut source = self.source(Relation::Table(table))?;
        let def = &self.schema.tables[table.index()];
        if !self.sees_all {
            // A rule's own error could name a private table.
            source.rules = (self.rules(table, source.id)).map_err(|_| {
                fault!(Denied, "`{}` cannot be read, since its row rules are not valid", def.name)
            })?;
        }
        let named = InScope::stored(&def.name, source.id, table, def);
        Ok((source, named))
    }

    fn computed(
        &mut self,
        name: &str,
        relation: Relation,
        columns: Vec<Column>,
    ) -> Result<(Source, InScope)> {
        let source = self.source(relation)?;
        let id = source.id;
        let columns = (columns.into_iter().enumerate()).map(|(at, Column { name, kind })| {
            (name, Typed { expr: Expr::Computed(id, at), kind })
        });
        Ok((
            source,
            InScope {
                name: name.into(),
                id,
                table: None,
                columns: columns.collect(),
                merged: Vec::new(),
            },
        ))
    }

    fn source(&mut self, relation: Relation) -> Result<Source> {
        self.tables += 1;
        if self.tables > SQL_TABLES_MAX {
            return Err(fault!(
                Limit,
                "the statement is past the limit of {SQL_TABLES_MAX} tables"
            ));
        }
        Ok(Source { id: self.new_id(), relation, rules: Vec::new(), left_on: None })
    }
}
