//! A signed-in connection: its loop of messages, the simple protocol, and the session's commands.

use std::sync::atomic::Ordering;

use bytes::{Bytes, BytesMut};
use pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ErrorResponse, ReadyForQuery,
};
use pgwire::messages::startup::{BackendKeyData, ParameterStatus, SecretKey};
use pgwire::messages::{DecodeContext, PgWireFrontendMessage as Incoming};

use super::block::Block;
use super::command::{Command, Intent, intent};
use super::extended::Held;
use super::failure::{Failure, Result, code};
use super::greeting::Guest;
use super::parameters::utf8;
use super::results::{Formats, Heading, describe, encode, heading};
use super::settings::Settings;
use super::statement::Outcome;
use super::wire::{Wire, message_bytes};
use crate::limits::{
    POSTGRES_BIND_BYTES_MAX, POSTGRES_MESSAGE_BYTES_MAX, POSTGRES_PLAYER_MESSAGE_BYTES_MAX,
};
use crate::query::{Column, Kind, Rows, split};
use crate::server::Role;
use crate::server::lifecycle::Shared;

const QUERY: u8 = b'Q';
const PARSE: u8 = b'P';
const BIND: u8 = b'B';
const SYNC: u8 = b'S';
const TERMINATE: u8 = b'X';

pub(super) struct Session<'a> {
    pub shared: &'a Shared,
    pub wire: &'a mut Wire,
    pub guest: Guest,
    pub block: Block,
    pub held: Held,
    /// Postgres would undo these if a later statement failed.
    pub writes_since_ready: usize,
    /// The settings as the client last heard them.
    reported: Option<Settings>,
}

/// Serves until the client says goodbye, or gives the reason to end the connection.
pub(super) async fn run(shared: &Shared, wire: &mut Wire, guest: Guest) -> Result<()> {
    let (role, (process, secret)) = (guest.pass.caller().role, guest.cancel.key);
    let bytes_max = |sort| match (role, sort) {
        (Role::Player, _) => POSTGRES_PLAYER_MESSAGE_BYTES_MAX,
        (_, BIND) => POSTGRES_BIND_BYTES_MAX,
        _ => POSTGRES_MESSAGE_BYTES_MAX,
    };
    wire.send(BackendKeyData::new(process, SecretKey::I32(secret))).await?;
    let (block, held) = (Block::new(guest.settings.clone()), Held::new(role));
    let mut session =
        Session { shared, wire, guest, block, held, writes_since_ready: 0, reported: None };
    session.ready().await?;
    // After an error in the extended protocol, all up to the next Sync is dropped.
    let mut is_skipping = false;
    loop {
        let message = session.wire.receive(1, bytes_max).await?;
        shared.gate.check(&mut session.guest.pass).map_err(Failure::turned_away)?;
        let sort = message[0];
        match sort {
            TERMINATE => return Ok(()),
            SYNC => is_skipping = false,
            _ if is_skipping => continue,
            _ => {
                if let Err(failure) = session.handle(message).await {
                    session.report(failure).await?;
                    is_skipping = sort != QUERY;
                }
            }
        }
        if matches!(sort, QUERY | SYNC) {
            session.ready().await?;
        }
    }
}

