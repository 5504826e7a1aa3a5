//! The commit log as tables for SQL. `docs/sql-server.md` lists their columns.
//!
//! A scan walks the history between the bounds that the query puts on `txn` and `time`. Arguments
//! and rows from before a publish are converted to the types of the version being queried.

use std::ops::{Bound, ControlFlow};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use serde_json::{Map, json};
use triomphe::Arc;
use worldkeep_schema::{
    ColumnDef, Conversion, Field, Reader, Schema, TableId, TableKind, Timestamp, TxnId, Type,
};

use super::names::{column_sources, table_sources};
use crate::history::{HistoryError, Moment, Past, Step};
use crate::limits::{LOG_SCAN_BATCH_ROWS, LOG_SCAN_CHECK_MS};
use crate::query::{ErrorKind, Kind, QueryError, Scan, Value, VirtualTable};
use crate::store::Version;
use crate::txn::{Change, Description, Values};

/// Runs work on a world's history, on whichever threads suit the caller, or says why it cannot.
pub type LookBack<'a> = dyn Fn(&mut (dyn FnMut(&Past) + Send)) -> Result<(), String> + Sync + 'a;

/// Every relation begins with these columns: txn, time, cause, caller and reducer.
const SHARED_COLUMNS: usize = 5;

#[derive(Clone, Copy)]
enum Subject {
    Transactions,
    /// The calls of the reducer at this position.
    Calls(usize),
    Changes(TableId),
}

/// One relation over a world's history, up to a version.
pub struct LogTable<'a> {
    name: String,
    subject: Subject,
    version: &'a Version,
    look_back: &'a LookBack<'a>,
}

impl<'a> LogTable<'a> {
    /// `commit_log`, then `calls.NAME` for each reducer and `changes.NAME` for each durable table.
    pub fn all(version: &'a Version, look_back: &'a LookBack<'a>) -> Vec<Self> {
        let schema = version.schema();
        let calls = schema.reducers.iter().enumerate();
        let calls = calls.map(|(at, def)| (format!("calls.{}", def.name), Subject::Calls(at)));
        let tables =
            (0..).map(TableId).zip(&schema.tables).filter(|t| t.1.kind == TableKind::Durable);
        let changes =
            tables.map(|(id, def)| (format!("changes.{}", def.name), Subject::Changes(id)));
        (std::iter::once(("commit_log".into(), Subject::Transactions)).chain(calls).chain(changes))
            .map(|(name, subject)| Self { name, subject, version, look_back })
            .collect()
    }

    /// The subject's place in a schema, which may be an earlier one, and its fields there.
    fn find_in(&self, past: &Version) -> Option<(usize, Vec<Field>)> {
        let (schema, now) = (past.schema(), self.version.schema());
        match self.subject {
            Subject::Transactions => None,
            Subject::Calls(at) => {
                let at = schema.reducer_id(&now.reducers[at].name)?.index();
                Some((at, schema.reducers[at].params.clone()))
            }
            Subject::Changes(id) => {
                let at = table_sources(past, self.version, false)[id.index()]?;
                let (then, def) = (schema.tables.get(at)?, &now.tables[id.index()]);
                let heirs = column_sources(then, def, false);
                let field = |(at, old): (usize, &ColumnDef)| {
                    let heir = heirs.iter().position(|&source| source == Some(at));
                    Field::new(&heir.map_or(old, |at| &def.columns[at]).name, old.ty.clone())
                };
                Some((at, then.columns.iter().enumerate().map(field).collect()))
            }
        }
    }

    /// The type of `args`, or of `old` and `new`. A reducer with no parameters has none.
    fn record(&self) -> Option<Type> {
        let (_, fields) = self.find_in(self.version).filter(|found| !found.1.is_empty())?;
        Some(Type::Struct { name: self.name.split_once('.')?.1.into(), fields })
    }
}

