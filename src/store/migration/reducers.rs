//! Listing changes to the reducers, and keeping the pending timers fit to run.
//!
//! Afterwards every timer names a scheduled reducer, and holds arguments that it can read.

use std::collections::BTreeMap;

use worldkeep_schema::{Bytes, Conversion, Data, Reader, ReducerDef, Schema, Trigger};

use super::{Migration, counted};
use crate::store::{Table, TimerRow};

/// The leaf of a timer that holds its arguments.
const ARGS_LEAF: usize = 4;

/// What becomes of the timers of one reducer that has changed or gone.
struct Change {
    /// The way to the new arguments, or why there is none.
    conversion: Result<Conversion, String>,
    converted: usize,
    dropped: usize,
    why_dropped: String,
}

fn by_name(schema: &Schema) -> BTreeMap<&str, &ReducerDef> {
    schema.reducers.iter().map(|def| (def.name.as_str(), def)).collect()
}

impl Migration {
    pub(super) fn carry_reducers(&mut self, old: &Schema, new: &Schema, timers: &mut Table) {
        let (old, new) = (by_name(old), by_name(new));
        let mut changes = BTreeMap::new();
        for (&name, &was) in &old {
            let conversion = match new.get(name) {
                Some(&is) if is == was => continue,
                Some(is) => {
                    self.note(format!("change reducer `{name}`"));
                    match is.trigger {
                        Trigger::Scheduled => Conversion::between_fields(&was.params, &is.params)
                            .map_err(|why| why.to_string()),
                        _ => Err("it is no longer scheduled".into()),
                    }
                }
                None => {
                    self.note(format!("remove reducer `{name}`"));
                    Err("the reducer is gone".into())
                }
            };
            if was.trigger == Trigger::Scheduled
                && !conversion.as_ref().is_ok_and(Conversion::is_identity)
            {
                let why_dropped = String::new();
                changes.insert(name, Change { conversion, converted: 0, dropped: 0, why_dropped });
            }
        }
        for name in new.keys().filter(|name| !old.contains_key(*name)) {
            self.note(format!("add reducer `{name}`"));
        }
        if !changes.is_empty() {
            change_timers(timers, &mut changes);
            changes.iter().for_each(|(name, change)| self.list_timer_changes(name, change));
        }
    }

    fn list_timer_changes(&mut self, reducer: &str, change: &Change) {
        if let (Ok(conversion), 1..) = (&change.conversion, change.converted) {
            let timers = counted(change.converted, "pending timer");
            let mut text = format!("convert the arguments of {timers} for `{reducer}`");
            if !conversion.dropped.is_empty() {
                text += &format!(", dropping `{}`", conversion.dropped.join("`, `"));
            }
            self.note_loss(text, !conversion.dropped.is_empty());
        }
        if change.dropped > 0 {
            let (timers, why) = (counted(change.dropped, "pending timer"), &change.why_dropped);
            self.note_loss(format!("drop {timers} for `{reducer}`: {why}"), true);
        }
    }
}

fn change_timers(timers: &mut Table, changes: &mut BTreeMap<&str, Change>) {
    for row in timers.clone().rows() {
        let (.., reducer, Bytes(args)): TimerRow = row.decode().expect("a timer's row");
        let Some(change) = changes.get_mut(reducer.as_str()) else { continue };
        let mut converted = Vec::new();
        let result = change.conversion.as_ref().map_err(String::clone).and_then(|conversion| {
            conversion.apply(&mut Reader::new(&args), &mut converted).map_err(|why| why.to_string())
        });
        match result {
            Ok(()) => {
                timers.set(row.id, &[(ARGS_LEAF, &Bytes(converted).to_bytes())]);
                change.converted += 1;
            }
            Err(why) => {
                timers.remove(row.id);
                (change.dropped, change.why_dropped) = (change.dropped + 1, why);
            }
        }
    }
}
