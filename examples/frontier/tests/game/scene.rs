//! A small world with no monsters, and a bare field in it where tests put what they need.

pub use frontier::*;
pub use worldkeep_module::prelude::*;
pub use worldkeep_testkit::TestWorld;

/// Both coordinates of the field's middle tile. The field is one chunk, well outside the truce.
pub const FIELD: i32 = 536;

#[derive(Clone, Copy)]
pub struct Hero {
    pub identity: Identity,
    pub entity: u32,
    pub connection: ConnectionId,
}

pub struct Scene {
    pub world: TestWorld,
    joined: u32,
}

/// A tile, counted from the middle of the field.
pub fn tile(dx: i32, dy: i32) -> Tile {
    Tile { space: OUTDOORS, x: FIELD + dx, y: FIELD + dy }
}

pub fn stack(item: u8, count: u32) -> Stack {
    Stack { item, count }
}

#[track_caller]
pub fn assert_refused(outcome: Result<()>, reason: &str) {
    let refusal = outcome.expect_err(reason).to_string();
    assert!(refusal.contains(reason), "expected `{reason}`, got `{refusal}`");
}

impl Scene {
    pub fn new() -> Self {
        Self::with_seed(0)
    }

    pub fn with_seed(seed: u64) -> Self {
        let mut world = TestWorld::with_seed(module(), seed);
        world.call_as_owner("set_rings", (FIRST_RINGS,)).unwrap();
        world.call_as_owner("set_monsters", (0u32,)).unwrap();
        let mut scene = Self { world, joined: 0 };
        scene.edit(|ctx| {
            let mut chunk = ctx.db.chunk().id().get(tile(0, 0).chunk().unwrap())?;
            for at in (0..CHUNK_TILES.pow(2)).map(|at| tile(at % 16 - 8, at / 16 - 8)) {
                chunk.set_land(at, Land { ground: ground::GRASS, height: 2, is_blocked: false });
                ctx.db.resource().entity().delete((at.y * WORLD_TILES + at.x) as u32);
            }
            ctx.db.chunk().id().update(&chunk)
        });
        scene
    }

    pub fn edit(&mut self, body: impl FnOnce(&Context) -> Result<()> + 'static) {
        self.world.edit(body).unwrap();
    }

    /// Connects a new player, who is left in town.
    pub fn newcomer(&mut self) -> Hero {
        self.joined += 1;
        let identity = worldkeep_testkit::player(self.joined);
        let connection = self.world.connect(identity).unwrap();
        self.world.call(identity, "join", (format!("Hero {}", self.joined),)).unwrap();
        let entity =
            self.world.read(move |db| db.player().identity().get(identity)).unwrap().entity;
        Hero { identity, entity, connection }
    }

    /// A new player in the middle of the field.
    pub fn hero(&mut self) -> Hero {
        let hero = self.newcomer();
        self.put(hero, tile(0, 0).middle());
        hero
    }

    pub fn put(&mut self, Hero { entity, .. }: Hero, Place { space, x, y }: Place) {
        self.edit(move |ctx| ctx.db.position().entity().update(&Position { entity, space, x, y }));
    }

    pub fn place(&self, hero: Hero) -> Option<Place> {
        self.world.read(move |db| db.position().entity().find(hero.entity)).map(|it| it.place())
    }

    pub fn call(&mut self, hero: Hero, reducer: &str, arguments: impl Data) -> Result<()> {
        self.world.call(hero.identity, reducer, arguments)
    }

    /// Calls after a pause that is longer than the usual cooldown.
    pub fn act(&mut self, hero: Hero, reducer: &str, arguments: impl Data) -> Result<()> {
        self.wait(1000);
        self.call(hero, reducer, arguments)
    }

    pub fn wait(&mut self, millis: i64) {
        self.world.advance(Duration::from_millis(millis)).unwrap();
    }

    pub fn grant(&mut self, hero: Hero, item: u8, count: u32) {
        self.world.call_as_owner("grant", (hero.entity, item, count)).unwrap();
    }

    pub fn pack(&self, hero: Hero) -> Vec<Stack> {
        self.world.read(move |db| db.inventory().entity().get(hero.entity)).unwrap().stacks
    }

    pub fn holds(&self, hero: Hero, item: u8) -> u64 {
        count_of(&self.pack(hero), item)
    }

    pub fn health(&self, hero: Hero) -> u16 {
        self.world.read(move |db| db.health().entity().get(hero.entity)).unwrap().points
    }

    pub fn set_health(&mut self, hero: Hero, points: u16) {
        self.edit(move |ctx| {
            ctx.db.health().entity().set_column(hero.entity, Health::POINTS, points)
        });
    }

    pub fn land(&self, at: Tile) -> Land {
        self.world.read(move |db| db.chunk().id().get(at.chunk().unwrap())).unwrap().land(at)
    }

    pub fn set_land(&mut self, at: Tile, ground: u8, height: u8, is_blocked: bool) {
        self.edit(move |ctx| {
            let mut chunk = ctx.db.chunk().id().get(at.chunk().unwrap())?;
            chunk.set_land(at, Land { ground, height, is_blocked });
            ctx.db.chunk().id().update(&chunk)
        });
    }

    /// Plants a resource with three items in it.
    pub fn plant(&mut self, kind: u8, at: Tile) -> u32 {
        let (Place { space, x, y }, entity) = (at.middle(), (at.y * WORLD_TILES + at.x) as u32);
        let resource = Resource { entity, space, x, y, kind, remaining: 3 };
        self.edit(|ctx| ctx.db.resource().insert(resource).map(drop));
        self.set_land(at, ground::GRASS, 2, true);
        entity
    }

    /// Gives a player the cost of a building, and has them build it.
    pub fn build(&mut self, hero: Hero, kind: u8, at: Tile) -> Result<u32> {
        for cost in self.world.read(move |db| db.building_kind().id().get(kind))?.cost {
            self.world.call_as_owner("grant", (hero.entity, cost.item, cost.count))?;
        }
        self.act(hero, "build", (kind, at.x, at.y))?;
        Ok(self
            .world
            .rows::<Building>()
            .iter()
            .find(|it| it.place() == at.middle())
            .unwrap()
            .entity)
    }

    pub fn audit(&mut self) -> Result<()> {
        self.world.call_as_owner("audit", ())
    }
}
