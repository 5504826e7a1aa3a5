//! Gathering, stacks, crafting, equipment and loot.

use crate::scene::*;

#[test]
fn a_felled_tree_opens_its_tile_and_waits_for_the_agent() {
    let mut scene = Scene::new();
    let (ada, oak) = (scene.hero(), scene.plant(resource::OAK, tile(2, 0)));
    (0..3).for_each(|_| scene.act(ada, "gather", (oak,)).unwrap());
    assert_eq!(scene.holds(ada, item::WOOD), 3);
    scene.wait(60_000);
    assert!(!scene.land(tile(2, 0)).is_blocked);
    assert_refused(scene.act(ada, "gather", (oak,)), "nothing is left");
    assert_refused(scene.build(ada, structure::WALL, tile(2, 0)).map(drop), "grow back");
    assert_refused(scene.call(ada, "regrow_tree", (oak,)), "service");
    scene.world.call_as_owner("regrow_tree", (oak,)).unwrap();
    assert!(scene.land(tile(2, 0)).is_blocked);
    assert_refused(scene.world.call_as_owner("regrow_tree", (oak,)), "no stump");
}

#[test]
fn a_tool_takes_more_and_a_rock_comes_back_by_itself() {
    let mut scene = Scene::new();
    let (ada, rock) = (scene.hero(), scene.plant(resource::BOULDER, tile(2, 0)));
    scene.grant(ada, item::STONE_AXE, 1);
    scene.call(ada, "equip", (item::STONE_AXE,)).unwrap();
    for stone in [2, 3] {
        scene.act(ada, "gather", (rock,)).unwrap();
        assert_eq!(scene.holds(ada, item::STONE), stone);
    }
    scene.wait(30_000);
    scene.call(ada, "unequip", (Slot::Tool,)).unwrap();
    scene.act(ada, "gather", (rock,)).unwrap();
    assert_eq!([item::STONE, item::STONE_AXE].map(|it| scene.holds(ada, it)), [4, 1]);
    assert_refused(scene.call(ada, "unequip", (Slot::Tool,)), "wearing nothing");
    assert_refused(scene.call(ada, "equip", (item::STONE,)), "cannot equip");
    assert_refused(scene.call(ada, "equip", (item::SWORD,)), "not enough sword");
}

#[test]
fn reach_cooldown_and_stamina_are_enforced() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    let [near, far] = [3, 4].map(|dx| scene.plant(resource::OAK, tile(dx, 0)));
    scene.edit(move |ctx| ctx.db.resource().entity().set_column(near, Resource::REMAINING, 200));
    assert_refused(scene.call(ada, "gather", (far,)), "out of reach");
    scene.call(ada, "gather", (near,)).unwrap();
    assert_refused(scene.call(ada, "gather", (near,)), "not ready");
    // Always as early as is allowed: the slack is won once, not each time.
    for _ in 0..600 {
        scene.wait(10);
        _ = scene.call(ada, "gather", (near,));
    }
    assert_eq!(scene.holds(ada, item::WOOD), 1 + 6000 / 600);
    scene.wait(1000);
    scene.edit(move |ctx| ctx.db.vitals().entity().set_column(ada.entity, Vitals::STAMINA, 3));
    assert_refused(scene.call(ada, "gather", (near,)), "too tired");
    scene.act(ada, "gather", (near,)).unwrap();
}

#[test]
fn items_stack_until_the_pack_is_full() {
    let mut scene = Scene::new();
    let (ada, oak) = (scene.hero(), scene.plant(resource::OAK, tile(2, 0)));
    scene.grant(ada, item::WOOD, 60);
    scene.grant(ada, item::WOOD, 60);
    assert_eq!(scene.pack(ada)[2..], [stack(item::WOOD, 99), stack(item::WOOD, 21)]);
    scene.grant(ada, item::WOOD, 22 * 99 - 120);
    assert_refused(scene.act(ada, "gather", (oak,)), "no room");
    assert_refused(
        scene.world.call_as_owner("grant", (ada.entity, item::GOLD, u32::MAX)),
        "no room",
    );
    assert_refused(scene.call(ada, "grant", (ada.entity, item::GOLD, 1u32)), "owner");

    scene.call(ada, "craft", (item::PLANK,)).unwrap();
    scene.wait(1000);
    let pile = scene.world.rows::<Loot>().remove(0);
    assert_eq!(pile.stacks, [stack(item::PLANK, 2)]);
    assert_refused(scene.call(ada, "pick_up", (pile.entity,)), "no room");
    scene.audit().unwrap();
}

