//! Editions of one small game.

/// Declares the first edition, with the fee that `pay` takes.
macro_rules! first_edition {
    ($name:ident, $fee:expr) => {
        pub mod $name {
            use worldkeep_module::prelude::*;

            worldkeep_module::module!();

            #[table(public)]
            pub struct Hero {
                #[primary_key]
                #[auto_increment]
                pub id: u32,
                #[unique]
                pub name: String,
                pub coins: u32,
            }

            #[table(primary_key(name = pair, columns = [side, with]))]
            pub struct Bond {
                pub side: i32,
                pub with: String,
                pub strength: u8,
            }

            #[table]
            pub struct Diary {
                pub line: String,
            }

            #[table(transient)]
            pub struct Mood {
                pub level: u32,
            }

            #[table(public, event)]
            pub struct Cheer {
                pub coins: u32,
            }

            #[reducer(init)]
            fn found(ctx: &Context) -> Result<()> {
                ctx.db.diary().insert(Diary { line: ctx.rng.fraction().to_string() }).map(drop)
            }

            #[reducer(connect)]
            fn arrive(ctx: &Context) -> Result<()> {
                let line = format!("{} {:?} {:?}", ctx.sender, ctx.connection, ctx.time);
                ctx.db.diary().insert(Diary { line }).map(drop)
            }

            #[reducer]
            fn recruit(ctx: &Context, name: String, stays: bool) -> Result<()> {
                let coins = (ctx.rng.fraction() * 1e6) as u32;
                let hero = ctx.db.hero().insert(Hero { id: 0, name, coins })?;
                ctx.after(Duration::from_millis(1), reward, (hero.id,))?;
                ensure!(stays, "left again");
                Ok(())
            }

            #[reducer(scheduled)]
            fn reward(ctx: &Context, id: u32) -> Result<()> {
                ensure!(id % 5 != 0, "no reward");
                pay(ctx, id, (ctx.rng.fraction() * 50.0) as u32)
            }

            #[reducer]
            fn enlist(ctx: &Context, id: u32, name: String) -> Result<()> {
                ctx.db.hero().insert(Hero { id, name, coins: 10 }).map(drop)
            }

            #[reducer]
            fn pay(ctx: &Context, id: u32, coins: u32) -> Result<()> {
                let fee: fn(u32) -> Option<u32> = $fee;
                let Some(fee) = fee(coins) else { bail!("too much") };
                let hero = ctx.db.hero().id().get(id)?;
                ctx.db.cheer().insert(Cheer { coins })?;
                ctx.db.hero().id().update(&Hero { coins: hero.coins + coins - fee, ..hero })
            }

            #[reducer]
            fn rename(ctx: &Context, id: u32, name: String) -> Result<()> {
                ctx.db.hero().id().update(&Hero { name, ..ctx.db.hero().id().get(id)? })
            }

            #[reducer]
            fn dismiss(ctx: &Context, id: u32) {
                ctx.db.hero().id().delete(id);
            }

            #[reducer]
            fn double(ctx: &Context) -> Result<()> {
                ctx.db.hero().sweep(Hero::COINS.write(), (), |(), coins| {
                    coins.iter_mut().for_each(|coins| *coins *= 2);
                })
            }

            #[reducer]
            fn befriend(ctx: &Context, side: i32, with: String) -> Result<()> {
                ctx.db.bond().insert(Bond { side, with, strength: 1 }).map(drop)
            }

            #[reducer]
            fn brood(ctx: &Context) -> Result<()> {
                ctx.db.mood().insert(Mood { level: 1 }).map(drop)
            }

            #[reducer]
            fn confess(ctx: &Context) -> Result<()> {
                let line = format!("{} moods", ctx.db.mood().count());
                ctx.db.diary().insert(Diary { line }).map(drop)
            }

            #[reducer(snapshot)]
            fn envy(ctx: &Context, id: u32, other: u32) -> Result<()> {
                let coins = ctx.db.hero().id().get_column(other, Hero::COINS)?;
                ctx.db.hero().id().set_column(id, Hero::COINS, coins + 1)
            }
        }
    };
}

first_edition!(first, |_| Some(0));
first_edition!(greedy, |coins| (coins < 1000).then_some(u32::from(coins >= 100)));

/// Renames the table and a column, widens the key, adds a column, and has a migration.
pub mod second {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(public, renamed_from = "hero")]
    pub struct Champion {
        pub rank: u32,
        #[primary_key]
        #[auto_increment]
        pub id: u64,
        #[unique]
        #[renamed_from = "name"]
        pub title: String,
        #[renamed_from = "coins"]
        pub gold: u64,
    }

    #[table]
    pub struct Diary {
        pub page: u8,
        pub line: String,
    }

    #[reducer(migrate)]
    fn promote(ctx: &Context) -> Result<()> {
        ctx.db.champion().iter().try_for_each(|champion| {
            let rank = 1 + (ctx.rng.fraction() * 1e6) as u32;
            ctx.db.champion().id().update(&Champion { rank, ..champion })
        })
    }

    #[reducer]
    fn enlist(ctx: &Context, id: u64, name: String) -> Result<()> {
        ctx.db.champion().insert(Champion { rank: 0, id, title: name, gold: 10 }).map(drop)
    }

    #[reducer]
    fn pay(ctx: &Context, id: u64, coins: u64) -> Result<()> {
        let champion = ctx.db.champion().id().get(id)?;
        ctx.db.champion().id().update(&Champion { gold: champion.gold + coins, ..champion })
    }
}
