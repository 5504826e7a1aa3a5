//! Whoever gets an outcome can read its effects, whether or not the executor gave out a version.

use std::sync::Arc;

use worldkeep::log::{FileDisk, IoMode};
use worldkeep_client::Reply;
use worldkeep_client::transport::Transport;

use crate::players::*;
use crate::site::Site;

mod sums {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[table(public)]
    pub struct Kept {
        #[primary_key]
        pub id: u32,
        pub sum: i64,
    }

    #[table(public, transient)]
    pub struct Passing {
        #[primary_key]
        pub id: u32,
        pub sum: i64,
    }

    #[reducer(init)]
    fn start(ctx: &Context) -> Result<()> {
        ctx.db.kept().insert(Kept { id: 0, sum: 0 }).map(drop)
    }

    #[reducer]
    fn keep(ctx: &Context) -> Result<()> {
        let sum = ctx.db.kept().id().get_column(0, Kept::SUM)?;
        ctx.db.kept().id().set_column(0, Kept::SUM, sum + 1)
    }

    /// Changes the transient table in each of the ways that there are.
    #[reducer]
    fn pass(ctx: &Context, way: u8) -> Result<()> {
        let table = ctx.db.passing();
        match way {
            0 => table.insert(Passing { id: 0, sum: 0 }).map(drop),
            1 => table.id().set_column(0, Passing::SUM, 1),
            2 => table.id().update(&Passing { id: 0, sum: 2 }),
            3 => table.sweep((Passing::SUM.write(),), (), |(), (sums,)| sums.fill(3)),
            _ => {
                table.id().delete(0);
                Ok(())
            }
        }
    }
}

#[test]
fn a_call_that_is_answered_at_once_shows_to_readers_and_new_subscribers() {
    let site = Site::with("sums", Arc::new(FileDisk::new(IoMode::Auto).unwrap()), |config| {
        config.modules = config.modules.clone().with("sums", sums::module());
    });
    let (client, mut kept) = (&mut site.guest(Transport::Quic, "sums"), 0);
    for round in 0..20u8 {
        // The last rounds have more than one slice of a batch.
        let calls = 1 + usize::from(round).pow(2) * 5;
        for _ in 0..calls {
            client.call_with("keep", &(), Reply::AtOnce).unwrap();
        }
        await_commits(client, calls);
        kept += calls as i64;
        assert_eq!(site.rows::<(u32, i64)>("sums", "kept"), [(0, kept)]);

        let way = round % 5;
        client.call_with("pass", &(way,), Reply::AtOnce).unwrap();
        await_commits(client, 1);
        let passing = Vec::from_iter((way < 4).then_some((0, i64::from(way))));
        assert_eq!(site.rows::<(u32, i64)>("sums", "passing"), passing);
    }
    commit(client, "keep", ());
    let view = watch(client, "kept");
    assert_eq!(client.view(view).unwrap().rows::<(u32, i64)>("kept").unwrap(), [(0, kept + 1)]);
}
