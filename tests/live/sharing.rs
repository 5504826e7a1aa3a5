//! What a commit costs, counted in sessions looked at, views evaluated and steps.

use crate::stage::Stage;
use crate::town::{Edit, Guild, Hero, Item, Member, Purse, hero, identity, stand};

/// Each player has a hero with an item and a purse, in a guild of two, far from the others.
fn town(rules: &[(&str, &str)], heroes: u32) -> Stage {
    let mut stage = Stage::new(rules);
    for id in 0..heroes {
        stage.edit(stand(id, 100.0 * id as f32, 0.0));
        stage.edit([
            Edit::Hero(placed(id)),
            Edit::Guild(Guild { id: id / 2, tier: 0, tax: 0.0 }),
            Edit::Member(Member { guild: id / 2, who: identity(id) }),
            Edit::Item(Item { id: id.into(), hero: id, worth: None }),
            Edit::Purse(Purse { id, coins: 0 }),
        ]);
    }
    stage
}

fn placed(id: u32) -> Hero {
    Hero { guild: Some(id / 2), x: 100.0 * id as f32, ..hero(id) }
}

/// The sessions, evaluations and steps of the tick after an edit.
fn cost(stage: &mut Stage, edits: impl IntoIterator<Item = Edit>) -> (u64, u64, u64) {
    let before = stage.interest.work();
    stage.play(edits);
    let after = stage.interest.work();
    (
        after.sessions - before.sessions,
        after.evaluations - before.evaluations,
        after.steps - before.steps,
    )
}

#[test]
fn equal_queries_are_evaluated_once_and_send_the_same_bytes() {
    let mut stage = town(&[], 10);
    for number in 0..50 {
        let player = stage.connect(number);
        let spellings = [
            "SELECT id, gold FROM hero ORDER BY gold DESC, id LIMIT 3",
            "select H.ID, h.gold as g from hero h ORDER BY 2 desc, 1 limit 1 + 2",
        ];
        stage.watch(player, spellings[player % 2]);
    }
    stage.settle();
    stage.forget();
    let (sessions, evaluations, _) = cost(&mut stage, [Edit::Hero(Hero { gold: 9, ..placed(7) })]);
    assert_eq!((sessions, evaluations), (50, 1));
    assert!(
        stage
            .players
            .iter()
            .all(|player| player.sent.len() == 1 && player.sent == stage.players[0].sent)
    );
}

#[test]
fn a_commit_costs_the_same_however_many_rows_and_subscribers_it_does_not_concern() {
    let rich = |id| Edit::Hero(Hero { gold: 9, ..placed(id) });
    let worthy = |id: u32| Edit::Item(Item { id: id.into(), hero: id, worth: Some(9) });
    let of_guild = "SELECT i.* FROM item i JOIN hero h ON h.id = i.hero JOIN member m ON m.guild = h.guild WHERE m.who = :sender";
    type Case<'a> = (&'a [(&'a str, &'a str)], &'a str, fn(u32) -> Edit, u64);
    let cases: [Case<'_>; 12] = [
        (&[], "SELECT * FROM hero WHERE id = {}", rich, 1),
        (&[], "SELECT gold FROM hero WHERE class = 'Knight' AND owner = :sender", rich, 1),
        (&[], "SELECT gold FROM hero WHERE id IN ({}, 90000 + {}) ORDER BY gold LIMIT 1", rich, 1),
        (&[], "SELECT sum(gold) FROM hero WHERE guild = {} / 2", rich, 2),
        (
            &[],
            "SELECT i.worth FROM hero h LEFT JOIN item i ON i.hero = h.id WHERE h.owner = :sender",
            worthy,
            1,
        ),
        (
            &[],
            "SELECT h.id, g.tier FROM hero h JOIN guild g ON g.id = h.guild WHERE h.id = {}",
            |id| Edit::Guild(Guild { id: id / 2, tier: 1, tax: 0.0 }),
            2,
        ),
        (
            &[],
            "SELECT gold FROM hero h WHERE near(h, 20, (SELECT id FROM avatar WHERE identity = :sender))",
            rich,
            1,
        ),
        (
            &[],
            "SELECT x FROM hero h WHERE near(h, 20, {})",
            |id| Edit::Hero(Hero { y: 50.0, x: 100.0 * id as f32 + 1.0, ..placed(id) }),
            1,
        ),
        (&[("hero", "owner = :sender")], "SELECT * FROM hero", rich, 1),
        (
            &[
                ("hero", "level > 5"),
                ("hero", "guild IN (SELECT guild FROM member WHERE who = :sender)"),
            ],
            "SELECT * FROM hero",
            rich,
            2,
        ),
        (&[("item", of_guild)], "SELECT * FROM item", worthy, 2),
        (
            &[("item", of_guild)],
            "SELECT * FROM item",
            |id| Edit::Leave(Member { guild: id / 2, who: identity(id) }),
            1,
        ),
    ];
    for (rules, sql, edit, concerned) in cases {
        let costs = [(8, 60), (40, 400)].map(|(players, heroes)| {
            let mut stage = town(rules, heroes);
            for number in 0..players {
                let player = stage.connect(number);
                stage.watch(player, &sql.replace("{}", &number.to_string()));
            }
            stage.settle();
            assert_eq!(cost(&mut stage, []), (0, 0, 0), "{sql}");
            let (sessions, evaluations, _) = cost(&mut stage, [edit(50)]);
            assert_eq!((sessions, evaluations), (0, 0), "{sql}");
            cost(&mut stage, [edit(5)])
        });
        let [(sessions, evaluations, few), (_, _, many)] = costs;
        assert!(
            sessions == concerned && (1..=concerned).contains(&evaluations),
            "{sql}: {costs:?}"
        );
        assert!(
            (costs[1].0, costs[1].1) == (sessions, evaluations) && many <= 2 * few,
            "{sql}: {costs:?}"
        );
    }
}

#[test]
fn rows_that_nobody_holds_are_passed_over_by_the_page() {
    let mut stage = town(&[], 2000);
    let player = stage.connect(0);
    stage.watch(player, "SELECT id, coins FROM purse WHERE id = 7");
    stage.settle();
    let (sessions, _, steps) =
        cost(&mut stage, (0..2000).map(|id| Edit::Purse(Purse { id, coins: 1 })));
    assert!(sessions == 1 && steps < 100, "{steps} steps");
}
