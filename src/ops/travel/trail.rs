//! Following one key through history, while its table and columns change name and type.
//!
//! A walk goes forwards, and a row is asked for by names that may come only later. So the key is
//! followed in every table, and the trail that ends with the right name is picked afterwards.

use std::ops::ControlFlow;

use serde_json::Value;
use triomphe::Arc;
use worldkeep_schema::{IndexDef, IndexKind, TableDef, TableId, TableKind, Type, json};

use super::RowName;
use super::history::Shelf;
use super::wording;
use crate::history::Step;
use crate::ops::names::{column_sources, table_sources};
use crate::store::{Row, Shape, Table, Version};
use crate::txn::{Act, Description, Entry};

/// A row, with the shape that its table had then.
#[derive(Clone)]
pub(super) struct Sighting {
    pub shape: Arc<Shape>,
    pub row: Vec<u8>,
}

pub(super) struct Event {
    pub what: Description,
    pub before: Option<Sighting>,
    pub after: Option<Sighting>,
}

/// One unique index, over as many schemas as have it.
pub(super) struct Trail {
    /// Its table and its position there, unless the present schema has dropped it.
    place: Option<(TableId, usize)>,
    /// The names of its table and itself under each schema, the latest last.
    names: Vec<(String, String)>,
    /// The key in the present types, or why the text given is not one.
    key: Result<Vec<u8>, String>,
    has_fitted: bool,
    pub row: Option<Sighting>,
    pub events: Shelf<Event>,
}

pub(super) struct Trails<'a> {
    wanted: &'a RowName,
    /// What a new trail keeps its events on.
    empty: fn(usize) -> Shelf<Event>,
    limit: usize,
    all: Vec<Trail>,
    /// For each table, its trails.
    by_table: Vec<Vec<usize>>,
    /// The trails whose tables the present call writes.
    touched: Vec<usize>,
}

fn sight(table: &Table, row: Row<'_>) -> Sighting {
    let mut seen = Sighting { shape: table.shape.clone(), row: Vec::new() };
    row.encode(&mut seen.row);
    seen
}

/// In `other`, the row that `table` has under a key, found by its primary key.
fn twin(table: &Table, (index, key): (usize, &[u8]), other: &Table) -> Option<Sighting> {
    let (primary, row) = (table.shape.primary?, table.find(index, key)?);
    other.find(primary, &table.key_of(primary, row)).map(|row| sight(other, row))
}

impl Trail {
    fn look(&self, version: &Version) -> Option<Sighting> {
        let (id, index) = self.place?;
        version.at(id).find(index, self.key.as_ref().ok()?).map(|row| sight(version.at(id), row))
    }

    fn note(&mut self, what: Description, before: Option<Sighting>, after: Option<Sighting>) {
        let rows: usize = before.iter().chain(&after).map(|seen| seen.row.len()).sum();
        let bytes = what.args.len() + rows;
        self.events.push(Event { what, before, after }, bytes);
    }
}

impl<'a> Trails<'a> {
    pub fn new(wanted: &'a RowName, empty: fn(usize) -> Shelf<Event>, limit: usize) -> Self {
        let (all, by_table, touched) = Default::default();
        Self { wanted, empty, limit, all, by_table, touched }
    }

    /// Starts at `version`, unless it has started.
    pub fn start(&mut self, version: &Version) {
        if self.by_table.is_empty() {
            self.carry(None, version, false);
            self.all.iter_mut().for_each(|trail| trail.row = trail.look(version));
        }
    }

