//! What kinds of things there are. Reducers and clients both read these tables, so a designer can
//! change a number with SQL while the world runs. Every id starts at 1, and 0 means none.

use worldkeep_module::prelude::*;

use crate::*;

/// The ids in `item_kind`.
pub mod item {
    pub const NONE: u8 = 0;
    pub const GOLD: u8 = 1;
    pub const WOOD: u8 = 2;
    pub const STONE: u8 = 3;
    pub const ORE: u8 = 4;
    pub const EARTH: u8 = 5;
    pub const BERRIES: u8 = 6;
    pub const HIDE: u8 = 7;
    pub const PLANK: u8 = 8;
    pub const IRON: u8 = 9;
    pub const STONE_AXE: u8 = 10;
    pub const IRON_AXE: u8 = 11;
    pub const CLUB: u8 = 12;
    pub const SWORD: u8 = 13;
    pub const JERKIN: u8 = 14;
    pub const BOOTS: u8 = 15;
}

/// The ids in `ground_kind`.
pub mod ground {
    /// Beyond the walls of a room.
    pub const VOID: u8 = 0;
    pub const WATER: u8 = 1;
    pub const SAND: u8 = 2;
    pub const GRASS: u8 = 3;
    pub const FOREST: u8 = 4;
    pub const ROCK: u8 = 5;
    pub const SNOW: u8 = 6;
    pub const DIRT: u8 = 7;
    pub const PAVED: u8 = 8;
    pub const FLOOR: u8 = 9;
}

/// The ids in `resource_kind`.
pub mod resource {
    pub const OAK: u8 = 1;
    pub const PINE: u8 = 2;
    pub const BOULDER: u8 = 3;
    pub const ORE_VEIN: u8 = 4;
    pub const BUSH: u8 = 5;
}

/// The ids in `building_kind`.
pub mod structure {
    pub const NONE: u8 = 0;
    pub const WALL: u8 = 1;
    pub const CHEST: u8 = 2;
    pub const WORKBENCH: u8 = 3;
    pub const HOUSE: u8 = 4;
    pub const BANNER: u8 = 5;
}

/// The ids in `monster_kind`.
pub mod species {
    pub const SLIME: u8 = 1;
    pub const WOLF: u8 = 2;
    pub const SCORPION: u8 = 3;
    pub const TROLL: u8 = 4;
}

/// Where an item is worn.
#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Tool,
    Weapon,
    Armour,
    Feet,
}

#[table(public)]
pub struct ItemKind {
    #[primary_key]
    pub id: u8,
    pub name: String,
    pub stack_max: u32,
    pub slot: Option<Slot>,
    /// By slot: more yield for each stroke, more damage, less damage, or percent more speed.
    pub bonus: u16,
    /// The health that eating one gives. Only food has any.
    pub heals: u16,
}

#[table(public)]
pub struct GroundKind {
    #[primary_key]
    pub id: u8,
    pub name: String,
}

/// How thickly a resource grows on one kind of ground.
#[derive(Data, Clone, Copy, Debug, PartialEq)]
pub struct Habitat {
    pub ground: u8,
    pub per_thousand: u16,
}

#[table(public)]
pub struct ResourceKind {
    #[primary_key]
    pub id: u8,
    pub name: String,
    pub item: u8,
    /// How many of the item a whole one holds.
    pub amount: u8,
    /// Trees are regrown by the agent, and the rest by a timer.
    pub is_tree: bool,
    pub regrow_s: u16,
    pub habitats: Vec<Habitat>,
}

#[table(public)]
pub struct Recipe {
    /// The item that it makes.
    #[primary_key]
    pub item: u8,
    pub makes: u32,
    pub inputs: Vec<Stack>,
    pub millis: u32,
    /// The kind of building that must be within reach, or 0.
    pub station: u8,
}

#[table(public)]
pub struct BuildingKind {
    #[primary_key]
    pub id: u8,
    pub name: String,
    pub cost: Vec<Stack>,
    pub fits_indoors: bool,
}

#[table(public)]
pub struct MonsterKind {
    #[primary_key]
    pub id: u8,
    pub name: String,
    pub health: u16,
    pub damage: u16,
    /// Tiles a second, in a chase.
    pub speed: f32,
    /// It hunts players this near. With 0 it only fights back.
    pub sight: f32,
    pub grounds: Vec<u8>,
    pub loot: Vec<Stack>,
}

/// What an action takes. `name` is the reducer's, with `attack` for both kinds of attack.
#[table(public)]
pub struct ActionKind {
    #[primary_key]
    pub name: String,
    pub stamina: u16,
    pub cooldown_ms: u16,
}

pub(crate) fn item_kind(ctx: &Context, item: u8) -> Result<ItemKind> {
    Ok(ctx.db.item_kind().id().find(item).ok_or("there is no such item")?)
}

pub(crate) fn fill_catalog(ctx: &Context) -> Result<()> {
    fill_items(ctx)?;
    fill_nature(ctx)?;
    fill_crafts(ctx)?;
    fill_monsters(ctx)?;
    for (name, stamina, cooldown_ms) in [
        ("gather", 4, 600),
        ("attack", 8, 600),
        ("shape", 10, 600),
        ("build", 5, 400),
        ("eat", 0, 800),
        ("drop_items", 0, 400),
        ("return_to_town", STAMINA_MAX, 2000),
    ] {
        ctx.db.action_kind().insert(ActionKind { name: name.into(), stamina, cooldown_ms })?;
    }
    Ok(())
}

fn stacks(list: &[(u8, u32)]) -> Vec<Stack> {
    list.iter().map(|&(item, count)| Stack { item, count }).collect()
}

