//! Why a connection is to be closed.

use crate::server::Refusal;
use crate::server::metrics::Ground;

pub(in crate::server) struct Fault {
    pub reason: String,
    /// Whether another connection would meet the same end, so that the client should not try.
    pub is_final: bool,
    /// Set if the server refused something.
    pub ground: Option<Ground>,
}

impl Fault {
    pub fn passing(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_final: false, ground: None }
    }
}

/// A breach of the protocol, or the module's own word.
impl<T: AsRef<str>> From<T> for Fault {
    fn from(reason: T) -> Self {
        Self { reason: reason.as_ref().into(), is_final: true, ground: None }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        use Refusal::{Limited, Overloaded, Unavailable};
        let is_final = !matches!(refusal, Limited { .. } | Overloaded | Unavailable(_));
        Self { ground: Some(refusal.ground()), reason: super::clipped(refusal), is_final }
    }
}
