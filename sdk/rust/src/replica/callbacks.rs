//! Setting callbacks, and firing them one at a time in the order that things happened.
//!
//! What a callback causes is queued behind what is already due, so none is ever entered twice.

use std::cell::RefCell;
use std::ops::Bound;
use std::rc::Rc;
use std::sync::mpsc;

use super::state::Note;
use crate::{
    Announcement, Bindings, CallResult, Data, Error, EventRow, News, Outcome, Replica, RowChange,
    Status, Subscription, TableRow, Ticket,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Topic {
    Table(usize),
    Subscription(Subscription),
    Call(Ticket),
    Results,
    Status,
    Announcements,
    Errors,
}

/// Names a callback, for [`Replica::remove_callback`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallbackId(Topic, u64);

/// It returns whether it wants more.
pub(super) type Callback<W> = Rc<RefCell<dyn FnMut(&mut Replica<W>, &Note) -> bool>>;

impl<W: Bindings> Replica<W> {
    /// Calls back for each row that enters the cache.
    pub fn on_insert<T: TableRow>(
        &mut self,
        mut callback: impl FnMut(&mut Self, &T) + 'static,
    ) -> CallbackId {
        self.listen(self.table_topic::<T>(), move |replica, note| {
            if let Note::Row(_, (None, Some(row))) = note {
                callback(replica, row.value());
            }
        })
    }

    /// Calls back with the old row and the new, for each that keeps its primary key and changes.
    pub fn on_update<T: TableRow>(
        &mut self,
        mut callback: impl FnMut(&mut Self, &T, &T) + 'static,
    ) -> CallbackId {
        self.listen(self.table_topic::<T>(), move |replica, note| {
            if let Note::Row(_, (Some(old), Some(new))) = note {
                callback(replica, old.value(), new.value());
            }
        })
    }

    /// Calls back for each row that leaves the cache.
    pub fn on_delete<T: TableRow>(
        &mut self,
        mut callback: impl FnMut(&mut Self, &T) + 'static,
    ) -> CallbackId {
        self.listen(self.table_topic::<T>(), move |replica, note| {
            if let Note::Row(_, (Some(row), None)) = note {
                callback(replica, row.value());
            }
        })
    }

    /// Calls back for each event of a table, once however many subscriptions bring it.
    pub fn on_event<T: EventRow>(
        &mut self,
        mut callback: impl FnMut(&mut Self, &T) + 'static,
    ) -> CallbackId {
        self.listen(self.table_topic::<T>(), move |replica, note| {
            if let Note::Event(_, row) = note {
                callback(replica, row.value());
            }
        })
    }

    /// A table's changes as a queue, for a game loop that would rather not lend its state to
    /// callbacks. It grows until it is read or dropped.
    pub fn changes<T: TableRow>(&mut self) -> mpsc::Receiver<RowChange<T>> {
        self.queue(self.table_topic::<T>(), |note| {
            let Note::Row(_, (old, new)) = note else { return None };
            match [old, new].map(|row| row.as_ref().map(|row| row.value::<T>().clone())) {
                [Some(old), Some(new)] => Some(RowChange::Update { old, new }),
                [old, new] => old.map(RowChange::Delete).or(new.map(RowChange::Insert)),
            }
        })
    }

    /// A table's events as such a queue.
    pub fn events<T: EventRow>(&mut self) -> mpsc::Receiver<T> {
        self.queue(self.table_topic::<T>(), |note| match note {
            Note::Event(_, row) => Some(row.value::<T>().clone()),
            _ => None,
        })
    }

    /// Calls back when a subscription is ready or refused, and when its result changes.
    pub fn on_news(
        &mut self,
        subscription: Subscription,
        mut callback: impl FnMut(&mut Self, &News) + 'static,
    ) -> CallbackId {
        self.listen(Topic::Subscription(subscription), move |replica, note| {
            if let Note::News(_, news) = note {
                callback(replica, news);
            }
        })
    }

    /// Calls back for each event of a SELECT over an event table, read as by [`results`](Self::results).
    pub fn on_selected_event<T: Data + 'static>(
        &mut self,
        subscription: Subscription,
        mut callback: impl FnMut(&mut Self, T) + 'static,
    ) -> CallbackId {
        self.listen(Topic::Subscription(subscription), move |replica, note| {
            if let Note::Selected(_, heading, row) = note {
                match heading.read(row) {
                    Ok(event) => callback(replica, event),
                    Err(error) => replica.report(error),
                }
            }
        })
    }

    /// Calls back with the result of every call and input.
    pub fn on_result(
        &mut self,
        mut callback: impl FnMut(&mut Self, &CallResult) + 'static,
    ) -> CallbackId {
        self.listen(Topic::Results, move |replica, note| {
            if let Note::Result(result) = note {
                callback(replica, result);
            }
        })
    }

    /// Calls back at each welcome, lost link and failed try, and at the end.
    pub fn on_status(
        &mut self,
        mut callback: impl FnMut(&mut Self, &Status) + 'static,
    ) -> CallbackId {
        self.listen(Topic::Status, move |replica, note| {
            if let Note::Status(status) = note {
                callback(replica, status);
            }
        })
    }

    /// Calls back for each broadcast and restart notice. It needs no subscription.
    pub fn on_announcement(
        &mut self,
        mut callback: impl FnMut(&mut Self, &Announcement) + 'static,
    ) -> CallbackId {
        self.listen(Topic::Announcements, move |replica, note| {
            if let Note::Announcement(announcement) = note {
                callback(replica, announcement);
            }
        })
    }

    /// Calls back for trouble that the client carries on through: a row that the generated code
    /// cannot hold, a token that could not be saved, a malformed message. With no such callback,
    /// these go to standard error.
    pub fn on_error(
        &mut self,
        mut callback: impl FnMut(&mut Self, &Error) + 'static,
    ) -> CallbackId {
        self.listen(Topic::Errors, move |replica, note| {
            if let Note::Error(error) = note {
                callback(replica, error);
            }
        })
    }

    /// Stops a callback, also from inside it.
    pub fn remove_callback(&mut self, id: CallbackId) {
        self.callbacks.remove(&id);
    }

    pub(super) fn on_outcome(
        &mut self,
        ticket: Ticket,
        callback: impl FnOnce(&mut Self, &Outcome) + 'static,
    ) {
        let mut callback = Some(callback);
        self.add(Topic::Call(ticket), move |replica, note| {
            if let (Note::Result(result), Some(callback)) = (note, callback.take()) {
                callback(replica, &result.outcome);
            }
            false
        });
    }

    pub(crate) fn report(&mut self, error: Error) {
        self.state.notes.push_back(Note::Error(error));
    }

    fn table_topic<T: crate::Row>(&self) -> Topic {
        Topic::Table(self.state.cache.position::<T>())
    }

    fn listen(
        &mut self,
        topic: Topic,
        mut callback: impl FnMut(&mut Self, &Note) + 'static,
    ) -> CallbackId {
        self.add(topic, move |replica, note| {
            callback(replica, note);
            true
        })
    }

    fn queue<T: 'static>(
        &mut self,
        topic: Topic,
        read: fn(&Note) -> Option<T>,
    ) -> mpsc::Receiver<T> {
        let (sender, receiver) = mpsc::channel();
        self.add(topic, move |_, note| read(note).is_none_or(|item| sender.send(item).is_ok()));
        receiver
    }

    fn add(
        &mut self,
        topic: Topic,
        callback: impl FnMut(&mut Self, &Note) -> bool + 'static,
    ) -> CallbackId {
        let id = CallbackId(topic, self.state.next_id());
        self.callbacks.insert(id, Rc::new(RefCell::new(callback)));
        id
    }

    pub(super) fn forget(&mut self, topic: Topic) {
        let all = CallbackId(topic, 0)..=CallbackId(topic, u64::MAX);
        self.callbacks.extract_if(all, |_, _| true).for_each(drop);
    }

    /// Fires the callbacks that are due, unless this is inside one.
    pub(super) fn dispatch(&mut self) {
        if std::mem::replace(&mut self.is_dispatching, true) {
            return;
        }
        while let Some(note) = self.state.notes.pop_front() {
            let topic = match &note {
                Note::Row(table, _) | Note::Event(table, _) => Topic::Table(*table),
                Note::Selected(id, ..) | Note::News(id, _) => Topic::Subscription(*id),
                Note::Result(result) => {
                    self.fire(Topic::Call(result.ticket), &note);
                    Topic::Results
                }
                Note::Status(_) => Topic::Status,
                Note::Announcement(_) => Topic::Announcements,
                Note::Error(_) => Topic::Errors,
            };
            if let (false, Note::Error(error)) = (self.fire(topic, &note), &note) {
                eprintln!("worldkeep: {error}");
            }
        }
        self.is_dispatching = false;
    }

    /// Says whether there was any callback. Those that are set meanwhile hear only later notes.
    fn fire(&mut self, topic: Topic, note: &Note) -> bool {
        let (first, end) = (CallbackId(topic, 0), CallbackId(topic, self.state.next_id()));
        let mut last = first;
        while let Some((&id, callback)) =
            self.callbacks.range((Bound::Excluded(last), Bound::Included(end))).next()
        {
            let callback = callback.clone();
            if !callback.borrow_mut()(self, note) {
                self.callbacks.remove(&id);
            }
            last = id;
        }
        last != first
    }
}
