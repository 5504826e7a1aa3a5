//! Giving a replayed world the row changes of a recorded SQL statement.
//!
//! A statement is an input, as a call's arguments are, and its text may name columns that another
//! module lacks. So it is not run again: its rows are carried over, by key.

use foldhash::HashMap;
use worldkeep_schema::Reader;

use super::compare::{Pairing, RECORDED, REPLAYED, TablePair};
use crate::store::{Parts, Table};
use crate::txn::{Change, Changes, Edit, Entry, Rerun, Values};

type Leaves = Vec<(usize, Vec<u8>)>;

/// One statement's changes, in the replayed table's slots and types.
struct Carried<'a> {
    pair: &'a TablePair,
    table: &'a Table,
    /// With no key, the slots that hold each row and have not been used.
    slots: Option<HashMap<Vec<u8>, Vec<u32>>>,
    removed: Vec<u32>,
    updated: Vec<(u32, Leaves)>,
    inserted: Vec<Vec<u8>>,
}

pub(super) fn carry(
    (entry, recorded): (&Entry<'_>, Changes<'_>),
    pairing: &Pairing,
    rerun: &mut Rerun,
) -> Result<(), Box<str>> {
    (rerun.version.txn, rerun.version.time) = (entry.txn, entry.time);
    let Some(pair) = recorded.writes().next().and_then(|(id, _)| pairing.of(RECORDED, id)) else {
        return Ok(());
    };
    let (id, (slots, removed, updated, inserted)) = (pair.ids[REPLAYED], Default::default());
    let table = &rerun.version.at(id).clone();
    let (mut rows, mut fits) = (Carried { pair, table, slots, removed, updated, inserted }, true);
    recorded.visit(|change| fits &= rows.add(change).is_some());
    if !fits {
        return Err("the rows that the statement wrote do not fit the module's table".into());
    }
    let updated = rows.updated.iter().map(|(slot, leaves)| (*slot, &leaves[..])).collect();
    rerun.edit(&Edit { table: id, removed: &rows.removed, updated, inserted: &rows.inserted })
}

impl Carried<'_> {
    /// The leaves of `row` that both tables have, but for those that are as in `unless`.
    fn shared(&self, row: Values<'_>, unless: Option<Values<'_>>) -> Option<Leaves> {
        let differs = |at| unless.is_none_or(|old| old.leaf(at) != row.leaf(at));
        (self.pair.leaves.iter().filter(|leaf| differs(leaf.at[RECORDED])))
            .map(|leaf| {
                let mut value = Vec::new();
                leaf.carry(RECORDED, row, &mut value).then_some((leaf.at[REPLAYED], value))
            })
            .collect()
    }

    fn slot_of(&mut self, row: Values<'_>) -> Option<u32> {
        let Self { pair, table, .. } = *self;
        if pair.key.is_some() {
            return pair.twin(RECORDED, row, table, &mut Vec::new()).map(|twin| twin.id.0);
        }
        let wanted: Vec<_> = self.shared(row, None)?.into_iter().flat_map(|leaf| leaf.1).collect();
        let slots = self.slots.get_or_insert_with(|| {
            let mut slots = HashMap::<_, Vec<_>>::default();
            for row in table.rows() {
                let shared = pair.leaves.iter().flat_map(|leaf| row.leaf(leaf.at[REPLAYED]));
                slots.entry(shared.copied().collect()).or_default().push(row.id.0);
            }
            slots
        });
        slots.get_mut(&wanted)?.pop()
    }

    /// `None` if the change does not fit. A row that an earlier divergence removed is passed over.
    fn add(&mut self, Change { before, after, .. }: Change<'_>) -> Option<()> {
        let shape = &*self.table.shape;
        match (before.map(|row| self.slot_of(row)), after) {
            (Some(None), _) | (None, None) => {}
            (Some(Some(slot)), None) => self.removed.push(slot),
            (Some(Some(slot)), Some(after)) => {
                let leaves = self.shared(after, before)?;
                let keeps_key = !leaves.iter().any(|leaf| shape.is_primary_leaf(leaf.0));
                keeps_key.then(|| self.updated.push((slot, leaves)))?;
            }
            (None, Some(after)) => {
                let columns = shape.def.columns.iter();
                let defaults: Vec<_> = columns
                    .flat_map(|c| c.default.clone().unwrap_or_else(|| c.ty.zero()))
                    .collect();
                let (shared, mut row) = (self.shared(after, None)?, Parts::new());
                shape.read_row(&mut Reader::new(&defaults), &mut row).ok()?;
                shared.iter().for_each(|(leaf, value)| row[*leaf] = value);
                self.inserted.push(row.concat());
            }
        }
        Some(())
    }
}
