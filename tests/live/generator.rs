//! Random queries, rules and edits over the town. Values are few, so that joins and ties are many.

use fastrand::Rng;

use crate::town::{self, Avatar, Class, Edit, Friend, Guild, Hero, Item, Member, Purse};

pub const PLAYERS: u32 = 4;
pub const HEROES: u32 = 14;
const GUILDS: u32 = 4;

/// Each table, and its columns that hold small integers.
const TABLES: [(&str, &[&str]); 6] = [
    ("hero", &["id", "guild", "level", "gold"]),
    ("guild", &["id", "tier"]),
    ("member", &["guild"]),
    ("item", &["hero", "worth"]),
    ("purse", &["id", "coins"]),
    ("avatar", &["id"]),
];

const RULES: [(&str, &str); 16] = [
    ("hero", "owner = :sender"),
    ("hero", "level > 2"),
    ("hero", "class <> 'Ghost' OR owner = :sender"),
    ("hero", "guild IN (SELECT guild FROM member WHERE who = :sender)"),
    ("hero", "SELECT h.* FROM hero h JOIN friend f ON f.hero = h.id WHERE f.who = :sender"),
    ("hero", "NOT EXISTS (SELECT 1 FROM friend f WHERE f.hero = id AND f.who <> :sender)"),
    ("hero", "near(hero, 14, (SELECT id FROM avatar WHERE identity = :sender))"),
    ("hero", "6 / level > 1"),
    ("guild", "SELECT g.* FROM guild g JOIN member m ON m.guild = g.id WHERE m.who = :sender"),
    ("guild", "tier >= (SELECT count(*) FROM member WHERE member.guild = id)"),
    ("member", "who = :sender"),
    (
        "item",
        "SELECT i.* FROM item i JOIN hero h ON h.id = i.hero JOIN member m ON m.guild = h.guild WHERE m.who = :sender",
    ),
    ("item", "worth IS NULL OR hero NOT IN (SELECT hero FROM friend)"),
    ("purse", "id IN (SELECT id FROM hero WHERE owner = :sender)"),
    ("avatar", "identity = :sender AND id <> 3"),
    ("avatar", "id IN (SELECT hero FROM friend) OR id < 7"),
];

/// The tables in scope, each as its alias and its position in [`TABLES`].
type Scope = Vec<(String, usize)>;

