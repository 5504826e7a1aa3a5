//! What a crowd needs of a server, so that the benchmarks' peer is driven and timed by the same
//! code as Worldkeep. It serves bench-harness, and may change in any release.
//!
//! `at` is a player's place among those of one thread, in the order that they joined.

use std::ops::Range;
use std::time::Instant;

use worldkeep_client::Identity;
use worldkeep_client::transport::Traffic;

use super::Config;
pub use super::plaza::{PlayerRow, PositionRow, Rows};
use crate::Error;

/// A server with a plaza.
pub trait Venue: Sync + Sized {
    /// The connections of one thread, which is to run the players in `share`.
    fn players(config: &Config<Self>, share: Range<usize>) -> Result<impl Players, Error>;

    /// The server's own rows, read apart from any player's cache.
    fn tables(&self, world: &str) -> Result<(Vec<PositionRow>, Vec<PlayerRow>), Error>;
}

/// One thread's connections.
pub trait Players {
    /// Connects the next player, whose number in the whole crowd is `player`. It joins at a point
    /// and subscribes to everyone.
    fn join(&mut self, player: usize, name: String, x: f32, y: f32) -> Result<(), Error>;

    /// Makes a player's input of its next round.
    fn walk(&mut self, at: usize, x: f32, y: f32) -> Result<(), Error>;

    /// Ends a player's turn. What it has to say goes out no later than the next poll.
    fn send(&mut self, at: usize, now: Instant) -> Result<(), Error>;

    /// From now on, each change in this player's cache goes to [`Listener::saw`].
    fn watch(&mut self, at: usize);

    /// Takes in what has arrived, without waiting. Returns the number of messages.
    fn poll(&mut self, now: Instant, listener: &mut impl Listener) -> Result<usize, Error>;

    /// The size and entities of a cache that is ready. `None` is an entity that lacks a row.
    fn cache(&self, at: usize) -> Option<(usize, impl Iterator<Item = Option<Rows>>)>;

    /// The entity updates and the traffic so far.
    fn received(&self) -> (u64, Traffic);
}

/// Hears what arrives. Each `now` is taken after the message has been applied to the cache.
pub trait Listener {
    /// A player's `join` is durable.
    fn joined(&mut self, at: usize, identity: Identity, token: &str);

    /// A player's input of `round` is durable, or was refused.
    fn answered(&mut self, at: usize, round: u32, outcome: Result<(), String>, now: Instant);

    /// An entity changed in a watched player's cache.
    fn saw(&mut self, at: usize, sight: impl Sight, now: Instant);
}

/// An entity in a cache. Its rows are read only when they are needed.
pub trait Sight {
    /// Tells it from the others in that cache.
    fn key(&self) -> u32;
    /// Whether the key may have stood for another entity until now.
    fn renews_key(&self) -> bool;
    /// Who controls it.
    fn identity(&self) -> Option<Identity>;
    /// Where it is.
    fn position(&self) -> Option<PositionRow>;
}
