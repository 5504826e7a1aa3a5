//! Loading what the next call will write into the cache, while this one runs.
//!
//! Many reducers take the keys of their rows as arguments. From a few calls this learns which bytes
//! those are, and which columns they lead to. A wrong guess costs a little time and changes nothing.

use std::ops::Range;

use smallvec::SmallVec;
use worldkeep_schema::TableId;

use super::Batch;
use super::transaction::Journal;
use crate::limits::{FORESEEN_ARGS_BYTES_MAX, FORESEEN_VALUES_MAX};
use crate::store::Version;

#[derive(Debug, Clone, PartialEq)]
struct Guess {
    table: TableId,
    leaf: usize,
    /// Where the row's key is in the arguments.
    key: Range<usize>,
}

/// The guesses for each reducer, in the schema's order.
pub(super) struct Foresight(Vec<SmallVec<[Guess; 2]>>);

impl Foresight {
    pub fn new(reducers: usize) -> Self {
        Self(vec![SmallVec::new(); reducers])
    }

    /// Learns from call `at`, which has just run.
    pub fn learn(&mut self, (batch, at): (&Batch, usize), journal: &Journal, version: &Version) {
        let Some(guesses) = self.0.get_mut(batch.reducer(at).index()) else { return };
        let args = batch.call(at).2;
        let args = &args[..args.len().min(FORESEEN_ARGS_BYTES_MAX)];
        guesses.clear();
        guesses.extend(journal.values_set(FORESEEN_VALUES_MAX).filter_map(|(table, row, leaf)| {
            let key = version.at(table).home_key(row)?;
            let start = args.windows(key.len()).position(|bytes| bytes == key)?;
            Some(Guess { table, leaf, key: start..start + key.len() })
        }));
    }

    /// Acts on the guesses for call `at`, if the batch has one.
    #[inline]
    pub fn prepare(&self, (batch, at): (&Batch, usize), version: &Version) {
        let Some((_, Some(reducer), args)) = (at < batch.len()).then(|| batch.call(at)) else {
            return;
        };
        for Guess { table, leaf, key } in self.0.get(reducer.index()).into_iter().flatten() {
            if let Some(key) = args.get(key.clone()) {
                version.at(*table).prefetch_home(key, *leaf);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use worldkeep_schema::{Data, Identity};

    use super::super::tracking::Tracking;
    use super::super::transaction::Transaction;
    use super::*;

    #[test]
    fn a_transfer_teaches_where_its_two_keys_are() {
        let (module, mut batch) = (bank::module(), Batch::default());
        let (schema, mut journal) = (module.schema(), Journal::default());
        let [seed, transfer] = ["seed", "transfer"].map(|name| schema.reducer_id(name).unwrap());
        batch.push(seed, Identity::SERVER, &(1000u32, 10i64).to_bytes());
        batch.push(transfer, Identity::SERVER, &(700u32, 31u32, 5i64).to_bytes());
        let mut version = Version::new(schema.clone()).unwrap();
        let mut foresight = Foresight::new(schema.reducers.len());
        for at in 0..batch.len() {
            let call = batch.invocation(at, version.time());
            let mut txn = Transaction::begin(&mut version, &mut journal, Tracking::None);
            txn.run(&*module, batch.cause(at), &call).unwrap();
            foresight.learn((&batch, at), &journal, &version);
        }
        let table = schema.table_id("account").unwrap();
        let expected = [0..4, 4..8].map(|key| Guess { table, leaf: 1, key });
        assert_eq!(foresight.0[transfer.index()][..], expected);
        assert!(foresight.0[seed.index()].is_empty());

        // Guesses that lead past the arguments, the table or the batch are passed over.
        batch.push(transfer, Identity::SERVER, &[1]);
        batch.push(transfer, Identity::SERVER, &[0xff; 16]);
        (0..=batch.len()).for_each(|at| foresight.prepare((&batch, at), &version));
    }
}
