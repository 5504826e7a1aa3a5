//! Carrying a world's rows over to a new schema.
//!
//! Replay runs this again, so the result may depend only on the two schemas and the durable rows.

use serde::Serialize;
use worldkeep_schema::{Schema, SchemaError};

use super::Version;

/// One thing that a migration does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// What it does, for an operator to read.
    pub text: String,
    /// Whether saved values are lost by it.
    pub destroys_data: bool,
}

/// Why a world cannot take a schema.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MigrationError {
    /// The schema breaks a rule.
    #[error(transparent)]
    Schema(#[from] SchemaError),
    /// A change cannot be made; the text names it and says what to do.
    #[error("{0}")]
    Impossible(String),
}

impl Version {
    /// This world under another schema, and the steps that took it there.
    pub fn migrate(&self, schema: &Schema) -> Result<(Self, Vec<Step>), MigrationError> {
        let mut new = Self::new(schema.clone())?;
        if self.schema().tables == schema.tables {
            new.tables = self.tables.clone();
        } else if !self.schema().tables.is_empty() {
            return Err(MigrationError::Impossible("the tables differ from the world's".into()));
        }
        (new.modules, new.txn, new.time) = (self.modules.clone(), self.txn, self.time);
        Ok((new, Vec::new()))
    }
}
