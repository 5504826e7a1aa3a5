//! The grid functions find what arithmetic on every row finds.

use crate::world::{World, places, table};

#[test]
fn regions_agree_with_arithmetic() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut world = World::new([places("p"), places("q")]);
    for at in 0..2 {
        world.insert(
            at,
            (0..1500u32).map(|id| {
                (id, rng.u8(..2), f32::from(rng.i8(-40..40)), f32::from(rng.i8(-40..40)))
            }),
        );
    }
    for round in 0..300 {
        let [x, y] = [(); 2].map(|()| rng.i8(-45..45));
        let (r, space, id) = (rng.i8(..).rem_euclid(25), rng.u8(..3), rng.u32(..1600));
        let around = |table| {
            format!(
                "EXISTS (SELECT 1 FROM {table} c WHERE c.id = {id} AND c.space = p.space AND power(c.x - p.x, 2) + power(c.y - p.y, 2) <= {r} * {r})"
            )
        };
        let (fast, plain) = match round % 5 {
            0 => (
                format!("in_box(p, {x}, {y}, {x} + {r}, 20, {space})"),
                format!("space = {space} AND x BETWEEN {x} AND {x} + {r} AND y BETWEEN {y} AND 20"),
            ),
            1 => (
                format!("within(p, {r}, {x}, {y})"),
                format!("space = 0 AND power(x - {x}, 2) + power(y - {y}, 2) <= {r} * {r}"),
            ),
            2 => (format!("near(p, {r}, {id})"), around("p")),
            3 => (format!("near(p, {r}, q, (SELECT {id}))"), around("q")),
            _ => (format!("within(p, 1e30, {x}, {y}, 1)"), "space = 1".into()),
        };
        let ids = |condition: &str| {
            world.show(&format!("SELECT id FROM p WHERE {condition} ORDER BY id"))
        };
        assert_eq!(ids(&fast), ids(&plain), "{fast}");
        assert_eq!(ids(&format!("({fast}) IS TRUE")), ids(&plain), "{fast}");
        assert!(world.show(&format!("EXPLAIN SELECT id FROM p WHERE {fast}")).contains("by grid"));
    }
    let pairs = |test: &str| {
        world.show(&format!("SELECT count(*) FROM p JOIN q ON {test} WHERE p.id < 50"))
    };
    assert_eq!(
        pairs("within(q, 5, p.x, p.y, p.space)"),
        pairs("q.space = p.space AND power(q.x - p.x, 2) + power(q.y - p.y, 2) <= 25")
    );
}

#[test]
fn a_region_needs_a_table_with_a_grid() {
    let mut world =
        World::new([places("p"), table("flat", &[("x", worldkeep_schema::Type::F32)], &[])]);
    world.write("INSERT INTO p VALUES (1, 0, 0, 0)");
    world.check(
        "SELECT 1 FROM flat WHERE within(flat, 1, 0, 0) => !`flat` has no grid
        SELECT 1 FROM p WHERE near(p, 1, flat, 1) => !`flat` has no grid
        SELECT 1 FROM p WHERE within(1, 1, 0, 0) => !name of a table
        SELECT within(p, -1, 0, 0), within(p, NULL, 0, 0), near(p, 1, 7), near(p, 0, 1) FROM p => false, NULL, NULL, true",
    );
}