impl VirtualTable for LogTable<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn columns(&self) -> Vec<Field> {
        let text = |name| (name, Type::String);
        let mut columns = vec![
            ("txn", Type::U64),
            ("time", Type::Timestamp),
            text("cause"),
            ("caller", Type::Identity),
            text("reducer"),
        ];
        match (self.subject, self.record()) {
            (Subject::Transactions, _) => {
                columns.extend([text("arguments"), text("detail")]);
                columns.extend(["inserted", "updated", "deleted"].map(|name| (name, Type::U64)));
                columns.push(text("changes"));
            }
            (Subject::Changes(_), Some(row)) => {
                columns.extend([text("kind"), ("old", row.clone()), ("new", row)])
            }
            (_, args) => columns.extend(args.map(|args| ("args", args))),
        }
        columns.into_iter().map(|(name, ty)| Field::new(name, ty)).collect()
    }

    fn scan(
        &self,
        scan: &Scan<'_>,
        emit: &mut dyn FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<(), QueryError> {
        let (out, batches) = sync_channel(1);
        std::thread::scope(|scope| {
            let walker = scope.spawn(move || {
                let (mut walk, mut outcome) = (Walk::new(self, scan, out), Ok(()));
                (self.look_back)(&mut |past| {
                    outcome = walk.run(past).map_err(|why| why.to_string())
                })?;
                outcome
            });
            // The walk ends at its next batch once this is dropped.
            let batches = batches;
            loop {
                scan.budget.check()?;
                match batches.recv_timeout(Duration::from_millis(LOG_SCAN_CHECK_MS)) {
                    Ok(rows) if Vec::is_empty(&rows) => {}
                    Ok(rows) => match rows.into_iter().try_for_each(&mut *emit) {
                        ControlFlow::Break(()) => return Ok(()),
                        ControlFlow::Continue(()) => {}
                    },
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            let outcome = walker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            scan.budget.check()?;
            outcome.map_err(|why: String| QueryError::new(ErrorKind::Source, why))
        })
    }
}

/// A bound of `txn` or `time` as a number, made inclusive by ignoring whether it is.
fn number(bound: &Bound<Value>) -> Option<i128> {
    match bound {
        Bound::Included(value) | Bound::Excluded(value) => match value {
            Value::Int(number) => Some(*number),
            Value::Timestamp(time) => Some(time.0.into()),
            _ => None,
        },
        Bound::Unbounded => None,
    }
}

/// The subject under one schema of the history.
struct Era {
    schema: Arc<Schema>,
    position: Option<usize>,
    /// `None` if its values do not convert, and are then NULL.
    conversion: Option<Conversion>,
}

struct Walk<'a> {
    table: &'a LogTable<'a>,
    scan: &'a Scan<'a>,
    record: Option<Kind>,
    era: Option<Era>,
    rows: Vec<Vec<Value>>,
    /// Transactions since the last batch. One is sent even if empty, to learn whether anyone listens.
    steps: usize,
    out: SyncSender<Vec<Vec<Value>>>,
}

impl<'a> Walk<'a> {
    fn new(table: &'a LogTable<'a>, scan: &'a Scan<'a>, out: SyncSender<Vec<Vec<Value>>>) -> Self {
        Self {
            table,
            scan,
            record: table.record().map(Kind::from),
            era: None,
            rows: Vec::new(),
            steps: 0,
            out,
        }
    }

    fn run(&mut self, past: &Past) -> Result<(), HistoryError> {
        let (txns, times, newest) =
            (&self.scan.bounds[0], &self.scan.bounds[1], self.table.version.txn());
        let start = match (number(&txns.0), number(&times.0)) {
            (Some(first), _) => {
                Moment::Txn(TxnId(first.saturating_sub(1).clamp(0, newest.0.into()) as u64))
            }
            (_, Some(first)) => Moment::Time(Timestamp((first as i64).saturating_sub(1))),
            _ => Moment::Oldest,
        };
        let last_txn = number(&txns.1).unwrap_or(i128::MAX).min(newest.0.into());
        let last_time = number(&times.1).unwrap_or(i128::MAX);
        let mut visit = |step: Step<'_>| {
            if i128::from(step.entry.txn.0) > last_txn || i128::from(step.entry.time.0) > last_time
            {
                return ControlFlow::Break(());
            }
            self.add(&step);
            self.steps += 1;
            if self.steps.max(self.rows.len()) < LOG_SCAN_BATCH_ROWS {
                ControlFlow::Continue(())
            } else {
                self.flush()
            }
        };
        match past.walk(start, &mut visit) {
            Err(HistoryError::OutOfRange(_)) => past.walk(Moment::Oldest, &mut visit),
            walked => walked,
        }?;
        _ = self.flush();
        Ok(())
    }

    fn flush(&mut self) -> ControlFlow<()> {
        self.steps = 0;
        self.out
            .send(std::mem::take(&mut self.rows))
            .map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }

    fn add(&mut self, step: &Step<'_>) {
        let (before, table) = (step.before(), self.table);
        if self.era.as_ref().is_none_or(|era| !Arc::ptr_eq(&era.schema, before.shared_schema())) {
            let (then, now) = (table.find_in(before), table.find_in(table.version));
            let convert = |(then, now): (&(_, Vec<_>), (_, Vec<_>))| {
                Conversion::between_fields(&then.1, &now.1).ok()
            };
            let (schema, conversion) =
                (before.shared_schema().clone(), then.as_ref().zip(now).and_then(convert));
            self.era = Some(Era { schema, position: then.map(|then| then.0), conversion });
        }
        let (era, wanted) = (self.era.as_ref().expect("it has just been set"), self.scan.wanted);
        let (about, changes) = (step.entry.describe(before), step.entry.changes(before));
        let typed = |column: usize, bytes: &dyn Fn() -> Vec<u8>| {
            let (kind, mut converted) =
                (self.record.as_ref().filter(|_| wanted[column])?, Vec::new());
            era.conversion.as_ref()?.apply(&mut Reader::new(&bytes()), &mut converted).ok()?;
            Some(Value::decode(kind, 0, &converted))
        };
        let row_of = |own: &mut dyn Iterator<Item = Option<Value>>| {
            let caller = about.origin.map(|origin| Value::Identity(origin.sender));
            let reducer = about.reducer().filter(|_| wanted[4]).map(|def| def.name.as_str().into());
            let (txn, time) = (Value::Int(about.txn.0.into()), Value::Timestamp(about.time));
            let shared =
                [Some(txn), Some(time), wanted[2].then(|| about.cause.into()), caller, reducer];
            shared.into_iter().chain(own).map(|value| value.unwrap_or(Value::Null)).collect()
        };
        match (table.subject, era.position, changes) {
            (Subject::Transactions, ..) => {
                self.rows.push(row_of(
                    &mut summary(&about, step, &wanted[SHARED_COLUMNS..]).into_iter(),
                ));
            }
            (Subject::Calls(_), Some(at), _)
                if about.reducer() == Some(&era.schema.reducers[at]) =>
            {
                let args =
                    self.record.as_ref().map(|_| typed(SHARED_COLUMNS, &|| about.args.clone()));
                self.rows.push(row_of(&mut args.into_iter()));
            }
            (Subject::Changes(_), Some(at), Some(changes)) => changes.visit(|change| {
                if change.table.index() == at {
                    let side = |column, side: Option<Values<'_>>| {
                        side.and_then(|row| typed(column, &|| row.leaves.concat()))
                    };
                    let (old, new) = (
                        side(SHARED_COLUMNS + 1, change.before),
                        side(SHARED_COLUMNS + 2, change.after),
                    );
                    self.rows
                        .push(row_of(&mut [Some(kind_of(&change).into()), old, new].into_iter()));
                }
            }),
            _ => {}
        }
    }
}

