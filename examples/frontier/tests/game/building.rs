//! Buildings, houses, claims and chests.

use crate::scene::*;

#[test]
fn a_building_needs_its_cost_and_a_free_tile_which_it_then_blocks() {
    let mut scene = Scene::new();
    let (ada, bob, townie) = (scene.hero(), scene.hero(), scene.newcomer());
    assert_refused(
        scene.act(ada, "build", (structure::WALL, FIELD + 1, FIELD)),
        "not enough plank",
    );
    let wall = scene.build(ada, structure::WALL, tile(1, 0)).unwrap();
    assert_refused(scene.call(bob, "walk", (FIELD as f32 + 1.1, FIELD as f32 + 0.5)), "in the way");
    scene.set_land(tile(-1, 0), ground::WATER, 0, false);
    for (dx, reason) in [(1, "already there"), (0, "standing"), (-1, "water"), (4, "out of reach")]
    {
        assert_refused(scene.build(ada, structure::WALL, tile(dx, 0)).map(drop), reason);
    }
    let in_town = scene.place(townie).unwrap().tile();
    assert_refused(scene.build(townie, structure::WALL, in_town).map(drop), "town square");
    assert_refused(scene.call(bob, "demolish", (wall,)), "not yours");
    scene.call(ada, "demolish", (wall,)).unwrap();
    assert!(!scene.land(tile(1, 0)).is_blocked);
}

#[test]
fn a_house_has_a_space_of_its_own() {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    let house = scene.build(ada, structure::HOUSE, tile(2, 0)).unwrap();
    let door = door_of(house);
    for hero in [ada, bob] {
        scene.call(hero, "enter_house", (house,)).unwrap();
        assert_eq!(scene.place(hero), Some(door.middle()));
    }
    assert_refused(scene.act(ada, "walk", (4.5f32, 7.1f32)), "no further");
    let corner = Tile { y: door.y - 2, ..door };
    assert_refused(scene.build(bob, structure::CHEST, corner).map(drop), "belongs to Hero 1");
    assert_refused(scene.build(ada, structure::HOUSE, corner).map(drop), "does not fit");
    let chest = scene.build(ada, structure::CHEST, corner).unwrap();

    scene.call(ada, "exit_house", ()).unwrap();
    assert_eq!(scene.place(ada), Some(tile(0, 0).middle()));
    assert_refused(scene.call(ada, "open_chest", (chest,)), "out of reach");
    assert_refused(scene.call(ada, "demolish", (house,)), "clear out");
    scene.call(ada, "enter_house", (house,)).unwrap();
    scene.call(ada, "demolish", (chest,)).unwrap();
    scene.call(ada, "exit_house", ()).unwrap();
    scene.call(ada, "demolish", (house,)).unwrap();
    assert_eq!(scene.place(bob), Some(tile(0, 0).middle()));
    assert!(scene.world.rows::<Chunk>().iter().all(|it| it.space == OUTDOORS));
}

#[test]
fn a_claim_keeps_out_those_whom_its_owner_does_not_allow() {
    use Allowed::*;
    let mut scene = Scene::new();
    let (ada, bob, oak) = (scene.hero(), scene.hero(), scene.plant(resource::OAK, tile(-2, 0)));
    let claim = scene.build(ada, structure::BANNER, tile(1, 0)).unwrap();
    let house = scene.build(ada, structure::HOUSE, tile(2, 0)).unwrap();
    assert_refused(scene.build(ada, structure::BANNER, tile(0, 2)).map(drop), "another claim");
    let rights = |scene: &mut Scene| {
        let dig = scene.act(bob, "shape", (Shaping::Dig, FIELD, FIELD - 2));
        let (gather, enter) =
            (scene.act(bob, "gather", (oak,)), scene.act(bob, "enter_house", (house,)));
        _ = scene.call(bob, "exit_house", ());
        [dig, gather, enter]
            .map(|it| it.inspect_err(|why| assert_refused(Err(why.clone()), "belongs")).is_ok())
    };
    assert_eq!(rights(&mut scene), [false; 3]);
    assert_refused(scene.call(bob, "set_permissions", (claim, Anyone, Anyone, Anyone)), "not your");
    scene.call(ada, "set_permissions", (claim, Friends, Anyone, Owner)).unwrap();
    assert_eq!(rights(&mut scene), [false, true, false]);
    scene.call(ada, "befriend", (bob.entity,)).unwrap();
    assert_eq!(rights(&mut scene), [true, true, false]);
    scene.call(ada, "demolish", (claim,)).unwrap();
    assert_eq!(rights(&mut scene), [true; 3]);
}

#[test]
fn a_chest_opens_for_its_owners_friends_who_are_well_enough() {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    let chest = scene.build(ada, structure::CHEST, tile(2, 0)).unwrap();
    scene.call(ada, "deposit", (chest, item::GOLD, 10u32)).unwrap();
    scene.call(bob, "befriend", (ada.entity,)).unwrap();
    assert_refused(scene.call(bob, "open_chest", (chest,)), "only its owner's friends");
    assert_refused(
        scene.call(bob, "withdraw", (chest, item::GOLD, 1u32)),
        "only its owner's friends",
    );
    assert_refused(scene.call(bob, "set_chest_health", (chest, 0u16)), "not your chest");

    scene.call(ada, "befriend", (bob.entity,)).unwrap();
    scene.call(ada, "set_chest_health", (chest, 60u16)).unwrap();
    scene.set_health(bob, 59);
    assert_refused(scene.call(bob, "open_chest", (chest,)), "takes 60 health");
    scene.set_health(bob, 60);
    scene.call(bob, "open_chest", (chest,)).unwrap();
    scene.call(bob, "withdraw", (chest, item::GOLD, 7u32)).unwrap();
    assert_refused(
        scene.call(ada, "withdraw", (chest, item::GOLD, 7u32)),
        "not enough gold: 3 of 7",
    );

    scene.wait(1000);
    assert_eq!(scene.world.rows::<OpenedChest>().len(), 1);
    scene.put(bob, tile(-3, 0).middle());
    scene.wait(1000);
    assert_eq!(scene.world.rows::<OpenedChest>(), []);
    scene.call(ada, "demolish", (chest,)).unwrap();
    assert_eq!(scene.world.rows::<Loot>()[0].stacks, [stack(item::GOLD, 3)]);
    scene.audit().unwrap();
}

#[test]
fn a_landlord_cannot_rob_a_chest_by_pulling_it_down() {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    scene.build(ada, structure::BANNER, tile(1, 0)).unwrap();
    scene.call(ada, "befriend", (bob.entity,)).unwrap();
    let chest = scene.build(bob, structure::CHEST, tile(2, 0)).unwrap();
    scene.call(bob, "deposit", (chest, item::GOLD, 1u32)).unwrap();
    assert_refused(scene.call(ada, "demolish", (chest,)), "must empty it");
    scene.call(bob, "withdraw", (chest, item::GOLD, 1u32)).unwrap();
    scene.call(ada, "demolish", (chest,)).unwrap();
}

#[test]
fn the_roads_out_of_town_cannot_be_blocked() {
    let mut scene = Scene::new();
    let (ada, road) = (scene.hero(), Tile { x: TOWN as i32, ..tile(0, 0) });
    scene.put(ada, Tile { x: road.x + 1, ..road }.middle());
    assert_refused(scene.build(ada, structure::WALL, road).map(drop), "roads");
    assert_refused(scene.act(ada, "shape", (Shaping::Dig, road.x, road.y)), "roads");
}
