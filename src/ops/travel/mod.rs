//! Looking into a world's past: who changed a row, and whether the calls still do what they did.
//!
//! Nothing here changes a file. `docs/time-travel.md` is the manual.

mod compare;
mod history;
mod replay;
mod span;
mod stand;
mod statement;
mod trail;
mod wording;

pub use compare::Difference;
pub use history::{Question, RowName, history};
pub use replay::{Divergence, Replay, Replayed, Scene};
pub use span::Span;