fn kind_of(change: &Change<'_>) -> &'static str {
    match (change.before, change.after) {
        (None, _) => "insert",
        (_, None) => "delete",
        _ => "update",
    }
}

/// The columns that only `commit_log` has.
fn summary(about: &Description, step: &Step<'_>, wanted: &[bool]) -> [Option<Value>; 6] {
    let (before, text) =
        (step.before(), |json: serde_json::Value| json.to_string().as_str().into());
    let (changes, own_tables) = (step.entry.changes(before), before.schema().tables.len());
    let counts = changes.filter(|_| wanted[2..5].contains(&true)).map(|changes| {
        let counts = changes.counts().into_iter().filter(|count| count.table.index() < own_tables);
        counts.fold([0; 3], |[i, u, d], count| {
            [i + count.inserted, u + count.updated, d + count.deleted]
        })
    });
    let rows = changes.filter(|_| wanted[5]).map(|changes| {
        let mut tables = Map::new();
        changes.visit(|change| {
            if let Some(def) = before.schema().tables.get(change.table.index()) {
                let [old, new] = [change.before, change.after].map(|row| row.map(Values::to_json));
                let list = tables.entry(&def.name).or_insert(json!([])).as_array_mut();
                list.expect("it is a list").push(json!({ "old": old, "new": new }));
            }
        });
        text(tables.into())
    });
    let [inserted, updated, deleted] =
        [0, 1, 2].map(|at| counts.map(|counts| Value::Int(counts[at].into())));
    let arguments = about.reducer().filter(|_| wanted[0]).map(|_| text(about.arguments()));
    [arguments, about.detail.as_deref().map(Value::from), inserted, updated, deleted, rows]
}
