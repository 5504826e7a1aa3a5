//! A whole world at one moment.

use triomphe::Arc;
use worldkeep_schema::{
    ReducerId, Schema, SchemaError, TableId, TableKind, Timestamp, Trigger, TxnId,
};

use super::trie::Trie;
use super::{Shape, Table, system};

/// Every table of a world at one moment. A clone costs the same however large the world is, and
/// is not affected by later writes to the original.
#[derive(Clone)]
pub struct Version {
    schema: Arc<Schema>,
    /// The schema's tables, then the engine's own.
    pub(super) tables: Trie<Table>,
    /// The names of the modules published and not rolled back, the present one last.
    pub(super) modules: Arc<Vec<String>>,
    pub(crate) txn: TxnId,
    pub(crate) time: Timestamp,
    /// The parts so far of a load that is being replayed.
    pub(crate) staged: Option<Box<Version>>,
}

impl Version {
    /// An empty world.
    pub fn new(schema: Schema) -> Result<Self, SchemaError> {
        schema.check()?;
        let mut tables = Trie::default();
        for (at, def) in schema.tables.iter().chain(&system::definitions()).enumerate() {
            tables.get_or_insert(at, || Table::new(Arc::new(Shape::new(def))));
        }
        Ok(Self {
            schema: Arc::new(schema),
            tables,
            modules: Arc::default(),
            txn: TxnId(0),
            time: Timestamp(0),
            staged: None,
        })
    }

    /// A world before its first transaction, with no tables of its own.
    pub fn empty() -> Self {
        Self::new(Schema::default()).expect("an empty schema is valid")
    }

    /// The same moment of the same world, with other tables.
    pub(super) fn with_schema(&self, schema: Schema, tables: Trie<Table>) -> Self {
        Self { schema: Arc::new(schema), tables, ..self.clone() }
    }

    /// This version for a reader that only scans it. Kept for long, a whole one would hold on to an
    /// old copy of every part of an index that has changed since. A search of the result panics.
    pub(crate) fn without_indexes(mut self) -> Self {
        let tables = self.tables.items_mut().into_iter();
        tables.for_each(|table| Arc::make_mut(table).indexes.clear());
        self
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

    /// The schema's tables, then the engine's own.
    pub fn tables(&self) -> impl Iterator<Item = (TableId, &Table)> {
        self.tables.iter().map(|(at, table)| (TableId(at as u16), table))
    }

    /// The rows in the schema's durable tables.
    pub fn saved_rows(&self) -> u64 {
        let own = self.tables().take(self.schema.tables.len()).map(|(_, table)| table);
        own.filter(|table| table.def().kind == TableKind::Durable).map(|t| t.len() as u64).sum()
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

    /// The name of the world's module, if it has one yet.
    pub fn module(&self) -> Option<&str> {
        self.modules.last().map(String::as_str)
    }

    /// The name of the module that a rollback would return to.
    pub fn earlier_module(&self) -> Option<&str> {
        self.modules.iter().nth_back(1).map(String::as_str)
    }

    /// The names of the modules published and not rolled back, the present one last.
    pub fn modules(&self) -> &[String] {
        &self.modules
    }

    pub(crate) fn set_modules(&mut self, modules: Vec<String>) {
        self.modules = Arc::new(modules);
    }

    pub(crate) fn note_module(&mut self, name: &str, is_rollback: bool) {
        let modules = Arc::make_mut(&mut self.modules);
        if is_rollback {
            modules.pop();
        }
        if modules.last().is_none_or(|last| last != name) {
            modules.push(name.into());
        }
    }

    /// The migration reducers of `schema` that this world's schema does not have.
    pub(crate) fn migrations_new_in(&self, schema: &Schema) -> impl Iterator<Item = ReducerId> {
        let is_new =
            |id: &ReducerId| self.schema.reducer_id(&schema.reducers[id.index()].name).is_none();
        schema.triggered_by(Trigger::Migrate).filter(is_new)
    }

    /// The schema, shared. Versions with one pointer here have the same table and reducer ids.
    pub(crate) fn shared_schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub(crate) fn timers_id(&self) -> TableId {
        TableId(self.schema.tables.len() as u16)
    }

    pub(crate) fn connections_id(&self) -> TableId {
        TableId(self.timers_id().0 + 1)
    }

    pub(crate) fn receipts_id(&self) -> TableId {
        TableId(self.timers_id().0 + 2)
    }
}
