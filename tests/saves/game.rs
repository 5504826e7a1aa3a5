//! A small game in two editions, with every kind of column storage and index, and a way to tell
//! whether two of its worlds are the same.

use std::sync::{Arc, LazyLock};

use worldkeep::store::Version;
use worldkeep::txn::{Batch, Executor, Publish, Strategy, load_parts};
use worldkeep_module::host::Module;
use worldkeep_schema::{Data, Identity, TableKind, Timestamp};

macro_rules! edition {
    ($name:ident, $gold:ty, { $($column:tt)* }, { $($item:item)* }) => {
        mod $name {
            use fastrand::Rng;
            use worldkeep_module::prelude::*;

            worldkeep_module::module!();

            #[derive(Data, Debug, Clone, PartialEq, Default)]
            pub struct Spot {
                x: f32,
                y: f32,
            }

            #[table(grid(spot.x, spot.y, cell = 8.0))]
            #[derive(Default)]
            pub struct Hero {
                #[primary_key]
                #[auto_increment]
                id: u32,
                #[unique]
                name: String,
                $($column)*
                gold: $gold,
                #[index]
                level: i16,
                spot: Spot,
                pet: Option<u16>,
                bag: Vec<String>,
            }

            /// Narrow, so that several chunks of it are cheap.
            #[table]
            pub struct Tile {
                #[primary_key]
                id: u32,
                heat: u16,
                sign: Option<u8>,
            }

            #[table(transient)]
            pub struct Cursor {
                at: u32,
            }

            #[table(event)]
            pub struct Sighting {
                ids: Vec<u32>,
            }

            #[reducer]
            fn enlist(ctx: &Context, name: String, level: i16) -> Result<()> {
                let spot = Spot { x: f32::from(level) * 1.5, y: -0.25 };
                let (pet, bag) = (level.try_into().ok(), vec![name.to_uppercase(), "é".into()]);
                let hero = Hero { name, level, spot, pet, bag, ..Hero::default() };
                ctx.db.hero().insert(hero).map(drop)
            }

            #[reducer]
            fn dismiss(ctx: &Context, id: u32) {
                ctx.db.hero().id().delete(id);
            }

            #[reducer(scheduled)]
            fn pay(ctx: &Context, id: u32, gold: u16) -> Result<()> {
                let old = ctx.db.hero().id().get_column(id, Hero::GOLD)?;
                ctx.db.hero().id().set_column(id, Hero::GOLD, old + <$gold>::from(gold))
            }

            #[reducer]
            fn promise(ctx: &Context, id: u32) -> Result<()> {
                ctx.after(Duration::from_secs(60), pay, (id, 1u16))?;
                ctx.every(Duration::from_secs(3600), pay, (id, 2u16)).map(drop)
            }

            #[reducer]
            fn pave(ctx: &Context, from: u32, to: u32) {
                for id in from..to {
                    let sign = id.is_multiple_of(100).then_some((id / 100) as u8);
                    _ = ctx.db.tile().insert(Tile { id, heat: 0, sign });
                }
            }

            #[reducer]
            fn warm(ctx: &Context, stride: u32) -> Result<()> {
                let columns = (Tile::ID.read(), Tile::HEAT.write());
                ctx.db.tile().sweep(columns, stride, |stride, (ids, heats)| {
                    for (id, heat) in ids.iter().zip(heats) {
                        *heat = heat.wrapping_add(id.is_multiple_of(stride).into());
                    }
                })
            }

            /// One to three random changes. Some calls fail after making them.
            #[reducer]
            fn act(ctx: &Context, seed: u64) -> Result<()> {
                let (mut rng, heroes, tiles) = (Rng::with_seed(seed), ctx.db.hero(), ctx.db.tile());
                for _ in 0..rng.u8(1..4) {
                    let (hero, tile, level) = (rng.u32(1..12), rng.u32(..1100), rng.i16(-9..9));
                    let name = format!("{}{}", "é".repeat(rng.usize(..20)), rng.u8(..8));
                    let by_id = heroes.id();
                    match rng.u8(..24) {
                        0..5 => enlist(ctx, name, level)?,
                        5 => dismiss(ctx, hero),
                        6 => _ = heroes.level().filter(level).delete(),
                        7 => _ = by_id.set_column(hero, Hero::NAME, name),
                        8 => _ = by_id.set_column(hero, Hero::LEVEL, level),
                        9 => _ = by_id.set_column(hero, Hero::BAG, vec![name; rng.usize(..4)]),
                        10 => _ = by_id.set_column(hero, Hero::PET, level.try_into().ok()),
                        11 => _ = pay(ctx, hero, rng.u16(..)),
                        12 => promise(ctx, hero)?,
                        13 => pave(ctx, tile, tile + 1 + rng.u32(..80)),
                        14 => pave(ctx, 1_000_000 + tile, 1_000_002 + tile),
                        15 => _ = tiles.id().delete(tile),
                        // Enough to empty the last chunk.
                        16 => (tile.max(1000)..1200).for_each(|id| _ = tiles.id().delete(id)),
                        17 => warm(ctx, [1, 300][rng.usize(..2)])?,
                        18 => {
                            let columns = (field!(Hero, spot.x).write(), Hero::LEVEL.write());
                            heroes.sweep(columns, (), |(), (xs, levels)| {
                                xs.iter_mut().for_each(|x| *x = 9.0 - *x);
                                levels.iter_mut().for_each(|level| *level = -*level);
                            })?;
                        }
                        19 => _ = ctx.db.cursor().insert(Cursor { at: tile })?,
                        20 => _ = tiles.id().set_column(tile, Tile::SIGN, level.try_into().ok()),
                        _ => _ = tiles.id().set_column(tile, Tile::HEAT, rng.u16(..)),
                    }
                }
                ensure!(rng.u8(..10) > 0, "thought better of it");
                Ok(())
            }

            /// Reports what each index gives, and then takes the next free slots and numbers.
            #[reducer]
            fn survey(ctx: &Context) -> Result<()> {
                let (heroes, tiles) = (ctx.db.hero(), ctx.db.tile());
                let mut ids: Vec<_> = heroes.within(0.0, 0.0, 9.0).map(|hero| hero.id).collect();
                ids.sort_unstable();
                ids.extend(heroes.level().iter().map(|hero| hero.id));
                for hero in heroes.iter() {
                    ids.extend([heroes.id().get(hero.id)?.id, heroes.name().get(hero.name)?.id]);
                }
                let probes = (0..1200).step_by(23).chain(1_000_000..1_000_020);
                ids.extend(probes.filter_map(|id| tiles.id().find_column(id, Tile::ID)));
                ids.extend([heroes.count() as u32, tiles.count() as u32]);
                ctx.db.sighting().insert(Sighting { ids })?;
                pave(ctx, 2_000_000, 2_000_003);
                enlist(ctx, "the surveyor".into(), 0)?;
                promise(ctx, 0)
            }

            $($item)*
        }
    };
}