impl Session<'_> {
    async fn handle(&mut self, mut message: BytesMut) -> Result<()> {
        if let sort @ (QUERY | PARSE) = message[0] {
            // The decoder would replace bad bytes, and a write would then store the replacement.
            let texts = message[5..].split(|&byte| byte == 0).take(1 + usize::from(sort == PARSE));
            { texts }.try_for_each(|text| utf8(text).map(drop))?;
        }
        let mut context = DecodeContext::default();
        (context.awaiting_frontend_ssl, context.awaiting_frontend_startup) = (false, false);
        self.guest.cancel.flag.store(false, Ordering::Relaxed);
        match Incoming::decode(&mut message, &context)? {
            Some(Incoming::Query(query)) => self.script(&query.query).await,
            Some(Incoming::Parse(parse)) => self.parse(parse).await,
            Some(Incoming::Bind(bind)) => self.bind(bind).await,
            Some(Incoming::Describe(describe)) => self.describe(describe).await,
            Some(Incoming::Execute(execute)) => self.execute(execute).await,
            Some(Incoming::Close(close)) => self.close(close).await,
            Some(Incoming::Flush(_)) => self.wire.flush().await,
            _ => Err(Failure::new(code::PROTOCOL, "that message has no place here").fatal()),
        }
    }

    async fn report(&mut self, failure: Failure) -> Result<()> {
        if failure.is_fatal {
            return Err(failure);
        }
        self.block.fail();
        let mut fields = failure.fields("ERROR");
        if let writes @ 1.. = self.writes_since_ready {
            let detail = format!("Earlier writes of this batch stay committed: {writes}.");
            fields.push((b'D', detail));
        }
        self.wire.send(ErrorResponse::new(fields)).await?;
        self.wire.flush().await
    }

    async fn ready(&mut self) -> Result<()> {
        self.writes_since_ready = 0;
        if !self.block.is_open() {
            self.held.close_portals();
        }
        let before = self.reported.replace(self.block.settings().clone());
        let is_news =
            |entry: &(_, _)| before.as_ref().is_none_or(|it| !it.all().any(|e| e == *entry));
        let news: Vec<_> = self.block.settings().reported().filter(is_news).collect();
        for (name, value) in news {
            self.wire.send(ParameterStatus::new(name.into(), value.into())).await?;
        }
        self.wire.send(ReadyForQuery::new(self.block.status())).await?;
        self.wire.flush().await
    }

    /// The simple protocol: any number of statements, up to the first that fails.
    async fn script(&mut self, script: &str) -> Result<()> {
        let texts = split(script);
        let intents = texts.iter().map(|text| intent(text)).collect::<Result<Vec<_>>>()?;
        if texts.is_empty() {
            return self.wire.send(EmptyQueryResponse::new()).await;
        }
        if texts.len() > 1 && intents.iter().any(|intent| matches!(intent, Intent::Write)) {
            let why = "a write must be sent by itself, since it could not be undone if another \
                       statement failed; nothing was run";
            return Err(Failure::new(code::UNSUPPORTED, why));
        }
        let formats = Formats::default();
        for (text, intent) in texts.into_iter().zip(intents) {
            self.shared.gate.check(&mut self.guest.pass).map_err(Failure::turned_away)?;
            let outcome = match intent {
                Intent::Command(command) => self.command(&command, &formats).await,
                _ => self.run_sql(text.into(), None, Default::default()).await,
            };
            let outcome = outcome.map_err(|mut failure| {
                let before = &script[..text.as_ptr().addr() - script.as_ptr().addr()];
                failure.offset = failure.offset.map(|offset| before.chars().count() + offset);
                failure
            });
            match outcome? {
                Outcome::Rows { heading, mut rows, tag } => {
                    self.wire.send(describe(&heading, &formats)).await?;
                    self.send_rows(&mut rows, usize::MAX, tag).await?;
                }
                Outcome::Done(tag) => self.wire.send(CommandComplete::new(tag)).await?,
            }
        }
        Ok(())
    }

    /// Sends up to `most` of the rows, and the tag if that leaves none.
    pub async fn send_rows(&mut self, rows: &mut Bytes, most: usize, tag: &str) -> Result<()> {
        let mut count = 0;
        while let Some(size) = message_bytes(rows, 1) {
            if count == most {
                return Ok(());
            }
            self.wire.send_bytes(&rows.split_to(size)).await?;
            count += 1;
        }
        let tag = if tag == "SELECT" { format!("{tag} {count}") } else { tag.into() };
        self.wire.send(CommandComplete::new(tag)).await
    }

    pub fn heading_of(&self, command: &Command) -> Result<Option<Heading>> {
        let Command::Show(name) = command else { return Ok(None) };
        Ok(Some(heading(&self.show(name.as_deref())?.columns)))
    }

    fn show(&self, name: Option<&str>) -> Result<Rows> {
        let column = |name: &str| Column { name: name.into(), kind: Kind::text() };
        let settings = self.block.settings();
        Ok(match name.map(|name| settings.get(name)).transpose()? {
            Some((name, value)) => {
                Rows { columns: vec![column(name)], rows: vec![vec![value.into()]] }
            }
            None => Rows {
                columns: vec![column("name"), column("setting")],
                rows: settings.all().map(|(name, value)| vec![name.into(), value.into()]).collect(),
            },
        })
    }

    pub async fn command(&mut self, command: &Command, formats: &Formats) -> Result<Outcome> {
        if !matches!(command, Command::Commit | Command::Rollback | Command::RollbackTo(_)) {
            self.block.check()?;
        }
        let (role, at_start) = (self.guest.pass.caller().role, &self.guest.settings);
        let tag = match command {
            Command::Begin if self.block.is_open() => {
                let why = "a transaction block is open already";
                self.wire.warn(Failure::new(code::IN_BLOCK, why)).await.map(|()| "BEGIN")?
            }
            Command::Begin => {
                self.block.begin();
                "BEGIN"
            }
            Command::Commit | Command::Rollback => {
                if !self.block.is_open() {
                    let why = "no transaction block is open; each write commits by itself";
                    self.wire.warn(Failure::new(code::NO_BLOCK, why)).await?;
                }
                self.held.close_portals();
                self.block.end(matches!(command, Command::Commit))
            }
            Command::Savepoint(name) => self.block.save(name).map(|()| "SAVEPOINT")?,
            Command::Release(name) => self.block.release(name).map(|()| "RELEASE")?,
            Command::RollbackTo(name) => self.block.roll_back_to(name).map(|()| "ROLLBACK")?,
            Command::Set { name, value, is_local } => {
                // Read once, since a moment such as `1h ago` would differ the second time.
                let mut source = at_start.clone();
                value.iter().try_for_each(|value| source.set(name, value, role))?;
                self.block.change(*is_local, |it| it.copy(name, &source)).map(|()| "SET")?
            }
            Command::Reset(Some(name)) => {
                self.block.change(false, |it| it.copy(name, at_start)).map(|()| "RESET")?
            }
            Command::Reset(None) => {
                let reset = |it: &mut Settings| {
                    it.clone_from(at_start);
                    Ok(())
                };
                self.block.change(false, reset).map(|()| "RESET")?
            }
            Command::Show(name) => {
                let rows = self.show(name.as_deref())?;
                let heading = heading(&rows.columns);
                let rows = encode(rows, formats, usize::MAX)?;
                return Ok(Outcome::Rows { heading, rows, tag: "SHOW" });
            }
            Command::Deallocate(Some(name)) => self.held.deallocate(name).map(|()| "DEALLOCATE")?,
            Command::Deallocate(None) => {
                self.held.deallocate_all();
                "DEALLOCATE ALL"
            }
            Command::Close(Some(name)) => self.held.take_portal(name).map(|_| "CLOSE CURSOR")?,
            Command::Close(None) => {
                self.held.close_portals();
                "CLOSE CURSOR ALL"
            }
            Command::DiscardAll if self.block.is_open() => {
                let why = "DISCARD ALL cannot be inside a transaction block";
                return Err(Failure::new(code::IN_BLOCK, why));
            }
            Command::DiscardAll => {
                (self.block, self.held) = (Block::new(at_start.clone()), Held::new(role));
                "DISCARD ALL"
            }
            Command::Nothing(tag) => tag,
        };
        Ok(Outcome::Done(tag.into()))
    }
}
