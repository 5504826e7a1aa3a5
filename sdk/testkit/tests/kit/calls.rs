//! Calling reducers, and reading what they did.

use worldkeep_module::prelude::*;
use worldkeep_testkit::{Level, OWNER, TestWorld};

use crate::{ADA, BO, logged, refusal};

worldkeep_module::module!();

#[derive(Data, Clone, Copy, Debug, PartialEq)]
struct RollId(u32);

#[derive(Data, Clone, Copy, Debug, PartialEq)]
struct Metres(f32);

#[table(grid(x, y, cell = 4.0))]
struct Roll {
    #[primary_key]
    #[auto_increment]
    id: RollId,
    by: Identity,
    value: u32,
    x: Metres,
    y: Metres,
}

#[table(event)]
struct Cheer {
    by: Identity,
}

#[reducer]
fn roll(ctx: &Context, sides: u32) -> Result<()> {
    let (value, x) = (ctx.rng.below(sides), Metres(1.0));
    ctx.db.roll().insert(Roll { id: RollId(0), by: ctx.sender, value, x, y: x })?;
    ctx.db.cheer().insert(Cheer { by: ctx.sender })?;
    debug!(ctx, "roll {}", ctx.db.roll().count());
    ensure!(sides > 1, "a die has two sides or more");
    Ok(())
}

#[reducer(owner)]
fn announce(ctx: &Context, text: String) {
    let _span = ctx.span("announcing");
    info!(ctx, "{text}");
    warn!(ctx, "twice");
    error!(ctx, "thrice");
}

#[reducer(init)]
fn open(ctx: &Context) {
    assert_eq!((ctx.sender, ctx.connection), (Identity::SERVER, ConnectionId::NONE));
    info!(ctx, "open");
}

#[test]
fn a_failed_call_leaves_only_its_log_lines() -> Result<()> {
    let mut world = TestWorld::new(module());
    world.call(ADA, "roll", (6u32,))?;
    assert_eq!(refusal(world.call(BO, "roll", (1u32,))), "a die has two sides or more");
    assert_eq!(world.read(|db| db.roll().id().get(RollId(1)))?.by, ADA);
    assert_eq!(world.read(|db| db.roll().within(0.0, 0.0, 2.0).count()), 1);
    assert_eq!(world.events::<Cheer>(), [Cheer { by: ADA }]);
    assert_eq!(logged(&world), ["open", "roll 1", "roll 2"]);
    Ok(())
}

#[test]
fn calls_that_a_server_would_refuse_are_refused() {
    let mut world = TestWorld::new(module());
    let refusals = [
        (world.call(ADA, "rol", ()), "the world has no reducer `rol`"),
        (world.call(ADA, "__test", ()), "the world has no reducer `__test`"),
        (world.call(OWNER, "open", ()), "`open` is run by the server"),
        (world.call(ADA, "announce", (String::new(),)), "only the owner may call `announce`"),
        (world.call(ADA, "roll", (6.0f32,)), "do not fit roll(sides: u32): got (f32)"),
        (world.call(ADA, "roll", ()), "do not fit roll(sides: u32): got ()"),
        (world.call(ADA, "roll", 6u32), "as a tuple"),
        (world.call_as_owner("announce", ("a".repeat(1 << 20),)), "the limit is 524288"),
    ];
    for (result, expected) in refusals {
        let message = refusal(result);
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(logged(&world), ["open"]);
}

#[test]
fn lines_keep_their_level_and_a_span_is_logged_when_it_ends() -> Result<()> {
    let mut world = TestWorld::new(module());
    world.call_as_owner("announce", ("hear ye".to_string(),))?;
    let lines = &world.logs()[1..];
    let levels: Vec<_> = lines.iter().map(|line| line.level).collect();
    assert_eq!(levels, [Level::Info, Level::Warn, Level::Error, Level::Info]);
    assert_eq!((&*lines[0].reducer, &*lines[0].text), ("announce", "hear ye"));
    assert!(lines[3].text.starts_with("announcing took "), "{lines:?}");
    Ok(())
}

#[test]
fn the_seed_decides_the_random_numbers() {
    let rolls = |seed| {
        let mut world = TestWorld::with_seed(module(), seed);
        (0..2).for_each(|_| world.call(ADA, "roll", (u32::MAX,)).unwrap());
        world.rows::<Roll>()
    };
    assert_eq!(rolls(1), rolls(1));
    assert_ne!(rolls(1), rolls(2));
    assert_ne!(rolls(1)[0].value, rolls(1)[1].value);
}

#[test]
fn an_edit_commits_and_a_read_does_not() -> Result<()> {
    let mut world = TestWorld::new(module());
    world.edit(|ctx| roll(ctx, 6))?;
    assert_eq!(world.read(|db| db.roll().clear()), 1);
    assert_eq!(world.rows::<Roll>().len(), 1);
    assert_eq!(world.edit(|ctx| Ok(ctx.db.roll().clear()))?, 1);
    assert_eq!(world.rows::<Roll>(), []);
    Ok(())
}

#[test]
#[should_panic(expected = "table `visit` is not in this module")]
fn reading_a_table_of_another_module_says_so() {
    TestWorld::new(module()).rows::<crate::hooks::Visit>();
}
