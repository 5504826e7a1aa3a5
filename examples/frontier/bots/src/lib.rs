//! Bots that play Frontier as ordinary clients, written on the `load-bot` library.
//!
//! They leave room for people: they take and change nothing near town, never touch a third of the
//! resources and monsters, attack no player, and start trades only with each other.

mod bot;
mod errands;
mod senses;
mod trading;
mod works;

use std::sync::atomic::AtomicBool;

use frontier::{Player, Position};
use load_bot::{Cast, Error, Game, Progress, Results, Scenario, Sighting, Turn};
use worldkeep_client::{Entity, Event};

pub use crate::bot::Bot;

/// The names under which calls are counted when every behaviour is on.
pub const COUNTED: [&str; 15] = [
    "walk", "chop", "mine", "craft", "equip", "build", "claim", "shape", "chest", "enter", "trade",
    "fight", "loot", "respawn", "chat",
];

/// The game, for [`load_bot::play`].
#[derive(Debug, Clone, Copy)]
pub struct Frontier;

impl Game for Frontier {
    type Bot = Bot;

    const WORLD: &'static str = "frontier";
    const BEHAVIOURS: &'static [(&'static str, f64)] = &[
        ("die", 0.5),
        ("claim", 1.0),
        ("walk", 45.0),
        ("chop", 8.0),
        ("mine", 5.0),
        ("craft", 5.0),
        ("build", 3.0),
        ("shape", 3.0),
        ("chest", 3.0),
        ("enter", 2.0),
        ("trade", 5.0),
        ("fight", 6.0),
        ("loot", 4.0),
        ("chat", 4.0),
    ];

    fn join(&self, turn: &mut Turn<'_>) -> Result<Bot, Error> {
        Bot::join(turn)
    }

    fn play(&self, bot: &mut Bot, turn: &mut Turn<'_>) -> Result<(), Error> {
        bot.play(turn)
    }

    fn hear(&self, bot: &mut Bot, turn: &mut Turn<'_>, event: &Event) -> Result<(), Error> {
        match *event {
            Event::Committed { call, .. } => bot.hear_outcome(turn, call, true),
            Event::Failed { call, .. } => bot.hear_outcome(turn, call, false),
            _ => {}
        }
        Ok(())
    }

    fn identify(&self, entity: Entity<'_>) -> Option<Sighting> {
        let Player { identity, .. } = entity.row("player").ok()??;
        let position: Position = entity.row("position").ok()??;
        Some(Sighting { identity, place: bot::for_load_bot(position.place()) })
    }
}

/// Keeps `players` bots in the world `frontier` until `stop` is set, or for `seconds` after they
/// have all joined. Save [`Progress::tokens`] and give them back in [`Cast::tokens`], and the same
/// characters return.
pub fn populate(
    cast: &Cast,
    players: usize,
    seconds: Option<f64>,
    stop: &AtomicBool,
    progress: impl FnMut(&Progress<'_>),
) -> Result<Results, Error> {
    let scenario = Scenario {
        players,
        // Everyone arrives on the same few tiles, and needs time to walk off them.
        ramp_seconds: players as f64 / 200.0,
        warmup_seconds: 2.0,
        seconds: seconds.unwrap_or(Scenario::UNTIL_STOPPED),
        ..Scenario::default()
    };
    load_bot::play(&Frontier, &scenario, cast, stop, progress)
}
