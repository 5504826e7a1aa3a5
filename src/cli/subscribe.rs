//! `worldkeep subscribe`: a query's first rows and then each change, as lines of JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use load_bot::ServerInfo;
use serde_json::Value;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Change, Client, Event, Handle, Query, TxnId, View};

use super::remote::{Remote, printable};
use super::signals;

/// The longest that Ctrl-C goes unnoticed.
const POLL_GAP: Duration = Duration::from_millis(50);

/// Print a query's rows and then each change to them, one line of JSON for each update
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// A SELECT
    text: String,
    /// The value of the next parameter; repeat it for each
    #[arg(long = "param", value_name = "VALUE", allow_hyphen_values = true)]
    parameters: Vec<String>,
    #[command(flatten)]
    remote: Remote,
}

/// What has been printed, and what has happened since.
#[derive(Default)]
struct Journal {
    /// Each row as a JSON object.
    printed: BTreeMap<Handle, String>,
    touched: BTreeSet<Handle>,
    deletes: Vec<String>,
    events: Vec<Vec<u8>>,
    missed: u64,
    has_begun: bool,
}

/// The columns' names as JSON strings. A second `id` becomes `id_2`.
fn keys(view: &View) -> Vec<Value> {
    let mut keys = Vec::new();
    for name in view.columns() {
        let choices = (1..).map(|n| if n == 1 { name.into() } else { format!("{name}_{n}") });
        keys.extend(choices.map(Value::String).find(|key| !keys.contains(key)));
    }
    keys
}

/// An object with its members in the query's order.
fn object(keys: &[Value], values: &[Value]) -> String {
    let members: Vec<_> =
        keys.iter().zip(values).map(|(key, value)| format!("{key}:{value}")).collect();
    format!("{{{}}}", members.join(","))
}

impl Journal {
    fn note(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Refused { reason, .. } => bail!("{}", printable(&reason)),
            Event::Reopened(_) => {
                self.deletes.extend(std::mem::take(&mut self.printed).into_values())
            }
            Event::Changed { handle, change: Change::Left, .. } => {
                self.deletes.extend(self.printed.remove(&handle))
            }
            Event::Changed { handle, .. } => _ = self.touched.insert(handle),
            Event::Emitted { row, .. } => self.events.push(row),
            Event::EventsMissed { count, .. } => self.missed += count,
            _ => {}
        }
        Ok(())
    }

    /// The line for what has happened, unless that changed nothing.
    fn line(&mut self, view: &View, txn: TxnId) -> Result<Option<String>> {
        let (keys, mut inserts, mut updates) = (keys(view), Vec::new(), Vec::new());
        let touched = std::mem::take(&mut self.touched).into_iter();
        let mut touched: Vec<_> = touched.filter_map(|handle| view.entity(handle)).collect();
        touched.sort_by_key(|entity| entity.rank());
        for entity in touched {
            let new = entity.values()?.map(|values| object(&keys, &values));
            match (self.printed.remove(&entity.handle()), &new) {
                (Some(old), Some(new)) if old == *new => {}
                (Some(old), Some(new)) => updates.push(format!(r#"{{"old":{old},"new":{new}}}"#)),
                (old, None) => self.deletes.extend(old),
                (None, Some(new)) => inserts.push(new.clone()),
            }
            self.printed.extend(new.map(|new| (entity.handle(), new)));
        }
        for row in self.events.drain(..) {
            inserts.push(object(&keys, &view.values_of(&row)?));
        }
        let lists =
            [inserts, updates, std::mem::take(&mut self.deletes)].map(|list| list.join(","));
        let missed = match std::mem::take(&mut self.missed) {
            0 if self.has_begun && lists.iter().all(String::is_empty) => return Ok(None),
            0 => String::new(),
            count => format!(r#","missed":{count}"#),
        };
        let (TxnId(txn), [inserts, updates, deletes]) = (txn, lists);
        let line = format!(
            r#"{{"txn":{txn},"inserts":[{inserts}],"updates":[{updates}],"deletes":[{deletes}]{missed}}}"#
        );
        self.has_begun = true;
        // JSON lets some control characters stand, which a terminal would obey.
        let escape =
            |c: char| if c.is_control() { format!("\\u{:04x}", c as u32) } else { c.into() };
        Ok(Some(if line.contains(char::is_control) {
            line.chars().map(escape).collect()
        } else {
            line
        }))
    }
}

pub fn run(Args { world, text, parameters, remote }: &Args) -> Result<()> {
    let Remote { server, token, ca } = remote;
    let scheme = if server.contains("://") { "" } else { "http://" };
    let target =
        ServerInfo::fetch(&format!("{scheme}{server}"), ca.as_deref())?.target(Transport::Quic)?;
    let cut_off = |why: worldkeep_client::Error| anyhow!("{}", printable(&why.to_string()));
    let mut client =
        Client::connect(&target, world, token.as_deref().map(str::trim)).map_err(cut_off)?;
    let is_stopped = Arc::new(AtomicBool::new(false));
    let stop = is_stopped.clone();
    signals::on_stop(move || stop.store(true, Ordering::Relaxed))?;

    client.report_changes(true);
    let id = client.subscribe(Query::Sql { text: text.clone(), parameters: parameters.clone() });
    let (mut journal, mut stdout) = (Journal::default(), std::io::stdout().lock());
    while !is_stopped.load(Ordering::Relaxed) {
        client
            .poll(POLL_GAP)
            .map_err(cut_off)?
            .into_iter()
            .try_for_each(|event| journal.note(event))?;
        let Some(view) = client.view(id).filter(|view| view.is_ready()) else { continue };
        let Some(line) = journal.line(view, client.txn())? else { continue };
        match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
            Err(why) if why.kind() == ErrorKind::BrokenPipe => break,
            other => other?,
        }
    }
    Ok(())
}