pub struct Generator {
    pub rng: Rng,
    aliases: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), aliases: 0 }
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    pub fn rules(&mut self) -> Vec<(&'static str, &'static str)> {
        (0..self.pick(&[0, 1, 2, 4])).map(|_| self.pick(&RULES)).collect()
    }

    fn coordinate(&mut self) -> f32 {
        self.rng.i32(-40..40) as f32 / 2.0
    }

    pub fn edit(&mut self, stored: &[Hero]) -> Edit {
        let (id, guild) = (self.rng.u32(..HEROES), self.rng.u32(..GUILDS));
        let (who, small) = (town::identity(self.rng.u32(..PLAYERS)), self.rng.i32(-1..6));
        let mut hero = stored.iter().find(|hero| hero.id == id).cloned().unwrap_or_else(|| {
            let (x, y) = (self.coordinate(), self.coordinate());
            Hero { owner: who, guild: Some(guild), level: small, x, y, ..town::hero(id) }
        });
        let worth = (self.rng.u8(..4) > 0).then_some(small);
        match self.rng.u8(..24) {
            0 => hero.owner = who,
            1 => hero.guild = worth.map(|_| guild),
            2 | 3 => hero.level = small,
            4 | 5 => hero.gold = small.into(),
            6 => hero.name = self.pick(&["", "a", "ab", "b\0"]).into(),
            7 => hero.class = self.pick(&[Class::Knight, Class::Ghost]),
            8 => hero.space = u8::from(small == 0),
            9 | 10 => (hero.x, hero.y) = (self.coordinate(), self.coordinate()),
            11 | 12 => {
                return Edit::Guild(Guild { id: guild, tier: small, tax: self.coordinate() });
            }
            13 | 14 => return Edit::Member(Member { guild, who }),
            15 => return Edit::Leave(Member { guild, who }),
            16 | 17 => {
                return Edit::Item(Item {
                    id: self.rng.u64(..u64::from(HEROES)) << 33,
                    hero: id,
                    worth,
                });
            }
            18 => return Edit::Purse(Purse { id, coins: guild }),
            19 => return Edit::Avatar(Avatar { id, identity: who }),
            20 => return Edit::Friend(Friend { hero: id, who }),
            _ => {
                let table =
                    self.pick(&["hero", "guild", "item", "item", "purse", "avatar", "friend"]);
                return Edit::Remove(table.into(), id);
            }
        }
        Edit::Hero(hero)
    }

    /// Brings a table into scope, and returns it as FROM has it.
    fn table(&mut self, scope: &mut Scope) -> String {
        let at = self.pick(&[0, 0, 0, 1, 2, 3, 3, 4, 5]);
        self.aliases += 1;
        scope.push((format!("t{}", self.aliases), at));
        format!("{} t{}", TABLES[at].0, self.aliases)
    }

    fn column(&mut self, scope: &[(String, usize)]) -> String {
        let (alias, at) = &scope[self.rng.usize(..scope.len())];
        format!("{alias}.{}", self.pick(TABLES[*at].1))
    }

    fn from(&mut self, scope: &mut Scope, joins: usize, depth: u8) -> String {
        let (first, mut text) = (scope.len(), self.table(scope));
        for _ in 0..joins {
            let (table, last) = (self.table(scope), scope.len() - 1);
            let (new, old) = (self.column(&scope[last..]), self.column(&scope[first..last]));
            let (join, test) =
                (self.pick(&["JOIN", "LEFT JOIN"]), self.pick(&["=", "=", "=", "=", ">"]));
            text += &format!(" {join} {table} ON {new} {test} {old}");
            if self.rng.u8(..4) == 0 {
                text += &format!(" AND {}", self.condition(scope, depth));
            }
        }
        text
    }

    /// A subquery that gives one column, which `wrap` may put in an aggregate.
    fn subquery(&mut self, outer: &Scope, depth: u8, wrap: &str) -> String {
        let (mut scope, joins) = (outer.clone(), self.pick(&[0, 0, 0, 1]));
        let from = self.from(&mut scope, joins, 0);
        let (output, link) =
            (self.column(&scope[outer.len()..]), self.column(&scope[outer.len()..]));
        let own = scope[outer.len()..].to_vec();
        let filter = match self.rng.u8(..5) {
            0 => "true".into(),
            1 => self.condition(&own, depth),
            2 => format!("{link} = {}", self.column(outer)),
            3 => format!("{link} = {} AND {}", self.column(outer), self.condition(&own, depth)),
            _ => self.condition(&scope, depth),
        };
        let top = if wrap.is_empty() && self.rng.u8(..8) == 0 { " ORDER BY 1 LIMIT 2" } else { "" };
        format!("(SELECT {wrap}({output}) FROM {from} WHERE {filter}{top})")
    }

    fn special(&mut self, scope: &Scope) -> String {
        let ((alias, at), id) =
            (scope[self.rng.usize(..scope.len())].clone(), self.rng.u32(..HEROES));
        let (x, y) = (self.coordinate(), self.coordinate());
        match (TABLES[at].0, self.rng.u8(..9)) {
            ("hero", 0 | 1) => format!("{alias}.owner = :sender"),
            ("hero", 2) => format!("{alias}.class = 'Ghost'"),
            ("hero", 3) => format!("{alias}.name LIKE 'a%'"),
            ("hero", 4) => format!("within({alias}, 15, {x}, {y})"),
            ("hero", 5) => format!("in_box({alias}, {x}, {y}, {}, 30)", x + 20.0),
            ("hero", 6) => format!("near({alias}, 15, {id})"),
            ("hero", 7) => {
                format!("near({alias}, 15, (SELECT id FROM avatar WHERE identity = :sender))")
            }
            ("hero", _) => format!("near({alias}, 15, {})", self.column(scope)),
            ("member", _) => format!("{alias}.who = :sender"),
            ("avatar", _) => format!("{alias}.identity = :sender"),
            ("guild", _) => format!("{alias}.tax > {x}"),
            _ => format!("{} IS NOT NULL", self.column(scope)),
        }
    }

    fn condition(&mut self, scope: &Scope, depth: u8) -> String {
        let (column, small, inner) =
            (self.column(scope), self.rng.i32(0..5), depth.saturating_sub(1));
        let not = self.pick(&["", "", "NOT "]);
        match self.rng.u8(..if depth == 0 { 8 } else { 16 }) {
            0 | 1 => format!("{column} = {small}"),
            2 => format!("{column} {} {small}", self.pick(&["<", ">=", "<>"])),
            3 => format!("{column} {not}IN ({small}, {})", self.rng.u32(..HEROES)),
            4 => format!("{column} IS {not}NULL"),
            5 => format!("{column} {} {}", self.pick(&["=", "<=", "+ 1 ="]), self.column(scope)),
            6 | 7 => format!("{not}{}", self.special(scope)),
            8..11 => {
                let (a, b) = (self.condition(scope, inner), self.condition(scope, inner));
                format!("{not}({a} {} {b})", self.pick(&["AND", "OR"]))
            }
            11 | 12 => format!("{not}EXISTS {}", self.subquery(scope, inner, "")),
            13 | 14 => format!("{column} {not}IN {}", self.subquery(scope, inner, "")),
            _ => {
                let fold = self.pick(&["max", "count", "min"]);
                format!("{column} {} {}", self.pick(&["=", "<"]), self.subquery(scope, inner, fold))
            }
        }
    }

    fn output(&mut self, scope: &Scope, may_nest: bool) -> String {
        let (column, (alias, at)) = (self.column(scope), &scope[0]);
        match self.rng.u8(..12) {
            0 => format!("{column} * 2 - {}", self.column(scope)),
            1 => format!("CASE WHEN {column} > 2 THEN 1.5 ELSE {column} END"),
            2 if may_nest => self.subquery(scope, 0, "count"),
            3 if may_nest => format!("({})", self.condition(scope, 1)),
            4 | 5 if *at == 0 => format!("{alias}.{}", self.pick(&["name", "class", "x", "owner"])),
            6 => format!("coalesce({column}, -300)"),
            _ => column,
        }
    }

    /// A query whose result is the same however it is run.
    pub fn query(&mut self) -> String {
        let (mut scope, joins) = (Scope::new(), self.pick(&[0, 0, 0, 1, 1, 2]));
        let from = self.from(&mut scope, joins, 1);
        let filter: Vec<_> =
            (0..self.pick(&[0, 1, 1, 1, 2])).map(|_| self.condition(&scope, 2)).collect();
        let filter = if filter.is_empty() {
            String::new()
        } else {
            format!(" WHERE {}", filter.join(" AND "))
        };
        let shape = self.rng.u8(..10);
        let mut outputs: Vec<_> =
            (0..self.rng.u8(1..4)).map(|_| self.output(&scope, shape > 2)).collect();
        let mut tail = String::new();
        match shape {
            0..3 => {
                outputs.truncate(shape.into());
                if shape > 0 {
                    tail = format!(" GROUP BY {}", ["1", "1, 2"][outputs.len() - 1]);
                }
                for fold in [
                    "count(",
                    "sum(",
                    "avg(",
                    "min(",
                    "max(",
                    "count(DISTINCT ",
                    "sum(0.5 * ",
                    "sum(DISTINCT ",
                ] {
                    outputs.extend(
                        (self.rng.u8(..3) == 0).then(|| format!("{fold}{})", self.column(&scope))),
                    );
                }
                outputs.push("count(*)".into());
                tail += self.pick(&["", "", " HAVING count(*) > 1"]);
            }
            3 => outputs[0].insert_str(0, "DISTINCT "),
            // Whole rows in a region would be served as an area.
            4 if !filter.contains("(t") => return format!("SELECT * FROM {from}{filter}"),
            _ => {}
        }
        if self.rng.u8(..3) == 0 {
            let key = |at| format!("{at}{}", self.pick(&["", " DESC", " NULLS FIRST"]));
            let mut keys: Vec<_> = (1..=outputs.len()).map(key).collect();
            self.rng.shuffle(&mut keys);
            tail += &format!(" ORDER BY {}", keys.join(", "));
            tail += self.pick(&["", " LIMIT 1", " LIMIT 3", " LIMIT 3 OFFSET 2", " OFFSET 4"]);
        }
        format!("SELECT {} FROM {from}{filter}{tail}", outputs.join(", "))
    }
}
