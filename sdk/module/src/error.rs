//! How a reducer refuses a call. Errors are one pointer wide and are built off the hot path.

use std::fmt;

use worldkeep_schema::DecodeError;

/// The result of a reducer, or of one of its steps.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call was refused. The caller gets the text, and the call changes nothing.
///
/// `?` makes one from a `&str`, a `String` or any [`std::error::Error`].
#[derive(Clone, PartialEq, Eq)]
#[allow(clippy::box_collection, reason = "one word keeps `Result<()>` in a register")]
pub struct Error(Box<String>);

impl Error {
    /// An error with this message.
    #[cold]
    #[inline(never)]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(message.to_string()))
    }

    pub(crate) fn into_message(self) -> String {
        *self.0
    }
}

// `Error` cannot itself be a `std::error::Error`, or this would overlap `From<T> for T`.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    #[cold]
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = std::iter::successors(Some(&*error), |error| error.source());
        Self::new(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Refuses the call with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return ::std::result::Result::Err($crate::Error::new(::std::format_args!($($message)+)))
    };
}

/// Refuses the call with a formatted message unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($message)+);
        }
    }};
    ($condition:expr $(,)?) => {
        $crate::ensure!($condition, "`{}` does not hold", ::std::stringify!($condition))
    };
}

/// What a reducer may return.
#[diagnostic::on_unimplemented(
    message = "a reducer returns `Result<()>` or nothing, not `{Self}`",
    note = "to tell players something, write it to a table or an event table"
)]
pub trait Outcome {
    /// Whether the call commits.
    fn into_result(self) -> Result;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result {
        Ok(())
    }
}

impl Outcome for Result {
    #[inline]
    fn into_result(self) -> Result {
        self
    }
}

/// The error for arguments that are not of the reducer's types.
#[cold]
pub fn bad_arguments(error: DecodeError) -> Error {
    Error::new(format_args!("the arguments do not fit the reducer: {error}"))
}
