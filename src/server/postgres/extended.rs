//! The extended protocol: prepared statements and portals, and the bounds on both.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use bytesize::ByteSize;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    PortalSuspended, TARGET_TYPE_BYTE_PORTAL, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::failure::{Failure, Result, code};
use super::parameters::decode;
use super::results::{Formats, describe};
use super::session::Session;
use super::statement::{Body, Outcome, Prepared};
use crate::limits::{
    POSTGRES_HELD_BYTES_MAX, POSTGRES_PLAYER_HELD_BYTES_MAX, POSTGRES_PORTALS_MAX,
    POSTGRES_STATEMENTS_MAX,
};
use crate::query::Value;
use crate::server::Role;

enum Progress {
    Bound(Vec<Value>),
    /// The rows that have not been fetched, and the tag.
    Fetching(Bytes, &'static str),
    Done,
}

pub(super) struct Portal {
    statement: Arc<Prepared>,
    formats: Formats,
    progress: Progress,
    /// With the statement's, since the portal keeps that when it is closed.
    bytes: usize,
}

/// A session's statements and portals. The unnamed ones have the empty name.
pub(super) struct Held {
    statements: HashMap<String, Arc<Prepared>>,
    portals: HashMap<String, Portal>,
    bytes_max: usize,
}

fn missing(code: &'static str, what: &str, name: &str) -> Failure {
    Failure::new(code, format_args!("there is no {what} `{name:.64}`"))
}

/// Makes way for a new entry. Only the unnamed one is replaced.
fn vacate<T>(
    entries: &mut HashMap<String, T>,
    name: &str,
    most: usize,
    (what, if_taken): (&str, &'static str),
) -> Result<()> {
    if name.is_empty() {
        entries.remove(name);
    } else if entries.contains_key(name) {
        return Err(Failure::new(if_taken, format_args!("the {what} `{name:.64}` exists already")));
    } else if entries.len() - usize::from(entries.contains_key("")) >= most {
        let why = format!("the connection is at its limit of {most} {what}s; close some");
        return Err(Failure::new(code::LIMIT, why));
    }
    Ok(())
}

impl Held {
    pub fn new(role: Role) -> Self {
        let bytes_max = match role {
            Role::Player => POSTGRES_PLAYER_HELD_BYTES_MAX,
            _ => POSTGRES_HELD_BYTES_MAX,
        };
        Self { statements: HashMap::new(), portals: HashMap::new(), bytes_max }
    }

    fn room_for(&self, bytes: usize) -> Result<()> {
        let statements = self.statements.iter().map(|(name, it)| name.len() + it.bytes);
        let portals = self.portals.iter().map(|(name, it)| name.len() + it.bytes);
        if bytes + statements.chain(portals).sum::<usize>() <= self.bytes_max {
            return Ok(());
        }
        let why = format!(
            "the connection's statements, portals and unfetched rows are past the limit of {}",
            ByteSize(self.bytes_max as u64)
        );
        Err(Failure::new(code::LIMIT, why))
    }

    fn statement(&self, name: &str) -> Result<Arc<Prepared>> {
        let found = self.statements.get(name).cloned();
        found.ok_or_else(|| missing("26000", "prepared statement", name))
    }

    pub fn deallocate(&mut self, name: &str) -> Result<()> {
        self.statement(name)?;
        self.statements.remove(name);
        Ok(())
    }

    pub fn deallocate_all(&mut self) {
        self.statements.retain(|name, _| name.is_empty());
    }

    pub fn take_portal(&mut self, name: &str) -> Result<Portal> {
        self.portals.remove(name).ok_or_else(|| missing("34000", "portal", name))
    }

    pub fn close_portals(&mut self) {
        self.portals.clear();
    }
}

fn no_such_target() -> Failure {
    Failure::new(code::PROTOCOL, "only a statement or a portal can be described or closed")
}

impl Session<'_> {
    pub async fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<()> {
        let (name, what) = (name.unwrap_or_default(), ("prepared statement", "42P05"));
        vacate(&mut self.held.statements, &name, POSTGRES_STATEMENTS_MAX, what)?;
        let prepared = self.prepare(query, type_oids).await?;
        self.held.room_for(name.len() + prepared.bytes)?;
        self.held.statements.insert(name, prepared.into());
        self.wire.send(ParseComplete::new()).await
    }

    pub async fn bind(&mut self, bind: Bind) -> Result<()> {
        let name = bind.portal_name.unwrap_or_default();
        vacate(&mut self.held.portals, &name, POSTGRES_PORTALS_MAX, ("portal", "42P03"))?;
        let statement = self.held.statement(&bind.statement_name.unwrap_or_default())?;
        let (wanted, count) = (statement.parameters.len(), bind.parameters.len());
        if wanted != count {
            let why = format!("the statement takes {wanted} parameters, but got {count}");
            return Err(Failure::new(code::PROTOCOL, why));
        }
        let given = Formats::new(bind.parameter_format_codes, count)?;
        let columns = statement.heading.as_ref().map_or(0, Vec::len);
        let formats = Formats::new(bind.result_column_format_codes, columns)?;
        let (mut values, mut bytes) = (Vec::new(), statement.bytes);
        for (at, (sent, &oid)) in bind.parameters.iter().zip(&statement.parameters).enumerate() {
            let value =
                sent.as_ref().map_or(Ok(Value::Null), |it| decode(oid, given.is_binary(at), it));
            let value = value.map_err(|why| why.inside(format_args!("parameter ${}", at + 1)))?;
            bytes += size_of::<Value>() + value.heap_bytes();
            values.push(value);
        }
        self.held.room_for(name.len() + bytes)?;
        let portal = Portal { statement, formats, progress: Progress::Bound(values), bytes };
        self.held.portals.insert(name, portal);
        self.wire.send(BindComplete::new()).await
    }

    pub async fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Result<()> {
        let name = name.unwrap_or_default();
        let (statement, formats) = match target_type {
            TARGET_TYPE_BYTE_STATEMENT => {
                let statement = self.held.statement(&name)?;
                self.wire.send(ParameterDescription::new(statement.parameters.clone())).await?;
                (statement, Formats::default())
            }
            TARGET_TYPE_BYTE_PORTAL => {
                let portal = self.held.portals.get(&name);
                let portal = portal.ok_or_else(|| missing("34000", "portal", &name))?;
                (portal.statement.clone(), portal.formats.clone())
            }
            _ => return Err(no_such_target()),
        };
        match &statement.heading {
            Some(heading) => self.wire.send(describe(heading, &formats)).await,
            None => self.wire.send(NoData::new()).await,
        }
    }

    pub async fn execute(&mut self, Execute { name, max_rows, .. }: Execute) -> Result<()> {
        let name = name.unwrap_or_default();
        let Portal { statement, formats, progress, mut bytes } = self.held.take_portal(&name)?;
        let most = usize::try_from(max_rows).ok().filter(|&most| most > 0).unwrap_or(usize::MAX);
        let mut progress = match progress {
            Progress::Bound(values) => {
                let progress = self.start(&statement, values, &formats).await?;
                bytes = statement.bytes;
                if let Progress::Fetching(rows, _) = &progress {
                    bytes += rows.len();
                }
                progress
            }
            Progress::Done => return Err(Failure::new("55000", "the portal has been run already")),
            fetching => self.block.check().map(|()| fetching)?,
        };
        if let Progress::Fetching(rows, tag) = &mut progress {
            self.send_rows(rows, most, tag).await?;
            if rows.is_empty() {
                (*rows, bytes) = (Bytes::new(), statement.bytes);
            } else {
                self.held.room_for(name.len() + bytes)?;
                self.wire.send(PortalSuspended::new()).await?;
            }
        }
        self.held.portals.insert(name, Portal { statement, formats, progress, bytes });
        Ok(())
    }

    /// Runs a portal's statement. One that gives no rows is answered here.
    async fn start(
        &mut self,
        statement: &Arc<Prepared>,
        values: Vec<Value>,
        formats: &Formats,
    ) -> Result<Progress> {
        let outcome = match &statement.body {
            Body::Empty => {
                return self.wire.send(EmptyQueryResponse::new()).await.map(|()| Progress::Done);
            }
            Body::Command(command) => self.command(command, formats).await?,
            Body::Sql(text) => {
                self.run_sql(text.clone(), Some(statement.clone()), (values, formats.clone()))
                    .await?
            }
        };
        match outcome {
            Outcome::Rows { rows, tag, .. } => Ok(Progress::Fetching(rows, tag)),
            Outcome::Done(tag) => {
                self.wire.send(CommandComplete::new(tag)).await.map(|()| Progress::Done)
            }
        }
    }

    pub async fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<()> {
        let name = name.unwrap_or_default();
        match target_type {
            TARGET_TYPE_BYTE_STATEMENT => drop(self.held.statements.remove(&name)),
            TARGET_TYPE_BYTE_PORTAL => drop(self.held.portals.remove(&name)),
            _ => return Err(no_such_target()),
        }
        self.wire.send(CloseComplete::new()).await
    }
}
