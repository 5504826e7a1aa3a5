//! The circles move, and the box holds them.

use circles::{BOX_SIDE, CIRCLES_MAX, Circle, module};
use worldkeep_module::prelude::*;
use worldkeep_testkit::{TestWorld, player};

#[test]
fn circles_turn_at_the_walls_and_keep_their_speed() -> Result<()> {
    let mut world = TestWorld::new(module());
    world.call(player(1), "add_circles", (600u32,))?;
    let before = world.rows::<Circle>();
    world.advance(Duration::from_secs(30))?;
    let after = world.rows::<Circle>();
    assert_eq!(after.len(), 600);
    for (old, new) in before.iter().zip(&after) {
        let inside = new.radius..=BOX_SIDE - new.radius;
        assert!(inside.contains(&new.x) && inside.contains(&new.y), "{new:?}");
        assert_ne!((old.x, old.y), (new.x, new.y));
        assert_eq!((old.vx.abs(), old.vy.abs()), (new.vx.abs(), new.vy.abs()));
    }
    assert!(before.iter().zip(&after).any(|(old, new)| old.vx != new.vx));
    Ok(())
}

#[test]
fn the_box_takes_only_so_many() -> Result<()> {
    let mut world = TestWorld::new(module());
    world.call(player(1), "add_circles", (CIRCLES_MAX - 1,))?;
    let refusal = world.call(player(1), "add_circles", (u32::MAX,)).unwrap_err();
    assert!(refusal.to_string().ends_with("room for 1 more"), "{refusal}");
    world.call(player(1), "add_circles", (1u32,))
}
