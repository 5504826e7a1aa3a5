//! All that a game client knows, and how each message from the server changes it.
//!
//! The cache moves from one consistent state to the next. While any subscription is being filled
//! again, it stays as it was, and events and results wait with it.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Instant;

use foldhash::HashMap;
use worldkeep_net::wire::ARGS_BYTES_MAX;

use super::calls::{Calls, ENDED, LINK_DOWN, Pending};
use super::clock::Clock;
use super::feed::{Feed, Heading};
use super::link::Link;
use crate::bindings::Signature;
use crate::cache::{Cache, Difference, Shape, Stored, Timeline};
use crate::limits::WAITING_CALLS_MAX;
use crate::predict::{Pin, Predictor, Wait};
use crate::{
    Announcement, CallResult, Error, Event, Identity, News, Outcome, Query, Session, Status,
    Subscription, Ticket, ViewId,
};

/// Something for callbacks to hear.
#[derive(Debug)]
pub(crate) enum Note {
    Row(usize, Difference),
    Event(usize, Rc<Stored>),
    Selected(Subscription, Rc<Heading>, Vec<u8>),
    News(Subscription, News),
    Result(CallResult),
    Status(Status),
    Announcement(Announcement),
    Error(Error),
}

/// For each event of a message: how often each view has brought it.
type Copies = HashMap<(usize, Box<[u8]>), HashMap<ViewId, u32>>;

pub(crate) struct State {
    /// The time of the last input.
    pub now: Instant,
    pub session: Session,
    pub link: Link,
    pub clock: Clock,
    pub welcome: Option<(Identity, String)>,
    pub cache: Cache,
    pub feeds: BTreeMap<Subscription, Feed>,
    views: HashMap<ViewId, Subscription>,
    next_id: u64,
    calls: Calls,
    pub predictor: Predictor,
    /// Events that wait for the cache.
    emitted: Vec<Note>,
    errors: Vec<Error>,
    /// Whether a subscription that the cache may have waited for has been ended.
    may_thaw: bool,
    pub notes: VecDeque<Note>,
    /// Results that are known at once, and wait until a callback can have been set for them.
    pub deferred: Vec<CallResult>,
}

