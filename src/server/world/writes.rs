//! INSERT, UPDATE and DELETE. A statement is worked out and applied by the executor, between two
//! batches, so it is as serializable as a call and is acknowledged like one.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use worldkeep_schema::{Timestamp, TxnId};

use super::{Ticket, World};
use crate::limits::SQL_WRITE_MS_MAX;
use crate::query::{Budget, Context, ErrorKind, QueryError, Statement, Value, Viewer};
use crate::server::Refusal;
use crate::server::sql::SqlError;
use crate::txn::{Committed, Edit, Executor, Outcome};

/// A statement on its way to the executor.
pub(super) struct Write {
    statement: Statement,
    /// What the log is to show.
    text: String,
    parameters: Vec<Value>,
    viewer: Viewer,
    budget: Budget,
    /// The rows concerned, or the error. It is not to be told before the ticket is answered, since
    /// it may rest on commits that are not durable yet.
    report: SyncSender<Result<usize, QueryError>>,
    waiter: oneshot::Sender<Outcome>,
}

impl Write {
    /// Runs the statement. If that commits nothing, the outcome is given at once.
    pub fn run(
        self,
        executor: &mut Executor,
        time: Timestamp,
    ) -> (Result<Committed, Outcome>, Ticket) {
        let mut context = Context::new(executor.version(), self.viewer);
        let latest = Instant::now() + Duration::from_millis(SQL_WRITE_MS_MAX);
        let deadline = Some(self.budget.deadline.map_or(latest, |deadline| deadline.min(latest)));
        (context.now, context.budget) = (time, Budget { deadline, ..self.budget });
        let changes = self.statement.changes(&context, &self.parameters).map_err(|error| match error.kind() {
            // It was bound, so the table is one that the executor does not offer.
            ErrorKind::UnknownTable => QueryError::new(ErrorKind::Unsupported, "a write cannot read the commit log, since calls would wait for the scan; query it first"),
            _ => error,
        });
        let committed =
            changes.as_ref().map_err(|why| Err(why.to_string().into())).map(|changes| {
                let updated =
                    changes.updated.iter().map(|row| (row.slot, &row.leaves[..])).collect();
                let (removed, inserted) = (&changes.removed, &changes.inserted);
                let edit = Edit { table: changes.table, removed, updated, inserted };
                executor.edit(&edit, self.viewer.identity, &self.text, time)
            });
        _ = self.report.send(changes.map(|changes| changes.row_count()));
        (committed, Ticket::Waiter(self.waiter))
    }
}

impl World {
    /// Runs a write, and waits until it is durable. Returns the rows concerned and the transaction.
    pub(in crate::server) fn write(
        &self,
        statement: &Statement,
        text: &str,
        parameters: &[Value],
        Context { viewer, budget, .. }: &Context<'_>,
    ) -> Result<(usize, TxnId), SqlError> {
        let shown = parameters.iter().map(|value| value.to_json(&value.kind()));
        let text = match parameters.is_empty() {
            true => text.trim().to_owned(),
            false => format!("{}\n-- {}", text.trim(), shown.collect::<serde_json::Value>()),
        };
        let ((report, reported), (waiter, outcome)) = (sync_channel(1), oneshot::channel());
        let (statement, parameters, budget) =
            (statement.clone(), parameters.to_vec(), budget.clone());
        self.intake.submit_write(Write {
            statement,
            text,
            parameters,
            viewer: *viewer,
            budget,
            report,
            waiter,
        })?;
        let unknown = || {
            Refusal::Unavailable(
                "the world stopped; the change may or may not have been saved".into(),
            )
        };
        let outcome = outcome.blocking_recv().map_err(|_| unknown())?;
        let rows = reported.recv().map_err(|_| unknown())??;
        Ok((rows, outcome.map_err(Refusal::of_outcome)?))
    }
}