    /// Breaks once the trail that now has the wanted name can take no more.
    pub fn follow(&mut self, step: Step<'_>) -> ControlFlow<()> {
        self.start(step.before());
        let entry = step.entry;
        let Some(changes) = entry.changes(step.before()) else {
            let before = step.before().clone();
            step.after().into_iter().for_each(|after| self.cross(&entry, &before, after));
            return ControlFlow::Continue(());
        };
        let mut moves_a_key = false;
        for (table, indexes) in changes.writes() {
            for &at in &self.by_table[table.index()] {
                moves_a_key |=
                    self.all[at].place.is_some_and(|(_, index)| indexes >> index & 1 == 1);
                if !self.touched.contains(&at) {
                    self.touched.push(at);
                }
            }
        }
        let before = moves_a_key.then(|| step.before().clone());
        let (Some(after), mut flow) = (step.after(), ControlFlow::Continue(())) else {
            return ControlFlow::Break(());
        };
        for at in self.touched.drain(..) {
            let trail = &mut self.all[at];
            let now = trail.look(after);
            if now.as_ref().map(|seen| &seen.row) == trail.row.as_ref().map(|seen| &seen.row) {
                continue;
            }
            let (mut was, mut is) = (std::mem::replace(&mut trail.row, now.clone()), now);
            // A row that takes or gives up a unique key is updated, not inserted or deleted.
            if let (Some(before), Some((id, index)), Ok(key)) = (&before, trail.place, &trail.key) {
                let (old, new) = (before.at(id), after.at(id));
                was = was.or_else(|| twin(new, (index, key), old));
                is = is.or_else(|| twin(old, (index, key), new));
            }
            trail.note(entry.describe(after), was, is);
            if trail.events.is_full() && trail.names.last().is_some_and(|n| self.wanted.is(n)) {
                flow = ControlFlow::Break(());
            }
        }
        flow
    }

    /// Follows a publish or a load.
    fn cross(&mut self, entry: &Entry<'_>, before: &Version, after: &Version) {
        self.carry(
            Some(before),
            after,
            matches!(entry.act, Act::Publish { is_rollback: true, .. }),
        );
        for trail in &mut self.all {
            let now = trail.look(after);
            let was = std::mem::replace(&mut trail.row, now.clone());
            let [old, new] = [&was, &now].map(Option::as_ref).map(|seen| {
                (seen.map(|seen| &seen.shape.def.name), wording::row(seen).to_string())
            });
            if old != new {
                trail.note(entry.describe(before), was, now);
            }
        }
    }

    /// Gives each unique index of `new` the trail that it continues, or a new one.
    fn carry(&mut self, old: Option<&Version>, new: &Version, is_rollback: bool) {
        let places: Vec<_> = self.all.iter_mut().map(|trail| trail.place.take()).collect();
        let sources = old.map(|old| (old, table_sources(old, new, is_rollback)));
        let mut indexes = Vec::new();
        for (id, table) in new.tables().filter(|t| t.1.def().kind == TableKind::Durable) {
            let def = table.def();
            for (at, index) in def.indexes.iter().enumerate().filter(|i| self.wanted.may_be(i.1)) {
                let continued = sources.as_ref().and_then(|(old, sources)| {
                    let source = TableId(sources[id.index()]? as u16);
                    let was = old.at(source).def();
                    let columns = column_sources(was, def, is_rollback);
                    let columns = index.columns.iter().map(|column| columns[column.index()]);
                    let is_same = |old: &IndexDef| match self.wanted.by {
                        None => old.kind == IndexKind::Primary,
                        _ => old.columns.iter().map(|c| Some(c.index())).eq(columns.clone()),
                    };
                    let is_source =
                        |&(id, at): &(_, usize)| id == source && is_same(&was.indexes[at]);
                    places.iter().position(|place| place.as_ref().is_some_and(is_source))
                });
                indexes.push((continued, id, at));
            }
        }
        // Those with no source come last, and may take up a trail that once had their names.
        indexes.sort_by_key(|index| index.0.is_none());
        self.by_table = new.tables().map(|_| Vec::new()).collect();
        for (continued, id, at) in indexes {
            let def = new.at(id).def();
            let names = (def.name.clone(), def.indexes[at].name.clone());
            let is_left = |trail: &Trail| trail.place.is_none() && trail.names.contains(&names);
            let continued = continued.filter(|&at| self.all[at].place.is_none());
            let position = continued.or_else(|| self.all.iter().rposition(is_left));
            let position = position.unwrap_or_else(|| {
                let (place, names, has_fitted, row) = Default::default();
                let (key, events) = (Ok(Vec::new()), (self.empty)(self.limit));
                self.all.push(Trail { place, names, key, has_fitted, row, events });
                self.all.len() - 1
            });
            let trail = &mut self.all[position];
            (trail.place, trail.key) = (Some((id, at)), encode_key(def, at, &self.wanted.key));
            trail.has_fitted |= trail.key.is_ok();
            trail.names.retain(|known| *known != names);
            trail.names.push(names);
            self.by_table[id.index()].push(position);
        }
    }

