//! One subscriber's place in a SQL view that others may share.

use worldkeep_net::wire::Notice;

use super::{Live, MemberId};
use crate::interest::table::{HeldEvents, Progress};

pub(in crate::interest) struct LiveView {
    pub id: MemberId,
    /// A client that is behind has the rows of some tick.
    pub progress: Progress<u32>,
    held: HeldEvents,
}

impl LiveView {
    pub fn new(id: MemberId) -> Self {
        Self { id, progress: Progress::Queued, held: HeldEvents::default() }
    }

    /// Keeps this tick's events for a client that is not being served.
    pub fn hold(&mut self, live: &Live, tick: u32) {
        if let (events, count @ 1..) = live.member(self.id).sheet.notices(tick) {
            self.held.hold(events, count);
        }
    }

    pub fn write(&mut self, live: &Live, tick: u32, out: &mut Vec<u8>) {
        let sheet = &live.member(self.id).sheet;
        let (notices, event_count) = sheet.notices(tick);
        match std::mem::replace(&mut self.progress, Progress::Live) {
            Progress::Queued => unreachable!("a queued view is not served"),
            Progress::Starting => {
                sheet.put_all(out);
                Notice::Ready.encode(out);
            }
            Progress::Behind(held_tick) => sheet.put_since(held_tick, out),
            Progress::Live if event_count == 0 => out.extend_from_slice(notices),
            Progress::Live => {}
        }
        self.held.release(out);
        if event_count > 0 {
            out.extend_from_slice(notices);
        }
    }
}