fn fill_items(ctx: &Context) -> Result<()> {
    use item::*;
    for (id, name, stack_max, slot, bonus, heals) in [
        (GOLD, "gold", 1_000_000, None, 0, 0),
        (WOOD, "wood", 99, None, 0, 0),
        (STONE, "stone", 99, None, 0, 0),
        (ORE, "ore", 99, None, 0, 0),
        (EARTH, "earth", 99, None, 0, 0),
        (BERRIES, "berries", 99, None, 0, 15),
        (HIDE, "hide", 99, None, 0, 0),
        (PLANK, "plank", 99, None, 0, 0),
        (IRON, "iron", 99, None, 0, 0),
        (STONE_AXE, "stone axe", 1, Some(Slot::Tool), 1, 0),
        (IRON_AXE, "iron axe", 1, Some(Slot::Tool), 2, 0),
        (CLUB, "club", 1, Some(Slot::Weapon), 5, 0),
        (SWORD, "sword", 1, Some(Slot::Weapon), 15, 0),
        (JERKIN, "jerkin", 1, Some(Slot::Armour), 4, 0),
        (BOOTS, "boots", 1, Some(Slot::Feet), 25, 0),
    ] {
        let name = name.into();
        ctx.db.item_kind().insert(ItemKind { id, name, stack_max, slot, bonus, heals })?;
    }
    Ok(())
}

fn fill_nature(ctx: &Context) -> Result<()> {
    use ground::*;
    use resource::*;
    let names = ["water", "sand", "grass", "forest", "rock", "snow", "dirt", "paving", "floor"];
    for (id, name) in (WATER..).zip(names) {
        ctx.db.ground_kind().insert(GroundKind { id, name: name.into() })?;
    }
    for (id, name, item, amount, regrow_s, habitats) in [
        (OAK, "oak", item::WOOD, 6, 20, &[(GRASS, 45), (FOREST, 130)][..]),
        (PINE, "pine", item::WOOD, 6, 20, &[(FOREST, 30), (ROCK, 15), (SNOW, 60)]),
        (BOULDER, "boulder", item::STONE, 6, 30, &[(GRASS, 20), (SAND, 15), (ROCK, 60)]),
        (ORE_VEIN, "ore vein", item::ORE, 4, 60, &[(SAND, 4), (ROCK, 25), (SNOW, 20)]),
        (BUSH, "berry bush", item::BERRIES, 3, 30, &[(GRASS, 10), (FOREST, 15)]),
    ] {
        ctx.db.resource_kind().insert(ResourceKind {
            id,
            name: name.into(),
            item,
            amount,
            is_tree: item == item::WOOD,
            regrow_s,
            habitats: (habitats.iter())
                .map(|&(ground, per_thousand)| Habitat { ground, per_thousand })
                .collect(),
        })?;
    }
    Ok(())
}

fn fill_crafts(ctx: &Context) -> Result<()> {
    use item::*;
    use structure::{BANNER, CHEST, HOUSE, WALL, WORKBENCH};
    const BY_HAND: u8 = structure::NONE;
    for (item, makes, inputs, millis, station) in [
        (PLANK, 2, &[(WOOD, 1)][..], 1000, BY_HAND),
        (CLUB, 1, &[(WOOD, 3)], 2000, BY_HAND),
        (STONE_AXE, 1, &[(WOOD, 2), (STONE, 2)], 2000, BY_HAND),
        (IRON, 1, &[(ORE, 2), (WOOD, 1)], 3000, WORKBENCH),
        (IRON_AXE, 1, &[(IRON, 2), (PLANK, 1)], 4000, WORKBENCH),
        (SWORD, 1, &[(IRON, 3), (PLANK, 1)], 5000, WORKBENCH),
        (JERKIN, 1, &[(HIDE, 4)], 4000, WORKBENCH),
        (BOOTS, 1, &[(HIDE, 2)], 3000, WORKBENCH),
    ] {
        ctx.db.recipe().insert(Recipe { item, makes, inputs: stacks(inputs), millis, station })?;
    }
    for (id, name, cost, fits_indoors) in [
        (WALL, "wall", &[(PLANK, 1)][..], true),
        (CHEST, "chest", &[(PLANK, 2)], true),
        (WORKBENCH, "workbench", &[(PLANK, 2), (STONE, 2)], true),
        (HOUSE, "house", &[(PLANK, 6), (STONE, 2)], false),
        (BANNER, "banner", &[(PLANK, 2), (GOLD, 20)], false),
    ] {
        let (name, cost) = (name.into(), stacks(cost));
        ctx.db.building_kind().insert(BuildingKind { id, name, cost, fits_indoors })?;
    }
    Ok(())
}

fn fill_monsters(ctx: &Context) -> Result<()> {
    use ground::*;
    use item::*;
    use species::*;
    for (id, name, health, damage, speed, sight, grounds, loot) in [
        (SLIME, "slime", 15, 4, 2.0, 0.0, &[GRASS, DIRT, PAVED][..], [(GOLD, 3), (BERRIES, 1)]),
        (WOLF, "wolf", 40, 9, 4.0, 6.0, &[FOREST], [(GOLD, 8), (HIDE, 1)]),
        (SCORPION, "scorpion", 30, 12, 3.0, 5.0, &[SAND], [(GOLD, 10), (ORE, 1)]),
        (TROLL, "troll", 120, 22, 2.5, 7.0, &[ROCK, SNOW], [(GOLD, 40), (HIDE, 3)]),
    ] {
        let (name, grounds, loot) = (name.into(), grounds.to_vec(), stacks(&loot));
        let kind = MonsterKind { id, name, health, damage, speed, sight, grounds, loot };
        ctx.db.monster_kind().insert(kind)?;
    }
    Ok(())
}
