//! The fan-out's thread: on each tick, bring the subscribers up to the newest durable version.
//!
//! Subscribers are served in waves, spread evenly over the tick, each with its own [`Interest`].
//! One burst for everyone would make the last subscriber wait for all the others' packets.

use std::num::NonZeroU8;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use worldkeep_net::transport::ConnId;
use worldkeep_net::wire::{Ack, CallId, Query, ViewId};

use super::{Acknowledged, World};
use crate::interest::{Interest, Parcel, Policy, SessionId, Subscriber};
use crate::limits::{FANOUT_STACK_BYTES, PENDING_EVENT_BYTES_MAX};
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
        published: &Published<Acknowledged>,
        (state, follows_swap): (Acknowledged, bool),
        events: &Events,
        outcomes: &mut Vec<(SessionId, Control)>,
    ) {
        let is_full =
            |mail: &mut Mail| mail.events.0.len() > PENDING_EVENT_BYTES_MAX && !mail.is_closed;
        let mut mail =
            self.changed.wait_while(lock(&self.mail), is_full).expect("the mailbox is sound");
        if follows_swap {
            let before = (published.load().into_version(), std::mem::take(&mut mail.events));
            mail.before_swaps.push(before);
        }
        published.store(state);
        mail.events.extend(events);
        mail.controls.append(outcomes);
    }

    /// The controls that wait, and the bytes of events.
    pub fn depth(&self) -> (usize, usize) {
        let mail = lock(&self.mail);
        (mail.controls.len(), mail.events.0.len())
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

    fn take(&self, published: &Published<Acknowledged>) -> (Mail, Acknowledged) {
        let mut mail = lock(&self.mail);
        let emptied = Mail { is_closed: mail.is_closed, ..Mail::default() };
        self.changed.notify_all();
        (std::mem::replace(&mut mail, emptied), published.load())
    }
}

/// However this thread ends, the log's thread must not wait for it.
struct CloseOnDrop<'a>(&'a Mailbox);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Some of the subscribers, and what has come in since they were last served.
#[derive(Default)]
struct Wave {
    /// Absent while there are none, so that no old version is kept or worked out for nobody.
    interest: Option<Interest>,
    controls: Vec<(SessionId, Control)>,
    before_swaps: Vec<(Version, Events)>,
    events: Events,
    /// Each of its parcels that a shard has not sent yet holds a reference.
    unsent: Arc<()>,
}

impl Wave {
    fn serve(&mut self, state: Acknowledged, policy: Policy, inboxes: &[Inbox]) {
        if self.controls.is_empty() && self.interest.as_ref().is_none_or(Interest::is_empty) {
            return *self = Self::default();
        }
        let (version, unsent) = (state.into_version(), &self.unsent);
        let oldest = self.before_swaps.first().map_or(&version, |before| &before.0);
        let interest = self.interest.get_or_insert_with(|| Interest::new(oldest.clone(), policy));
        let send = |parcel: Parcel| {
            inboxes[parcel.group].deliver(Delivery::Parcel(parcel, unsent.clone()))
        };
        let mut outcomes = Vec::new();
        for (session, control) in self.controls.drain(..) {
            match control {
                Control::Subscribe(request) => {
                    interest.subscribe(session, request.0, request.1, &request.2)
                }
                Control::Unsubscribe(view) => interest.unsubscribe(session, view),
                Control::Ack(ack) => interest.handle_ack(session, ack),
                Control::Outcome(call, outcome) => outcomes.push((session, call, outcome)),
                Control::Paused(paused) => interest.set_paused(session, paused),
                Control::Disconnect => interest.disconnect(session),
            }
        }
        for (version, events) in self.before_swaps.drain(..) {
            interest.tick_before_publish(version, &events).into_iter().for_each(send);
        }
        outcomes
            .iter()
            .for_each(|(session, call, outcome)| interest.handle_outcome(*session, *call, outcome));
        interest.tick(version, &std::mem::take(&mut self.events)).into_iter().for_each(send);
    }
}

/// Shares out the mail, and returns the state that goes with it.
fn collect(world: &World, waves: &mut [Wave]) -> Acknowledged {
    let (Mail { controls, before_swaps, events, .. }, state) = world.mailbox.take(&world.published);
    for (session, control) in controls {
        waves[ConnId::from_bits(session.key).index() % waves.len()]
            .controls
            .push((session, control));
    }
    for wave in waves {
        for (version, events) in &before_swaps {
            wave.events.extend(events);
            wave.before_swaps.push((version.clone(), std::mem::take(&mut wave.events)));
        }
        wave.events.extend(&events);
    }
    state
}

pub(super) fn run(
    world: &World,
    policy: Policy,
    waves: NonZeroU8,
    inboxes: &[Inbox],
) -> Result<(), String> {
    let _guard = CloseOnDrop(&world.mailbox);
    let name = std::thread::current().name().unwrap_or("fan").into();
    let thread = std::thread::Builder::new().name(name).stack_size(FANOUT_STACK_BYTES);
    std::thread::scope(|scope| {
        let serving = thread.spawn_scoped(scope, || serve(world, policy, waves, inboxes));
        let ended = serving.map_err(|why| format!("cannot start a thread: {why}"))?.join();
        ended.map_err(|panic| std::panic::resume_unwind(panic))
    })
}

fn serve(world: &World, policy: Policy, waves: NonZeroU8, inboxes: &[Inbox]) {
    let period = Duration::from_millis(policy.tick_ms.into());
    let gap = period / u32::from(waves.get());
    let mut waves: Vec<_> = (0..waves.get()).map(|_| Wave::default()).collect();
    let (mut due, mut turn, mut spent) = (Instant::now(), 0, Duration::ZERO);
    while world.mailbox.sleep_until(due) {
        // The next diff covers a skipped tick, so a shard that is behind loses nothing.
        let is_behind = Arc::strong_count(&waves[turn].unsent) > 1;
        let skipped = (due.elapsed().as_nanos() / period.as_nanos()) as u32 + u32::from(is_behind);
        world.meter.ticks_skipped.fetch_add(skipped.into(), Ordering::Relaxed);
        due += period * skipped;
        if !is_behind {
            let (started, state) = (Instant::now(), collect(world, &mut waves));
            waves[turn].serve(state, policy, inboxes);
            spent += started.elapsed();
            (due, turn) = (due + gap, (turn + 1) % waves.len());
            if turn == 0 {
                world.meter.note_tick(std::mem::take(&mut spent));
            }
        }
    }
    let state = collect(world, &mut waves);
    waves.iter_mut().for_each(|wave| wave.serve(state.clone(), policy, inboxes));
}
