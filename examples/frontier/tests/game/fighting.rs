//! Combat between players, and the lives of monsters.

use crate::scene::*;

/// Makes the world's only monster, with its lair on a tile.
fn summon(scene: &mut Scene, kind: u8, at: Tile) {
    scene.world.call_as_owner("set_monsters", (1u32,)).unwrap();
    scene.edit(move |ctx| {
        let (place @ Place { space, x, y }, entity) = (at.middle(), 0);
        let health = ctx.db.monster_kind().id().get(kind)?.health;
        ctx.db.lair().insert(Lair { entity, place, empty_until: ctx.time })?;
        ctx.db.monster().insert(Monster { entity, space, kind, x, y, dx: 0, dy: 0, health })?;
        Ok(())
    });
}

#[test]
fn weapons_armour_and_food_change_a_fight() {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    assert_refused(scene.call(bob, "eat", (item::BERRIES,)), "not hurt");
    scene.act(ada, "attack_player", (bob.entity,)).unwrap();
    assert_refused(scene.call(ada, "attack_player", (bob.entity,)), "not ready");
    for (hero, item) in [(ada, item::SWORD), (bob, item::JERKIN)] {
        scene.grant(hero, item, 1);
        scene.call(hero, "equip", (item,)).unwrap();
        scene.act(ada, "attack_player", (bob.entity,)).unwrap();
    }
    let blows: Vec<_> = scene.world.events::<Hit>().iter().map(|it| it.damage).collect();
    assert_eq!(blows, [5, 20, 16]);
    assert_eq!(scene.health(bob), 100 - 41 + 2 * HEALTH_PER_S);
    scene.call(bob, "eat", (item::BERRIES,)).unwrap();
    assert_eq!((scene.health(bob), scene.holds(bob, item::BERRIES)), (76, 2));
}

#[test]
fn distance_walls_and_the_truce_stop_blows() {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    scene.set_land(tile(1, 0), ground::GRASS, 2, true);
    let in_town = Place { space: OUTDOORS, x: TOWN, y: TOWN };
    for (place, reason) in [
        (tile(0, 4).middle(), "out of reach"),
        (tile(2, 0).middle(), "in the way"),
        (in_town, "cannot fight"),
    ] {
        scene.put(bob, place);
        assert_refused(scene.act(ada, "attack_player", (bob.entity,)), reason);
    }
}

#[test]
fn the_dead_drop_their_pack_and_can_only_respawn() {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    assert_refused(scene.call(bob, "respawn", ()), "not dead");
    scene.set_health(bob, BARE_ATTACK);
    scene.call(ada, "attack_player", (bob.entity,)).unwrap();
    let pile = scene.world.rows::<Loot>().remove(0);
    assert_eq!((&pile.stacks[..], scene.pack(bob)), (&WELCOME_GIFT[..], vec![]));

    scene.world.disconnect(bob.connection).unwrap();
    scene.wait(5000);
    scene.world.connect(bob.identity).unwrap();
    assert_refused(scene.call(bob, "pick_up", (pile.entity,)), "you are dead");
    assert_refused(scene.call(bob, "walk", (pile.x, pile.y)), "you are dead");
    scene.call(bob, "respawn", ()).unwrap();
    let at = scene.place(bob).unwrap();
    assert!(at.is_in_town() && scene.health(bob) == HEALTH_MAX);
    scene.act(bob, "walk", (at.x + 0.1, at.y)).unwrap();
    scene.audit().unwrap();
}

#[test]
fn a_wolf_chases_bites_and_gives_up() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    summon(&mut scene, species::WOLF, tile(4, 0));
    scene.set_land(tile(2, 0), ground::GRASS, 2, true);
    scene.wait(8000);
    let bites = scene.world.events::<Hit>();
    assert!((3..=8).contains(&bites.len()), "{} bites", bites.len());
    assert!(bites.iter().all(|it| it.victim == Fighter::Player(ada.entity) && it.damage == 9));
    scene.put(ada, tile(-20, 0).middle());
    scene.wait(300);
    assert_eq!(scene.world.rows::<Hunt>(), []);
}

#[test]
fn a_slime_fights_only_back_leaves_loot_and_is_born_again() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    summon(&mut scene, species::SLIME, tile(1, 0));
    scene.wait(6000);
    assert_eq!(scene.world.events::<Hit>(), []);
    scene.put(ada, scene.world.rows::<Monster>()[0].place());
    (0..3).for_each(|_| scene.act(ada, "attack_monster", (0u32,)).unwrap());
    assert!(scene.health(ada) < HEALTH_MAX);
    assert_eq!(count_of(&scene.world.rows::<Loot>()[0].stacks, item::GOLD), 3);
    scene.world.advance(REBORN_AFTER).unwrap();
    assert_refused(scene.call(ada, "attack_monster", (0u32,)), "gone");
    scene.wait(2000);
    assert_eq!(scene.world.rows::<Monster>().len(), 1);
    scene.audit().unwrap();
}

#[test]
fn monsters_wander_and_never_into_water_trees_or_town() {
    let mut scene = Scene::new();
    scene.world.call_as_owner("set_monsters", (300u32,)).unwrap();
    scene.wait(2000);
    let (first, chunks) = (scene.world.rows::<Monster>(), scene.world.rows::<Chunk>());
    for _ in 0..200 {
        scene.wait(150);
        for at in scene.world.rows::<Monster>().iter().map(Monster::place) {
            let chunk = chunks.iter().find(|it| Some(it.id) == at.tile().chunk()).unwrap();
            assert_eq!(
                (chunk.land(at.tile()).obstacle(), at.is_in_town()),
                (None, false),
                "{at:?}"
            );
        }
    }
    let last = scene.world.rows::<Monster>();
    let moved = first.iter().zip(&last).filter(|(a, b)| a.place().distance(b.place()) > 1.0);
    assert!(moved.count() > 200);
}
