//! Writing a small file so that a crash leaves all of it or none.

pub(super) use crate::ops::private::write_private;
