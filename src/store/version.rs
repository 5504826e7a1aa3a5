//! A whole world at one moment.

use triomphe::Arc;
use worldkeep_schema::{Schema, SchemaError, TableId, Timestamp, TxnId};

use super::trie::Trie;
use super::{Shape, Table};

/// Every table of a world at one moment. A clone costs the same however large the world is, and
/// is not affected by later writes to the original.
#[derive(Clone)]
pub struct Version {
    schema: Arc<Schema>,
    tables: Trie<Table>,
    /// Names the module whose schema this is.
    pub(crate) module: Arc<str>,
    pub(crate) txn: TxnId,
    pub(crate) time: Timestamp,
}

impl Version {
    /// An empty world.
    pub fn new(schema: Schema) -> Result<Self, SchemaError> {
        schema.check()?;
        let mut tables = Trie::default();
        for (at, def) in schema.tables.iter().enumerate() {
            tables.get_or_insert(at, || Table::new(Arc::new(Shape::new(def))));
        }
        Ok(Self {
            schema: Arc::new(schema),
            tables,
            module: "".into(),
            txn: TxnId(0),
            time: Timestamp(0),
        })
    }

    /// The tables and reducers.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The last logged transaction that this version includes.
    pub fn txn(&self) -> TxnId {
        self.txn
    }

    /// The time of the last batch that this version includes.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// The table with this id.
    #[inline]
    pub fn table(&self, id: TableId) -> Option<&Table> {
        self.tables.get(id.index())
    }

    /// The table with this name.
    pub fn table_named(&self, name: &str) -> Option<&Table> {
        self.table(self.schema.table_id(name)?)
    }

    /// A table that is known to exist.
    #[inline]
    pub(crate) fn at(&self, id: TableId) -> &Table {
        self.table(id).expect("the table is in the schema")
    }

    #[inline]
    pub(crate) fn at_mut(&mut self, id: TableId) -> &mut Table {
        self.tables.get_mut(id.index())
    }

    /// Swaps the reducers for those of a schema with the same tables.
    pub(crate) fn replace_reducers(&mut self, schema: Schema) {
        assert!(schema.tables == self.schema.tables, "only the reducers change");
        self.schema = Arc::new(schema);
    }
}
