//! Two steps, one swap, and nothing moved by a trade that ends any other way.

use crate::scene::*;

/// Ada offers 5 wood for Bob's 4 gold, and has accepted.
fn half_agreed() -> (Scene, Hero, Hero, u32) {
    let mut scene = Scene::new();
    let (ada, bob) = (scene.hero(), scene.hero());
    scene.grant(ada, item::WOOD, 5);
    scene.call(ada, "propose_trade", (bob.entity,)).unwrap();
    let trade = scene.world.rows::<Trade>()[0].id;
    scene.call(ada, "set_offer", (trade, vec![stack(item::WOOD, 5)])).unwrap();
    scene.call(bob, "set_offer", (trade, vec![stack(item::GOLD, 4)])).unwrap();
    scene.call(ada, "accept_trade", (trade, 2u32)).unwrap();
    (scene, ada, bob, trade)
}

fn wealth(scene: &Scene, hero: Hero) -> [u64; 2] {
    [item::WOOD, item::GOLD].map(|item| scene.holds(hero, item))
}

#[test]
fn the_second_acceptance_swaps_once() {
    let (mut scene, ada, bob, trade) = half_agreed();
    let eve = scene.hero();
    assert_refused(scene.call(eve, "accept_trade", (trade, 2u32)), "over");
    assert_refused(scene.call(eve, "propose_trade", (ada.entity,)), "already trading");
    assert_refused(scene.call(eve, "propose_trade", (eve.entity,)), "yourself");
    assert_eq!(wealth(&scene, ada), [5, 10]);
    scene.call(bob, "accept_trade", (trade, 2u32)).unwrap();
    assert_refused(scene.call(bob, "accept_trade", (trade, 2u32)), "over");
    assert_eq!([wealth(&scene, ada), wealth(&scene, bob)], [[0, 14], [5, 6]]);
}

#[test]
fn changing_an_offer_clears_acceptance_and_voids_one_on_its_way() {
    let (mut scene, ada, bob, trade) = half_agreed();
    scene.call(bob, "set_offer", (trade, vec![stack(item::GOLD, 1)])).unwrap();
    scene.call(bob, "accept_trade", (trade, 3u32)).unwrap();
    assert_refused(scene.call(ada, "accept_trade", (trade, 2u32)), "has changed");
    assert_eq!(wealth(&scene, ada), [5, 10]);
    scene.call(ada, "accept_trade", (trade, 3u32)).unwrap();
    assert_eq!(wealth(&scene, ada), [0, 11]);
}

#[test]
fn a_swap_that_cannot_finish_moves_nothing() {
    let (mut scene, ada, bob, trade) = half_agreed();
    scene.put(bob, tile(7, 7).middle());
    assert_refused(scene.call(bob, "accept_trade", (trade, 2u32)), "too far apart");
    scene.put(bob, tile(0, 0).middle());
    scene.grant(bob, item::CLUB, 22);
    assert_refused(scene.call(bob, "accept_trade", (trade, 2u32)), "no room");
    scene.act(bob, "drop_items", (item::CLUB, 1u32)).unwrap();
    scene.act(ada, "drop_items", (item::WOOD, 1u32)).unwrap();
    assert_refused(scene.call(bob, "accept_trade", (trade, 2u32)), "no longer there");
    assert_eq!([wealth(&scene, ada), wealth(&scene, bob)], [[4, 10], [0, 10]]);
}

#[test]
fn death_absence_cancelling_and_time_each_end_a_trade() {
    type Ending = fn(&mut Scene, Hero, Hero, u32) -> Result<()>;
    let endings: [Ending; 5] = [
        |scene, ada, bob, _| {
            scene.set_health(ada, 1);
            scene.call(bob, "attack_player", (ada.entity,))
        },
        |scene, ada, _, _| scene.world.disconnect(ada.connection),
        |scene, ada, _, _| scene.call(ada, "leave", ()),
        |scene, ada, _, trade| scene.call(ada, "cancel_trade", (trade,)),
        |scene, _, _, _| scene.world.advance(TRADE_LASTS),
    ];
    for end in endings {
        let (mut scene, ada, bob, trade) = half_agreed();
        end(&mut scene, ada, bob, trade).unwrap();
        assert_refused(scene.call(bob, "accept_trade", (trade, 2u32)), "over");
        assert_eq!(wealth(&scene, bob), [0, 10]);
        scene.audit().unwrap();
    }
}

#[test]
fn an_ignored_proposal_does_not_keep_a_player_from_trading() {
    let mut scene = Scene::new();
    let (ada, bob, eve) = (scene.hero(), scene.hero(), scene.hero());
    scene.call(eve, "propose_trade", (ada.entity,)).unwrap();
    scene.call(ada, "propose_trade", (bob.entity,)).unwrap();
    let trades = scene.world.rows::<Trade>();
    let pairs: Vec<_> = trades.iter().map(|it| (it.proposer, it.partner)).collect();
    assert_eq!(pairs, [(ada.identity, bob.identity)]);
}
