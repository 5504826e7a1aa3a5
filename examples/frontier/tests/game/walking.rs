//! Honest steps pass, however they are bunched, and every kind of cheating step is refused.

use worldkeep_module::Rng;

use crate::scene::*;

fn step(scene: &mut Scene, hero: Hero, dx: f32, dy: f32) -> Result<()> {
    let from = scene.place(hero).unwrap();
    scene.call(hero, "walk", (from.x + dx, from.y + dy))
}

/// Paces to and fro for 20 s at a multiple of the speed, and gives the distance that was allowed.
fn pace(scene: &mut Scene, hero: Hero, haste: f32) -> f32 {
    let (mut covered, mut stride) = (0.0, WALK_SPEED * haste * 0.05);
    for _ in 0..400 {
        scene.wait(50);
        if step(scene, hero, stride, 0.0).is_ok() {
            (covered, stride) = (covered + stride.abs(), -stride);
        }
    }
    covered
}

#[test]
fn full_speed_passes_in_bursts() {
    let (mut scene, rng) = (Scene::new(), Rng::new(1));
    let ada = scene.hero();
    let mut stride = WALK_SPEED * 0.05;
    for _ in 0..60 {
        let held_up = 1 + rng.below(28);
        scene.wait(50 * i64::from(held_up));
        for _ in 0..held_up {
            step(&mut scene, ada, stride, 0.0).unwrap();
            stride = -stride;
        }
    }
}

#[test]
fn a_speed_hack_gains_a_twentieth_and_boots_a_quarter() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    let honest = WALK_SPEED * 20.0;
    let saved = WALK_SPEED * (WALK_SAVED_MAX.as_secs_f32() + WALK_AHEAD_MAX.as_secs_f32());
    assert!(pace(&mut scene, ada, 3.0) < (honest + saved) * 1.051);
    scene.grant(ada, item::BOOTS, 1);
    scene.call(ada, "equip", (item::BOOTS,)).unwrap();
    assert_eq!(pace(&mut scene, ada, 1.25), honest * 1.25);
}

#[test]
fn neither_standing_still_nor_reconnecting_earns_a_sprint() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    scene.wait(30_000);
    for dx in [2.0, -2.0, 2.0, -2.0] {
        step(&mut scene, ada, dx, 0.0).unwrap();
    }
    assert_refused(step(&mut scene, ada, 1.25, 0.0), "cannot walk that fast");
    scene.world.disconnect(ada.connection).unwrap();
    scene.world.connect(ada.identity).unwrap();
    assert_refused(step(&mut scene, ada, 1.25, 0.0), "cannot walk that fast");
}

#[test]
fn teleports_and_numbers_that_are_no_place_are_refused() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    for dx in [2.1, 100.0, f32::MAX] {
        assert_refused(step(&mut scene, ada, dx, 0.0), "too far for one step");
    }
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        assert_refused(step(&mut scene, ada, bad, 0.0), "not a place");
        assert_refused(step(&mut scene, ada, 0.0, bad), "not a place");
    }
    assert_eq!(scene.place(ada), Some(tile(0, 0).middle()));
}

#[test]
fn walls_water_and_cliffs_cannot_be_jumped_or_slipped_between() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    scene.wait(2000);
    scene.set_land(tile(1, 0), ground::GRASS, 2, true);
    scene.set_land(tile(0, 1), ground::GRASS, 2, true);
    scene.set_land(tile(-1, 0), ground::WATER, 0, false);
    scene.set_land(tile(0, -1), ground::DIRT, 4, false);
    assert_refused(step(&mut scene, ada, 2.0, 0.0), "in the way");
    assert_refused(step(&mut scene, ada, 1.0, 1.0), "in the way");
    assert_refused(step(&mut scene, ada, -2.0, 0.0), "cannot swim");
    assert_refused(step(&mut scene, ada, 0.0, -2.0), "too steep");
    scene.set_land(tile(0, -1), ground::DIRT, 3, false);
    step(&mut scene, ada, 0.0, -2.0).unwrap();
}

#[test]
fn a_line_is_checked_in_every_tile_that_it_crosses() {
    let rng = Rng::new(2);
    for case in 0..5000 {
        let point = || Place { space: 0, x: rng.fraction() * 3.0, y: rng.fraction() * 3.0 };
        let (from, to, mut checked) = (point(), point(), vec![]);
        let open = Land { ground: ground::GRASS, height: 1, is_blocked: false };
        let outcome = check_line(from, to, |tile| {
            checked.push(tile);
            Some(open)
        });
        assert_eq!(outcome, Ok(()));
        for share in (0..100).map(|it| it as f32 / 100.0) {
            let (x, y) = (from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share);
            let crossed = Place { x, y, ..from }.tile();
            assert!(crossed == from.tile() || checked.contains(&crossed), "case {case}");
        }
    }
}

#[test]
fn only_the_unhurt_return_to_town() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    scene.set_health(ada, HEALTH_MAX - 1);
    assert_refused(scene.call(ada, "return_to_town", ()), "too hurt");
    scene.act(ada, "return_to_town", ()).unwrap();
    assert!(scene.place(ada).unwrap().is_in_town());
}
