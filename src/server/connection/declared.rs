//! Matching the reducers that a client has declared to those of the world's module.

use worldkeep_schema::{Field, Schema, Type};

use super::Told;
use crate::server::access::ReducerRate;
use crate::server::binding::Binding;
use crate::server::{Caller, Refusal};

/// A reducer as the client knows it.
pub(super) struct Declared {
    pub name: Box<str>,
    pub signature: Box<str>,
    pub rate: Option<ReducerRate>,
    /// The world's count of publishes when it was last bound, and how that went.
    pub bound: Option<(u64, Result<Binding, Told>)>,
}

impl Declared {
    #[cold]
    pub fn bind(&self, schema: &Schema, who: Caller) -> Result<Binding, Refusal> {
        let malformed = |why: &dyn std::fmt::Display| {
            Refusal::Invalid(format!("the declared signature: {why}"))
        };
        let sent = Some(&self.signature).filter(|text| !text.is_empty());
        let sent: Option<Vec<Field>> = sent
            .map(|text| serde_json::from_str(text))
            .transpose()
            .map_err(|why| malformed(&why))?;
        sent.iter()
            .flatten()
            .map(|field| &field.ty)
            .try_for_each(Type::check)
            .map_err(|why| malformed(&why))?;
        Binding::new(schema, &self.name, who.role, sent.as_deref())
    }
}
