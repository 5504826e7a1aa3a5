//! The calls with receipts that one connection has not had answered, for the next one to ask about.

use std::collections::VecDeque;

use worldkeep_net::wire::{RECEIPT_WINDOW_CALLS, Receipt, Resume};
use worldkeep_schema::{DecodeError, Timestamp};

use crate::CallId;

#[derive(Debug, Clone)]
struct Sent {
    call: CallId,
    /// The last time that the server had told.
    after: Timestamp,
    is_answered: bool,
}

/// Every such call from the oldest unanswered one on, in the order of their receipt numbers.
#[derive(Debug, Clone, Default)]
pub(crate) struct Window {
    /// From the connection's welcome.
    pub key: Vec<u8>,
    first: u64,
    sent: VecDeque<Sent>,
}

impl Window {
    pub fn has_room(&self) -> bool {
        self.sent.len() < RECEIPT_WINDOW_CALLS as usize
    }

    pub fn push(&mut self, call: CallId, after: Timestamp) {
        self.sent.push_back(Sent { call, after, is_answered: false });
    }

    /// Takes note of an outcome, which may be that of a call with no receipt.
    #[inline]
    pub fn answer(&mut self, call: CallId) {
        if let Ok(at) = self.sent.binary_search_by_key(&call, |sent| sent.call) {
            self.sent[at].is_answered = true;
            while self.sent.pop_front_if(|sent| sent.is_answered).is_some() {
                self.first += 1;
            }
        }
    }

    pub fn question(&self) -> Resume<'_> {
        let (first, sent_after) =
            self.sent.front().map(|oldest| (self.first, oldest.after)).unwrap_or_default();
        Resume { key: &self.key, first, count: self.sent.len() as u32, sent_after }
    }

    /// Pairs the server's answer to the question with the calls that were unanswered.
    pub fn settle(&self, receipts: &[u8]) -> Result<Vec<(CallId, Receipt)>, DecodeError> {
        if receipts.len() != self.sent.len() {
            return Err(DecodeError::Invalid("count of receipts"));
        }
        let unanswered = self.sent.iter().zip(receipts).filter(|(sent, _)| !sent.is_answered);
        Ok(unanswered.map(|(sent, &byte)| (sent.call, byte.into())).collect())
    }
}