edition!(first, u32, {}, {});

// It widens a column, adds one in the middle, and shifts every table's number.
edition!(second, u64, { #[default(7)] rank: u8, }, {
    #[table]
    pub struct Altar {
        owner: Identity,
        offering: u128,
    }

    #[reducer(migrate)]
    fn consecrate(ctx: &Context) -> Result<()> {
        let offering = u128::MAX - ctx.db.hero().count() as u128;
        ctx.db.altar().insert(Altar { owner: ctx.sender, offering }).map(drop)
    }
});

pub fn module(name: &str) -> Arc<dyn Module> {
    static EDITIONS: LazyLock<[Arc<dyn Module>; 2]> =
        LazyLock::new(|| [first::module(), second::module()]);
    EDITIONS[usize::from(name == "second")].clone()
}

pub fn edition(name: &str, is_rollback: bool) -> Publish {
    Publish { module: module(name), name: name.into(), is_rollback, may_destroy_data: true }
}

pub fn executor(version: Version) -> Executor {
    let module = module(version.module().unwrap());
    Executor::new(version, module, Strategy::Serial)
}

/// A reducer's name and its arguments.
pub type Call = (&'static str, Vec<u8>);

pub fn call(reducer: &'static str, args: impl Data) -> Call {
    (reducer, args.to_bytes())
}

pub fn batch(version: &Version, time: Timestamp, calls: &[Call]) -> Batch {
    let mut batch = Batch::default();
    batch.time = time;
    for (reducer, args) in calls {
        batch.push(version.schema().reducer_id(reducer).unwrap(), Identity::SERVER, args);
    }
    batch
}

/// All that a restart must bring back.
#[derive(PartialEq)]
pub struct Likeness {
    pub txn: u64,
    /// The schema, the modules and the counters.
    head: Vec<u8>,
    rows: Vec<Vec<u8>>,
    /// What a call saw through the indexes, and the slots and numbers that it then took.
    probed: (Vec<Vec<u8>>, Vec<u8>),
}

impl Likeness {
    pub fn of(version: &Version) -> Self {
        Self::probing(version, module(version.module().unwrap()), call("survey", ()))
    }

    pub fn probing(version: &Version, module: Arc<dyn Module>, probe: Call) -> Self {
        let mut head = Vec::new();
        let first_only: Result<(), ()> = load_parts(version, |part| {
            head = part.to_vec();
            Err(())
        });
        assert!(first_only.is_err());
        let durable = version.tables().filter(|(_, table)| table.def().kind == TableKind::Durable);
        let rows = durable.map(|(_, table)| {
            let mut bytes = Vec::new();
            table.rows().for_each(|row| row.encode(&mut bytes));
            bytes
        });
        let probe = batch(version, Timestamp(i64::MAX / 2), &[probe]);
        let committed = Executor::new(version.clone(), module, Strategy::Serial).run(&probe);
        committed.outcomes[0].as_ref().expect("every row is in every index");
        let seen = committed.events.iter().map(|(_, row)| row.to_vec()).collect();
        Self { txn: version.txn().0, head, rows: rows.collect(), probed: (seen, committed.frame) }
    }

    pub fn check(&self, expected: &Self) -> Result<(), String> {
        let part = match self {
            _ if self == expected => return Ok(()),
            _ if self.txn != expected.txn => "transaction",
            _ if self.head != expected.head => "schema, modules or counters",
            _ if self.rows != expected.rows => "rows",
            _ => "indexes or free slots",
        };
        Err(format!(
            "the world at {} differs in its {part} from that at {}",
            self.txn, expected.txn
        ))
    }
}
