//! Private tables and row rules: what a player sees, and what errors and plans do not tell.

use worldkeep::query::{Context, check_rules};
use worldkeep_schema::{IndexKind, Schema, TableDef, Type};

use crate::generator::{Generator, TABLES};
use crate::world::{BY_ID, World, check, places, player, query, show, shown, table};

fn tables(rules: &[&str]) -> Vec<TableDef> {
    let columns = [
        ("id", Type::U32),
        ("owner", Type::Identity),
        ("guild", Type::U32),
        ("gold", Type::I32),
        ("note", Type::String),
    ];
    let chest = table("chest", &columns, &[BY_ID, (IndexKind::Ordered, &[1])]);
    let member = table("member", &[("who", Type::Identity), ("guild", Type::U32)], &[]);
    let spot = TableDef { row_rules: vec!["id <> 2".into()], ..places("spot") };
    let row_rules = rules.iter().map(ToString::to_string).collect();
    vec![TableDef { row_rules, ..chest }, TableDef { public: false, ..member }, spot]
}

fn world(rules: &[&str]) -> World {
    let mut world = World::new(tables(rules));
    let [one, two] = [1, 2].map(|number| player(number).identity);
    let chests = [
        (1u32, one, 1u32, 5, "5"),
        (2, two, 1, 6, "6"),
        (3, two, 2, 0, "secret"),
        (4, one, 3, 8, "8"),
    ];
    world.insert(
        0,
        chests.map(|(id, owner, guild, gold, note)| (id, owner, guild, gold, note.to_string())),
    );
    world.insert(1, [(one, 1u32), (one, 1), (two, 2)]);
    world.write("INSERT INTO spot VALUES (1, 0, 0, 0), (2, 0, 1, 1), (3, 0, 2, 2)");
    world
}

const OWN: &str = "owner = :sender";
const GUILD: &str =
    "SELECT c.* FROM member m JOIN chest c ON c.guild = m.guild WHERE m.who = :sender";

#[test]
fn a_row_is_seen_once_if_any_rule_admits_it() {
    for (rules, first, second) in [
        (&[OWN][..], "1; 4", "2; 3"),
        (&[GUILD], "1; 2", "3"),
        (&[OWN, GUILD], "1; 2; 4", "2; 3"),
        (&["guild IN (SELECT guild FROM member WHERE who = :sender)"], "1; 2", "3"),
        (&["SELECT * FROM chest WHERE gold > 5"], "2; 4", "2; 4"),
        (&["SELECT chest.* FROM chest LEFT JOIN member USING (guild) WHERE who IS NULL"], "4", "4"),
        (
            &["SELECT a.* FROM chest a JOIN chest b ON a.id = b.id + 1 WHERE b.owner = :sender"],
            "2",
            "3; 4",
        ),
        (&["10 / gold > 1"], "1", "1"),
    ] {
        let world = world(rules);
        check_rules(world.version().schema()).unwrap();
        let ids = |number| {
            show(&Context::new(world.version(), player(number)), "SELECT id FROM chest ORDER BY id")
        };
        assert_eq!([ids(1), ids(2)], [first, second], "{rules:?}");
        assert_eq!(world.show("SELECT count(*) FROM chest"), "4");
    }
}

#[test]
fn nothing_tells_of_a_hidden_row_or_a_private_table() {
    for rules in [&[OWN][..], &[OWN, "false"]] {
        let world = world(rules);
        let context = Context::new(world.version(), player(1));
        check(
            &context,
            "SELECT count(*), sum(gold), max(note) FROM chest => 2, 13, 8
            SELECT id FROM chest WHERE 40 / gold > 0 AND note::int > 0 => 1; 4
            SELECT id FROM chest WHERE id = 3 AND note::int > 0 =>
            SELECT count(*) FROM chest a JOIN chest b ON a.note::int = b.note::int => 2
            SELECT s.id, c.id FROM spot s LEFT JOIN chest c ON c.id = s.id => 1, 1; 3, NULL
            SELECT EXISTS (SELECT 1 FROM chest WHERE id = 3), (SELECT min(gold) FROM (SELECT * FROM chest) c) => false, 5
            SELECT id FROM spot WHERE near(spot, 9, 1) ORDER BY id => 1; 3
            SELECT id FROM spot WHERE near(spot, 9, 2) =>
            EXPLAIN SELECT * FROM spot => scan spot (row rules)
            DELETE FROM chest => !players cannot change rows
            EXPLAIN DELETE FROM member => !players cannot change rows",
        );
        let mut bare = tables(rules);
        bare.remove(1);
        let bare = World::new(bare);
        for sql in [
            "SELECT * FROM member",
            "SELECT * FROM membr",
            "SELECT near(spot, 1, member, 1) FROM spot",
        ] {
            let absent = query(&Context::new(bare.version(), player(1)), sql).unwrap_err();
            assert_eq!(query(&context, sql).unwrap_err(), absent);
        }
    }
    let world = world(&[GUILD]);
    assert!(
        !show(&Context::new(world.version(), player(1)), "EXPLAIN SELECT * FROM chest")
            .contains("member")
    );
}

