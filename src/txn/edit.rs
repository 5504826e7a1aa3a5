//! A transaction that no reducer makes: the row changes of an SQL statement.
//!
//! It is held to the same keys and limits as a call, and is logged as a request with no reducer,
//! whose arguments are the statement's text.

use worldkeep_module::host::{Host, HostError};
use worldkeep_schema::{Identity, TableId, Timestamp};

use super::checks::table_of;
use super::effects::Changes;
use super::transaction::{Transaction, too_large};
use super::{Batch, Committed, Executor, Origin};
use crate::store::RowId;

/// The position and the new value of each.
type Leaves = [(usize, Vec<u8>)];

/// Changes to one table, worked out on the executor's version. Each value fits its column.
pub(crate) struct Edit<'a> {
    pub table: TableId,
    pub removed: &'a [u32],
    /// A slot, and its leaves that change. None is in the primary key.
    pub updated: Vec<(u32, &'a Leaves)>,
    pub inserted: &'a [Vec<u8>],
}

impl Executor {
    /// Applies all of an edit, or none.
    pub(crate) fn edit(
        &mut self,
        edit: &Edit<'_>,
        sender: Identity,
        text: &str,
        time: Timestamp,
    ) -> Committed {
        let mut batch = Batch::default();
        batch.time = time;
        batch.push_from(Origin::request(sender), None, text.as_bytes());
        self.run_alone(&batch, |txn| {
            let failure = txn.apply_edit(edit).err().map(|why| why.0.into());
            if failure.is_none() && txn.fits() {
                return Ok(());
            }
            let lack = txn.lack_of_room(failure.is_none());
            txn.journal.out_of_room += u64::from(lack.is_some());
            Err(txn.abort(0, lack.or(failure).unwrap_or_else(too_large)))
        })
    }
}

impl Transaction<'_> {
    fn apply_edit(&mut self, edit: &Edit<'_>) -> Result<(), HostError> {
        let id = edit.table;
        for &slot in edit.removed {
            self.check_size()?;
            self.remove_row(id, RowId(slot));
        }
        for &(slot, leaves) in edit.updated.iter().filter(|(_, leaves)| !leaves.is_empty()) {
            self.check_size()?;
            let table = table_of(self.version, self.visible_tables, id)?;
            let row = table.row(RowId(slot)).expect("the edit was worked out on this version");
            let changes: Changes<'_> =
                leaves.iter().map(|(leaf, value)| (*leaf, &value[..])).collect();
            let value = |leaf| changes.iter().find(|c| c.0 == leaf).map_or(row.leaf(leaf), |c| c.1);
            let indexes = table.indexes_reading(changes.iter().map(|change| change.0));
            self.tracking.check_unique(id, table, indexes, value)?;
            self.set_leaves(id, RowId(slot), &changes);
        }
        edit.inserted.iter().try_for_each(|row| self.insert(id, &mut row.clone()))
    }
}
