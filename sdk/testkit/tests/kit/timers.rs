//! Timers and ticks on the virtual clock.

use worldkeep_module::prelude::*;
use worldkeep_testkit::TestWorld;

use crate::{ADA, logged, refusal};

worldkeep_module::module!();

#[table(event)]
struct Chime {
    bell: u8,
    time: Timestamp,
}

#[reducer(scheduled)]
fn ring(ctx: &Context, bell: u8) -> Result<()> {
    ensure!(bell != 13, "it cracked");
    ctx.db.chime().insert(Chime { bell, time: ctx.time })?;
    Ok(())
}

#[reducer(scheduled)]
fn count_down(ctx: &mut Context, left: u32, word: String) -> Result<()> {
    match left {
        0 => info!(ctx, "{word}"),
        _ => _ = ctx.after(ms(0), count_down, (left - 1, word))?,
    }
    Ok(())
}

#[reducer(tick_ms = 1000)]
fn second(ctx: &Context) -> Result<()> {
    ring(ctx, 0)
}

fn ms(millis: i64) -> Duration {
    Duration::from_millis(millis)
}

/// Each bell so far, and the milliseconds from `start` at which it rang.
fn chimes(world: &TestWorld, start: Timestamp) -> Vec<(u8, i64)> {
    world
        .events::<Chime>()
        .iter()
        .map(|chime| (chime.bell, (chime.time - start).0 / 1000))
        .collect()
}

#[test]
fn ticks_and_timers_run_in_order_each_at_its_time() -> Result<()> {
    let mut world = TestWorld::new(module());
    let start = world.now();
    world.edit(|ctx| {
        ctx.after(ms(1100), ring, (1,))?;
        ctx.every(ms(400), ring, (2,))?;
        ctx.at(ctx.time - ms(5), ring, (3,))
    })?;
    world.advance(ms(1199))?;
    assert_eq!(chimes(&world, start), [(3, 0), (2, 400), (2, 800), (0, 1000), (1, 1100)]);
    assert_eq!(world.now(), start + ms(1199));
    world.advance(ms(1))?;
    assert_eq!(chimes(&world, start)[5..], [(2, 1200)]);
    Ok(())
}

#[test]
fn timers_are_set_and_cancelled_with_the_transaction() -> Result<()> {
    let mut world = TestWorld::new(module());
    let start = world.now();
    let timer = world.edit(|ctx| ctx.every(ms(100), ring, (1,)))?;
    let undone = world.edit(move |ctx| -> Result<()> {
        ctx.cancel(timer);
        ctx.after(ms(1), ring, (2,))?;
        bail!("never mind")
    });
    assert_eq!(refusal(undone), "never mind");
    world.advance(ms(150))?;
    assert_eq!(world.edit(move |ctx| Ok([ctx.cancel(timer), ctx.cancel(timer)]))?, [true, false]);
    world.advance(ms(500))?;
    assert_eq!(chimes(&world, start), [(1, 100)]);
    Ok(())
}

#[test]
fn a_failing_timer_is_reported_once_and_the_rest_run() -> Result<()> {
    let mut world = TestWorld::new(module());
    let start = world.now();
    world.edit(|ctx| ctx.after(ms(10), ring, (13,)))?;
    assert_eq!(refusal(world.advance(ms(1000))), "`ring` failed: it cracked");
    world.advance(ms(1000))?;
    assert_eq!(chimes(&world, start), [(0, 1000), (0, 2000)]);
    Ok(())
}

#[test]
fn a_timer_may_set_itself_again_but_not_forever_at_one_instant() -> Result<()> {
    let mut world = TestWorld::new(module());
    world.edit(|ctx| ctx.after(ms(5), count_down, (3, "go".into())))?;
    world.advance(ms(5))?;
    assert_eq!(logged(&world), ["go"]);
    world.edit(|ctx| ctx.after(ms(5), count_down, (u32::MAX, "never".into())))?;
    assert!(refusal(world.advance(ms(5))).contains("give them a delay"));
    Ok(())
}

#[test]
fn misuse_of_timers_is_refused() {
    let mut world = TestWorld::new(module());
    assert!(refusal(world.call(ADA, "ring", (1u8,))).contains("run by the server"));
    assert!(refusal(world.edit(|ctx| ctx.every(ms(0), ring, (1,)))).contains("at least 1 ms"));
    assert_eq!(refusal(world.advance(ms(-1))), "the clock cannot go back");
    let elsewhere = TestWorld::new(crate::hooks::module()).edit(|ctx| ctx.after(ms(1), ring, (1,)));
    assert!(refusal(elsewhere).contains("`ring` is not in this module"));
}
