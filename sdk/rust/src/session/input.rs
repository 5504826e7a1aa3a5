//! Applying what the server sends to a session.
//!
//! A datagram is acknowledged only once it has taken full effect. The server sends again whatever
//! is not acknowledged, so the final value of everything arrives.

use std::time::{Duration, Instant};

use worldkeep_net::wire::{DatagramHead, HANDLE_REST_TICKS, Notice, Section};
use worldkeep_schema::{DecodeError, Reader};

use super::{Session, Slot};
use crate::{Announcement, Change, Error, Event, View, ViewId};

/// How long an acknowledgement waits for a request to share a packet with.
const ACK_DELAY: Duration = Duration::from_millis(100);
/// Datagrams kept while the reliable stream catches up with them.
const EARLY_DATAGRAMS_MAX: usize = 32;

impl Session {
    fn position(&self, id: ViewId) -> Option<usize> {
        self.views.iter().position(|view| view.0 == id)
    }

    /// Applies a reliable message. After an error the connection must be closed.
    pub fn handle_reliable(&mut self, now: Instant, message: &[u8]) -> Result<(), Error> {
        let mut reader = Reader::new(message);
        // `None` also after an unsubscribe, when the server's notices are still on their way.
        let mut current = None;
        while !reader.is_empty() {
            match Notice::decode(&mut reader)? {
                Notice::Committed(call, txn) => {
                    self.receipts.answer(call);
                    self.events.push_back(Event::Committed { call, txn })
                }
                Notice::Failed(call, why) => {
                    self.receipts.answer(call);
                    self.events.push_back(Event::Failed { call, reason: why.into() })
                }
                Notice::Update { tick, txn } => (self.tick, self.txn) = (tick, txn),
                Notice::In(id) => current = self.position(id),
                Notice::Welcome { identity, token, tick_ms, time, key, .. } => {
                    (self.identity, self.token) = (Some(identity), token.into());
                    (self.tick_ms, self.told_time, self.receipts.key) = (tick_ms, time, key.into());
                    self.events.push_back(Event::Welcomed);
                }
                Notice::Opened(id, tables) => {
                    let Some(slot) = self.position(id).map(|at| &mut self.views[at].1) else {
                        continue;
                    };
                    *slot = Slot::Open(
                        match slot {
                            Slot::Opening => View::new(tables, 1)?,
                            Slot::Open(old) => {
                                self.events.push_back(Event::Reopened(id));
                                View::new(tables, old.openings + 1)?
                            }
                        }
                        .into(),
                    );
                }
                Notice::Refused(view, why) => {
                    current = None;
                    self.views.retain(|slot| slot.0 != view);
                    self.events.push_back(Event::Refused { view, reason: why.into() });
                }
                Notice::Receipts(txn, receipts) => {
                    if let Some(earlier) = &self.earlier {
                        let calls = earlier.settle(receipts)?;
                        self.earlier = None;
                        self.events.push_back(Event::Receipts { txn, calls });
                    }
                }
                Notice::Pong(number, time) => {
                    self.told_time = time;
                    self.events.push_back(Event::Pong { number, time });
                }
                Notice::Rejected(why) => {
                    self.events.push_back(Event::Rejected { reason: why.into() })
                }
                Notice::Announcement { text, restart_in_ms } => {
                    let restart_in = restart_in_ms.map(|ms| Duration::from_millis(ms.into()));
                    let announcement = Announcement { text: text.into(), restart_in };
                    self.events.push_back(Event::Announced(announcement));
                }
                Notice::Unknown(..) => {}
                notice => current.map_or(Ok(()), |at| self.apply_to_view(at, notice))?,
            }
        }
        self.synced_tick = self.synced_tick.max(self.tick);
        // An update may have overwritten what an early datagram brought, so they all go in again.
        for (head, body) in std::mem::take(&mut self.early) {
            self.apply_datagram(now, head, &body)?;
        }
        Ok(())
    }

    fn apply_to_view(&mut self, at: usize, notice: Notice<'_>) -> Result<(), DecodeError> {
        let (id, Slot::Open(view)) = &mut self.views[at] else {
            return Err(DecodeError::Invalid("view"));
        };
        let changed = |handle, change| {
            self.reports_changes.then_some(Event::Changed { view: *id, handle, change })
        };
        let event = match notice {
            Notice::Put(handle, rows) => changed(handle, view.put(handle, rows, self.tick)?),
            Notice::Patch { handle, table, changes } => {
                view.patch(handle, table as usize, changes)?;
                changed(handle, Change::Updated)
            }
            Notice::Drop(handle) if view.remove(handle) => changed(handle, Change::Left),
            Notice::Event(row) => Some(Event::Emitted { view: *id, row: row.into() }),
            Notice::EventsMissed(count) => Some(Event::EventsMissed { view: *id, count }),
            Notice::Columns(json) => {
                view.set_columns(json)?;
                None
            }
            Notice::Ready => {
                view.is_ready = true;
                Some(Event::Ready(*id))
            }
            _ => None,
        };
        self.events.extend(event);
        Ok(())
    }

    /// Applies a datagram. After an error the connection must be closed.
    pub fn handle_unreliable(&mut self, now: Instant, datagram: &[u8]) -> Result<(), Error> {
        let mut reader = Reader::new(datagram);
        let head = DatagramHead::decode(&mut reader)?;
        // A late one could undo a newer value. Unacknowledged, it counts as lost.
        if head.sequence > self.last_sequence {
            self.last_sequence = head.sequence;
            self.apply_datagram(now, head, reader.rest())?;
        }
        Ok(())
    }

    fn apply_datagram(
        &mut self,
        now: Instant,
        head: DatagramHead,
        body: &[u8],
    ) -> Result<(), DecodeError> {
        if head.needs_tick <= self.tick {
            self.synced_tick = self.synced_tick.max(head.tick);
            self.ack.add(head.sequence);
            self.ack_due.get_or_insert(now + ACK_DELAY);
        } else {
            if self.early.len() == EARLY_DATAGRAMS_MAX {
                self.early.pop_front();
            }
            self.early.push_back((head, body.into()));
            if head.tick.saturating_sub(self.synced_tick) >= HANDLE_REST_TICKS {
                return Ok(());
            }
        }
        let (mut reader, mut current) = (Reader::new(body), None);
        while !reader.is_empty() {
            if let Section::View(id, openings) = self.block.read(&mut reader)? {
                let view = self.view(id).filter(|view| view.openings == openings);
                current = view.and_then(|view| {
                    view.latest.warm_for(body.len());
                    self.position(id)
                });
            } else if let Some((id, Slot::Open(view))) = current.map(|at| &mut self.views[at]) {
                self.latest_updates += self.block.handles().len() as u64;
                let (events, change) = (&mut self.events, Change::Latest);
                let report =
                    |handle| events.push_back(Event::Changed { view: *id, handle, change });
                view.apply(&self.block, head.tick, self.reports_changes.then_some(report))?;
            }
        }
        Ok(())
    }
}
