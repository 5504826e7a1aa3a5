//! A stretch of history, and where a walk through it starts.

use worldkeep_schema::{Timestamp, TxnId};

use crate::history::{HistoryError, Moment, Past};
use crate::txn::Entry;

/// The transactions from one moment to another, both included.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    /// The first. With none, or one that is no longer kept, it is the oldest that is.
    pub from: Option<Moment>,
    /// The last.
    pub to: Moment,
}

/// A span that has been fitted to the history that is kept.
#[derive(Clone, Copy)]
pub(super) struct Fitted {
    /// The earliest state that can be read.
    pub oldest: (TxnId, Timestamp),
    /// What to give [`Past::walk`].
    pub start: Moment,
    pub to: Moment,
}

impl Span {
    pub(super) fn fit(self, past: &Past) -> Result<Fitted, HistoryError> {
        let oldest = past.version_at(Moment::Oldest).map(|v| (v.txn(), v.time()))?;
        let to = if self.to == Moment::Oldest { Moment::Txn(oldest.0) } else { self.to };
        if !to.includes(oldest.0, oldest.1) {
            past.version_at(to)?;
        }
        let from = match self.from.unwrap_or(Moment::Oldest) {
            Moment::Latest => Moment::Txn(past.version_at(Moment::Latest)?.txn()),
            from => from,
        };
        let is_backwards = match (from, to) {
            (Moment::Txn(from), Moment::Txn(to)) => from > to,
            (Moment::Time(from), Moment::Time(to)) => from > to,
            _ => false,
        };
        if is_backwards {
            return Err(HistoryError::OutOfRange(format!("`from` ({from}) is after `to` ({to})")));
        }
        let start = match from {
            Moment::Txn(txn) if txn > oldest.0 => Moment::Txn(TxnId(txn.0 - 1)),
            Moment::Time(time) if time > oldest.1 => Moment::Time(Timestamp(time.0 - 1)),
            _ => Moment::Oldest,
        };
        Ok(Fitted { oldest, start, to })
    }
}

impl Fitted {
    pub fn includes(&self, entry: &Entry<'_>) -> bool {
        self.to.includes(entry.txn, entry.time)
    }
}
