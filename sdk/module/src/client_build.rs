//! The build of a module that is given to players: only predictable reducers and public tables.
//!
//! Each choice here is made in a constant of the module's own crate, so what is left out is never
//! referred to, and the linker drops it.

/// Whether `WORLDKEEP_PREDICTABLE_ONLY` is 1 for the crate in which this is written.
#[doc(hidden)]
#[macro_export]
macro_rules! __is_client_build {
    () => {
        const { $crate::generated::is_one(::std::option_env!("WORLDKEEP_PREDICTABLE_ONLY")) }
    };
}

/// Whether a variable is set to 1.
pub const fn is_one(variable: Option<&str>) -> bool {
    matches!(variable, Some(value) if matches!(value.as_bytes(), b"1"))
}

/// A table's or a reducer's entry, unless this build leaves it out.
pub struct Shipped<T>(pub(crate) Option<T>);

impl<T: Copy> Shipped<T> {
    /// Keeps the entry if it is for clients or the build is not.
    pub const fn new(is_client_build: bool, is_for_clients: bool, entry: T) -> Self {
        Self(if is_for_clients || !is_client_build { Some(entry) } else { None })
    }
}

/// A table's row rules. A client needs to know that there are some, but not what they say.
pub const fn shipped_rules(
    is_client_build: bool,
    rules: &'static [&'static str],
) -> &'static [&'static str] {
    if is_client_build && !rules.is_empty() { &["withheld"] } else { rules }
}
