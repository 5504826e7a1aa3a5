//! One request's statements: what they can see, and running each as a query or as a transaction.

use std::sync::Arc;

use serde_json::json;
use worldkeep_schema::TxnId;

use crate::history::{Moment, Past};
use crate::ops::{LogTable, LookBack};
use crate::query::{
    Budget, Context, ErrorKind, QueryError, Rows, Statement, Value, Viewer, VirtualTable,
};
use crate::runtime::Clock;
use crate::server::audit::{Actor, Audit};
use crate::server::{Caller, Permission, Refusal, World};

/// Why a statement gave nothing.
#[derive(Debug, thiserror::Error)]
pub(in crate::server) enum SqlError {
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl SqlError {
    /// The refusal, with a caret under the place in `text`.
    pub fn into_refusal(self, text: &str) -> Refusal {
        match self {
            Self::Refused(refusal) => refusal,
            Self::Query(error) => (match error.kind() {
                ErrorKind::Denied => Refusal::Forbidden,
                ErrorKind::Value | ErrorKind::Timeout | ErrorKind::Cancelled => Refusal::Failed,
                ErrorKind::Stale => Refusal::Conflict,
                ErrorKind::Source => Refusal::Unavailable,
                _ => Refusal::Invalid,
            })(error.render(text)),
        }
    }
}

pub(in crate::server) enum Reply {
    Rows(Rows),
    /// A write that is durable.
    Changed {
        rows: usize,
        txn: TxnId,
    },
}

pub(in crate::server) struct Job {
    pub world: Arc<World>,
    pub caller: Caller,
    pub(super) at: Moment,
    /// Where writes are put on record, and as whose.
    pub(super) witness: Option<(Arc<Audit>, Actor)>,
}

impl Job {
    pub(super) fn run<R>(
        &self,
        budget: Budget,
        work: impl FnOnce(&Self, &Context<'_>) -> Result<R, SqlError>,
    ) -> Result<R, SqlError> {
        let within_budget = |past: &Past| {
            let budget = budget.clone();
            past.unless(move || budget.check().is_err())
        };
        let version = match self.at {
            Moment::Latest => self.world.version(),
            at => {
                self.world.admit_past()?;
                let loaded = self.world.look_back(|past| within_budget(past).version_at(at))?;
                budget.check()?;
                loaded.map_err(Refusal::from)?
            }
        };
        let look_back: &LookBack<'_> = &|look| {
            self.world.admit_past().map_err(|why| why.to_string())?;
            self.world.look_back(|past| look(&within_budget(past))).map_err(|why| why.to_string())
        };
        let role = self.caller.role;
        // The log holds every row and every caller's arguments, so no row rule could hold in it.
        let log = role.may(Permission::ReadEverything).then(|| LogTable::all(&version, look_back));
        let tables: Vec<_> = log.iter().flatten().map(|table| table as &dyn VirtualTable).collect();
        let viewer =
            Viewer { identity: self.caller.identity, sees_all: role.may(Permission::ReadPrivate) };
        let mut context = Context::new(&version, viewer);
        (context.virtual_tables, context.budget) = (&tables, budget.clone());
        match self.at {
            Moment::Latest => context.now = Clock::after(version.time()).now(),
            Moment::Time(time) => context.now = time,
            _ => {}
        }
        work(self, &context)
    }

    /// Runs a statement that was prepared from `text`.
    pub fn execute(
        &self,
        context: &Context<'_>,
        (statement, text): (&Statement, &str),
        parameters: &[Value],
    ) -> Result<Reply, SqlError> {
        if !statement.is_write() {
            return Ok(Reply::Rows(statement.query(context, parameters)?));
        }
        self.caller.role.require(Permission::WriteSql)?;
        if self.at != Moment::Latest {
            return Err(Refusal::Invalid(
                "the past cannot be changed; fork or rewind the world".into(),
            )
            .into());
        }
        let written = self.world.write(statement, text, parameters, context);
        if let Some((audit, actor)) = &self.witness {
            let arguments = json!({ "world": self.world.name(), "sql": text });
            let answer =
                written.as_ref().map(|(rows, txn)| json!({ "changed": rows, "txn": txn.0 }));
            audit.note(actor.did("sql", arguments, answer.as_ref().map_err(ToString::to_string)));
        }
        written.map(|(rows, txn)| Reply::Changed { rows, txn })
    }
}
