//! Many supervisors under one hub. `docs/fleet.md` is the manual.
//!
//! ```text
//! supervisor <- agent --(protocol)--> hub -> its world
//!                                      ^--(view)-- the page and `worldkeep fleet`
//! ```

pub mod agent;
pub mod hub;
pub mod limits;
pub mod protocol;
pub mod view;
