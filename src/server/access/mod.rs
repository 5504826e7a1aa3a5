//! Who a caller is, what it may do, and how much of it. `docs/access.md` is the manual.
//!
//! A listener gives the [`Gate`] a token and an address and gets a [`Pass`]. The pass names a
//! [`Caller`], whose [`Role`] decides each [`Permission`].

mod accounts;
mod changes;
mod check;
mod gate;
mod limiter;
mod network;
mod oidc;
mod rate;
mod register;
mod role;
mod settings;
mod tls;

pub use self::accounts::Place;
pub(super) use self::changes::{check_line, check_rank};
pub use self::check::check_own_files;
pub use self::gate::{Gate, Pass};
pub(super) use self::limiter::{Allowance, Deed, ReducerRate, Verdict};
pub use self::network::Network;
pub use self::rate::{Limit, Rate};
pub(super) use self::register::Subject;
pub use self::role::{Caller, Permission, Role};
pub(super) use self::role::{Needed, to};
pub use self::settings::{AccessConfig, Issuer};
pub(super) use self::tls::acceptor;
pub use self::tls::http_client;
