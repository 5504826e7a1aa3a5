//! Writing to the module's log: lines, and how long something took.

use std::fmt;

use crate::host::Level;
use crate::{Context, Db};

/// Logs detail for the module's author: `debug!(ctx, "path has {} steps", path.len())`.
#[macro_export]
macro_rules! debug {
    ($context:expr, $($message:tt)+) => {
        $context.log($crate::host::Level::Debug, ::std::format_args!($($message)+))
    };
}

/// Logs ordinary news: `info!(ctx, "{name} joined")`.
#[macro_export]
macro_rules! info {
    ($context:expr, $($message:tt)+) => {
        $context.log($crate::host::Level::Info, ::std::format_args!($($message)+))
    };
}

/// Logs something that looks wrong: `warn!(ctx, "{name} moves too fast")`.
#[macro_export]
macro_rules! warn {
    ($context:expr, $($message:tt)+) => {
        $context.log($crate::host::Level::Warn, ::std::format_args!($($message)+))
    };
}

/// Logs something that is wrong, without failing the call: `error!(ctx, "no spawn point")`.
#[macro_export]
macro_rules! error {
    ($context:expr, $($message:tt)+) => {
        $context.log($crate::host::Level::Error, ::std::format_args!($($message)+))
    };
}

/// Logs how long it lived when it is dropped. Made by [`Context::span`].
#[must_use = "a span ends when it is dropped; keep it with `let _span = ..`"]
pub struct Span<'a> {
    db: Db<'a>,
    id: u32,
    name: &'static str,
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        self.db.with(|link| link.host.end_span(self.id, self.name));
    }
}

impl<'a> Context<'a> {
    /// Adds a line to the module's log. It is kept even if the call fails.
    pub fn log(&self, level: Level, message: impl fmt::Display) {
        // Formatted first, since a `Display` implementation may itself use the database.
        let text = message.to_string();
        self.db.with(|link| link.host.log(level, &text));
    }

    /// Times the rest of a block: `let _span = ctx.span("pathfinding");`. Only the log learns the
    /// time, so the reducer's results stay repeatable.
    pub fn span(&self, name: &'static str) -> Span<'a> {
        Span { db: self.db, id: self.db.with(|link| link.host.begin_span()), name }
    }
}
