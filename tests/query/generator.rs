//! Random tables, and random queries that mean the same to Worldkeep and to SQLite.
//!
//! Floats are small multiples of a quarter, so that their sums do not depend on the order.

use fastrand::Rng;
use worldkeep_schema::{IndexKind, TableDef, Type};

use crate::world::{BY_ID, option, table};

pub const TABLES: usize = 3;

pub struct Generator {
    pub rng: Rng,
    /// The aliases that an expression may use.
    scope: Vec<String>,
    aliases: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), scope: Vec::new(), aliases: 0 }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    pub fn table(&mut self, at: usize) -> TableDef {
        let narrow =
            [Type::I8, Type::I16, Type::I32, Type::I64, Type::I128][self.rng.usize(..5)].clone();
        let float = if self.rng.bool() { Type::F32 } else { Type::F64 };
        let columns = [
            ("id", Type::U32),
            ("a", narrow),
            ("b", option(Type::I64)),
            ("f", float),
            ("s", option(Type::String)),
            ("u", Type::U64),
        ];
        let mut indexes = vec![BY_ID];
        let ordered: [&[u16]; 7] = [&[1], &[2], &[3], &[4], &[1, 2], &[2, 3], &[4, 1]];
        indexes.extend(
            ordered
                .into_iter()
                .filter(|_| self.rng.u8(..3) == 0)
                .map(|key| (IndexKind::Ordered, key)),
        );
        indexes
            .extend(self.rng.bool().then(|| (IndexKind::Unique, self.pick(&[&[5][..], &[1, 5]]))));
        table(&format!("t{at}"), &columns, &indexes)
    }

    pub fn row(&mut self, id: u32) -> String {
        let (a, f) = (self.rng.i8(-4..6), self.quarter());
        let b = if self.rng.u8(..4) == 0 { "NULL".into() } else { self.rng.i8(-3..8).to_string() };
        let s = if self.rng.u8(..4) == 0 { "NULL" } else { self.word() };
        format!("({id}, {a}, {b}, {f}, {s}, {})", id * 7 % 101)
    }

    fn quarter(&mut self) -> String {
        format!("{:?}", f64::from(self.rng.i8(-8..12)) / 4.0)
    }

    fn word(&mut self) -> &'static str {
        self.pick(&["''", "'a'", "'ab'", "'b'", "'ba'", "'abc'", "'B'"])
    }

    fn column(&mut self, names: &[&str]) -> String {
        // The newest table is the likeliest, as it is in real joins and subqueries.
        let at = self.rng.usize(..self.scope.len() + 1).min(self.scope.len() - 1);
        format!("{}.{}", self.scope[at].clone(), self.pick(names))
    }

    pub fn integer(&mut self, depth: u8) -> String {
        let less = depth.saturating_sub(1);
        match self.rng.u8(..if depth == 0 { 6 } else { 14 }) {
            0..4 => self.column(&["id", "a", "a", "b", "b", "u"]),
            4 | 5 => self.rng.i8(-3..9).to_string(),
            6 | 7 => format!(
                "({} {} {})",
                self.integer(less),
                self.pick(&["+", "-", "*"]),
                self.integer(less)
            ),
            8 => format!(
                "({} {} nullif({}, 0))",
                self.integer(less),
                self.pick(&["/", "%"]),
                self.integer(less)
            ),
            9 => format!("coalesce({}, abs({}))", self.integer(less), self.integer(less)),
            10 => format!("CASE WHEN {} THEN {} END", self.condition(less), self.integer(less)),
            11 => format!(
                "CASE {} WHEN 1 THEN {} ELSE length({}) END",
                self.integer(less),
                self.integer(less),
                self.text(less)
            ),
            _ => self.subquery(less, |this| {
                format!(
                    "{}({}.{})",
                    this.pick(&["count", "sum", "min", "max"]),
                    this.scope.last().unwrap().clone(),
                    this.pick(&["a", "b"])
                )
            }),
        }
    }

    fn number(&mut self, depth: u8) -> String {
        match self.rng.u8(..8) {
            0 => self.column(&["f"]),
            1 => self.quarter(),
            2 if depth > 0 => format!("({} * {})", self.column(&["f"]), self.integer(0)),
            _ => self.integer(depth),
        }
    }

    fn text(&mut self, depth: u8) -> String {
        match self.rng.u8(..if depth == 0 { 3 } else { 6 }) {
            0 => self.word().into(),
            1 | 2 => self.column(&["s"]),
            3 => format!("({} || {})", self.text(0), self.text(0)),
            4 => format!("upper({})", self.text(0)),
            _ => format!("substr({}, {}, 2)", self.text(0), self.rng.u8(1..4)),
        }
    }

    pub fn condition(&mut self, depth: u8) -> String {
        let (less, not) = (depth.saturating_sub(1), self.pick(&["", "", "NOT "]));
        let op = self.pick(&["=", "=", "=", "<>", "<", "<=", ">", ">="]);
        match self.rng.u8(..if depth == 0 { 9 } else { 17 }) {
            0..4 => format!("{} {op} {}", self.column(&["id", "a", "b", "f", "u"]), self.number(0)),
            4 => format!("{} {op} {}", self.text(less), self.text(0)),
            5 => format!("{} IS {not}NULL", self.column(&["b", "s", "id"])),
            6 => {
                format!("{} {not}BETWEEN {} AND {}", self.number(0), self.number(0), self.number(0))
            }
            7 => format!(
                "{} {not}IN ({}, 2, {})",
                self.integer(0),
                self.number(0),
                self.pick(&["1", "2.0", "NULL", "-1"])
            ),
            8 => format!(
                "{} {not}LIKE {}",
                self.text(less),
                self.pick(&["'a%'", "'%b'", "'_'", "'%a%_'", "'%'", "'a_c'"])
            ),
            9 => format!("{} {op} {}", self.number(less), self.number(less)),
            10..13 => format!("({} AND {})", self.condition(less), self.condition(less)),
            13 => format!("{not}({} OR {})", self.condition(less), self.condition(less)),
            14 => format!("{not}EXISTS {}", self.subquery(less, |_| "1".into())),
            _ => format!(
                "{} {not}IN {}",
                self.integer(0),
                self.subquery(less, |this| this.number(0))
            ),
        }
    }

    fn relation(&mut self) -> String {
        let name = format!("t{}", self.rng.usize(..TABLES));
        self.aliases += 1;
        let alias = format!("r{}", self.aliases);
        let relation = match self.rng.u8(..10) {
            0 => format!(
                "(SELECT * FROM {name} WHERE {})",
                self.alone(&name, |this| this.condition(0))
            ),
            1 => format!(
                "(SELECT * FROM {name} ORDER BY {}, id LIMIT 5)",
                self.pick(&["a", "f DESC"])
            ),
            2 => format!(
                "(SELECT min(id) AS id, a, sum(b) AS b, max(f) AS f, min(s) AS s, count(*) AS u FROM {name} GROUP BY a)"
            ),
            _ => name,
        };
        self.scope.push(alias.clone());
        format!("{relation} {alias}")
    }

    /// Generates with only one table in scope.
    pub fn alone(&mut self, name: &str, generate: impl FnOnce(&mut Self) -> String) -> String {
        let outer = std::mem::replace(&mut self.scope, vec![name.into()]);
        let text = generate(self);
        self.scope = outer;
        text
    }

    fn subquery(&mut self, depth: u8, output: impl FnOnce(&mut Self) -> String) -> String {
        let from = self.relation();
        let text = format!("(SELECT {} FROM {from} WHERE {})", output(self), self.condition(depth));
        self.scope.pop();
        text
    }

    fn from(&mut self) -> String {
        let mut from = self.relation();
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]) {
            let earlier = self.column(&["id", "a", "b", "u", "f"]);
            let (kind, relation) = (
                self.pick(&["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "CROSS JOIN"]),
                self.relation(),
            );
            let equal = format!(
                "{}.{} = {earlier}",
                self.scope.last().unwrap().clone(),
                self.pick(&["id", "a", "b", "u"])
            );
            from += &match self.rng.u8(..4) {
                _ if kind == "CROSS JOIN" => format!(" {kind} {relation}"),
                0 => format!(" {kind} {relation} ON {}", self.condition(1)),
                1 => format!(" {kind} {relation} ON {equal} AND {}", self.condition(0)),
                _ => format!(" {kind} {relation} ON {equal}"),
            };
        }
        from
    }

    fn aggregate(&mut self) -> String {
        match self.rng.u8(..6) {
            0 => "count(*)".into(),
            1 => format!("{}({})", self.pick(&["min", "max", "count"]), self.text(0)),
            _ => {
                let (name, distinct) = (
                    self.pick(&["count", "sum", "avg", "min", "max"]),
                    self.pick(&["", "", "DISTINCT "]),
                );
                format!("{name}({distinct}{})", self.number(0))
            }
        }
    }

    /// A query, and whether it fixes the order of its rows.
    pub fn query(&mut self) -> (String, bool) {
        self.scope.clear();
        let mut rest = self.from();
        if self.rng.u8(..5) > 0 {
            rest += &format!(" WHERE {}", self.condition(2));
        }
        let mut outputs = Vec::new();
        if self.rng.u8(..3) == 0 {
            outputs.extend((0..self.rng.u8(..3)).map(|_| self.column(&["a", "b", "s", "f"])));
            if !outputs.is_empty() {
                outputs[0] = if outputs[0].ends_with('a') {
                    format!("{} % 2", outputs[0])
                } else {
                    outputs[0].clone()
                };
                rest += &format!(" GROUP BY {}", outputs.join(", "));
                rest += &if self.rng.bool() {
                    format!(" HAVING count({}) > 1", self.integer(0))
                } else {
                    String::new()
                };
            }
            outputs.extend((0..self.rng.u8(1..3)).map(|_| self.aggregate()));
        } else {
            outputs
                .extend((0..self.rng.u8(1..3)).map(|_| self.column(&["id", "a", "b", "f", "s"])));
            outputs.extend(self.rng.bool().then(|| self.number(2)));
        }
        let is_ordered = self.rng.bool();
        if is_ordered {
            let keys = (1..=outputs.len()).map(|at| {
                let direction = self.pick(&[
                    "NULLS FIRST",
                    "NULLS FIRST",
                    "NULLS LAST",
                    "DESC NULLS LAST",
                    "DESC NULLS LAST",
                    "DESC NULLS FIRST",
                ]);
                format!("{}{at} {direction}", self.pick(&["", "c"]))
            });
            rest += &format!(" ORDER BY {}", keys.collect::<Vec<_>>().join(", "));
            if self.rng.u8(..3) > 0 {
                rest += &format!(" LIMIT {} OFFSET {}", self.rng.u8(..7), self.pick(&[0, 0, 2]));
            }
        }
        let outputs: Vec<_> =
            outputs.iter().zip(1..).map(|(output, at)| format!("{output} AS c{at}")).collect();
        (
            format!(
                "SELECT {}{} FROM {rest}",
                self.pick(&["", "", "", "DISTINCT "]),
                outputs.join(", ")
            ),
            is_ordered,
        )
    }
}
