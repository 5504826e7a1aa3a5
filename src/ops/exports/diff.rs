//! How two worlds differ, as data and as text. The order depends only on names and keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;
use serde_json::value::RawValue;

use super::changes::{Change, ChangeKind, TableDiff, compare};
use super::error::excerpt;
use super::import::Contents;
use super::manifest::counters;
use super::{schema_changes, timers};
use crate::limits::EXPORT_VALUE_CHARS_SHOWN;
use crate::store::Table;

/// An auto-increment counter that differs. One that a side lacks is 0 there.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CounterChange {
    /// `table.column`.
    pub counter: String,
    /// The greatest number that the column has held on the first side.
    pub before: u64,
    /// And on the second.
    pub after: u64,
}

/// How two worlds differ.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// Whether nothing differs, and no rows went uncompared.
    pub same: bool,
    /// A line for each change to the module, a table, column, index or reducer.
    pub schema: Vec<String>,
    /// The tables whose rows differ.
    pub tables: Vec<TableDiff>,
    /// The counters that differ.
    pub counters: Vec<CounterChange>,
    /// The tables that have rows on one side and no file on the other.
    pub not_compared: Vec<String>,
}

/// Compares two worlds, and lists up to `limit` changes for each table.
pub fn diff(before: &Contents, after: &Contents, limit: usize) -> Diff {
    // The engine's tables come last.
    let mut pairs: BTreeMap<(bool, String), [Option<Table>; 2]> = BTreeMap::new();
    for (at, side) in [before, after].into_iter().enumerate() {
        for (_, table) in timers::exported_tables(&side.version) {
            let name = table.def().name.clone();
            if !side.absent.contains(&name) {
                pairs.entry((name.starts_with('$'), name)).or_default()[at] = Some(table);
            }
        }
    }
    let (mut tables, mut not_compared) = (Vec::new(), Vec::new());
    for ((_, name), [old, new]) in pairs {
        let either = old.as_ref().or(new.as_ref()).expect("one side has the table");
        if before.absent.contains(&name) || after.absent.contains(&name) {
            not_compared.extend((!either.is_empty()).then_some(name));
            continue;
        }
        let empty = Table::new(either.shape.clone());
        let found = compare(old.as_ref().unwrap_or(&empty), new.as_ref().unwrap_or(&empty), limit);
        tables.extend((found.added + found.removed + found.changed > 0).then_some(found));
    }
    let (old, new) = (counters(&before.version), counters(&after.version));
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let counters = names.into_iter().filter_map(|name| {
        let [before, after] = [&old, &new].map(|side| side.get(name).copied().unwrap_or(0));
        (before != after).then(|| CounterChange { counter: name.clone(), before, after })
    });
    let counters: Vec<_> = counters.collect();
    let schema = schema_changes::between(&before.version, &after.version);
    let same = schema.len() + tables.len() + counters.len() + not_compared.len() == 0;
    Diff { same, schema, tables, counters, not_compared }
}

impl Diff {
    /// The lines to show someone, each ended. Long values are cut unless `in_full`.
    pub fn text(&self, in_full: bool) -> String {
        let mut out = String::new();
        out.extend((!self.schema.is_empty()).then_some("schema:\n"));
        self.schema.iter().for_each(|line| _ = writeln!(out, "  {line}"));
        for TableDiff { table, added, removed, changed, changes, truncated } in &self.tables {
            _ = writeln!(out, "{table}: {added} added, {removed} removed, {changed} changed");
            changes.iter().for_each(|change| _ = writeln!(out, "  {}", line(change, in_full)));
            out.extend(
                (*truncated && !changes.is_empty()).then_some("  ... --all shows the rest\n"),
            );
        }
        for table in &self.not_compared {
            _ = writeln!(out, "{table}: not compared, as one side has no file for it");
        }
        for CounterChange { counter, before, after } in &self.counters {
            _ = writeln!(out, "counter {counter}: {before} -> {after}");
        }
        out
    }
}

fn line(change: &Change, in_full: bool) -> String {
    let [key, before, after] = [&change.key, &change.before, &change.after]
        .map(|json| json.as_deref().map_or("(nothing)", RawValue::get));
    // Two long values are shown from a little before the place where they part.
    let alike = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
    let cut = |json: &str, alike: usize| match json.char_indices().nth(alike.saturating_sub(20)) {
        _ if in_full => json.into(),
        Some((start, _)) if alike > EXPORT_VALUE_CHARS_SHOWN - 20 => {
            format!("...{}", excerpt(&json[start..]))
        }
        _ => excerpt(json),
    };
    let (key, before, after) = (cut(key, 0), cut(before, alike), cut(after, alike));
    match change.kind {
        ChangeKind::Added => format!("+ {after}"),
        ChangeKind::Removed => format!("- {before}"),
        ChangeKind::Changed => {
            format!("~ {key} {}: {before} -> {after}", change.field.as_deref().unwrap_or_default())
        }
    }
}
