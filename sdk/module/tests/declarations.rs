//! What `#[table]`, `#[reducer]` and `module!()` put in a schema.
//!
//! The reducers here also hold every accessor to its documented shape: they must compile.

use worldkeep_module::schema::{
    Access, ColumnDef, ColumnId, Field, GridDef, IndexKind, Isolation, Latest, ReducerDef, Schema,
    TableDef, TableKind, Trigger, Type,
};

mod realm {
    use worldkeep_module::prelude::*;

    worldkeep_module::module!();

    #[derive(Data, Clone, Copy, Debug, PartialEq)]
    struct MapId(u16);

    #[derive(Data, Clone, Copy, Debug, PartialEq)]
    struct Point {
        x: f32,
        y: f32,
    }

    #[table(
        public,
        index(name = by_zone_level, columns = [zone, level, name]),
        unique(name = by_guild_rank, columns = [guild, rank])
    )]
    struct HeroSheet {
        #[primary_key]
        #[auto_increment]
        id: u64,
        #[unique]
        identity: Identity,
        #[unique]
        name: String,
        #[index]
        zone: u32,
        level: u8,
        guild: u32,
        rank: u16,
        #[index]
        r#type: String,
    }

    #[table(transient, name = "body", grid(at.x, at.y, cell = 32.0, space = map))]
    struct PhysicsBody {
        map: MapId,
        #[latest(quantum = 0.02)]
        at: Point,
        #[latest]
        speed: f32,
    }

    #[table(primary_key(name = pair, columns = [home, away]))]
    struct Match {
        home: u32,
        away: u32,
    }

    #[table(event)]
    struct Alarm {
        by: Identity,
        heroes: u32,
    }

    fn level_of(ctx: &mut Context, name: &str) -> Result<u8> {
        ctx.db.hero_sheet().name().get_column(name, HeroSheet::LEVEL)
    }

    #[reducer(owner, snapshot)]
    fn promote(ctx: &mut Context, name: String, mut levels: u8) -> Result<()> {
        let heroes = ctx.db.hero_sheet();
        let hero = heroes.identity().get(ctx.sender)?;
        levels += name.parse::<u8>()?;
        heroes.id().set_column(1, HeroSheet::LEVEL, level_of(ctx, &name)? + levels)?;
        ensure!(heroes.name().find(&name).is_some());
        ensure!(heroes.by_guild_rank().delete((1, 2)), "no rank {} in the guild", 2);
        heroes.by_guild_rank().update(&hero)?;
        ctx.db.alarm().insert(Alarm { by: ctx.sender, heroes: ctx.db.hero_sheet().count() })?;
        Err(name.into())
    }

    #[reducer(init)]
    fn select(ctx: &Context) {
        let (heroes, bodies) = (ctx.db.hero_sheet(), ctx.db.body());
        let index = heroes.by_zone_level();
        let best = index.filter(1).descending().limit(3).chain(index.range((1, 5)..=(1, 9)));
        for hero in best.chain(index.filter((1, 2, "Ann".to_owned()))).chain(index.range(..4)) {
            heroes.delete(&hero);
        }
        heroes.r#type().filter("mage").delete();
        heroes.r#type().range("a".."n").limit(1).delete();
        if let Some(hero) = heroes.zone().iter().descending().first() {
            ctx.db.r#match().pair().delete((hero.zone, ctx.rng.below(9)));
        }
        if bodies.nearest(MapId(1), 0.0, 0.0, 9.0, 3).any(|body| body.speed > 1.0) {
            bodies.within(MapId(1), 0.0, 0.0, 9.0).delete();
        }
        heroes.clear();
    }

    #[reducer(tick_ms = 1000 / 20)]
    fn drift(ctx: &Context) -> Result<()> {
        ctx.db.body().sweep(PhysicsBody::SPEED.write(), (), |(), speeds| speeds.fill(1.0))?;
        let columns = (field!(PhysicsBody, at.x).write(), PhysicsBody::SPEED.read());
        ctx.db.body().sweep(columns, 0.05, |dt, (xs, speeds)| {
            xs.iter_mut().zip(speeds).for_each(|(x, speed)| *x += speed * dt);
        })
    }

    pub mod dungeon {
        use worldkeep_module::prelude::*;

        worldkeep_module::module!();

        #[table(grid(x, y, cell = 4.0))]
        struct Trap {
            x: f32,
            y: f32,
        }

        #[reducer]
        fn disarm(ctx: &Context, x: f32, y: f32) {
            ctx.db.trap().within(x, y, 1.0).delete();
        }
    }
}

