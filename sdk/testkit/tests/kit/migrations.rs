//! Publishing one module over another.

use worldkeep_module::prelude::*;
use worldkeep_testkit::TestWorld;

use crate::{logged, refusal};

/// More than a few pages of `ctx.previous`.
const HEROES: u32 = 1000;

macro_rules! version {
    ($name:ident { $($item:item)* }) => {
        mod $name {
            use worldkeep_module::prelude::*;

            worldkeep_module::module!();

            #[table]
            pub struct Hero {
                #[primary_key]
                pub id: u32,
                pub name: String,
                pub gold: u32,
            }

            $($item)*
        }
    };
}

#[derive(Data)]
struct Purse {
    gold: u32,
    id: u32,
}

version!(first {
    #[reducer(init)]
    fn populate(ctx: &Context) -> Result<()> {
        for id in 0..super::HEROES {
            ctx.db.hero().insert(Hero { id, name: format!("hero {id}"), gold: id })?;
        }
        Ok(())
    }
});

version!(inflated {
    #[reducer(migrate)]
    fn inflate(ctx: &Context) -> Result<()> {
        // The old rows must not show this, nor the writes below.
        ctx.db.hero().id().set_column(super::HEROES - 1, Hero::GOLD, 0)?;
        for old in ctx.previous::<super::Purse>("hero") {
            ctx.db.hero().id().set_column(old.id, Hero::GOLD, old.gold * 10)?;
        }
        Ok(())
    }
});

version!(mistaken {
    #[reducer(migrate)]
    fn misread(ctx: &Context) {
        ctx.db.hero().clear();
        info!(ctx, "read {}", ctx.previous::<super::Purse>("heroes").count());
    }
});

mod renamed {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(renamed_from = "hero")]
    pub struct Champion {
        #[primary_key]
        pub id: u32,
        pub name: String,
        #[renamed_from = "gold"]
        pub coins: u32,
        #[default(50 * 2)]
        pub health: u16,
        #[default("novice")]
        pub rank: String,
    }
}

#[test]
fn a_migration_reads_every_old_row_and_runs_once() -> Result<()> {
    let mut world = TestWorld::new(first::module());
    world.publish(inflated::module())?;
    world.publish(inflated::module())?;
    let gold = world.rows::<inflated::Hero>().into_iter().map(|hero| hero.gold);
    assert!(gold.eq((0..HEROES).map(|id| id * 10)));
    Ok(())
}

#[test]
fn a_failed_migration_leaves_the_world_as_it_was() {
    let mut world = TestWorld::new(first::module());
    let message = refusal(world.publish(mistaken::module()));
    assert!(message.contains("`misread` failed: the earlier table `heroes`"), "{message}");
    assert_eq!(logged(&world)[0], "read 0");
    assert_eq!(world.rows::<first::Hero>().len(), HEROES as usize);
}

#[test]
fn only_a_migration_can_read_old_rows() {
    let read =
        TestWorld::new(first::module()).edit(|ctx| Ok(ctx.previous::<Purse>("hero").count()));
    assert!(refusal(read).contains("only a migration"));
}

#[test]
fn defaults_and_old_names_reach_the_schema() {
    let module = renamed::module();
    let table = &module.schema().tables[0];
    assert_eq!(table.renamed_from.as_deref(), Some("hero"));
    let old_names: Vec<_> = table.columns.iter().map(|c| c.renamed_from.as_deref()).collect();
    assert_eq!(old_names, [None, None, Some("gold"), None, None]);
    let defaults: Vec<_> = table.columns.iter().map(|c| c.default.as_deref()).collect();
    assert_eq!(defaults, [None, None, None, Some(&[100, 0][..]), Some(b"\x06novice")]);
}

#[test]
fn renamed_columns_keep_their_values_and_new_ones_get_their_defaults() -> Result<()> {
    let mut world = TestWorld::new(first::module());
    world.publish(renamed::module())?;
    let (name, rank) = ("hero 7".into(), "novice".into());
    let expected = renamed::Champion { id: 7, name, coins: 7, health: 100, rank };
    assert_eq!(world.rows::<renamed::Champion>()[7], expected);
    Ok(())
}

#[test]
fn dropping_a_table_must_be_asked_for() -> Result<()> {
    let mut world = TestWorld::new(first::module());
    assert!(refusal(world.publish(crate::hooks::module())).contains("destroy data"));
    let steps = world.publish_destroying_data(crate::hooks::module())?;
    assert!(steps.iter().any(|step| step.contains("hero")), "{steps:?}");
    Ok(())
}
