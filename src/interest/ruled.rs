//! Tables and areas under row rules, as the SQL that serves them. The engine then applies the rules.
//!
//! Names hold only letters, digits and `_`, so quoting them is enough, and values go as parameters.

use worldkeep_schema::{Reader, TableId, Type};

use super::Subscriber;
use super::plan::{AreaPlan, Centre};
use crate::query::{Kind, Value};
use crate::store::Version;

/// Whether some rows of a table may be hidden from a subscriber.
pub(super) fn has_rules(version: &Version, table: TableId, who: Subscriber) -> bool {
    !who.is_owner && !version.at(table).def().row_rules.is_empty()
}

pub(super) fn table_as_sql(version: &Version, table: TableId) -> String {
    format!("SELECT * FROM \"{}\"", version.at(table).def().name)
}

/// One use of a table.
#[derive(Clone, Copy)]
struct Alias<'a>(&'a Version, TableId, &'a str);

impl Alias<'_> {
    fn from(self) -> String {
        format!("\"{}\" {}", self.0.at(self.1).def().name, self.2)
    }

    fn leaf(self, leaf: usize) -> String {
        let path = &self.0.at(self.1).shape.layout.leaves[leaf].path;
        format!("{}.\"{}\"", self.2, path.replace('.', "\".\""))
    }

    fn index(self, index: usize) -> Vec<String> {
        self.0.at(self.1).shape.indexes[index].leaves.iter().map(|&leaf| self.leaf(leaf)).collect()
    }

    fn primary(self) -> Vec<String> {
        self.index(self.0.at(self.1).shape.primary.expect("the plan has checked the key"))
    }
}

fn all_equal(left: Vec<String>, right: Vec<String>) -> String {
    let pairs = left.iter().zip(right).map(|(left, right)| format!("{left} = {right}"));
    pairs.collect::<Vec<_>>().join(" AND ")
}

/// The entities within an area's leave radius, with the same tables in the same order.
pub(super) fn area_as_sql(version: &Version, plan: &AreaPlan) -> (String, Vec<Value>) {
    let grid = Alias(version, plan.tables[0], "g");
    let (mut text, mut parameters) = (format!("SELECT * FROM {}", grid.from()), Vec::new());
    let mut parameter = |value| {
        parameters.push(value);
        format!("${}", parameters.len())
    };
    for (at, &table) in plan.tables.iter().enumerate().skip(1) {
        let component = Alias(version, table, &format!("c{at}"));
        let on = all_equal(component.primary(), grid.primary());
        text += &format!(" LEFT JOIN {} ON {on}", component.from());
    }
    let radius = parameter(Value::F32(plan.leave_radius));
    let region = match &plan.centre {
        Centre::Fixed(point) => {
            let place = [Value::F32(point.x), Value::F32(point.y), Value::Int(point.space.into())];
            format!("within(g, {radius}, {})", place.map(parameter).join(", "))
        }
        Centre::Follow(follow) => {
            let (named, centre) =
                (Alias(version, follow.table, "f"), Alias(version, follow.grid, "e"));
            let (shape, mut key) = (&version.at(follow.table).shape, Reader::new(&follow.key));
            let values = shape.indexes[follow.index].leaves.iter().map(|&leaf| {
                let ty = &shape.layout.leaves[leaf].ty;
                let (mut inner, mut options) = (ty, 0);
                while let Type::Option(next) = inner {
                    (inner, options) = (next, options + 1);
                }
                let bytes = ty.take(&mut key).expect("the plan has checked the key");
                parameter(Value::decode(&Kind::from(ty.clone()), options, bytes))
            });
            let sought = all_equal(named.index(follow.index), values.collect());
            match (&named.primary()[..], &centre.primary()[..]) {
                ([id], [own]) if own.matches('.').count() == 1 => {
                    format!("near(g, {radius}, (SELECT {id} FROM {} WHERE {sought}))", named.from())
                }
                // `near` takes only a key of one plain column.
                _ => {
                    let on = all_equal(centre.primary(), named.primary());
                    let rest = format!(
                        "FROM {} JOIN {} ON {on} WHERE {sought}",
                        centre.from(),
                        named.from()
                    );
                    let (_, leaves) =
                        version.at(follow.grid).shape.grid().expect("the plan has a grid");
                    let leaves = [leaves.x, leaves.y].into_iter().chain(leaves.space);
                    let place: Vec<_> = leaves
                        .map(|leaf| format!("(SELECT {} {rest})", centre.leaf(leaf)))
                        .collect();
                    format!("within(g, {radius}, {})", place.join(", "))
                }
            }
        }
    };
    (format!("{text} WHERE {region}"), parameters)
}
