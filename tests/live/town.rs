//! A module with something for every kind of join, and the same module under any row rules.

use std::sync::Arc;

use worldkeep_module::host::{Host, Invocation, Module};
use worldkeep_module::prelude::*;
use worldkeep_schema::Schema;

worldkeep_module::module!();

pub const CELL: f32 = 8.0;

#[derive(Data, Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Knight,
    Ghost,
}

#[table(public, grid(x, y, space = space, cell = 8.0))]
pub struct Hero {
    #[primary_key]
    pub id: u32,
    pub owner: Identity,
    pub guild: Option<u32>,
    #[index]
    pub level: i32,
    pub gold: i64,
    pub name: String,
    pub class: Class,
    pub space: u8,
    #[latest]
    pub x: f32,
    #[latest]
    pub y: f32,
}

#[table(public)]
pub struct Guild {
    #[primary_key]
    pub id: u32,
    pub tier: i32,
    pub tax: f32,
}

#[table(public, primary_key(name = key, columns = [guild, who]))]
pub struct Member {
    pub guild: u32,
    pub who: Identity,
}

#[table(public)]
pub struct Item {
    #[primary_key]
    pub id: u64,
    pub hero: u32,
    pub worth: Option<i32>,
}

#[table(public)]
pub struct Purse {
    #[primary_key]
    pub id: u32,
    pub coins: u32,
}

#[table(public)]
pub struct Avatar {
    #[primary_key]
    pub id: u32,
    #[unique]
    pub identity: Identity,
}

#[table]
pub struct Friend {
    #[primary_key]
    pub hero: u32,
    pub who: Identity,
}

#[table(public, event, grid(x, y, cell = 8.0))]
pub struct Say {
    pub speaker: u32,
    pub text: String,
    pub x: f32,
    pub y: f32,
}

#[table(public, event, visible = "sender = :sender", visible = "hearer = :sender")]
pub struct Whisper {
    pub sender: Identity,
    pub hearer: Identity,
    pub text: String,
}

/// A tile of a map, whose key has two columns.
#[table(public, primary_key(name = key, columns = [map, number]), grid(x, y, cell = 8.0))]
pub struct Tile {
    pub map: u8,
    pub number: u32,
    pub x: f32,
    pub y: f32,
}

macro_rules! put {
    ($db:expr, $table:ident, $index:ident, $key:expr, $row:expr) => {
        match $db.$table().$index().find($key) {
            Some(_) => $db.$table().$index().update(&$row),
            None => $db.$table().insert($row).map(drop),
        }
    };
}

/// One change. A row replaces the one with its key.
#[derive(Data, Debug, Clone)]
pub enum Edit {
    Hero(Hero),
    Guild(Guild),
    Member(Member),
    Item(Item),
    Purse(Purse),
    Avatar(Avatar),
    Friend(Friend),
    Tile(Tile),
    Say(Say),
    Whisper(Whisper),
    Leave(Member),
    Remove(String, u32),
}

#[reducer]
fn edit(ctx: &Context, edits: Vec<Edit>) -> Result<()> {
    let db = ctx.db;
    edits.into_iter().try_for_each(|edit| match edit {
        Edit::Hero(row) => put!(db, hero, id, row.id, row),
        Edit::Guild(row) => put!(db, guild, id, row.id, row),
        Edit::Member(row) => put!(db, member, key, (row.guild, row.who), row),
        Edit::Item(row) => put!(db, item, id, row.id, row),
        Edit::Purse(row) => put!(db, purse, id, row.id, row),
        Edit::Friend(row) => put!(db, friend, hero, row.hero, row),
        Edit::Tile(row) => put!(db, tile, key, (row.map, row.number), row),
        Edit::Avatar(row) => {
            db.avatar().identity().delete(row.identity);
            put!(db, avatar, id, row.id, row)
        }
        Edit::Say(row) => db.say().insert(row).map(drop),
        Edit::Whisper(row) => db.whisper().insert(row).map(drop),
        Edit::Leave(row) => {
            db.member().key().delete((row.guild, row.who));
            Ok(())
        }
        Edit::Remove(table, id) => {
            match &*table {
                "hero" => db.hero().id().delete(id),
                "guild" => db.guild().id().delete(id),
                "item" => db.item().id().delete(u64::from(id) << 33),
                "purse" => db.purse().id().delete(id),
                "avatar" => db.avatar().id().delete(id),
                _ => db.friend().hero().delete(id),
            };
            Ok(())
        }
    })
}

pub fn identity(number: u32) -> Identity {
    let mut bytes = [7; 16];
    bytes[..4].copy_from_slice(&number.to_le_bytes());
    Identity(bytes)
}

/// A hero of player `id`, at the origin.
pub fn hero(id: u32) -> Hero {
    let (owner, name, class) = (identity(id), format!("h{id}"), Class::Knight);
    Hero { id, owner, guild: None, level: 0, gold: 0, name, class, space: 0, x: 0.0, y: 0.0 }
}

/// Such a hero somewhere else, and the avatar that makes it the player's own.
pub fn stand(id: u32, x: f32, y: f32) -> [Edit; 2] {
    [Edit::Hero(Hero { x, y, ..hero(id) }), Edit::Avatar(Avatar { id, identity: identity(id) })]
}

pub fn say(speaker: u32, x: f32, y: f32) -> Edit {
    Edit::Say(Say { speaker, text: format!("from {speaker}"), x, y })
}

struct Ruled(Schema, Arc<dyn Module>);

impl Module for Ruled {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        self.1.call(call, host)
    }
}

/// The module with more rules, each given with its table. The rule `private` hides the table.
pub fn ruled(rules: &[(&str, &str)]) -> Arc<dyn Module> {
    let mut schema = module().schema().clone();
    for &(table, rule) in rules {
        let def = schema.tables.iter_mut().find(|def| def.name == table).unwrap();
        if rule == "private" { def.public = false } else { def.row_rules.push(rule.into()) }
    }
    Arc::new(Ruled(schema, module()))
}
