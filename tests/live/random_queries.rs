//! Everything at once, at random. `WORLDKEEP_TEST_SEEDS=N` runs more worlds.

use worldkeep::interest::Policy;
use worldkeep_client::{Area, Event, Focus, Query};

use crate::generator::{Generator, HEROES, PLAYERS};
use crate::link::Weather;
use crate::stage::{Expected, Stage};
use crate::town::{self, Edit, Hero};

const OWN: &str = "(SELECT id FROM avatar WHERE identity = :sender)";

fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("WORLDKEEP_TEST_SEEDS").map_or(default, |count| count.parse().unwrap())
}

fn subscribe(stage: &mut Stage, generator: &mut Generator, player: usize) {
    let heroes = "SELECT * FROM hero h LEFT JOIN purse p ON p.id = h.id";
    let around =
        |region: &str| Expected::Between(format!("{heroes} WHERE {region}"), heroes.into());
    let id = generator.rng.u32(..HEROES);
    match generator.rng.u8(..16) {
        0 => {
            let table = generator.rng.choice(["hero", "item", "guild", "member"]).unwrap();
            stage.subscribe(
                player,
                Query::Table(table.into()),
                Expected::Exactly(format!("SELECT * FROM {table}")),
            )
        }
        1 | 2 => {
            let (focus, region) = match generator.rng.u8(..3) {
                0 => (Focus::Point { space: 0, x: 3.0, y: 0.0 }, "within(h, 9, 3, 0)".into()),
                1 => (Focus::Entity(id.to_le_bytes().into()), format!("near(h, 9, {id})")),
                _ => (
                    Focus::Sender { table: "avatar".into(), column: "identity".into() },
                    format!("near(h, 9, {OWN})"),
                ),
            };
            let (table, components) = ("hero".into(), vec!["purse".into()]);
            let area = Area { table, components, focus, enter_radius: 9.0, leave_radius: 12.0 };
            stage.subscribe(player, Query::Area(area), around(&region))
        }
        3 => {
            let regions = [
                format!("near(h, 9, {OWN})"),
                format!("near(h, 9, {id})"),
                "in_box(h, -16, 0, 8, 4)".into(),
            ];
            let region = generator.rng.choice(regions).unwrap();
            stage.subscribe(player, Query::sql(format!("{heroes} WHERE {region}")), around(&region))
        }
        // Views that share a plan, or everything.
        4..7 => {
            let sql = generator.query();
            (1..stage.players.len()).for_each(|player| _ = stage.watch(player, &sql));
            stage.watch(0, &sql)
        }
        _ => stage.watch(player, &generator.query()),
    };
}

fn edit(stage: &mut Stage, generator: &mut Generator, count: usize) {
    let rows = stage.version().table_named("hero").unwrap().rows();
    let stored: Vec<Hero> = rows.map(|row| row.decode().unwrap()).collect();
    stage.edit((0..count).map(|_| generator.edit(&stored)));
}

/// Returns how many views were checked, and the reasons for those that were refused.
fn run(seed: u64, query_steps: u32) -> (usize, Vec<String>) {
    // Shown only if the test fails.
    println!("seed {seed}");
    let mut generator = Generator::new(seed);
    let mut stage = Stage::with(&generator.rules(), Policy { query_steps, ..Policy::default() });
    (0..5).for_each(|_| edit(&mut stage, &mut generator, 30));
    for number in 0..PLAYERS {
        let bad = Weather { loss: 0.2, delay_ticks: 1, jitter_ticks: 2 };
        let player = stage.connect_in(number, if number == 0 { bad } else { Weather::default() });
        stage.players[player].who.is_owner = number == 3 && seed.is_multiple_of(2);
    }
    (0..12).for_each(|at| subscribe(&mut stage, &mut generator, at % PLAYERS as usize));
    for _ in 0..4 {
        let most = generator.rng.choice([1, 3, 12]).unwrap();
        for _ in 0..25 {
            let (player, count) =
                (generator.rng.usize(..PLAYERS as usize), generator.rng.usize(..=most));
            edit(&mut stage, &mut generator, count);
            match generator.rng.u8(..40) {
                0..3 => subscribe(&mut stage, &mut generator, player),
                3..7 if !stage.players[player].expected.is_empty() => {
                    stage.unsubscribe(player, stage.players[player].expected[0].0);
                }
                7..10 => stage.set_paused(player, true),
                10 => _ = stage.publish(&generator.rules()),
                11..20 => stage.set_paused(player, false),
                _ => {}
            }
            stage.step();
        }
        (0..PLAYERS as usize).for_each(|player| stage.set_paused(player, false));
        stage.settle();
    }
    let refusals =
        stage.players.iter().flat_map(|player| &player.events).filter_map(|event| match event {
            Event::Refused { reason, .. } => Some(reason.clone()),
            _ => None,
        });
    let refusals = refusals.collect();
    stage.players.iter().for_each(|player| stage.interest.disconnect(player.id));
    (stage.checks, refusals)
}

#[test]
fn each_cache_equals_its_query_run_afresh() {
    for seed in seeds(24) {
        let (checks, mut refusals) = run(seed, 50_000_000);
        refusals.retain(|reason| !reason.contains("too large to keep up to date"));
        assert!(checks > 20 && refusals.is_empty(), "{checks} checks, {refusals:?}");
    }
}

#[test]
fn so_it_does_when_there_are_too_few_steps_to_keep_up() {
    let (mut checks, mut refused) = (0, 0);
    for seed in seeds(18) {
        let (count, refusals) = run(1_000_000 + seed, [600, 2_000, 8_000][seed as usize % 3]);
        let is_about_work =
            |reason: &String| reason.contains("narrow") || reason.contains("too large");
        assert!(refusals.iter().all(is_about_work), "{refusals:?}");
        (checks, refused) = (checks + count, refused + refusals.len());
    }
    assert!(checks > 20 * refused && refused > 0, "{checks} checks, {refused} refused");
}

#[test]
fn a_leaderboard_stays_right_while_its_leaders_drop_out() {
    for seed in seeds(6) {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let query_steps = [200_000, 10_000][seed as usize % 2];
        let mut stage = Stage::with(&[], Policy { query_steps, ..Policy::default() });
        let mut heroes: Vec<_> = (0..1200)
            .map(|id| Hero { gold: rng.i64(0..500), level: rng.i32(0..9), ..town::hero(id) })
            .collect();
        stage.edit(heroes.iter().cloned().map(Edit::Hero));
        let player = stage.connect(0);
        let views = [
            "SELECT id, gold FROM hero ORDER BY gold DESC, id LIMIT 5",
            "SELECT name FROM hero WHERE level > 2 ORDER BY level DESC, gold DESC, id LIMIT 4 OFFSET 3",
        ]
        .map(|sql| stage.watch(player, sql));
        stage.settle();
        for round in 0..60 {
            heroes.sort_by_key(|hero| (-hero.level * (round / 20 % 2), -hero.gold));
            let (leaders, other) = (rng.usize(..12), rng.usize(..heroes.len()));
            heroes[other].gold = rng.i64(0..520);
            heroes[..leaders]
                .iter_mut()
                .for_each(|hero| (hero.gold, hero.level) = (rng.i64(0..50), 0));
            stage.play(heroes[..leaders].iter().chain([&heroes[other]]).cloned().map(Edit::Hero));
        }
        stage.settle();
        assert_eq!(views.map(|view| stage.view(player, view).len()), [5, 4]);
    }
}
