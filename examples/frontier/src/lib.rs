//! Frontier, a small MMO. Each file is one system, with its tables, constants and reducers.
//!
//! An entity is a number, and its components are the rows that have it as their primary key. What
//! everyone nearby sees is in tables with no row rules, which the server sends from its grid's cells.
//! What only one player sees is in tables of its own, with a rule.
#![allow(missing_docs, reason = "a column is described where its name and type leave a doubt")]

mod building;
mod catalog;
mod chat;
mod chest;
mod claim;
mod combat;
mod crafting;
mod equipment;
mod friends;
mod gathering;
mod generation;
mod inventory;
mod ledger;
mod loot;
mod monster;
mod movement;
mod player;
mod shaping;
mod terrain;
mod trade;
mod vitals;
mod world;

pub use building::*;
pub use catalog::*;
pub use chat::*;
pub use chest::*;
pub use claim::*;
pub use combat::*;
pub use crafting::*;
pub use equipment::*;
pub use friends::*;
pub use gathering::*;
pub use inventory::*;
pub use ledger::*;
pub use loot::*;
pub use monster::*;
pub use movement::*;
pub use player::*;
pub use shaping::*;
pub use terrain::*;
pub use trade::*;
pub use vitals::*;
pub use world::*;

worldkeep_module::module!();
