//! What is refused, and that one subscriber's weight falls on nobody else.

use worldkeep::interest::Policy;
use worldkeep::limits::{LIVE_ROWS_MAX, QUERY_STEPS_DEFAULT};
use worldkeep_client::Query;

use crate::players::assert_mentions;
use crate::stage::Stage;
use crate::town::{Edit, Hero, Purse, hero};

fn purses(stage: &mut Stage, count: u32, coins: u32) {
    for first in (0..count).step_by(10_000) {
        stage.edit((first..count.min(first + 10_000)).map(|id| Edit::Purse(Purse { id, coins })));
    }
}

#[test]
fn what_cannot_be_kept_up_to_date_is_refused_by_name() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let wide = format!(
        "SELECT 1 FROM hero a, hero b, hero c, hero d, hero e, hero f, hero g, hero h WHERE a.id IN ({})",
        ["b.id+1"; 1000].join(",")
    );
    for (sql, cause) in [
        ("SELECT now() FROM hero", "now() is not supported in a subscription"),
        ("SELECT * FROM (SELECT id FROM hero) h", "a subquery in FROM"),
        ("SELECT DISTINCT count(*) FROM hero GROUP BY guild", "DISTINCT beside"),
        (
            "SELECT guild FROM hero GROUP BY 1 HAVING count(*) > (SELECT count(*) FROM item)",
            "after GROUP BY",
        ),
        ("SELECT * FROM hero LIMIT (SELECT count(*) FROM item)", "a LIMIT or OFFSET"),
        ("SELECT * FROM say JOIN hero ON id = speaker", "an event table in a join"),
        ("SELECT count(*) FROM say", "over an event table"),
        ("EXPLAIN SELECT * FROM hero", "only a SELECT"),
        ("DELETE FROM hero", "players cannot change rows"),
        ("SELECT * FROM friend", "there is no table `friend`"),
        ("SELECT gld FROM hero", "column 8"),
        ("SELECT * FROM hero WHERE id = $1", "takes 1 parameters, but got 0"),
        (&wide, "too large to keep up to date"),
        (&" ".repeat(20_000), "longer than 16 KiB"),
    ] {
        let view = stage.listen(0, sql);
        stage.settle();
        assert_mentions(stage.players[0].refusal(view).unwrap_or_else(|| panic!("{sql}")), cause);
    }
    let view = stage.players[0]
        .session
        .subscribe(Query::sql_with("SELECT * FROM hero WHERE id = $1", &[&"x"]));
    stage.step();
    assert_mentions(stage.players[0].refusal(view).unwrap(), "parameter $1");
}

#[test]
fn a_view_over_its_rows_or_memory_is_refused() {
    let mut stage = Stage::with(&[], Policy { query_steps: 50_000_000, ..Policy::default() });
    stage.connect(0);
    purses(&mut stage, 501, 0);
    const { assert!(501 * 501 > LIVE_ROWS_MAX) };
    let long = stage.listen(0, "SELECT 1 FROM purse a, purse b");
    stage.edit([Edit::Hero(Hero { name: "n".repeat(1 << 17), ..hero(0) })]);
    let large = stage.listen(0, "SELECT name FROM purse, hero");
    stage.settle();
    assert_mentions(stage.players[0].refusal(long).unwrap(), "more than 250000 rows");
    assert_mentions(stage.players[0].refusal(large).unwrap(), "48.0 MiB of memory");

    // Each fits, but a client that does not read cannot make the server keep them all.
    stage.edit([Edit::Hero(hero(0))]);
    let views = [290, 300, 280].map(|most| {
        stage.listen(0, &format!("SELECT name FROM purse p, hero WHERE p.id < {most}"))
    });
    stage.settle();
    stage.set_paused(0, true);
    stage.play([Edit::Hero(Hero { name: "n".repeat(1 << 17), ..hero(0) })]);
    stage.play([Edit::Hero(hero(0))]);
    stage.set_paused(0, false);
    stage.settle();
    assert_mentions(stage.players[0].refusal(views[1]).unwrap(), "96.0 MiB in all");
    assert_eq!([views[0], views[2]].map(|view| stage.view(0, view).len()), [290, 280]);
}

#[test]
fn a_flood_of_heavy_views_takes_a_bounded_share_of_each_tick() {
    let mut stage = Stage::new(&[]);
    let [player, flooder] = [0, 1].map(|number| stage.connect(number));
    purses(&mut stage, 5_000, 0);
    let heavy = |at| format!("SELECT count(*) FROM purse a JOIN purse b ON a.id + b.coins < -{at}");
    let first = stage.listen(flooder, &heavy(1));
    for round in 1..200 {
        (0..2).for_each(|at| _ = stage.listen(flooder, &heavy(2 * round + at)));
        let own = stage.watch(player, &format!("SELECT coins FROM purse WHERE id = {round}"));
        let before = stage.interest.work().steps;
        stage.play([Edit::Purse(Purse { id: round, coins: round })]);
        assert_eq!(stage.results::<u32>(player, own), [round]);
        let steps = stage.interest.work().steps - before;
        assert!(steps < 3 * u64::from(QUERY_STEPS_DEFAULT), "{steps} steps in a tick");
        stage.unsubscribe(player, own);
    }
    assert!(stage.players[flooder].session.view(first).is_none());
}

#[test]
fn a_large_view_is_filled_over_many_ticks_and_a_hopeless_one_is_refused() {
    let mut stage = Stage::with(&[], Policy { query_steps: 20_000, ..Policy::default() });
    let [patient, hopeless] = [0, 1].map(|number| stage.connect(number));
    purses(&mut stage, 5_000, 1);
    let large = stage.watch(patient, "SELECT id, coins + 1 FROM purse");
    let endless =
        stage.listen(hopeless, "SELECT a.id FROM purse a JOIN purse b ON a.id + b.coins < 0");
    let mut round = 0;
    while stage.players[patient].session.view(large).is_none() {
        round += 1;
        stage.play([round, 5000 - round].map(|id| Edit::Purse(Purse { id, coins: round })));
    }
    stage.settle();
    assert!(round > 10 && stage.view(patient, large).len() == 5_000);
    assert_mentions(stage.players[hopeless].refusal(endless).unwrap(), "narrow");
}

#[test]
fn one_great_change_holds_back_its_subscribers_and_endless_ones_refuse_the_view() {
    let mut stage = Stage::with(&[], Policy { query_steps: 20_000, ..Policy::default() });
    let [heavy, light] = [0, 1].map(|number| stage.connect(number));
    purses(&mut stage, 3_000, 1);
    let total = stage.watch(heavy, "SELECT sum(coins) FROM purse");
    let ones =
        [heavy, light].map(|player| stage.watch(player, "SELECT coins FROM purse WHERE id = 1"));
    let held =
        |stage: &Stage| [heavy, light].map(|player| stage.results::<u32>(player, ones[player])[0]);
    stage.settle();
    purses(&mut stage, 3_000, 2);
    stage.step();
    assert_eq!(held(&stage), [1, 2]);
    stage.settle();
    assert_eq!((held(&stage), stage.results::<u32>(heavy, total)), ([2, 2], vec![6_000]));
    for coins in 3..30 {
        purses(&mut stage, 3_000, coins);
        stage.step();
        assert_eq!(held(&stage)[light], coins);
    }
    assert_mentions(
        stage.players[heavy].refusal(total).unwrap(),
        "more work than a subscriber may use",
    );
    assert_eq!(held(&stage), [29, 29]);
}
