//! Collisions are elastic, and begin when this module is published over the first.

use circles_v2::{Circle, CircleAccess, module};
use worldkeep_module::prelude::*;
use worldkeep_testkit::{TestWorld, player};

#[test]
fn equal_circles_that_meet_head_on_swap_velocities_once() -> Result<()> {
    let mut world = TestWorld::new(module());
    for (x, vx) in [(500.0, 30.0), (520.0, -10.0)] {
        let circle = Circle { id: 0, x, y: 500.0, vx, vy: 0.0, radius: 4.0, hits: 0 };
        world.edit(|ctx| ctx.db.circle().insert(circle))?;
    }
    world.advance(Duration::from_secs(2))?;
    let after: Vec<_> = world.rows::<Circle>().iter().map(|c| (c.vx.round(), c.hits)).collect();
    assert_eq!(after, [(-10.0, 1), (30.0, 1)]);
    Ok(())
}

#[test]
fn a_crowded_box_keeps_its_energy() -> Result<()> {
    let energy = |world: &TestWorld| -> f64 {
        let of = |c: &Circle| f64::from(c.radius * c.radius * (c.vx * c.vx + c.vy * c.vy));
        world.rows::<Circle>().iter().map(of).sum()
    };
    let mut world = TestWorld::new(module());
    world.call(player(1), "add_circles", (3000u32,))?;
    let before = energy(&world);
    world.advance(Duration::from_secs(2))?;
    assert!(world.rows::<Circle>().iter().map(|circle| circle.hits).sum::<u32>() > 3000);
    assert!((energy(&world) / before - 1.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn the_first_versions_circles_carry_on_and_begin_to_collide() -> Result<()> {
    let mut world = TestWorld::new(circles::module());
    world.call(player(1), "add_circles", (500u32,))?;
    world.advance(Duration::from_secs(1))?;
    let before = world.rows::<circles::Circle>().into_iter();
    world.publish(module())?;
    let expected = before.map(|circles::Circle { id, x, y, vx, vy, radius }| Circle {
        id,
        x,
        y,
        vx,
        vy,
        radius,
        hits: 0,
    });
    assert_eq!(world.rows::<Circle>(), expected.collect::<Vec<_>>());
    world.advance(Duration::from_secs(1))?;
    assert!(world.rows::<Circle>().iter().any(|circle| circle.hits > 0));
    Ok(())
}
