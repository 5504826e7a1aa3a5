//! The fan-out's thread: on each tick, bring the subscribers up to the newest durable version.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use worldkeep_net::wire::{Ack, CallId, Query, ViewId};

use super::World;
use crate::interest::{Interest, Parcel, Policy, SessionId, Subscriber};
use crate::limits::PENDING_EVENT_BYTES_MAX;
use crate::server::health::lock;
use crate::server::inbox::{Delivery, Inbox};
use crate::store::{Published, Version};
use crate::txn::{Events, Outcome};

/// Something about one session that the next tick must know.
pub(in crate::server) enum Control {
    Subscribe(Box<(Subscriber, ViewId, Query)>),
    Unsubscribe(ViewId),
    Ack(Ack),
    Outcome(CallId, Outcome),
    Paused(bool),
    Disconnect,
}

#[derive(Default)]
struct Mail {
    controls: Vec<(SessionId, Control)>,
    /// For each publish, the last version before it, with the events that use its table ids.
    before_swaps: Vec<(Version, Events)>,
    events: Events,
    is_closed: bool,
}

/// What has come in since the last tick. Shards bound each session's rate of controls.
#[derive(Default)]
pub(super) struct Mailbox {
    mail: Mutex<Mail>,
    changed: Condvar,
}

impl Mailbox {
    pub fn post(&self, controls: &mut Vec<(SessionId, Control)>) {
        lock(&self.mail).controls.append(controls);
    }

    /// Publishes under the mailbox's lock, so that a tick gets a version together with exactly its
    /// events and outcomes. Other readers of the version take no lock.
    pub fn publish(
        &self,
        published: &Published<Version>,
        (version, follows_swap): (Version, bool),
        events: &Events,
        outcomes: &mut Vec<(SessionId, Control)>,
    ) {
        let is_full =
            |mail: &mut Mail| mail.events.0.len() > PENDING_EVENT_BYTES_MAX && !mail.is_closed;
        let mut mail =
            self.changed.wait_while(lock(&self.mail), is_full).expect("the mailbox is sound");
        if follows_swap {
            let before = (published.load(), std::mem::take(&mut mail.events));
            mail.before_swaps.push(before);
        }
        published.store(version);
        mail.events.extend(events);
        mail.controls.append(outcomes);
    }

    pub fn close(&self) {
        lock(&self.mail).is_closed = true;
        self.changed.notify_all();
    }

    /// Waits until `due`. False if the mailbox is closed first.
    fn sleep_until(&self, due: Instant) -> bool {
        let wait = due.saturating_duration_since(Instant::now());
        let woken = self.changed.wait_timeout_while(lock(&self.mail), wait, |mail| !mail.is_closed);
        !woken.expect("the mailbox is sound").0.is_closed
    }

    fn collect(
        &self,
        published: &Published<Version>,
        controls: &mut Vec<(SessionId, Control)>,
    ) -> (Vec<(Version, Events)>, Version, Events) {
        let mut mail = lock(&self.mail);
        std::mem::swap(controls, &mut mail.controls);
        self.changed.notify_all();
        (std::mem::take(&mut mail.before_swaps), published.load(), std::mem::take(&mut mail.events))
    }
}

/// However this thread ends, the log's thread must not wait for it.
struct CloseOnDrop<'a>(&'a Mailbox);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

pub(super) fn run(world: &World, policy: Policy, inboxes: &[Inbox]) -> Result<(), String> {
    let _guard = CloseOnDrop(&world.mailbox);
    let mut interest = Interest::new(world.version(), policy);
    let (period, unsent) = (Duration::from_millis(policy.tick_ms.into()), Arc::new(()));
    let (mut due, mut controls) = (Instant::now(), Vec::new());
    loop {
        let is_open = world.mailbox.sleep_until(due);
        let missed = (due.elapsed().as_nanos() / period.as_nanos()) as u32;
        due += period * (missed + 1);
        // The next tick's diff covers a skipped one, so a shard that is behind loses nothing.
        let is_skipped = is_open && Arc::strong_count(&unsent) > 1;
        world.ticks_skipped.fetch_add(u64::from(missed) + u64::from(is_skipped), Ordering::Relaxed);
        if is_skipped {
            continue;
        }
        let (before_swaps, version, events) =
            world.mailbox.collect(&world.published, &mut controls);
        let send = |parcels: Vec<Parcel>| {
            for parcel in parcels {
                inboxes[parcel.group].deliver(Delivery::Parcel(parcel, unsent.clone()));
            }
        };
        for (version, events) in before_swaps {
            send(interest.tick(version, &events));
        }
        for (session, control) in controls.drain(..) {
            match control {
                Control::Subscribe(request) => {
                    interest.subscribe(session, request.0, request.1, &request.2)
                }
                Control::Unsubscribe(view) => interest.unsubscribe(session, view),
                Control::Ack(ack) => interest.handle_ack(session, ack),
                Control::Outcome(call, outcome) => interest.handle_outcome(session, call, &outcome),
                Control::Paused(paused) => interest.set_paused(session, paused),
                Control::Disconnect => interest.disconnect(session),
            }
        }
        send(interest.tick(version, &events));
        world.ticks.fetch_add(1, Ordering::Relaxed);
        if !is_open {
            return Ok(());
        }
    }
}
