//! Keeping a select's result up to date, at a cost that follows the change.
//!
//! ```text
//! text -> Asked -> Template + arguments -> Standing
//!
//! changed rows -> Finder -> marks -> Kept: matches -> groups -> window -> Sink
//! ```
//!
//! A [`Template`] is a select with its constants lifted out, so views that differ only in those
//! share a [`Standing`] plan and a [`Finder`]. A *match* is one row of each table of the outermost
//! FROM that together meet WHERE, and the *roots* are those tables, bar the left-joined ones.
//!
//! The finder turns each changed row, of any table at any depth, into *marks*: for the views with
//! this key, look again at the matches of this root row. It may mark too much but never too little.
//! A view then runs its own query on the new version, rules and all, for just that row. So what a
//! view holds is only ever decided by the engine that answers one-off queries.

mod area;
mod asked;
mod finder;
mod form;
mod groups;
mod indexes;
mod kept;
mod matches;
mod paths;
mod standing;
mod template;
mod uses;
mod window;

pub(crate) use area::{Follow, Guard, Spot};
pub(crate) use asked::Asked;
pub(crate) use finder::{Changed, Finder, Mark, Places};
pub(crate) use indexes::Indexes;
pub(crate) use kept::{Buffers, Kept, Sink, Upkeep};
pub(crate) use standing::Standing;
pub(crate) use template::Template;
