//! Successive versions of one small game, for the tests that swap between them.

pub mod first {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(public)]
    pub struct Purse {
        #[primary_key]
        pub id: u32,
        pub coins: u32,
        pub note: String,
    }

    #[table(public, event)]
    pub struct Receipt {
        pub id: u32,
    }

    #[reducer]
    fn earn(ctx: &Context, id: u32, coins: u32) -> Result<()> {
        ctx.db.receipt().insert(Receipt { id })?;
        match ctx.db.purse().id().find(id) {
            Some(purse) => {
                ctx.db.purse().id().update(&Purse { coins: purse.coins + coins, ..purse })
            }
            None => ctx.db.purse().insert(Purse { id, coins, note: "new".into() }).map(drop),
        }
    }

    #[reducer]
    fn greet(ctx: &Context, name: String) {
        info!(ctx, "hello, {name}");
    }
}

/// Renames and widens a column, adds one, and shifts every table and reducer number.
pub mod second {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(public)]
    pub struct Badge {
        pub name: String,
    }

    #[table(public)]
    pub struct Purse {
        #[default(7)]
        pub level: u8,
        #[primary_key]
        pub id: u32,
        #[renamed_from = "coins"]
        pub gold: u64,
        pub note: String,
    }

    #[table(public, event)]
    pub struct Receipt {
        pub is_taxed: bool,
        pub id: u32,
    }

    #[reducer]
    fn award(ctx: &Context, name: String) -> Result<()> {
        ctx.db.badge().insert(Badge { name }).map(drop)
    }

    #[reducer]
    fn earn(ctx: &Context, id: u32, coins: u64, tax: Option<u64>) -> Result<()> {
        ctx.db.receipt().insert(Receipt { is_taxed: tax.is_some(), id })?;
        let purse = ctx.db.purse().id().get(id)?;
        ctx.db.purse().id().update(&Purse { gold: purse.gold + coins - tax.unwrap_or(0), ..purse })
    }

    #[reducer]
    fn greet(ctx: &Context, name: String, title: String) {
        info!(ctx, "hello, {title} {name}");
    }
}

/// Drops a column and a table.
pub mod spare {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(public)]
    pub struct Purse {
        #[primary_key]
        pub id: u32,
        pub coins: u32,
    }
}

pub mod broken {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(public)]
    pub struct Purse {
        #[primary_key]
        pub id: u32,
        pub coins: u32,
        pub note: String,
    }

    #[reducer(migrate)]
    fn reform(ctx: &Context) -> Result<()> {
        ctx.db.purse().clear();
        bail!("the reform is called off")
    }
}

/// Holds its executor until the test lets it go.
pub mod stuck {
    use std::sync::Barrier;

    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    pub static MEETING: Barrier = Barrier::new(2);

    #[reducer]
    fn hang(_ctx: &Context) {
        MEETING.wait();
        MEETING.wait();
    }
}