impl State {
    pub fn new(now: Instant, mut session: Session, shapes: Vec<Shape>, seed: u64) -> Self {
        session.report_changes(true);
        let (welcome, feeds, views, next_id, calls, predictor) = Default::default();
        let (emitted, errors, may_thaw, notes, deferred) = Default::default();
        let (link, clock) = (Link::new(now, seed), Clock::new(now));
        let cache = Cache::new(shapes, Timeline::new(now));
        Self {
            now,
            session,
            link,
            clock,
            welcome,
            cache,
            feeds,
            views,
            next_id,
            calls,
            predictor,
            emitted,
            errors,
            may_thaw,
            notes,
            deferred,
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    pub fn advance(&mut self, now: Instant) {
        self.now = self.now.max(now);
        self.clock.advance(now);
        self.cache.timeline.advance(now);
        if self.link.is_silent(now) {
            self.lose_link("the server has been silent for 8 s");
        }
        self.expire_pins();
        // A query that is past the limits is refused without the server.
        self.take_events();
        self.notes.extend(self.deferred.drain(..).map(Note::Result));
    }

    /// Takes in what the session has made of a message or a datagram.
    pub fn absorb(&mut self, now: Instant, handled: Result<(), Error>) {
        self.now = self.now.max(now);
        self.link.hear(now);
        match handled {
            Ok(()) => self.take_events(),
            Err(error) => {
                // What came before the fault may be part of a transaction, so only results count.
                while let Some(event) = self.session.poll_event() {
                    if matches!(
                        event,
                        Event::Welcomed
                            | Event::Receipts { .. }
                            | Event::Committed { .. }
                            | Event::Failed { .. }
                    ) {
                        self.handle(event, &mut Copies::default());
                    }
                }
                self.link.distrust();
                self.lose_link(&error.to_string());
                self.notes.push_back(Note::Error(error));
            }
        }
    }

    fn take_events(&mut self) {
        let (mut copies, mut has_news) = (Copies::default(), false);
        while let Some(event) = self.session.poll_event() {
            has_news |= !matches!(event, Event::Pong { .. });
            self.handle(event, &mut copies);
        }
        if self.link.status == Status::Connected {
            self.cache.timeline.observe(self.now, self.session.newest_tick());
        }
        if has_news || std::mem::take(&mut self.may_thaw) {
            self.settle();
        }
    }

    fn feed(&mut self, view: ViewId) -> Option<&mut Feed> {
        self.feeds.get_mut(self.views.get(&view)?)
    }

    fn handle(&mut self, event: Event, copies: &mut Copies) {
        match event {
            Event::Changed { view, handle, .. } => {
                if let Some(feed) = self.feed(view) {
                    feed.dirty.insert(handle);
                }
            }
            Event::Committed { call, txn } => self.calls.answer(call, Outcome::Committed(txn)),
            Event::Failed { call, reason } => self.calls.answer(call, Outcome::Failed(reason)),
            Event::Receipts { txn, calls } => self.calls.settle(txn, calls),
            Event::Pong { number, time } => self.clock.handle_pong(self.now, number, time),
            Event::Welcomed => self.handle_welcome(),
            Event::Rejected { reason } => self.end(Status::Rejected(reason)),
            // It does not wait for the cache, which may be held up for longer than the server stays.
            Event::Announced(it) => self.notes.push_back(Note::Announcement(it)),
            Event::Emitted { view, row } => self.handle_emitted(view, row, copies),
            Event::EventsMissed { view, count } => {
                let news = |&id| Note::News(id, News::EventsMissed(count));
                self.emitted.extend(self.views.get(&view).map(news));
            }
            Event::Reopened(view) => self.feed(view).into_iter().for_each(Feed::reopen),
            Event::Refused { view, reason } => {
                if let Some(feed) = self.feed(view) {
                    feed.refusal = Some(reason);
                }
                self.views.remove(&view);
            }
            Event::Ready(_) => {}
        }
    }

    fn handle_welcome(&mut self) {
        let session = &self.session;
        self.welcome = session.identity().zip(session.token().map(String::from));
        self.clock.handle_welcome(self.now, session.told_time().unwrap_or_default());
        self.cache.timeline.restart(session.tick_length().unwrap_or_default());
        self.link.welcome();
        self.notes.push_back(Note::Status(Status::Connected));
    }

    fn handle_emitted(&mut self, view: ViewId, row: Vec<u8>, copies: &mut Copies) {
        let Some((&id, open)) = self.views.get(&view).zip(self.session.view(view)) else { return };
        let Some(feed) = self.feeds.get_mut(&id) else { return };
        feed.plan(open, &self.cache, &mut self.errors);
        match feed.read_event(&self.cache, &row) {
            Some(Ok((table, event))) => {
                // Overlapping subscriptions bring the same event, which happened once.
                let counts = copies.entry((table, event.bytes.clone())).or_default();
                let delivered = counts.values().copied().max().unwrap_or(0);
                let count = counts.entry(view).or_default();
                *count += 1;
                self.emitted.extend((*count > delivered).then_some(Note::Event(table, event)));
            }
            Some(Err(error)) => self.errors.push(error),
            None => {}
        }
        self.emitted.extend(feed.event_heading().map(|heading| Note::Selected(id, heading, row)));
    }

    /// Whether the cache must stay as it is for now.
    fn is_frozen(&self) -> bool {
        let newest = self.calls.answered.iter().map(|result| result.ticket).max();
        self.feeds.values().any(|feed| {
            // A predicted call leaves the overlay only once the exact row shows its effect.
            let is_awaited = |pin: &Pin| !feed.is_ready && newest >= Some(pin.first_call);
            (feed.is_stale || feed.pin.as_ref().is_some_and(is_awaited))
                && feed.refusal.is_none()
                && !self.session.view(feed.view).is_some_and(|view| view.is_ready())
        })
    }

    /// Moves the cache up to the views if it may move, and sends what calls it can.
    fn settle(&mut self) {
        if !self.link.has_ended() && !self.is_frozen() {
            self.cache.drop_predictions();
            let news = self.pour();
            let results = std::mem::take(&mut self.calls.answered);
            self.predictor.forget(&results);
            self.predict_again();
            self.report_differences();
            self.notes.extend(news);
            self.notes.extend(self.emitted.drain(..));
            self.notes.extend(results.into_iter().map(Note::Result));
        }
        self.notes.extend(self.errors.drain(..).map(Note::Error));
        self.send_calls();
    }

    fn pour(&mut self) -> Vec<Note> {
        let mut notes = Vec::new();
        for (&id, feed) in &mut self.feeds {
            let news = if let Some(reason) = feed.refusal.clone() {
                if std::mem::replace(&mut feed.has_ended, true) {
                    continue;
                }
                (feed.is_ready, feed.is_stale) = (false, false);
                feed.release(&mut self.cache);
                feed.thaw(&mut self.cache);
                Some(News::Refused(reason))
            } else if feed.is_ready && !feed.is_stale && feed.dirty.is_empty() {
                None
            } else if let Some(view) = self.session.view(feed.view) {
                let has_changed = feed.pour(view, &mut self.cache, &mut self.errors);
                if view.is_ready() && !std::mem::replace(&mut feed.is_ready, true) {
                    feed.thaw(&mut self.cache);
                    Some(News::Ready)
                } else {
                    (has_changed && feed.is_ready).then_some(News::Changed)
                }
            } else {
                None
            };
            notes.extend(news.filter(|_| feed.pin.is_none()).map(|news| Note::News(id, news)));
        }
        notes
    }

    pub fn report_differences(&mut self) {
        self.cache.take_differences(|table, rows| self.notes.push_back(Note::Row(table, rows)));
    }

    /// Makes a change of the client's own under the predictions, and reports what it does.
    pub fn rebase(&mut self, change: impl FnOnce(&mut Self)) {
        self.cache.drop_predictions();
        change(self);
        self.predict_again();
        self.report_differences();
    }

    fn send_calls(&mut self) {
        if self.link.status == Status::Connected {
            self.calls.send(&mut self.session);
        }
    }

    /// Makes a call, and says whether it was predicted.
    pub fn call(
        &mut self,
        signature: Signature,
        args: Vec<u8>,
        is_input: bool,
    ) -> (Ticket, Result<(), Wait>) {
        let call = Pending { ticket: Ticket(self.next_id()), signature, args, is_input };
        let refusal = if self.link.has_ended() {
            ENDED.into()
        } else if call.args.len() > ARGS_BYTES_MAX {
            Error::ArgsTooLarge(call.args.len()).to_string()
        } else if is_input && self.link.status != Status::Connected {
            LINK_DOWN.into()
        } else if self.calls.waiting.len() >= WAITING_CALLS_MAX {
            format!("{WAITING_CALLS_MAX} calls are already waiting to be sent")
        } else {
            // First, so that the subscriptions that it needs reach the server ahead of the call.
            let made = (call.ticket, self.predict(call.ticket, signature, &call.args));
            self.calls.waiting.push_back(call);
            self.send_calls();
            return made;
        };
        let made = (call.ticket, Err(Wait::from(String::clone(&refusal))));
        self.deferred.push(call.end(Outcome::Failed(refusal)));
        made
    }

    pub fn subscribe(&mut self, query: Query, pin: Option<Pin>) -> Subscription {
        let (id, view) = (Subscription(self.next_id()), self.session.subscribe(query.clone()));
        self.views.insert(view, id);
        self.feeds.insert(id, Feed::new(id, query, view, pin));
        id
    }

    /// Ends a subscription, under [`rebase`](Self::rebase).
    pub fn remove_feed(&mut self, id: Subscription) {
        let Some(mut feed) = self.feeds.remove(&id) else { return };
        if feed.refusal.is_none() {
            self.views.remove(&feed.view);
            self.session.unsubscribe(feed.view);
        }
        feed.release(&mut self.cache);
        feed.thaw(&mut self.cache);
        self.may_thaw = true;
    }

    pub fn lose_link(&mut self, reason: &str) {
        if !self.link.is_open() {
            return;
        }
        self.link.lose(self.now, reason);
        self.notes.push_back(Note::Status(self.link.status.clone()));
        self.clock.ping_due = None;
        self.session = self.session.again();
        self.views.clear();
        for (&id, feed) in self.feeds.iter_mut().filter(|(_, feed)| feed.refusal.is_none()) {
            feed.reopen();
            feed.view = self.session.subscribe(feed.query.clone());
            self.views.insert(feed.view, id);
        }
        let results = self.calls.lose_link();
        self.rebase(|state| state.predictor.forget(&results));
        self.notes.extend(results.into_iter().map(Note::Result));
    }

    pub fn end(&mut self, status: Status) {
        if self.link.has_ended() {
            return;
        }
        self.link.end(status.clone());
        self.clock.ping_due = None;
        self.notes.push_back(Note::Status(status));
        let results = self.calls.end();
        self.rebase(|state| state.predictor.forget(&results));
        self.deferred.extend(results);
    }
}
