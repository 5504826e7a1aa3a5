//! Checking and running a client's statement on a query thread, with the catalog in reach.
//!
//! A prepared statement keeps only its text and is planned for each run. So it follows a publish,
//! and what it holds between runs is known to the byte.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::catalog::Catalog;
use super::command::{Command, Intent, intent};
use super::dialect::{Facts, Translation};
use super::failure::{Failure, Result, code};
use super::results::{Formats, Heading, encode, heading};
use super::session::Session;
use super::types::{PgType, declared_kind};
use crate::query::{Context, Statement, Value, Verb, VirtualTable, split};
use crate::server::Permission;
use crate::server::audit::Via;
use crate::server::sql::{Job, Reply, Request};

pub(super) enum Body {
    Empty,
    Command(Command),
    Sql(Arc<str>),
}

pub(super) struct Prepared {
    pub body: Body,
    /// The parameters' types as the client declared them, with 0 for those left open.
    declared: Vec<u32>,
    pub parameters: Vec<u32>,
    /// None if it gives no rows.
    pub heading: Option<Heading>,
    pub bytes: usize,
}

pub(super) enum Outcome {
    /// A message for each row, and the tag, to which SELECT adds the count.
    Rows {
        heading: Heading,
        rows: Bytes,
        tag: &'static str,
    },
    Done(String),
}

impl Session<'_> {
    pub async fn prepare(&mut self, text: String, declared: Vec<u32>) -> Result<Prepared> {
        let mut bytes = size_of::<Prepared>() + text.len();
        let body = match split(&text)[..] {
            [] => Body::Empty,
            [one] => match intent(one)? {
                Intent::Command(command) => Body::Command(command),
                _ => Body::Sql(text.as_str().into()),
            },
            _ => {
                return Err(Failure::new(code::SYNTAX, "prepare one statement at a time"));
            }
        };
        let (parameters, heading) = match &body {
            Body::Empty => (Vec::new(), None),
            Body::Command(command) => (Vec::new(), self.heading_of(command)?),
            Body::Sql(text) => {
                let given = declared.clone();
                let describe = move |_: &Job, _: &Context<'_>, statement: &Statement| {
                    let oids = statement.parameters().iter().enumerate().map(|(at, parameter)| {
                        let own = given.get(at).copied().filter(|&oid| oid != 0);
                        own.unwrap_or_else(|| PgType::of(&parameter.kind).oid())
                    });
                    Ok((oids.collect(), heading_of(statement)))
                };
                self.plan(text.clone(), &declared, describe).await?
            }
        };
        bytes += 4 * (declared.len() + parameters.len());
        bytes += heading.iter().flatten().map(|it| size_of_val(it) + it.0.len()).sum::<usize>();
        Ok(Prepared { body, declared, parameters, heading, bytes })
    }

    /// Runs `text`, which must still give the columns that it was `prepared` with, if it was.
    pub async fn run_sql(
        &mut self,
        text: Arc<str>,
        prepared: Option<Arc<Prepared>>,
        (values, formats): (Vec<Value>, Formats),
    ) -> Result<Outcome> {
        let (is_in_block, is_read_only) =
            (self.block.is_open(), self.block.settings().is_read_only());
        let declared = prepared.as_ref().map(|it| it.declared.clone()).unwrap_or_default();
        let logged = text.clone();
        let run = move |job: &Job, context: &Context<'_>, statement: &Statement| {
            if prepared.is_some_and(|prepared| prepared.heading != heading_of(statement)) {
                // Drivers know these words, and prepare the statement again.
                let why = "cached plan must not change result type";
                return Err(Failure::new(code::UNSUPPORTED, why)
                    .with_hint("The world's tables have changed. Prepare the statement again."));
            }
            if statement.is_write() {
                job.caller.role.require(Permission::WriteSql)?;
                refuse_write(is_in_block, is_read_only)?;
            }
            let verb = statement.verb();
            Ok(match job.execute(context, (statement, &logged), &values)? {
                Reply::Rows(rows) => Outcome::Rows {
                    heading: heading(&rows.columns),
                    // Hexadecimal doubles bytes.
                    rows: encode(rows, &formats, context.budget.result_bytes.saturating_mul(2))?,
                    tag: if verb == Verb::Explain { "EXPLAIN" } else { "SELECT" },
                },
                Reply::Changed { rows, .. } => Outcome::Done(match verb {
                    Verb::Insert => format!("INSERT 0 {rows}"),
                    Verb::Update => format!("UPDATE {rows}"),
                    _ => format!("DELETE {rows}"),
                }),
            })
        };
        let outcome = self.plan(text, &declared, run).await?;
        self.writes_since_ready += usize::from(matches!(outcome, Outcome::Done(_)));
        Ok(outcome)
    }

    /// Plans `text` and hands it to `work`. Both stop if the client hangs up.
    async fn plan<R: Send + 'static>(
        &mut self,
        text: Arc<str>,
        declared: &[u32],
        work: impl FnOnce(&Job, &Context<'_>, &Statement) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        self.block.check()?;
        let (guest, settings) = (&self.guest, self.block.settings().clone());
        let (role, process) = (guest.pass.caller().role, guest.cancel.key.0);
        let worlds = match role.may(Permission::ReadEverything) {
            true => self.shared.worlds.all().iter().map(|world| world.name().into()).collect(),
            false => vec![guest.world.clone()],
        };
        let (at, cancel) = (settings.moment(), guest.cancel.flag.clone());
        let request =
            Request { pass: &guest.pass, world: &guest.world, at, cancel, via: Via::Postgres };
        let deadline = settings.timeout().map(|timeout| Instant::now() + timeout);
        let facts = Facts { world: guest.world.clone(), role, process, settings };
        let kinds: Vec<_> = declared.iter().copied().map(declared_kind).collect();
        let plan = move |job: &Job, given: &Context<'_>| {
            let catalog = Catalog::new(given, &facts.world, &worlds);
            let own = catalog.tables();
            let own = own.iter().map(|table| &**table as &dyn VirtualTable);
            let tables: Vec<_> = given.virtual_tables.iter().copied().chain(own).collect();
            let mut context = given.clone();
            context.virtual_tables = &tables;
            context.budget.deadline = given.budget.deadline.into_iter().chain(deadline).min();
            let translation = Translation::new(&text, &facts)?;
            let statement = Statement::prepare_typed(&translation.text, &context, &kinds)
                .map_err(|error| translation.explain(error))?;
            work(job, &context, &statement)
        };
        tokio::select! {
            biased;
            done = self.shared.run_sql(request, move |job, context| Ok(plan(job, context))) => done?,
            gone = self.wire.hang_up() => Err(gone),
        }
    }
}

fn heading_of(statement: &Statement) -> Option<Heading> {
    (!statement.is_write()).then(|| heading(statement.columns()))
}

fn refuse_write(is_in_block: bool, is_read_only: bool) -> Result<()> {
    if is_in_block {
        let why = "a write cannot be inside a transaction block, since each commits by itself";
        let hint =
            "Send ROLLBACK and turn autocommit on. For several changes as one, call a reducer.";
        return Err(Failure::new(code::IN_BLOCK, why).with_hint(hint));
    }
    let why = "the session is read-only (default_transaction_read_only)";
    if is_read_only { Err(Failure::new("25006", why)) } else { Ok(()) }
}