#[test]
fn a_bad_rule_is_refused_and_admits_nothing() {
    for (rule, cause) in [
        ("ownr = :sender", "did you mean `owner`?"),
        ("gold", "expected bool"),
        ("gold = $1", "no parameter but :sender"),
        ("count(*) > 0", "cannot be in a row rule"),
        ("SELECT m.* FROM member m", "must select `chest.*`"),
        ("SELECT * FROM chest LIMIT 1", "must select `chest.*`"),
        ("SELECT c.* FROM member LEFT JOIN chest c ON true", "must select `chest.*`"),
        ("now() > '2030-01-01'", "now()"),
    ] {
        let error =
            check_rules(&Schema { tables: tables(&[rule]), reducers: Vec::new() }).unwrap_err();
        assert!(
            error.message().starts_with("table `chest`: row rule")
                && error.message().contains(cause),
            "{error}"
        );
        let error =
            query(&Context::new(world(&[rule]).version(), player(1)), "SELECT 1 FROM chest")
                .unwrap_err();
        assert_eq!(error.message(), "`chest` cannot be read, since its row rules are not valid");
    }
}

#[test]
fn random_queries_under_rules_see_a_world_without_the_hidden_rows() {
    for seed in 0..60 {
        let mut generator = Generator::new(seed);
        let open: Vec<_> = (0..TABLES).map(|at| generator.table(at)).collect();
        let mut ruled = open.clone();
        for def in &mut ruled {
            def.row_rules = (0..generator.rng.u8(1..3))
                .map(|_| generator.alone(&def.name, |g| g.condition(1)))
                .collect();
        }
        let (mut whole, mut visible) = (World::new(ruled.clone()), World::new(open));
        for def in &ruled {
            let rows: Vec<_> = (0..25).map(|id| generator.row(id)).collect();
            let insert = format!("INSERT INTO {} VALUES {}", def.name, rows.join(", "));
            assert_eq!(whole.write(&insert), visible.write(&insert));
        }
        for def in &ruled {
            let hidden = whole.show(&format!(
                "SELECT id FROM {} WHERE ({}) IS NOT TRUE",
                def.name,
                def.row_rules.join(" OR ")
            ));
            visible.write(&format!(
                "DELETE FROM {} WHERE id IN (-1{}{})",
                def.name,
                if hidden.is_empty() { "" } else { "," },
                hidden.replace(';', ",")
            ));
        }
        for _ in 0..40 {
            let (sql, _) = generator.query();
            let [ruled, plain] =
                [Context::new(whole.version(), player(1)), visible.context()].map(|context| {
                    let text = shown(&query(&context, &sql).unwrap()).replace("-0", "0");
                    let mut rows: Vec<_> = text.split("; ").map(String::from).collect();
                    rows.sort();
                    rows
                });
            assert_eq!(ruled, plain, "seed {seed}: {sql}");
        }
    }
}

#[test]
fn running_out_of_memory_tells_nothing_of_a_hidden_row() {
    let world = world(&["guild IN (SELECT guild FROM member WHERE who = :sender)"]);
    let mut context = Context::new(world.version(), player(1));
    for bytes in (0..4096).step_by(8) {
        context.budget.memory_bytes = bytes;
        // Only a hidden chest holds 8.
        let [hit, miss] = [8, 9]
            .map(|gold| query(&context, &format!("SELECT id FROM chest WHERE gold = {gold}")));
        assert_eq!(hit, miss, "with {bytes} bytes");
    }
}

#[test]
fn an_inner_column_with_no_fields_does_not_hide_an_outer_table() {
    let sql =
        "SELECT id FROM chest guild WHERE EXISTS (SELECT 1 FROM member WHERE guild = guild.id)";
    assert_eq!(world(&[]).show(sql), "1; 2");
}
