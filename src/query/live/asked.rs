//! A subscription's statement, bound and given its parameters.

use worldkeep_schema::TableId;

use crate::query::bind::visible_rows;
use crate::query::error::{Result, fault};
use crate::query::plan::{Expr, Relation, Select, Source, Stored};
use crate::query::{Column, Context, Kind, Statement, Value, Viewer};
use crate::store::Version;

pub(crate) struct Asked<'v> {
    pub(super) version: &'v Version,
    pub(super) viewer: Viewer,
    /// It has no parameters left.
    pub(super) select: Select,
    pub columns: Vec<Column>,
}

impl<'v> Asked<'v> {
    pub fn new(
        version: &'v Version,
        viewer: Viewer,
        text: &str,
        parameters: &[Value],
    ) -> Result<Self> {
        let context = Context::new(version, viewer);
        let statement = Statement::prepare(text, &context)?;
        let not_a_select = || fault!(Unsupported, "only a SELECT can be subscribed to");
        let mut select = statement.select().ok_or_else(not_a_select)?.clone();
        let arguments = statement.arguments(&context, parameters)?;
        select.walk_mut(&mut |expr| {
            if let Expr::Parameter(at) = *expr {
                *expr = Expr::Const(arguments[at].clone());
            }
        });
        Ok(Self { version, viewer, select, columns: statement.columns().to_vec() })
    }

    /// The size of the plan, which the cost of binding it followed.
    pub fn nodes(&self) -> usize {
        super::template::nodes(&self.select)
    }

    /// The tables of FROM, if the result is all their columns in order.
    pub fn whole_tables(&self) -> Option<Vec<TableId>> {
        whole_tables(&self.select, self.version)
    }

    /// For each table of FROM, whether it is left-joined.
    pub fn optional(&self) -> Vec<bool> {
        self.select.sources.iter().map(|source| source.left_on.is_some()).collect()
    }

    pub fn is_ordered(&self) -> bool {
        !self.select.order.is_empty()
    }

    /// The positions of the columns that are computed integers.
    pub fn integers(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&at| self.columns[at].kind == Kind::Integer).collect()
    }

    /// The table, if the result is all of one table and the viewer may see all of it.
    pub fn as_table(&self) -> Option<TableId> {
        let [table] = self.whole_tables()?[..] else { return None };
        let visible = visible_rows(self.version.schema(), table, self.viewer).ok()?;
        let is_all = self.select.filter.is_empty() && visible.sources[0].rules.is_empty();
        (is_all && self.is_unranked()).then_some(table)
    }

    pub(super) fn is_unranked(&self) -> bool {
        !self.is_ordered() && self.select.limit.is_none() && self.select.offset.is_none()
    }
}

impl Source {
    pub(super) fn table(&self) -> Option<TableId> {
        if let Relation::Table(id) = self.relation { Some(id) } else { None }
    }
}

pub(super) fn whole_tables(select: &Select, version: &Version) -> Option<Vec<TableId>> {
    let tables: Vec<_> = select.sources.iter().map(Source::table).collect::<Option<_>>()?;
    let columns = select.sources.iter().zip(&tables).flat_map(|(source, &table)| {
        version.at(table).shape.layout.columns.iter().map(|leaves| Some((source.id, leaves)))
    });
    let outputs = select.outputs.iter().map(|output| match output {
        Expr::Stored(Stored { source, leaves, .. }) => Some((*source, leaves)),
        _ => None,
    });
    // A struct of one field has the same leaves as that field, and another type.
    let types = tables.iter().flat_map(|&table| &version.at(table).def().columns);
    let is_typed = types.zip(&select.outputs).all(|(column, output)| {
        matches!(output, Expr::Stored(stored) if stored.kind == Kind::from(column.ty.clone()))
    });
    (columns.eq(outputs) && is_typed && !select.distinct).then_some(tables)
}
