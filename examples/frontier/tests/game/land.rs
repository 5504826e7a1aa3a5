//! The world that the seed makes, and what players do to it.

use std::collections::HashSet;

use crate::scene::*;

#[test]
fn the_land_comes_from_the_seed_and_its_ground_decides_what_is_on_it() {
    let made = |seed| {
        let mut world = TestWorld::with_seed(module(), seed);
        world.call_as_owner("set_rings", (8u8,)).unwrap();
        world.call_as_owner("set_monsters", (600u32,)).unwrap();
        world.advance(Duration::from_secs(5)).unwrap();
        world
    };
    let (world, other) = (made(1), made(2));
    assert_eq!(world.rows::<Chunk>().len(), 16 * 16);
    assert_eq!(world.rows::<Chunk>(), other.rows());
    assert_eq!(world.rows::<Resource>(), other.rows());
    assert_eq!(world.rows::<Monster>().len(), 600);

    let chunks = world.rows::<Chunk>();
    let land = |at: Tile| chunks.iter().find(|it| Some(it.id) == at.chunk()).unwrap().land(at);
    let (resources, species) = (world.rows::<ResourceKind>(), world.rows::<MonsterKind>());
    let mut kinds = HashSet::new();
    for resource in world.rows::<Resource>() {
        let (land, kind) = (land(resource.place().tile()), &resources[resource.kind as usize - 1]);
        assert!(land.is_blocked && kind.habitats.iter().any(|it| it.ground == land.ground));
        kinds.insert(kind.name.clone());
    }
    for Lair { entity, place, .. } in world.rows() {
        let monster = world.read(move |db| db.monster().entity().get(entity)).unwrap();
        let kind = &species[monster.kind as usize - 1];
        assert!(kind.grounds.contains(&land(place.tile()).ground));
        kinds.insert(kind.name.clone());
    }
    assert_eq!(kinds.len(), resources.len() + species.len(), "only {kinds:?}");
}

#[test]
fn a_newcomer_has_everything_close_by() {
    let mut scene = Scene::new();
    scene.world.call_as_owner("set_monsters", (100u32,)).unwrap();
    scene.wait(2100);
    let ada = scene.newcomer();
    assert!(scene.place(ada).unwrap().is_in_town());
    for kind in [resource::OAK, resource::BOULDER, resource::BUSH] {
        let near = |it: &Resource| it.kind == kind && it.place().distance_from_town() < 14.0;
        assert!(scene.world.rows().into_iter().filter(near).count() >= 3, "too few of {kind}");
    }
    let mut monsters = scene.world.rows::<Monster>();
    monsters.retain(|it| it.place().distance_from_town() < 20.0);
    assert!(monsters.len() >= 10 && monsters.iter().all(|it| it.kind == species::SLIME));
    assert_eq!(scene.land(Tile { space: OUTDOORS, x: 522, y: 505 }).ground, ground::WATER);
}

#[test]
fn ground_is_dug_flooded_raised_and_paved() {
    let mut scene = Scene::new();
    let (ada, at) = (scene.hero(), tile(1, 0));
    let shape = |scene: &mut Scene, how| {
        scene
            .act(ada, "shape", (how, at.x, at.y))
            .map(|()| scene.land(at))
            .map(|it| (it.ground, it.height))
    };
    assert_refused(shape(&mut scene, Shaping::Raise).map(drop), "not enough earth");
    assert_eq!(shape(&mut scene, Shaping::Dig), Ok((ground::DIRT, 1)));
    assert_eq!(shape(&mut scene, Shaping::Dig), Ok((ground::WATER, 0)));
    assert_refused(shape(&mut scene, Shaping::Dig).map(drop), "under water");
    assert_eq!(shape(&mut scene, Shaping::Raise), Ok((ground::DIRT, 1)));
    scene.grant(ada, item::STONE, 1);
    assert_eq!(shape(&mut scene, Shaping::Pave), Ok((ground::PAVED, 1)));
    assert_eq!([item::EARTH, item::STONE].map(|it| scene.holds(ada, it)), [1, 0]);
    for (x, y) in [(FIELD + 4, FIELD), (i32::MAX, i32::MIN), (-1, -1)] {
        assert_refused(scene.act(ada, "shape", (Shaping::Dig, x, y)), "out of reach");
    }
    scene.audit().unwrap();
}