/// Its path starts with the text of the other's, yet it is not below it.
mod realm_two {
    worldkeep_module::module!();

    #[worldkeep_module::table]
    struct Trap {
        armed: bool,
    }
}

fn table(name: &str) -> TableDef {
    let schema = realm::module().schema().clone();
    schema.tables[schema.table_id(name).unwrap().index()].clone()
}

fn names(schema: &Schema) -> (Vec<&str>, Vec<&str>) {
    let tables = schema.tables.iter().map(|table| table.name.as_str()).collect();
    (tables, schema.reducers.iter().map(|reducer| reducer.name.as_str()).collect())
}

#[test]
fn a_module_holds_what_is_declared_at_or_below_it_in_name_order() {
    let (tables, reducers) = (
        vec!["alarm", "body", "hero_sheet", "match", "trap"],
        vec!["disarm", "drift", "promote", "select"],
    );
    assert_eq!(names(realm::module().schema()), (tables, reducers));
    assert_eq!(names(realm::dungeon::module().schema()), (vec!["trap"], vec!["disarm"]));
    assert_eq!(names(realm_two::module().schema()), (vec!["trap"], vec![]));
    assert_eq!(realm::module().schema().check(), Ok(()));
}

#[test]
fn tables_are_private_and_durable_unless_they_say_otherwise() {
    let settings = |name| (table(name).public, table(name).kind);
    assert_eq!(settings("match"), (false, TableKind::Durable));
    assert_eq!(settings("hero_sheet"), (true, TableKind::Durable));
    assert_eq!(settings("body"), (false, TableKind::Transient));
    assert_eq!(settings("alarm"), (false, TableKind::Event));
}

#[test]
fn indexes_come_from_fields_and_then_from_options() {
    let indexes = [table("hero_sheet").indexes, table("match").indexes].concat();
    let expected = [
        ("id", IndexKind::Primary, &[0][..]),
        ("identity", IndexKind::Unique, &[1]),
        ("name", IndexKind::Unique, &[2]),
        ("zone", IndexKind::Ordered, &[3]),
        ("type", IndexKind::Ordered, &[7]),
        ("by_zone_level", IndexKind::Ordered, &[3, 4, 2]),
        ("by_guild_rank", IndexKind::Unique, &[5, 6]),
        ("pair", IndexKind::Primary, &[0, 1]),
    ];
    assert_eq!(indexes.len(), expected.len());
    for (index, (name, kind, columns)) in indexes.into_iter().zip(expected) {
        let columns = columns.iter().copied().map(ColumnId).collect();
        assert_eq!((index.name.as_str(), index.kind, index.columns), (name, kind, columns));
    }
}

#[test]
fn columns_carry_their_attributes() {
    let id = ColumnDef { auto_increment: true, ..ColumnDef::new("id", Type::U64) };
    let identity = ColumnDef::new("identity", Type::Identity);
    assert_eq!(table("hero_sheet").columns[..2], [id, identity]);
    let latest: Vec<_> = table("body").columns.iter().map(|column| column.latest).collect();
    assert_eq!(latest, [None, Some(Latest { quantum: Some(0.02) }), Some(Latest::default())]);
}

#[test]
fn a_grid_reaches_into_struct_columns() {
    let grid =
        GridDef { x: "at.x".into(), y: "at.y".into(), space: Some("map".into()), cell: 32.0 };
    assert_eq!(table("body").grid, Some(grid));
    assert_eq!(table("trap").grid.unwrap().space, None);
}

#[test]
fn reducers_carry_their_arguments_and_options() {
    let named = |name: &str| ReducerDef { name: name.into(), ..ReducerDef::default() };
    let expected = [
        ReducerDef {
            params: vec![Field::new("x", Type::F32), Field::new("y", Type::F32)],
            ..named("disarm")
        },
        ReducerDef { trigger: Trigger::Tick { period_ms: 50 }, ..named("drift") },
        ReducerDef {
            params: vec![Field::new("name", Type::String), Field::new("levels", Type::U8)],
            access: Access::Owner,
            isolation: Isolation::Snapshot,
            ..named("promote")
        },
        ReducerDef { trigger: Trigger::Init, ..named("select") },
    ];
    assert_eq!(realm::module().schema().reducers, expected);
}
