//! Joins, rules, publishes and slow clients, one case at a time. The stage checks every message.

use worldkeep_client::{Change, Event, Query};
use worldkeep_module::prelude::Data;

use crate::players::assert_mentions;
use crate::stage::{Expected, Stage};
use crate::town::{Edit, Friend, Guild, Hero, Item, Member, hero, identity};

const OF_GUILD: &str = "guild IN (SELECT guild FROM member WHERE who = :sender)";

fn in_guild(id: u32, guild: u32, gold: i64) -> Edit {
    Edit::Hero(Hero { guild: Some(guild), gold, ..hero(id) })
}

fn guild(id: u32, tier: i32) -> Edit {
    Edit::Guild(Guild { id, tier, tax: 0.0 })
}

fn changes(stage: &mut Stage) -> Vec<Change> {
    let change =
        |event| if let Event::Changed { change, .. } = event { Some(change) } else { None };
    stage.players[0].events.drain(..).filter_map(change).collect()
}

#[test]
fn a_self_join_follows_a_row_that_is_on_both_sides() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let view = stage.watch(0, "SELECT a.gold, b.gold FROM hero a JOIN hero b ON a.guild = b.guild");
    stage.play([in_guild(1, 5, 10), in_guild(2, 5, 20)]);
    stage.play([in_guild(1, 5, 11)]);
    assert_eq!(stage.results::<(i64, i64)>(0, view), [(11, 11), (11, 20), (20, 11), (20, 20)]);
    stage.play([in_guild(1, 6, 12)]);
    assert_eq!(stage.results::<(i64, i64)>(0, view), [(12, 12), (20, 20)]);
}

#[test]
fn both_sides_of_a_join_can_change_in_one_call() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let view =
        stage.watch(0, "SELECT h.gold, g.tier FROM hero h LEFT JOIN guild g ON g.id = h.guild");
    stage.play([in_guild(1, 5, 10), guild(5, 1)]);
    stage.forget();
    stage.play([in_guild(1, 5, 11), guild(5, 2)]);
    assert_eq!(changes(&mut stage), [Change::Updated]);
    stage.play([in_guild(1, 6, 12), guild(6, 3), Edit::Remove("guild".into(), 5)]);
    assert_eq!(stage.results::<(i64, Option<i32>)>(0, view), [(12, Some(3))]);
    stage.play([in_guild(1, 6, 13), Edit::Remove("guild".into(), 6)]);
    assert_eq!(stage.results::<(i64, Option<i32>)>(0, view), [(13, None)]);
}

#[test]
fn dropping_one_of_two_overlapping_views_leaves_the_other_whole() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let [poor, rich, twin] = [0, 15, 15]
        .map(|least| stage.watch(0, &format!("SELECT id FROM hero WHERE gold > {least}")));
    stage.play([in_guild(1, 5, 10), in_guild(2, 5, 20)]);
    [poor, twin].into_iter().for_each(|view| stage.unsubscribe(0, view));
    stage.play([in_guild(3, 5, 30)]);
    assert_eq!(stage.results::<u32>(0, rich), [2, 3]);
}

#[test]
fn two_rules_admit_a_row_once_and_revoking_access_takes_it_away() {
    let mut stage = Stage::new(&[("hero", "owner = :sender"), ("hero", OF_GUILD)]);
    stage.connect(1);
    let member = Member { guild: 5, who: identity(1) };
    let views = [
        stage.watch(0, "SELECT id FROM hero"),
        stage.subscribe(
            0,
            Query::Table("hero".into()),
            Expected::Exactly("SELECT * FROM hero".into()),
        ),
        stage.watch(0, "SELECT i.hero FROM item i JOIN hero h ON h.id = i.hero"),
    ];
    let held = |stage: &Stage| views.map(|view| stage.results::<u32>(0, view));
    let item = |hero: u32| Edit::Item(Item { id: hero.into(), hero, worth: None });
    stage.play([
        in_guild(1, 5, 0),
        in_guild(2, 5, 0),
        in_guild(3, 6, 0),
        item(1),
        item(2),
        item(3),
    ]);
    assert_eq!(held(&stage), [[1]; 3]);
    stage.play([Edit::Member(member.clone())]);
    assert_eq!(held(&stage), [[1, 2]; 3]);
    stage.play([in_guild(2, 5, 77)]);
    assert_eq!(
        stage.view(0, views[1]).rows::<Hero>("hero").unwrap().iter().map(|h| h.gold).sum::<i64>(),
        77
    );
    stage.play([Edit::Leave(member)]);
    assert_eq!(held(&stage), [[1]; 3]);
}