#[test]
fn a_recipe_takes_its_inputs_its_time_and_its_station() {
    let mut scene = Scene::new();
    let ada = scene.hero();
    assert_refused(scene.call(ada, "craft", (item::CLUB,)), "not enough wood: 0 of 3");
    assert_refused(scene.call(ada, "craft", (item::GOLD,)), "no recipe");
    scene.grant(ada, item::WOOD, 6);
    scene.call(ada, "craft", (item::CLUB,)).unwrap();
    assert_refused(scene.call(ada, "craft", (item::CLUB,)), "already making");
    scene.wait(1999);
    assert_eq!([item::WOOD, item::CLUB].map(|it| scene.holds(ada, it)), [3, 0]);
    scene.wait(1);
    assert_eq!(scene.holds(ada, item::CLUB), 1);

    scene.grant(ada, item::HIDE, 2);
    assert_refused(scene.call(ada, "craft", (item::BOOTS,)), "need a workbench");
    scene.build(ada, structure::WORKBENCH, tile(2, 0)).unwrap();
    scene.call(ada, "craft", (item::BOOTS,)).unwrap();
    scene.world.disconnect(ada.connection).unwrap();
    scene.wait(3000);
    assert_eq!(scene.holds(ada, item::BOOTS), 1);
}

#[test]
fn loot_goes_to_one_taker_or_rots() {
    let mut scene = Scene::new();
    let (ada, bob, far) = (scene.hero(), scene.hero(), scene.newcomer());
    scene.act(ada, "drop_items", (item::GOLD, 4u32)).unwrap();
    let pile = scene.world.rows::<Loot>()[0].entity;
    assert_refused(scene.call(far, "pick_up", (pile,)), "out of reach");
    scene.call(bob, "pick_up", (pile,)).unwrap();
    assert_refused(scene.call(ada, "pick_up", (pile,)), "no longer there");
    assert_eq!([ada, bob].map(|it| scene.holds(it, item::GOLD)), [6, 14]);
    scene.act(ada, "drop_items", (item::GOLD, 6u32)).unwrap();
    scene.world.advance(LOOT_LASTS).unwrap();
    scene.wait(1000);
    assert_eq!(scene.world.rows::<Loot>(), []);
    scene.audit().unwrap();
}

#[test]
fn zero_negative_and_overflowing_counts_are_refused() {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    let chest = scene.build(ada, structure::CHEST, tile(2, 0)).unwrap();
    scene.call(ada, "deposit", (chest, item::GOLD, 5u32)).unwrap();
    scene.call(ada, "propose_trade", (bob.entity,)).unwrap();
    let trade = scene.world.rows::<Trade>()[0].id;
    // A negative count reaches a reducer as the unsigned number with the same bits.
    for (count, reason) in [(0, "at least 1"), (-1, "not enough"), (i32::MIN, "not enough")] {
        let count = count.cast_unsigned();
        assert_refused(scene.call(ada, "deposit", (chest, item::GOLD, count)), reason);
        assert_refused(scene.call(ada, "withdraw", (chest, item::GOLD, count)), reason);
        assert_refused(scene.act(ada, "drop_items", (item::GOLD, count)), reason);
        let offer = vec![stack(item::GOLD, count), stack(item::GOLD, count.wrapping_neg())];
        assert_refused(scene.call(ada, "set_offer", (trade, offer)), reason);
    }
    assert!(scene.call(ada, "deposit", (chest, item::GOLD, -1i32)).is_err());
    assert_eq!(scene.holds(ada, item::GOLD), 5);
    scene.audit().unwrap();
}
