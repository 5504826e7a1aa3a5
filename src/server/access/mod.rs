//! Who a caller is, and what it may do.

mod role;

pub use self::role::{Caller, Permission, Role};
pub(super) use self::role::{Needed, to};
