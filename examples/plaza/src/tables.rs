//! What the plaza stores. A player's rows share one entity id.

use worldkeep_module::prelude::*;

/// Someone who has joined.
#[table(public)]
pub struct Player {
    /// The id of this player's rows in every table.
    #[primary_key]
    #[auto_increment]
    pub entity: u32,
    /// Who controls the player.
    #[unique]
    pub identity: Identity,
    /// The name that others see.
    pub name: String,
}

/// Where a player stands.
#[table(public, grid(x, y, space = space, cell = 16.0))]
pub struct Position {
    /// The player.
    #[primary_key]
    pub entity: u32,
    /// The space that the coordinates are in.
    pub space: u32,
    /// The first coordinate.
    #[latest(quantum = 1.0 / 64.0)]
    pub x: f32,
    /// The second coordinate.
    #[latest(quantum = 1.0 / 64.0)]
    pub y: f32,
}

/// A count of accepted steps, which shows whether any acknowledged one was lost.
#[table]
pub struct Odometer {
    /// The player.
    #[primary_key]
    pub entity: u32,
    /// The steps taken since joining.
    pub steps: u64,
}

/// Something a player said.
#[table(public, event)]
pub struct Shout {
    /// The player.
    pub entity: u32,
    /// The words.
    pub text: String,
}

/// How long the world has run.
#[table(public)]
pub struct Clock {
    /// Always [`CLOCK_ID`](crate::CLOCK_ID).
    #[primary_key]
    pub id: u8,
    /// The seconds counted so far.
    pub seconds: u64,
}
