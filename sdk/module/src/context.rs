//! What a reducer is given: the database, the caller, the time and randomness.

use std::cell::RefCell;

use worldkeep_schema::{ConnectionId, Identity, Schema, Timestamp};

use crate::host::{Host, HostError, Invocation};
use crate::registry::Catalog;
use crate::scratch::Scratch;
use crate::{Error, Result, Rng};

/// One call's view of the world. Everything works through `&Context`.
#[non_exhaustive]
pub struct Context<'a> {
    /// The tables, each as a method: `ctx.db.account()`.
    pub db: Db<'a>,
    /// Who called; [`Identity::SERVER`] in init, migration, tick and scheduled reducers.
    pub sender: Identity,
    /// The sender's connection; [`ConnectionId::NONE`] over HTTP and for the server's own calls.
    pub connection: ConnectionId,
    /// The time of the call. It never goes back.
    pub time: Timestamp,
    /// Random numbers, the same if the call has to run again.
    pub rng: Rng,
}

/// The database as one transaction sees it, its own writes included.
///
/// It is `Copy`, so a table or a selection taken from it does not borrow the [`Context`].
#[derive(Clone, Copy)]
pub struct Db<'a>(&'a Transaction<'a>);

struct Transaction<'a> {
    catalog: &'a Catalog,
    link: RefCell<Link<'a>>,
}

/// The engine, and room for the bytes of one operation.
pub(crate) struct Link<'a> {
    pub(crate) host: &'a mut dyn Host,
    pub(crate) request: &'a mut Vec<u8>,
    pub(crate) reply: &'a mut Vec<u8>,
    fault: &'a mut Option<Error>,
}

impl<'a> Db<'a> {
    #[inline]
    pub(crate) fn catalog(self) -> &'a Catalog {
        self.0.catalog
    }

    /// Runs one operation, with both buffers empty.
    #[inline]
    pub(crate) fn with<R>(self, operation: impl FnOnce(&mut Link<'a>) -> R) -> R {
        let link = &mut *self.0.link.borrow_mut();
        link.request.clear();
        link.reply.clear();
        operation(link)
    }

    /// Runs an operation that has no error for the author to handle. If the engine refuses it, as
    /// it may past a limit, the answer is empty and the whole call fails with the reason.
    #[inline]
    pub(crate) fn or_fail_call<R: Default>(
        self,
        operation: impl FnOnce(&mut Link<'a>) -> Result<R, HostError>,
    ) -> R {
        self.with(|link| {
            operation(link).unwrap_or_else(|refusal| {
                link.fault.get_or_insert_with(|| Error::new(refusal));
                R::default()
            })
        })
    }
}

/// Runs a reducer against the engine.
#[inline]
pub(crate) fn run(
    reducer: impl FnOnce(&mut Context<'_>, &[u8]) -> Result,
    catalog: &Catalog,
    call: &Invocation<'_>,
    host: &mut dyn Host,
) -> Result {
    let (mut request, mut reply, mut fault) = (Scratch::take(), Scratch::take(), None);
    let link = Link { host, request: &mut request, reply: &mut reply, fault: &mut fault };
    let transaction = Transaction { catalog, link: RefCell::new(link) };
    let (db, rng) = (Db(&transaction), Rng::new(call.seed));
    let Invocation { sender, connection, time, args, .. } = *call;
    let outcome = reducer(&mut Context { db, sender, connection, time, rng }, args);
    fault.map_or(outcome, Err)
}

/// Runs `body` as if it were a reducer of a module with this schema.
pub fn lend(
    schema: &Schema,
    call: &Invocation<'_>,
    host: &mut dyn Host,
    body: impl FnOnce(&Context<'_>) -> Result,
) -> Result {
    run(|context, _| body(context), &Catalog::matching(schema), call, host)
}
