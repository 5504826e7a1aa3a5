//! Listing a world's transactions, or those that changed one row.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use serde_json::{Value, json};
use worldkeep_schema::TxnId;

use super::span::Fitted;
use super::trail::Trails;
use super::{Span, wording};
use crate::history::{Moment, Past, Step, format_time};
use crate::limits::{HISTORY_BYTES_MAX, HISTORY_CHECK_TXNS, HISTORY_ENTRIES_MAX};
use crate::ops::OpsError;
use crate::store::Version;
use crate::txn::ChangeCount;

/// A row, as a person names it. Any name that its table has had will do.
#[derive(Debug, Clone)]
pub struct RowName {
    /// The table.
    pub table: String,
    /// A value for each column of the key: numbers and text as they are, anything else as JSON.
    pub key: Vec<String>,
    /// A unique index to use in place of the primary key.
    pub by: Option<String>,
}

/// What to look for.
#[derive(Debug, Clone)]
pub struct Question {
    /// With none, every transaction is listed.
    pub row: Option<RowName>,
    /// Where to look.
    pub span: Span,
    /// How many to list: the first if the span has a `from`, and else the last.
    pub limit: usize,
}

/// The first or the last of what is put on it, within a count and [`HISTORY_BYTES_MAX`].
pub(super) struct Shelf<T> {
    items: VecDeque<(T, usize)>,
    bytes: usize,
    limit: usize,
    keeps_last: bool,
    is_cut: bool,
}

impl<T> Shelf<T> {
    fn first(limit: usize) -> Self {
        Self { items: VecDeque::new(), bytes: 0, limit, keeps_last: false, is_cut: false }
    }

    fn last(limit: usize) -> Self {
        Self { keeps_last: true, ..Self::first(limit) }
    }

    pub fn is_full(&self) -> bool {
        self.is_cut && !self.keeps_last
    }

    pub fn push(&mut self, item: T, bytes: usize) {
        if self.is_full() {
            return;
        }
        self.items.push_back((item, bytes));
        self.bytes += bytes;
        while self.items.len() > self.limit
            || self.bytes > HISTORY_BYTES_MAX && self.items.len() > 1
        {
            let out = if self.keeps_last { self.items.pop_front() } else { self.items.pop_back() };
            (self.bytes, self.is_cut) = (self.bytes - out.map_or(0, |out| out.1), true);
        }
    }

    fn answer(self, tell: impl Fn(T) -> Value) -> Value {
        let more = self.is_cut.then_some(if self.keeps_last { "earlier" } else { "later" });
        let listed: Value = self.items.into_iter().map(|item| tell(item.0)).collect();
        Value::Object(
            [("transactions".into(), listed), ("more".into(), json!(more))].into_iter().collect(),
        )
    }
}

struct Walk<'a> {
    past: &'a Past,
    span: Fitted,
    may_go_on: &'a dyn Fn() -> bool,
    /// The first transaction that there was no time for.
    stopped_at: Option<TxnId>,
}

impl Walk<'_> {
    fn run(
        &mut self,
        mut visit: impl FnMut(Step<'_>) -> ControlFlow<()>,
    ) -> Result<Version, OpsError> {
        let mut steps = 0u64;
        Ok(self.past.walk(self.span.start, &mut |step| {
            steps += 1;
            if !self.span.includes(&step.entry) {
                return ControlFlow::Break(());
            }
            if steps.is_multiple_of(HISTORY_CHECK_TXNS) && !(self.may_go_on)() {
                self.stopped_at = Some(step.entry.txn);
                return ControlFlow::Break(());
            }
            visit(step)
        })?)
    }
}

/// Answers in the JSON that `docs/time-travel.md` describes. Once `may_go_on` says no, the answer
/// is what has been found so far, and says where it stopped.
pub fn history(
    past: &Past,
    Question { row, span, limit }: &Question,
    may_go_on: &dyn Fn() -> bool,
) -> Result<Value, OpsError> {
    if !(1..=HISTORY_ENTRIES_MAX).contains(limit) {
        return Err(OpsError::Refused(format!("the limit must be 1 to {HISTORY_ENTRIES_MAX}")));
    }
    let mut walk = Walk { past, span: span.fit(past)?, may_go_on, stopped_at: None };
    let mut answer = match row {
        None => list(&mut walk, span.from.is_none(), *limit)?,
        Some(row) => {
            let shelf = if span.from.is_none() { Shelf::last } else { Shelf::first };
            let mut trails = Trails::new(row, shelf, *limit);
            let last = walk.run(|step| trails.follow(step))?;
            let trail = trails.pick(&last).map_err(OpsError::Refused)?;
            let now = (!trail.events.is_full()).then(|| wording::row(trail.row.as_ref()));
            let mut answer = trail.events.answer(|event| wording::event(&event));
            now.into_iter().for_each(|now| answer["row"] = now);
            answer
        }
    };
    let (txn, time) = walk.span.oldest;
    answer["kept_from"] = json!({ "txn": txn.0, "time": format_time(time) });
    answer["stopped_at"] = json!(walk.stopped_at.map(|txn| txn.0));
    Ok(answer)
}

fn list(walk: &mut Walk<'_>, wants_last: bool, limit: usize) -> Result<Value, OpsError> {
    let mut shelf = if wants_last { Shelf::last(limit) } else { Shelf::first(limit) };
    if wants_last {
        // One more than fits, so that the shelf knows whether there are earlier ones.
        let last = walk.past.version_at(walk.span.to)?.txn();
        let start = TxnId(last.0.saturating_sub(limit as u64 + 1));
        if start >= walk.span.oldest.0 {
            walk.span.start = Moment::Txn(start);
        }
    }
    walk.run(|step| {
        let (what, before) = (step.entry.describe(step.before()), step.before());
        let named = |count: ChangeCount| (before.at(count.table).def().name.clone(), count);
        let counts: Option<Vec<_>> =
            step.entry.changes(before).map(|rows| rows.counts().into_iter().map(named).collect());
        let bytes = what.args.len();
        shelf.push((what, counts), bytes);
        if shelf.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(shelf.answer(|(what, counts)| {
        let mut told = wording::transaction(&what);
        let tell = |(table, ChangeCount { inserted, updated, deleted, .. })| {
            json!({ "table": table, "inserted": inserted, "updated": updated, "deleted": deleted })
        };
        counts.into_iter().for_each(|all| told["changes"] = all.into_iter().map(tell).collect());
        told
    }))
}
