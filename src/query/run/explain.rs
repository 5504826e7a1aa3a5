//! EXPLAIN: a select's route as indented lines, in the order in which the work is done.
//!
//! Of a table under row rules it shows neither the size nor the rules.

use super::Run;
use super::route::{Access, Step};
use crate::query::error::Result;
use crate::query::plan::{Candidates, Expr, Inserted, Plan, Region, Relation, Select};

pub(in crate::query) fn explain<'a>(run: &mut Run<'a>, plan: &'a Plan) -> Result<Vec<String>> {
    let mut page = Page { run, lines: Vec::new(), depth: 0 };
    let (select, last) = match plan {
        Plan::Select(select) => (Some(select), None),
        Plan::Update(select, _) => (Some(select), Some("update".into())),
        Plan::Delete(select) => (Some(select), Some("delete".into())),
        Plan::Insert(insert) => {
            let name = &page.run.context.version.at(insert.table).def().name;
            let select =
                if let Inserted::Query(select) = &insert.rows { Some(&**select) } else { None };
            (select, Some(format!("insert into {name}")))
        }
    };
    select.map_or(Ok(()), |select| page.select(select))?;
    page.lines.extend(last);
    Ok(page.lines)
}

struct Page<'r, 'a> {
    run: &'r mut Run<'a>,
    lines: Vec<String>,
    depth: usize,
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl<'a> Page<'_, 'a> {
    fn line(&mut self, text: &str) {
        self.lines.push(format!("{}{text}", "  ".repeat(self.depth)));
    }

    fn nested(&mut self, select: &'a Select) -> Result<()> {
        self.depth += 1;
        self.select(select)?;
        self.depth -= 1;
        Ok(())
    }

    fn select(&mut self, select: &'a Select) -> Result<()> {
        let route = self.run.route(select)?;
        if route.steps.is_empty() {
            self.line("one row");
        }
        for (at, step) in route.steps.iter().enumerate() {
            let join = match (&step.source.left_on, at) {
                (Some(_), _) => "left join: ",
                (None, 0) => "",
                (None, _) => "join: ",
            };
            self.line(&format!("{join}{}", self.step(step)));
            if let Relation::Query(inner) = &step.source.relation {
                self.nested(inner)?;
            }
        }
        let mut exprs: Vec<_> =
            select.sources.iter().flat_map(|source| source.left_on.iter().flatten()).collect();
        exprs.extend(
            select
                .filter
                .iter()
                .chain(&select.outputs)
                .chain(select.order.iter().map(|sort| &sort.key)),
        );
        if let Some(grouping) = &select.grouping {
            exprs.extend(grouping.aggregates.iter().map(|aggregate| &aggregate.of));
            exprs.extend(grouping.keys.iter().chain(&grouping.having));
            let by_pages = route.steps.iter().all(|step| {
                let is_stored = matches!(step.source.relation, Relation::Table(_));
                is_stored
                    && matches!(step.access, Access::Scan)
                    && kernel_count(step) == select.filter.len()
            });
            self.line(&match grouping.keys.len() {
                0 if by_pages && grouping.suits_pages(select) => "aggregate column-wise".into(),
                0 => "aggregate".into(),
                keys => format!("group by {}", counted(keys, "key")),
            });
        }
        if select.distinct {
            self.line("distinct");
        }
        match (select.order.is_empty(), &select.limit) {
            (false, Some(_)) => self.line("keep the top rows"),
            (false, None) => self.line("sort"),
            (true, Some(_)) => self.line("limit"),
            (true, None) => {}
        }
        exprs.into_iter().try_for_each(|expr| self.subqueries(expr))
    }

    fn step(&self, step: &Step<'a>) -> String {
        let (name, indexes) = match &step.source.relation {
            Relation::Table(id) => {
                let table = self.run.table(*id);
                let size = if step.source.rules.is_empty() {
                    counted(table.len(), "row")
                } else {
                    "row rules".into()
                };
                (format!("{} ({size})", table.def().name), &table.def().indexes[..])
            }
            Relation::Query(_) => ("subquery".into(), &[][..]),
            Relation::Virtual { name, .. } => (name.clone(), &[][..]),
        };
        let mut text = match &step.access {
            Access::Scan => format!("scan {name}"),
            Access::Seek(seek) => {
                let order = if seek.sorted > 0 { ", in order" } else { "" };
                format!("look up {name} by index {}{order}", indexes[seek.index].name)
            }
            Access::Grid(_) => format!("look up {name} by grid"),
            Access::Hash { keys, .. } if keys.is_empty() => format!("gather {name}"),
            Access::Hash { keys, .. } => format!("hash {name} on {}", counted(keys.len(), "key")),
        };
        if !step.conditions.is_empty() {
            text += &format!(", {}", counted(step.conditions.len(), "condition"));
        }
        if matches!(step.access, Access::Scan) && kernel_count(step) > 0 {
            text += &format!(", {} column-wise", kernel_count(step));
        }
        text
    }

    fn subqueries(&mut self, expr: &'a Expr) -> Result<()> {
        let mut children = Vec::new();
        let select = match expr {
            Expr::Exists(select) | Expr::Scalar(select) => select,
            Expr::In(sought, Candidates::Query(select)) => {
                self.subqueries(sought)?;
                select
            }
            Expr::Spatial(spatial) if let Region::Near { radius, key, .. } = &spatial.region => {
                return [radius, key].into_iter().try_for_each(|child| self.subqueries(child));
            }
            _ => {
                expr.each_child(&mut |child| children.push(child));
                return children.into_iter().try_for_each(|child| self.subqueries(child));
            }
        };
        self.line(if select.is_correlated() {
            "subquery, for each row:"
        } else {
            "subquery, once:"
        });
        self.nested(select)
    }
}

/// How many of the query's own conditions a scan tests a page at a time.
fn kernel_count(step: &Step<'_>) -> usize {
    let is_own = |condition| step.conditions.iter().any(|own| std::ptr::eq(*own, condition));
    step.terms.iter().filter(|term| term.suits_kernel() && is_own(term.condition)).count()
}
