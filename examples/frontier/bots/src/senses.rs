//! What a bot subscribes to, which is what a player's screen needs, and how it looks things up.

use frontier::{CHUNK_TILES, Chunk, Land, Place, Player, Position, Stack, Tile};
use load_bot::Turn;
use worldkeep_client::{Data, Entity, Handle, Query, ViewId};

/// How far a bot sees, in tiles.
pub const SIGHT: f32 = 20.0;
/// Tables with rows for each player.
const OWN: [&str; 5] = ["inventory", "vitals", "craft_job", "player", "friendship"];
/// A bot has no use for these, but a screen has, so the server must do the work.
const UNREAD: [&str; 9] = [
    "world",
    "item_kind",
    "ground_kind",
    "resource_kind",
    "building_kind",
    "monster_kind",
    "action_kind",
    "recipe",
    "speech",
];
const ME: &str = "(SELECT entity FROM player WHERE identity = :sender)";

/// A view, and the table that it is of.
#[derive(Clone, Copy)]
pub struct Sense(ViewId, &'static str);

impl Sense {
    pub fn entities<'t>(self, turn: &'t Turn<'_>) -> impl Iterator<Item = Entity<'t>> {
        turn.view(self.0).into_iter().flat_map(|view| view.entities())
    }

    pub fn rows<T: Data + 'static>(self, turn: &Turn<'_>) -> impl Iterator<Item = T> {
        self.entities(turn).filter_map(move |entity| entity.row(self.1).ok()?)
    }

    /// An entity that is looked for often. `hint` is where it was last time.
    fn find<'t>(
        self,
        turn: &'t Turn<'_>,
        hint: &mut Option<Handle>,
        is_it: impl Fn(&Entity<'t>) -> bool,
    ) -> Option<Entity<'t>> {
        let hinted = hint.and_then(|handle| turn.view(self.0)?.entity(handle)).filter(&is_it);
        let found = hinted.or_else(|| self.entities(turn).find(is_it));
        *hint = found.map(Entity::handle);
        found
    }
}

pub struct Senses {
    pub players: Sense,
    pub monsters: Sense,
    pub resources: Sense,
    pub buildings: Sense,
    pub claims: Sense,
    pub loot: Sense,
    pub trade: Sense,
    pub chest: Sense,
    pub craft_job: Sense,
    pub vitals: Sense,
    inventory: Sense,
    chunks: Sense,
    own_hint: Option<Handle>,
    chunk_hint: Option<Handle>,
}

impl Senses {
    pub fn open(turn: &mut Turn<'_>) -> Self {
        let mut open = |table, rest: &str| {
            Sense(turn.subscribe(Query::sql(format!("SELECT * FROM {table} t {rest}"))), table)
        };
        let near = |radius: f32| format!("WHERE near(t, {radius}, position, {ME})");
        let [trade, chest] = ["trade", "chest"].map(|table| open(table, ""));
        let [inventory, vitals, craft_job, ..] =
            OWN.map(|table| open(table, "WHERE identity = :sender"));
        UNREAD.iter().for_each(|table| _ = open(table, ""));
        open("hit", &near(16.0));
        let joins =
            ["player", "look", "health"].map(|it| format!("JOIN {it} ON {it}.entity = t.entity"));
        let players =
            open("position", &format!("{} WHERE near(t, {SIGHT}, {ME})", joins.join(" ")));
        let buildings =
            open("building", &format!("LEFT JOIN claim c ON c.entity = t.entity {}", near(SIGHT)));
        let [monsters, resources, loot] =
            ["monster", "resource", "loot"].map(|it| open(it, &near(SIGHT)));
        // A chunk is placed by its middle.
        let chunks = open("chunk", &near(SIGHT + CHUNK_TILES as f32 * 0.75));
        turn.watch(players.0, SIGHT);
        Self {
            players,
            monsters,
            resources,
            buildings,
            claims: Sense(buildings.0, "claim"),
            loot,
            chunks,
            trade,
            chest,
            craft_job,
            vitals,
            inventory,
            own_hint: None,
            chunk_hint: None,
        }
    }

    /// The bot's own entity, among the players.
    pub fn own<'t>(&mut self, turn: &'t Turn<'_>) -> Option<Entity<'t>> {
        let identity = |it: &Entity<'_>| Some(it.row::<Player>("player").ok()??.identity);
        self.players.find(turn, &mut self.own_hint, |it| identity(it) == turn.identity())
    }

    pub fn own_position(&mut self, turn: &Turn<'_>) -> Option<Position> {
        self.own(turn)?.row("position").ok()?
    }

    pub fn pack(&self, turn: &Turn<'_>) -> Vec<Stack> {
        let inventory = self.inventory.rows::<frontier::Inventory>(turn).next();
        inventory.map(|inventory| inventory.stacks).unwrap_or_default()
    }

    pub fn land(&mut self, turn: &Turn<'_>, tile: Tile) -> Option<Land> {
        let id = tile.chunk()?;
        let is_it = |it: &Entity<'_>| it.row::<(u32,)>("chunk").ok() == Some(Some((id,)));
        let chunk: Chunk =
            self.chunks.find(turn, &mut self.chunk_hint, is_it)?.row("chunk").ok()??;
        Some(chunk.land(tile))
    }

    pub fn is_clear(&mut self, turn: &Turn<'_>, from: Place, to: Place) -> bool {
        frontier::check_line(from, to, |tile| self.land(turn, tile)).is_ok()
    }
}
