//! A random game, in which the audit always passes until an item is copied behind its back.

use std::collections::BTreeSet;

use worldkeep_module::{Rng, Row};

use crate::scene::*;

const SEEDS: u64 = 3;
const TURNS: u32 = 6000;

/// One of a table's rows that are about, if there is one.
fn any<T: Row + Clone>(scene: &Scene, rng: &Rng) -> Result<T> {
    Ok(rng.pick(&scene.world.rows::<T>()).cloned().ok_or("there is none")?)
}

/// Tries one thing, which may well be refused, and gives its name if it was not.
fn take_turn(
    scene: &mut Scene,
    rng: &Rng,
    heroes: &mut [Hero],
    sites: &[u32],
) -> Result<&'static str> {
    let (seat, other) = (rng.below(heroes.len() as u32) as usize, *rng.pick(heroes).unwrap());
    let hero = heroes[seat];
    let held = rng.pick(&scene.pack(hero)).copied().unwrap_or(stack(item::GOLD, 1));
    let (item, count) = (held.item, rng.below(held.count.min(20) + 2));
    let at = tile(rng.between(-2, 2), rng.between(-2, 2));
    let any_item = 1 + rng.below(item::BOOTS.into()) as u8;
    macro_rules! call {
        ($reducer:literal $(, $argument:expr)*) => {{
            let arguments = ($($argument,)*);
            scene.call(hero, $reducer, arguments).map(|()| $reducer)
        }};
    }
    match rng.below(24) {
        0 => scene.world.call_as_owner("grant", (hero.entity, any_item, 4u32)).map(|()| "grant"),
        1 => call!("gather", *rng.pick(sites).unwrap()),
        2 => call!("craft", any_item),
        3 => call!("equip", item),
        4 => call!("unequip", *rng.pick(&[Slot::Tool, Slot::Armour, Slot::Feet]).unwrap()),
        5 => call!("eat", item::BERRIES),
        6 => call!("drop_items", item, count),
        7 => call!("pick_up", any::<Loot>(scene, rng)?.entity),
        8 => scene.build(hero, 1 + rng.below(3) as u8, at).map(|_| "build"),
        9 if rng.chance(0.3) => call!("demolish", any::<Building>(scene, rng)?.entity),
        10 => call!("befriend", other.entity),
        11 => call!("deposit", any::<Chest>(scene, rng)?.entity, item, count),
        12 => {
            let chest = any::<Chest>(scene, rng)?;
            let wanted = rng.pick(&chest.stacks).ok_or("it is empty")?;
            call!("withdraw", chest.entity, wanted.item, rng.below(wanted.count + 2))
        }
        13 => call!("propose_trade", other.entity),
        14 => call!("set_offer", any::<Trade>(scene, rng)?.id, vec![stack(item, count)]),
        15..=17 => {
            let trade = any::<Trade>(scene, rng)?;
            call!("accept_trade", trade.id, trade.revision)?;
            let is_open = scene.world.rows::<Trade>().iter().any(|it| it.id == trade.id);
            Ok(if is_open { "accept_trade" } else { "swap" })
        }
        18 => call!(
            "shape",
            *rng.pick(&[Shaping::Dig, Shaping::Raise, Shaping::Pave]).unwrap(),
            at.x,
            at.y
        ),
        19 => {
            scene.set_health(other, scene.health(other).min(30));
            call!("attack_player", other.entity)
        }
        20 => {
            let monster = any::<Monster>(scene, rng)?;
            scene.put(hero, monster.place());
            let outcome = call!("attack_monster", monster.entity);
            scene.put(hero, tile(0, 0).middle());
            outcome
        }
        21 => {
            call!("respawn")?;
            scene.put(hero, tile(0, 0).middle());
            Ok("respawn")
        }
        22 if rng.chance(0.1) => {
            scene.world.disconnect(hero.connection).unwrap();
            heroes[seat].connection = scene.world.connect(hero.identity).unwrap();
            Ok("reconnect")
        }
        23 if rng.chance(0.05) => {
            call!("leave").unwrap();
            heroes[seat] = scene.hero();
            Ok("leave")
        }
        _ => bail!("a turn of rest"),
    }
}

fn play(seed: u64, turns: u32, done: &mut BTreeSet<&str>) -> Scene {
    let (mut scene, rng) = (Scene::with_seed(seed), Rng::new(seed));
    scene.world.call_as_owner("set_monsters", (4u32,)).unwrap();
    let sites =
        [(resource::OAK, 3), (resource::BOULDER, -3)].map(|(it, dx)| scene.plant(it, tile(dx, 0)));
    let mut heroes = [(); 5].map(|()| scene.hero());
    for turn in 0..turns {
        scene.wait(rng.below(100).into());
        if let Ok(deed) = take_turn(&mut scene, &rng, &mut heroes, &sites) {
            done.insert(deed);
            scene.audit().unwrap_or_else(|why| panic!("seed {seed}, turn {turn}, {deed}: {why}"));
        }
        if turn == turns / 2 {
            scene.world.publish(module()).unwrap();
        }
    }
    scene
}

#[test]
fn items_and_gold_are_conserved_through_a_random_game() {
    let (mut done, mut flows) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..SEEDS {
        let scene = play(seed, TURNS, &mut done);
        flows.extend(scene.world.rows::<Ledger>().iter().map(|line| line.flow as u8));
    }
    assert_eq!(done.len(), 23, "the game only did {done:?}");
    assert_eq!(flows.len(), Flow::Abandoned as usize + 1, "it only used flows {flows:?}");
}

#[test]
fn the_audit_names_an_item_that_is_copied_or_lost_wherever_it_is() {
    type Fault = fn(&Context) -> Result<()>;
    let faults: [(Fault, &str); 4] = [
        (
            |ctx| {
                let mut pack = ctx.db.inventory().iter().first().unwrap();
                pack.stacks.push(stack(item::GOLD, 7));
                ctx.db.inventory().entity().update(&pack)
            },
            "gold +7 (",
        ),
        (
            |ctx| {
                let stacks = vec![stack(item::SWORD, 1)];
                ctx.db
                    .chest()
                    .insert(Chest { entity: u32::MAX, health_needed: 0, stacks })
                    .map(drop)
            },
            "sword +1 (",
        ),
        (
            |ctx| {
                let pile = ctx.db.loot().iter().first().unwrap();
                ctx.db.loot().insert(Loot { entity: 0, ..pile }).map(drop)
            },
            " +",
        ),
        (|ctx| Ok(_ = ctx.db.loot().clear()), " -"),
    ];
    for (plant, named) in faults {
        let mut scene = play(1, 500, &mut BTreeSet::new());
        scene.audit().unwrap();
        scene.edit(plant);
        assert_refused(scene.audit(), named);
    }
}
