//! Coming and going, and chat.

use crate::scene::*;

#[test]
fn a_player_leaves_the_map_with_their_last_connection_and_returns_to_the_same_place() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    let second_tab = scene.world.connect(ada.identity).unwrap();
    scene.world.disconnect(ada.connection).unwrap();
    assert!(scene.place(ada).is_some());
    scene.world.disconnect(second_tab).unwrap();
    assert_eq!(scene.place(ada), None);
    scene.world.connect(ada.identity).unwrap();
    scene.call(ada, "join", ("Ada".to_owned(),)).unwrap();
    assert_eq!(scene.place(ada), Some(tile(0, 0).middle()));
    assert_eq!(scene.pack(ada), WELCOME_GIFT);
}

#[test]
fn those_who_stay_away_are_forgotten_with_every_row_of_theirs() {
    let mut scene = Scene::new();
    scene.world.call_as_owner("set_forget_after", (1u32,)).unwrap();
    let (ada, bob) = (scene.hero(), scene.hero());
    scene.call(ada, "befriend", (bob.entity,)).unwrap();
    scene.call(bob, "befriend", (ada.entity,)).unwrap();
    scene.build(ada, structure::BANNER, tile(1, 1)).unwrap();
    let house = scene.build(ada, structure::HOUSE, tile(2, 0)).unwrap();
    [ada, bob].into_iter().for_each(|it| scene.call(it, "enter_house", (house,)).unwrap());
    let chest = scene.build(ada, structure::CHEST, Tile { x: 3, ..door_of(house) }).unwrap();
    scene.call(ada, "deposit", (chest, item::GOLD, 2u32)).unwrap();
    scene.grant(ada, item::CLUB, 1);
    scene.call(ada, "equip", (item::CLUB,)).unwrap();
    scene.grant(ada, item::WOOD, 3);
    scene.call(ada, "craft", (item::CLUB,)).unwrap();

    scene.world.disconnect(ada.connection).unwrap();
    scene.world.disconnect(bob.connection).unwrap();
    scene.world.connect(bob.identity).unwrap();
    scene.wait(5000);
    assert_eq!(scene.place(bob), Some(tile(0, 0).middle()));
    scene.call(bob, "leave", ()).unwrap();
    let rows_left = scene.world.read(|db| {
        [
            db.player().count() + db.look().count() + db.health().count() + db.vitals().count(),
            db.position().count() + db.walker().count() + db.absence().count(),
            db.inventory().count() + db.craft_job().count() + db.friendship().count(),
            db.building().count() + db.chest().count() + db.claim().count(),
            db.countdown().count() + db.doorstep().count() + db.loot().count(),
        ]
    });
    assert_eq!(rows_left, [0; 5]);
    scene.audit().unwrap();
}

#[test]
fn a_visit_with_no_connection_ends() {
    let mut scene = Scene::new();
    scene.world.call(worldkeep_testkit::player(9), "join", ("Curl".to_owned(),)).unwrap();
    assert_eq!(scene.world.rows::<Position>().len(), 1);
    scene.world.advance(VISIT).unwrap();
    assert_eq!(scene.world.rows::<Position>(), []);
}

#[test]
fn speech_is_placed_paced_and_plain() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    scene.call(ada, "say", (" héllo ".to_owned(),)).unwrap();
    assert_refused(scene.call(ada, "say", ("again".to_owned(),)), "too fast");
    let Place { space, x, y } = tile(0, 0).middle();
    let said = Speech { space, x, y, speaker: ada.entity, text: "héllo".into() };
    assert_eq!(scene.world.events::<Speech>(), [said]);
    for reducer in ["say", "join"] {
        for (text, reason) in [(" ", "1 to"), (&"a".repeat(201), "1 to"), ("\x1b[2J", "control")] {
            assert_refused(scene.act(ada, reducer, (text.to_owned(),)), reason);
        }
    }
}

#[test]
fn a_hurt_player_who_quits_stays_within_reach_for_a_while() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    scene.set_health(ada, 1);
    scene.world.disconnect(ada.connection).unwrap();
    assert!(scene.place(ada).is_some());
    scene.world.advance(LINGER).unwrap();
    assert_eq!(scene.place(ada), None);
}

#[test]
fn leaving_and_joining_again_is_no_way_to_collect_gifts() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    scene.call(ada, "leave", ()).unwrap();
    assert_refused(scene.call(ada, "join", ("Ada".to_owned(),)), "only just left");
    scene.world.advance(FAREWELL).unwrap();
    scene.call(ada, "join", ("Ada".to_owned(),)).unwrap();
}