    /// The trail that was asked for. `last` is the world where the walk ended.
    pub fn pick(mut self, last: &Version) -> Result<Trail, String> {
        self.start(last);
        let wanted = self.wanted;
        let has_now = |t: &Trail| t.place.is_some() && t.names.last().is_some_and(|n| wanted.is(n));
        let once_had = |trail: &Trail| trail.names.iter().any(|names| wanted.is(names));
        let at = self.all.iter().position(has_now).or_else(|| self.all.iter().rposition(once_had));
        match self.all.swap_remove(at.ok_or_else(|| wanted.why_unknown(last))?) {
            Trail { has_fitted: false, key: Err(why), .. } => Err(why),
            trail => Ok(trail),
        }
    }
}

impl RowName {
    fn may_be(&self, index: &IndexDef) -> bool {
        index.kind == IndexKind::Primary || index.kind == IndexKind::Unique && self.by.is_some()
    }

    fn is(&self, (table, index): &(String, String)) -> bool {
        *table == self.table && self.by.as_ref().is_none_or(|by| by == index)
    }

    fn why_unknown(&self, version: &Version) -> String {
        let (name, tables) = (&self.table, &version.schema().tables);
        let listed =
            |names: Vec<&str>| if names.is_empty() { "none".into() } else { names.join(", ") };
        let Some(def) = tables.iter().find(|def| def.name == *name) else {
            let names = listed(tables.iter().map(|def| &*def.name).collect());
            let txn = version.txn();
            return format!(
                "there is no table `{name:.64}` by transaction {txn}; there are: {names}"
            );
        };
        let unique = def.indexes.iter().filter(|index| index.kind != IndexKind::Ordered);
        let keys = listed(unique.map(|index| &*index.name).collect());
        match (def.kind, &self.by) {
            (TableKind::Durable, Some(by)) => {
                format!("table `{name}` has no unique key `{by:.64}`; it has: {keys}")
            }
            (TableKind::Durable, None) => {
                format!("table `{name}` has no primary key; the keys for `by` are: {keys}")
            }
            _ => format!("table `{name}` is not durable, so its rows are not in the log"),
        }
    }
}

fn encode_key(def: &TableDef, index: usize, texts: &[String]) -> Result<Vec<u8>, String> {
    let columns = def.indexes[index].columns.iter().map(|at| &def.columns[at.index()]);
    if columns.len() != texts.len() {
        let each: Vec<_> = columns.map(|c| format!("{}: {}", c.name, c.ty)).collect();
        let (table, each, given) = (&def.name, each.join(", "), texts.len());
        return Err(format!(
            "the key of `{table}` is ({each}); give one value for each, not {given}"
        ));
    }
    let mut key = Vec::new();
    for (column, text) in columns.zip(texts) {
        json::encode(&column.ty, &key_part(&column.ty, text), &mut key)
            .map_err(|why| format!("the key's `{}`: {why}", column.name))?;
    }
    Ok(key)
}

/// Numbers and text stay text, which is parsed exactly. Anything else is JSON.
fn key_part(ty: &Type, text: &str) -> Value {
    match ty {
        Type::Option(inner) if text != "null" => key_part(inner, text),
        Type::Option(_) | Type::Bool | Type::Vec(_) | Type::Struct { .. } | Type::Enum { .. } => {
            serde_json::from_str(text).unwrap_or_else(|_| text.into())
        }
        _ => text.into(),
    }
}