#[test]
fn a_player_is_sent_neither_a_rule_nor_word_of_a_hidden_row() {
    let mut stage = Stage::new(&[("hero", "id IN (SELECT hero FROM friend WHERE who = :sender)")]);
    stage.connect(1);
    stage.watch(0, "SELECT 10 / gold FROM hero");
    stage.watch(0, "SELECT * FROM hero ORDER BY id LIMIT 2");
    stage.players[0].session.subscribe(Query::Table("hero".into()));
    stage.play([in_guild(1, 5, 1), Edit::Friend(Friend { hero: 1, who: identity(1) })]);
    let sent = String::from_utf8_lossy(&stage.players[0].sent[0].0);
    assert!(sent.contains("gold") && !sent.contains("friend"), "{sent}");
    stage.edit([in_guild(0, 5, 0)]);
    assert!(!stage.step());
}

#[test]
fn a_publish_plans_again_only_the_views_whose_tables_changed() {
    let mut stage = Stage::new(&[]);
    stage.connect(1);
    let [heroes, guilds] =
        ["SELECT id FROM hero", "SELECT id FROM guild"].map(|sql| stage.watch(0, sql));
    let items = stage.listen(0, "SELECT id FROM item");
    stage.play([in_guild(1, 5, 0), in_guild(2, 5, 0), guild(5, 0)]);
    stage.forget();
    let steps = stage.publish(&[("hero", "owner = :sender"), ("item", "private")]);
    assert_eq!(steps[0].text, "add row rule `owner = :sender` to table `hero`");
    stage.step();
    let events = &stage.players[0].events;
    assert!(
        events.contains(&Event::Reopened(heroes)) && !events.contains(&Event::Reopened(guilds))
    );
    assert_mentions(stage.players[0].refusal(items).unwrap(), "no table `item`");
    assert_eq!(stage.results::<u32>(0, heroes), [1]);
    assert_eq!(stage.publish(&[])[0].text, "drop row rule `owner = :sender` from table `hero`");
    stage.step();
    assert_eq!(stage.results::<u32>(0, heroes), [1, 2]);
}

#[test]
fn a_slow_client_gets_one_small_diff() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let view = stage.watch(0, "SELECT id, gold FROM hero WHERE gold >= 0");
    stage.play((0..100).map(|id| in_guild(id, 5, 0)));
    stage.forget();
    stage.set_paused(0, true);
    for round in 0..300 {
        stage.edit([
            in_guild(0, 5, round.into()),
            Edit::Remove("hero".into(), 99 + round),
            in_guild(100 + round, 5, 0),
        ]);
        assert!(!stage.step());
    }
    stage.set_paused(0, false);
    stage.settle();
    let sent = &stage.players[0].sent;
    assert!(sent.len() == 1 && sent[0].0.len() < 100, "{sent:?}");
    assert_eq!(stage.results::<(u32, i64)>(0, view)[0], (0, 299));
}

#[test]
fn an_error_at_run_time_refuses_that_view_alone() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let [first, second] =
        [1, 2].map(|id| stage.listen(0, &format!("SELECT 10 / gold FROM hero WHERE id = {id}")));
    stage.play([in_guild(1, 5, 1), in_guild(2, 5, 1)]);
    stage.play([in_guild(1, 5, 0), in_guild(2, 5, 5)]);
    assert_mentions(stage.players[0].refusal(first).unwrap(), "division by zero");
    assert_eq!(stage.results::<i64>(0, second), [2]);
    let again = stage.watch(0, "SELECT 10 / gold FROM hero WHERE id = 1");
    stage.play([in_guild(1, 5, 2)]);
    assert_eq!(stage.results::<i64>(0, again), [5]);
}

#[test]
fn results_read_as_structs_tuples_and_json_in_order() {
    #[derive(Data, Debug, PartialEq)]
    struct Standing {
        members: u32,
        guild: Option<u32>,
    }
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let sql = "SELECT guild, count(*) AS members, sum(gold) FROM hero WHERE gold > $1 GROUP BY 1 ORDER BY 3 DESC LIMIT $2";
    let view = stage.players[0].session.subscribe(Query::sql_with(sql, &[&-5, &2]));
    stage.play([
        in_guild(1, 5, 3),
        in_guild(2, 5, 3),
        in_guild(3, 6, 9),
        in_guild(4, 7, 1),
        in_guild(5, 5, -9),
    ]);
    let view = stage.view(0, view);
    assert_eq!(view.columns(), ["guild", "members", "sum"]);
    assert_eq!(view.results::<(u32, u8, i64)>().unwrap(), [(6, 1, 9), (5, 2, 6)]);
    assert_eq!(view.results::<Standing>().unwrap()[1], Standing { members: 2, guild: Some(5) });
    assert_eq!(
        serde_json::json!(view.values().unwrap()),
        serde_json::json!([[6, 1, 9], [5, 2, 6]])
    );
    assert!(view.results::<(String,)>().is_err());
}

#[test]
fn a_new_row_in_an_old_slot_is_not_an_update() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    stage.watch(0, "SELECT worth FROM item");
    let item = |id: u64| Edit::Item(Item { id: id << 33, hero: 0, worth: Some(1) });
    stage.play([item(1)]);
    stage.forget();
    stage.play([Edit::Remove("item".into(), 1), item(2)]);
    assert_eq!(changes(&mut stage), [Change::Entered, Change::Left]);
}
