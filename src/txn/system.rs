//! What the engine does inside a call, to its own tables: timers and connections.
//!
//! Doing it in the call's transaction is what makes a timer fire once, and a disconnect hook run
//! once, whenever the process dies.

use worldkeep_module::host::{Host, HostError, Invocation, RowKey};
use worldkeep_schema::{
    Bytes, ColumnId, Data, Duration, Reader, ReducerId, TimerId, Timestamp, Trigger, Type,
};

use super::Cause;
use super::transaction::Transaction;
use crate::limits::{CATCH_UP_MS, TIMER_PERIOD_MS_MIN};
use crate::store::{BY_ID, TimerRow};

/// When something that repeats is due after its run for `due`. It keeps its phase, so it never
/// drifts. Runs that are up to [`CATCH_UP_MS`] late are made up for, and older ones are skipped.
pub(crate) fn next_due(due: Timestamp, period: Duration, now: Timestamp) -> Timestamp {
    let behind = (now - Duration::from_millis(CATCH_UP_MS) - due).0.max(1);
    due + Duration(((behind - 1) / period.0 + 1).saturating_mul(period.0))
}

fn refuse<T>(why: String) -> Result<T, HostError> {
    Err(HostError(why.into()))
}

impl Transaction<'_> {
    pub(super) fn as_system<R>(&mut self, operation: impl FnOnce(&mut Self) -> R) -> R {
        let visible = std::mem::replace(&mut self.visible_tables, usize::MAX);
        let result = operation(self);
        self.visible_tables = visible;
        result
    }

    /// Does what comes before the reducer. False if the reducer is not to run.
    #[cold]
    pub(super) fn open_call(
        &mut self,
        cause: Cause,
        call: &Invocation<'_>,
    ) -> Result<bool, HostError> {
        let table = self.version.connections_id();
        self.as_system(|this| match cause {
            Cause::Request | Cause::Receipted(_) => Ok(true),
            Cause::Connect => {
                this.insert(table, &mut (call.connection, call.sender).to_bytes()).map(|()| true)
            }
            // With no record, the player was turned away or the hook has already run.
            Cause::Disconnect => {
                this.delete(RowKey { table, index: BY_ID, key: &call.connection.to_bytes() })
            }
            Cause::Timer(timer) => this.fire(timer, call.time),
        })
    }

    /// Ends a timer or moves it on. False if an earlier call of the batch has cancelled or fired it.
    fn fire(&mut self, timer: TimerId, now: Timestamp) -> Result<bool, HostError> {
        let (key, mut row) = (timer.to_bytes(), Vec::new());
        let key = RowKey { table: self.version.timers_id(), index: BY_ID, key: &key };
        if !self.get(key, None, &mut row)? {
            return Ok(false);
        }
        match TimerRow::from_bytes(&row).expect("a timer's row") {
            (_, due, ..) if due > now => Ok(false),
            (_, _, Duration(0), ..) => self.delete(key),
            (_, due, period, ..) => {
                self.set(key, ColumnId(1), &next_due(due, period, now).to_bytes())
            }
        }
    }

    pub(super) fn set_timer(
        &mut self,
        reducer: ReducerId,
        args: &[u8],
        due: Timestamp,
        period: Option<Duration>,
    ) -> Result<TimerId, HostError> {
        let Some(def) = self.version.schema().reducers.get(reducer.index()) else {
            return refuse(format!("there is no reducer number {}", reducer.0));
        };
        let (name, mut reader) = (def.name.clone(), Reader::new(args));
        if def.trigger != Trigger::Scheduled {
            return refuse(format!(
                "a timer cannot run `{name}`, which is not declared as scheduled"
            ));
        }
        if let Err(why) = Type::skip_fields(&def.params, &mut reader).and_then(|()| reader.finish())
        {
            return refuse(format!("the arguments of a timer for `{name}`: {why}"));
        }
        if period.is_some_and(|period| period < Duration::from_millis(TIMER_PERIOD_MS_MIN)) {
            return refuse(format!("a timer's period is at least {TIMER_PERIOD_MS_MIN} ms"));
        }
        let row: TimerRow = (TimerId(0), due, period.unwrap_or_default(), name, Bytes(args.into()));
        let (table, mut row) = (self.version.timers_id(), row.to_bytes());
        self.as_system(|this| this.insert(table, &mut row))?;
        Ok(TimerId::decode(&mut Reader::new(&row)).expect("a timer's row starts with its id"))
    }

    pub(super) fn remove_timer(&mut self, timer: TimerId) -> Result<bool, HostError> {
        let table = self.version.timers_id();
        self.as_system(|this| this.delete(RowKey { table, index: BY_ID, key: &timer.to_bytes() }))
    }
}
