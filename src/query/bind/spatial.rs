//! `in_box`, `within` and `near`.

use sqlparser::ast::Expr as E;
use worldkeep_schema::{GridLeaves, Layout, TableDef, Type};

use super::literal::start;
use super::names::{InScope, stored};
use super::{Binder, Typed, unsupported};
use crate::query::Value;
use crate::query::error::{Result, fault};
use crate::query::plan::{Expr, Region, Spatial};

fn grid_of(def: &TableDef) -> Result<(Layout, GridLeaves)> {
    let layout = Layout::of(def);
    let grid = def.grid.as_ref().and_then(|grid| layout.grid(grid));
    Ok((layout, grid.ok_or_else(|| fault!(Type, "the table `{}` has no grid", def.name))?))
}

impl Binder<'_> {
    /// The number of arguments is already checked.
    #[inline(never)]
    pub(super) fn spatial(&mut self, name: &str, args: &[&E]) -> Result<Typed> {
        let not_a_table =
            |arg| fault!(Type, "{name} needs the name of a table with a grid here").at(start(arg));
        let E::Identifier(alias) = args[0] else { return Err(not_a_table(args[0])) };
        let &InScope { id, table: Some(table), .. } = self.table_in_scope(alias)? else {
            return Err(not_a_table(args[0]));
        };
        let (layout, grid) = grid_of(&self.schema.tables[table.index()])?;
        let leaf = |leaf: usize| stored(id, leaf, &layout.leaves[leaf].ty).expr;
        let zero = || Expr::Const(Value::Int(0));
        let point = [leaf(grid.x), leaf(grid.y), grid.space.map_or_else(zero, leaf)];
        let space = |binder: &mut Self, at: usize| match args.get(at) {
            Some(arg) => binder.expr_as(arg, Type::U64).map(|typed| typed.expr),
            None => Ok(zero()),
        };
        let mut number = |at: usize| self.expr_as(args[at], Type::F32).map(|typed| typed.expr);
        let region = match name {
            "in_box" => {
                Region::Box([number(1)?, number(2)?, number(3)?, number(4)?], space(self, 5)?)
            }
            "within" => Region::Circle {
                radius: number(1)?,
                x: number(2)?,
                y: number(3)?,
                space: space(self, 4)?,
            },
            _ => {
                let radius = number(1)?;
                let table = match args {
                    [_, _, E::Identifier(other), _] => self.stored_table(&[other])?,
                    [_, _, other, _] => return Err(not_a_table(other)),
                    _ => table,
                };
                let def = &self.schema.tables[table.index()];
                grid_of(def)?;
                let Some(&[column]) =
                    def.primary_key().map(|key| &def.indexes[key.index()].columns[..])
                else {
                    return Err(unsupported(format_args!(
                        "near around `{}`, whose primary key is not one column,",
                        def.name
                    )));
                };
                let (centre, mut named) = self.table_source(table)?;
                let Typed { expr: Expr::Stored(primary), kind } =
                    named.columns.swap_remove(column.index()).1
                else {
                    unreachable!("a table's column is stored")
                };
                let key = self.expr_as(args[args.len() - 1], kind)?.expr;
                Region::Near { radius, centre, primary, key }
            }
        };
        Ok(Typed::condition(Expr::Spatial(Box::new(Spatial { point, region }))))
    }
}
